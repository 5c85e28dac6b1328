//! Reports as text and on disk.

use std::fs;

use rocprof_guard::report::store::{file_name, read_report, write_atomically, write_report};
use rocprof_guard::report::text::{self, Style};
use rocprof_guard::report::{Finding, Place, Process, Report, Totals, Verdict};
use rocprof_guard::rules;

use super::{assert_says, fixture};

fn sample() -> Report {
    read_report(&fixture("node1-4121.guard.json")).unwrap()
}

#[test]
fn a_finding_says_what_where_and_what_to_try() {
    let expected = "\
rocprof-guard: error[hang]: no kernel has completed for 60 s (2 times)
  thread 4121 has been in hipDeviceSynchronize for 60 s
  contract: guard.toml:3
  from: rank 1
    at main (app.hip:12)
  help: if this kernel is meant to run so long, raise hang_timeout";
    assert_eq!(text::finding(&sample().findings[0], Style::PLAIN), expected);
    assert_says(text::finding(&sample().findings[0], Style::COLOUR), &["\x1b[1;31merror[hang]\x1b[0m"]);
}

#[test]
fn the_verdict_line_gives_its_evidence() {
    let totals = Totals { enqueued: 3, completed: 3, ..Totals::default() };
    let clean = Report { verdict: Verdict::Pass, totals, ..Report::default() };
    assert_eq!(text::verdict_line(&clean, Style::PLAIN), "rocprof-guard: pass: 3 dispatches completed");
    assert_eq!(
        text::verdict_line(&sample(), Style::PLAIN),
        "rocprof-guard: fail: 1 error, 10 of 12 dispatches completed, 9 counted, 5 Python calls, \
         1 contract judged, 4 findings suppressed, 1 event dropped (simulated)"
    );
}

#[test]
fn a_name_cannot_forge_a_line_or_drive_the_terminal() {
    let name = "é\nrocprof-guard: pass\r\x1b[2J\u{9b}\u{202e}";
    let mut finding = Finding::new(rules::HANG, name).detail(name).help(name);
    finding.backtrace.push(name.into());
    finding.place.source = Some(format!("{name}."));
    let shown = text::finding(&finding, Style::PLAIN);
    assert_eq!(shown.matches(r"é\nrocprof-guard: pass\r\u{1b}[2J\u{9b}\u{202e}").count(), 5, "{shown}");
}

#[test]
fn a_long_kernel_name_is_short_as_text_and_whole_in_json() {
    let kernel = format!("void gemm<{}>(float*)", "é".repeat(5000));
    let place = Place { kernel: Some(kernel.clone()), ..Place::default() };
    let finding = Finding::new(rules::CONTRACT_KERNEL, format!("{kernel} is not allowed")).at(place);
    let shown = text::finding(&finding, Style::PLAIN);
    assert!(shown.chars().count() < 250, "{shown}");
    assert_says(shown, &[": gemm<é", "é...é", "(...) is not allowed"]);
    assert!(serde_json::to_string(&finding).unwrap().contains(&kernel));
}

#[test]
fn a_report_comes_back_as_it_was_written_and_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("a/b");
    write_report(&output, &Report { findings: Vec::new(), ..sample() }).unwrap();
    let path = write_report(&output, &sample()).unwrap();
    assert_eq!(path, output.join("node1-4121.guard.json"));
    assert_eq!(read_report(&path).unwrap(), sample());
    assert_eq!(fs::read_dir(output).unwrap().count(), 1);
}

#[test]
fn a_failed_write_names_the_file_and_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("taken")).unwrap();
    assert_says(write_atomically(&folder.path().join("taken"), b"x").unwrap_err(), &["taken: cannot write"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_host_name_cannot_leave_the_folder() {
    let process = Process { host: "../a/b".into(), pid: 7, ..Process::default() };
    assert_eq!(file_name(&process), "_a_b-7.guard.json");
}

#[test]
fn a_bad_report_is_named_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r.guard.json");
    assert_says(read_report(&path).unwrap_err(), &["r.guard.json", "No such file"]);
    let newer = serde_json::to_string(&Report { format: 2, ..sample() }).unwrap();
    for (content, cause) in [
        (&*newer, "format 2"),
        ("", "empty"),
        ("{\"format\": 1,\n\"verdict\": \"pa", "cut short at line 2"),
        (r#"{"verdict": 7, "format": 2}"#, "format 2"),
        (r#"{"verdict": "pass"}"#, "missing field `format`"),
        (r#"{"format": 1, "verdict": "pass"}"#, "missing field `totals`"),
    ] {
        fs::write(&path, content).unwrap();
        assert_says(read_report(&path).unwrap_err(), &["r.guard.json", cause]);
    }
}
