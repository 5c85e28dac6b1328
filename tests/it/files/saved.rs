//! Files as people save them give the report of the clean file.

use rocprof_guard::report::{Process, Report};

use super::check;
use super::sample::{Sample, gzip};

fn report(name: &str, content: impl AsRef<[u8]>) -> Report {
    Report {
        process: Process::default(),
        ..check().file(&format!("in/{name}"), content).run().passes().report()
    }
}

fn rewritten(csv: &str, delimiter: &str, cell: impl Fn(&str) -> String) -> String {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes());
    let row = |record: csv::Result<csv::StringRecord>| {
        record.unwrap().iter().map(&cell).collect::<Vec<_>>().join(delimiter) + "\n"
    };
    reader.records().map(row).collect()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{FEFF}{text}");
    vec![
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        [gzip(&marked.as_bytes()[..100]), gzip(&marked.as_bytes()[100..])].concat(),
        marked.into_bytes(),
    ]
}

#[test]
fn any_way_to_save_a_csv_file_gives_the_same_report() {
    let clean = Sample::counted().counter_csv();
    let (header, rows) = clean.split_once('\n').unwrap();
    let mut by_counter: Vec<_> = rows.split_inclusive('\n').collect();
    by_counter.sort_by_key(|row| row.contains("SQ_WAVES"));
    by_counter.reverse();
    let texts = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.trim_end().to_owned(),
        format!("```csv\n{clean}# the end\n```\n").replace("int, ", "int,\u{A0}"),
        clean.replace('\n', "\n\n,,,\n  \n"),
        clean.replace('\n', ",,\n"),
        format!("{header}\n# trimmed, see \"notes\n{rows}#{}", rows.lines().next().unwrap()),
        format!("sep=,\nCounters, \"second\" try\n\n{clean}"),
        format!("{}\n{rows}", header.to_lowercase().replace('_', " ")),
        format!("{header}\n{}", by_counter.concat()),
        clean.replace("1234.500000,", "1.2345e+03,").replace(",256,", ",256.0,").replace(",64,", ", 64 ,"),
        clean.replacen("\n2,", &format!("\n{header}\n2,"), 1),
        rewritten(&clean, ",", |cell| format!("\"{cell}\"")),
        rewritten(&clean, ",", str::to_owned),
        rewritten(&clean, "\t", str::to_owned),
        rewritten(&clean, ";", |cell| cell.replace('.', ",")),
        rewritten(&clean, "\t", |cell| cell.replace('.', ",")),
    ];
    let expected = report("r_counter_collection.csv", &clean);
    assert_eq!(expected.kernels.iter().map(|kernel| kernel.name.len()).sum::<usize>(), 59);
    for content in texts.map(String::into_bytes).into_iter().chain(encodings(&clean)) {
        assert_eq!(report("Copy of data.CSV", &content), expected, "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn a_trace_in_lower_case_gives_the_same_verdict() {
    let mut sample = Sample::new();
    let tables = sample.launch("a").copy("hipMemcpy", "NONE").copy("hipMemcpy", "DEVICE_TO_HOST").csv();
    let run = check().rules("[[contract]]\nforbid = 'device-to-host'");
    let run = tables
        .iter()
        .fold(run, |run, (kind, text)| run.file(&format!("in/r_{kind}.csv"), text.to_lowercase()));
    run.run().exits(86).says("device-to-host is forbidden");
}

#[test]
fn any_way_to_save_a_json_file_gives_the_same_report() {
    let json = Sample::counted().json();
    let expected = report("r_results.json", json.to_string());
    let pretty = serde_json::to_string_pretty(&json).unwrap().replace('\n', "\r\n");
    let escaped = json
        .to_string()
        .replace('ö', "\\u00f6")
        .replace("\"handle\":9", "\"handle\":\"9\"")
        .replace("\"type\":2", "\"type\":2.0")
        .replace("\"x\":256", "\"x\":\"256\"")
        .replace("\"y\":1,", "\"y\":1.0,");
    for content in encodings(&pretty).into_iter().chain([escaped.into_bytes()]) {
        assert_eq!(report("r_results.json.gz", content), expected);
    }
}

#[test]
fn text_that_needs_a_guess_is_refused_with_its_cause() {
    let sample = Sample::counted();
    for (name, text) in [
        ("in/r_counter_collection.csv", sample.counter_csv()),
        ("in/r_results.json", sample.json().to_string()),
    ] {
        let latin_1 = text.chars().map(|letter| letter as u8).collect();
        let utf32 =
            format!("\u{FEFF}{text}").chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect();
        for content in [latin_1, utf32, utf16(&text, u16::to_le_bytes), utf16(&text, u16::to_be_bytes)] {
            check().file(name, content).run().exits(87).says(name).says("is not UTF-8").says("as UTF-8");
        }
    }
    let grouped = rewritten(&sample.counter_csv(), ";", |cell| cell.replace("1234.5", "1.234,5"));
    let ran = check().file("in/r_counter_collection.csv", grouped).run().exits(87);
    ran.says(":3: Counter_Value \"1.234,500000\" has thousands separators");
}

#[test]
fn a_range_keeps_the_quotes_that_rocprofv3_does_not_escape() {
    let names =
        ["say \"hi\"", "5\"", "\"", "a\",\"b", "\"x\", 1", "two\nlines", "a \"b\"\nc", "a,b", " padded "];
    let mut sample = Sample::new();
    for name in names {
        sample.range(name, |sample| sample.launch("a"));
    }
    let report = sample.check_csv().run().passes().report();
    let mut found: Vec<_> =
        report.regions.iter().map(|region| (region.name.as_str(), region.launches)).collect();
    let mut expected = names.map(|name| (name, 1));
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn a_row_that_is_commented_out_is_not_counted() {
    let csv = Sample::counted().kernel_csv().replacen("\nKERNEL", "\n#KERNEL", 1);
    assert_eq!(report("r_kernel_trace.csv", csv).totals.completed, 2);
}

#[test]
fn calls_are_known_in_any_letter_case() {
    let mut sample = Sample::new();
    sample.range("step", |sample| sample.launch("a").call("hipDeviceSynchronize"));
    let run = sample.check_csv().file("in/r_hip_api_trace.csv", sample.csv()["hip_api_trace"].to_uppercase());
    run.rules("[[contract]]\nregion = 'step'\nforbid = ['host-sync']").run().fails(&["contract-forbidden"]);
}

#[test]
fn doubled_quotes_are_one() {
    let csv = Sample::new().launch("operator\"\"\"\" _x()").kernel_csv();
    assert_eq!(report("r_kernel_trace.csv", csv).kernels[0].name, "operator\"\" _x()");
}

#[test]
fn a_pipe_can_be_checked() {
    let run = crate::support::Run::bare("sh").file("data", gzip(Sample::counted().counter_csv()));
    let ran =
        run.args(["-c", "cat data | \"$0\" check -o out /dev/stdin"]).arg(crate::support::command()).run();
    assert_eq!(ran.passes().report().totals.counted, 3);
}
