//! A file that cannot be read is named with its line and cause, and is never a pass.

use rocprof_guard::config::Rules;
use rocprof_guard::formats::read::check_paths;
use rocprof_guard::rules;

use super::sample::{COUNTER_HEADER, Sample, gzip};
use super::{check, summary};
use crate::support::Run;

#[track_caller]
fn is_refused(name: &str, content: impl AsRef<[u8]>, message: &str) {
    let ran =
        check().file(&format!("in/{name}"), content).run().exits(87).says(&format!("in/{name}{message}"));
    assert_eq!(
        summary(&ran).findings.iter().map(|finding| finding.rule).collect::<Vec<_>>(),
        [rules::BAD_INPUT]
    );
}

#[test]
fn a_bad_csv_file_is_refused() {
    let clean = Sample::counted().counter_csv();
    let cases = [
        (String::new(), ": the file is empty"),
        ("\u{FEFF}\r\n".to_owned(), ": the file is empty"),
        (format!("{COUNTER_HEADER}\n"), ": the file has a header and no rows"),
        ("a,b\n1,2\n".to_owned(), ": it has no header of a rocprofv3 table"),
        (clean.replace("Counter_Value", "Value"), ":1: the header has no Counter_Value column"),
        (
            clean.clone() + &clean.replace("Grid_Size", "Workgroup").replace("Workgroup_Size", "Grid_Size"),
            ":8: this header differs from the first",
        ),
        (clean.replace("Scratch_Size", "Queue_Id"), ":1: the header has two Queue_Id columns"),
        (clean[..clean.len() - 40].to_owned(), ":7: the file is cut short"),
        (clean[..clean.len() - 3].to_owned(), ":7: the file is cut short"),
        (clean.replace("1234.500000", "n/a"), ":3: Counter_Value \"n/a\" is not a number"),
        (clean.replace("größe", ""), ":6: Kernel_Name is empty"),
        (clean.replace("1234.500000", ""), ":3: Counter_Value is empty"),
        (clean.replace("1234.500000", "1234,5"), ":3: this row has 15 cells, where the header has 14"),
        (clean.replace("4100000001700", "4.1E+12"), ":4: Start_Timestamp \"4.1E+12\" has lost digits"),
        (clean.replacen("\n2,", "2,", 1), ":3: this row has 27 cells"),
        (clean.replace("\"größe\"", "\"größe"), ":6: a quote in this row is not closed"),
        (
            clean.replace(',', ";").replace("4.000000", "4.000"),
            ":2: Counter_Value \"4.000\" could have decimals",
        ),
        (
            clean.replace("größe", &"x".repeat(5 << 20)),
            ":6: a row or record is longer than the limit of 4 MB",
        ),
    ];
    for (content, message) in cases {
        is_refused("r_counter_collection.csv", content, message);
    }
    let compressed = gzip(&clean);
    is_refused("r_counter_collection.csv.gz", &compressed[..compressed.len() - 9], ":");
}

#[test]
fn a_bad_json_file_is_refused() {
    let clean = Sample::counted().json().to_string();
    let cases = [
        (clean[..clean.len() - 1].to_owned(), ":1: the file is cut short"),
        (
            clean.replacen("\"dispatch_id\":2", "\n\"dispatch_id\":true", 1),
            ":2: expected a whole number, found \"true",
        ),
        (clean.replace("dispatch_id", "id"), ":1: a record has no dispatch_id"),
        (
            clean.replace("\"id\":{\"handle\":70}", "\"id\":{\"handle\":1}"),
            ":1: a record has counter 70, which",
        ),
        (
            clean.replace("\"metadata\":{", &format!("\"metadata\":{{\"x\":{}", "[".repeat(200_000))),
            ":1: values nest deeper",
        ),
        ("{\"rocprofiler-sdk-tool\":[]}".to_owned(), ":1: \"rocprofiler-sdk-tool\" lists no process"),
        (clean + "x", ":1: expected an object"),
    ];
    for (content, message) in cases {
        let ran = check().file("in/r_results.json", content).run().exits(87);
        ran.says(&format!("in/r_results.json{message}"));
    }
}

#[test]
fn a_database_that_is_cut_short_is_refused() {
    let database =
        super::sql_rules::database("CREATE TABLE rocpd_info_process(pid, command); CREATE TABLE more(x)");
    is_refused("r_results.db", &database[..database.len() - 5000], ": the database is damaged or cut short");
}

#[test]
fn a_database_whose_writer_was_killed_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let writer = rusqlite::Connection::open(folder.path().join("r_results.db")).unwrap();
    let unfinished =
        "PRAGMA synchronous = 0; CREATE TABLE rocpd_info_process(pid, command); PRAGMA cache_size = 1;
        BEGIN; INSERT INTO rocpd_info_process VALUES (1, zeroblob(200000))";
    writer.execute_batch(unfinished).unwrap();
    let copy =
        |run: Run, name| run.file(&format!("in/{name}"), std::fs::read(folder.path().join(name)).unwrap());
    let run = ["r_results.db", "r_results.db-journal"].into_iter().fold(check(), copy);
    run.run().exits(87).says("in/r_results.db: the database is unfinished");
}

#[test]
fn a_file_that_is_cut_anywhere_within_a_row_is_never_misread() {
    let (folder, sample) = (tempfile::tempdir().unwrap(), Sample::counted());
    let paths = [folder.path().join("r")];
    for (text, step) in [(sample.counter_csv(), 1), (sample.json().to_string(), 7)] {
        let text = text.as_bytes();
        for length in
            (0..text.len()).step_by(step).filter(|&at| text[at] != b'\n' && !text[..at].ends_with(b"\n"))
        {
            std::fs::write(&paths[0], &text[..length]).unwrap();
            let checked = check_paths(&paths, &Rules::default()).unwrap();
            assert!(!checked.problems.is_empty(), "{}", String::from_utf8_lossy(&text[..length]));
        }
    }
}

#[test]
fn a_bad_file_spoils_its_own_run_and_no_other() {
    let mut broken = Sample::new();
    broken.launch("a");
    let run =
        broken.write_csv(Sample::counted().check_csv(), "broken").file("in/broken_kernel_trace.csv", "");
    let ran = run.run().exits(87).says("broken_kernel_trace.csv: the file is empty");
    assert_eq!((summary(&ran).findings.len(), summary(&ran).totals.completed), (1, 3));
}

#[test]
fn a_sound_run_does_not_hide_a_file_that_shows_nothing() {
    let mut sample = Sample::of_process(7);
    let tables = sample.launch("a").copy("hipMemcpy", "HOST_TO_DEVICE").csv();
    let cases = [
        (
            "b_kernel_trace.csv",
            tables["kernel_trace"].replace("Agent_Id", "GPU"),
            ":1: the header has no Agent_Id",
        ),
        (
            "b_memory_copy_trace.csv",
            tables["memory_copy_trace"].replace("Direction", "Kind"),
            ": its header lacks",
        ),
        ("b_hip_api_trace.csv", tables["hip_api_trace"].replace("hipMemcpy", ""), ":3: Function is empty"),
        (
            "b_hip_api_trace.csv",
            tables["hip_api_trace"].replace("HIP_RUNTIME_API_EXT", ""),
            ":2: Domain is empty",
        ),
        ("r_counter_collection.csv", format!("{COUNTER_HEADER}\n"), ": the file has a header and no rows"),
        ("b_results.json", "\0".repeat(4096), ": it is not UTF-8"),
        ("b_results.db", "version https://git-lfs".to_owned(), ": it is neither JSON nor an SQLite database"),
        ("b_kernel_trace.csv.bz2", "BZh91AY".to_owned(), ": only gzip can be read"),
    ];
    for (name, content, message) in cases {
        let run = Sample::counted().check_csv().file(&format!("in/{name}"), content);
        run.run().exits(87).says(&format!("in/{name}{message}"));
    }
    Sample::counted().check_csv().file("in/r_kernel_trace.csv.bz2", "BZh91AY").run().passes();
}

#[test]
fn an_archive_is_not_read_as_its_first_file() {
    let archive =
        format!("{:\0<257}{:\0<255}{}", "r_kernel_trace.csv", "ustar", Sample::counted().kernel_csv());
    check()
        .file("in/r.tar.gz", gzip(archive))
        .arg("in/r.tar.gz")
        .run()
        .exits(87)
        .says("this is a tar archive");
}

#[test]
fn bad_usage_exits_2_and_an_empty_folder_is_inconclusive() {
    Run::command(["check", "nowhere"]).run().exits(2).says("nowhere: No such file");
    Sample::counted().check_csv().rules("max_launchs = 1").run().exits(2).says("guard.toml:1");
    check()
        .file("in/notes.csv", "a,b\n1,2\n")
        .run()
        .exits(87)
        .says("in: no kernel trace, counters or calls were found");
}

#[test]
fn a_files_text_cannot_drive_the_terminal() {
    let csv = Sample::counted().counter_csv().replace("1234.500000", "\u{1b}[2J");
    let ran = check().arg("-v").file("in/\u{1b}]0;x_counter_collection.csv", csv).run().exits(87);
    assert!(!ran.stderr.contains('\u{1b}'), "{ran}");
}
