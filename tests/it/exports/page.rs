//! `rocprof-guard report`, and its page in headless Chromium. `CHROMIUM` names a browser that is not on `PATH`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;
use std::{env, fs};

use rocprof_guard::event::{Counting, Event, KernelId};
use rocprof_guard::job;
use rocprof_guard::report::store::write_report;
use rocprof_guard::report::{Ending, Finding, Process, Related, Report};
use rocprof_guard::rules;
use rocprof_guard::rules::DEFAULT_HANG_TIMEOUT;
use serde::Deserialize;

use super::story::{ADD, SCALE, Story, one_of_each, process};
use super::tools::{is_installed, succeeds};
use crate::support::Run;

const MARKUP: &str = "</code><img src=x onerror=alert(1)><script>alert(2)</script>&amp;";

/// Forty steps of 15 s. If it hangs, the last ten kernels never complete.
fn training(hangs: bool) -> Report {
    let mut story = Story::new();
    let mut checker = story.checker();
    let mut random = fastrand::Rng::with_seed(2);
    let mut flying = Vec::new();
    let ticks = if hangs { 40 + DEFAULT_HANG_TIMEOUT.as_secs() / 15 } else { 41 };
    for tick in 0..=ticks {
        story.events.clear();
        let left = if hangs && tick >= 40 { 10 } else { 0 };
        for dispatch in flying.split_off(left) {
            let span = story.span();
            story.tell(Event::Completed { dispatch, span });
        }
        if tick < 40 {
            story.push("step");
            flying = (0..random.u32(12..30))
                .map(|it| story.dispatch(if it % 3 == 0 { SCALE } else { ADD }))
                .collect();
            flying.iter().for_each(|&dispatch| story.enqueue(dispatch, Counting::Off));
            story.pop();
        }
        story.events.iter().for_each(|event| checker.feed(event));
        checker.tick(Duration::from_secs(tick * 15), &[]);
    }
    Report { process: process(), ..checker.report(if hangs { Ending::Stopped } else { Ending::Finalized }) }
}

/// Rank 1337 hangs, and rank 77 left no report.
fn many_ranks() -> Vec<Report> {
    let (passed, hung) = (training(false), training(true));
    let report = |rank| Report {
        process: Process { pid: rank, rank: Some(rank), world_size: Some(4096), ..process() },
        ..if rank == 1337 { hung.clone() } else { passed.clone() }
    };
    (0..4096).filter(|&rank| rank != 77).map(report).collect()
}

fn awkward_names() -> Report {
    let mut story = Story::new();
    story.load(KernelId(8), MARKUP);
    story.load(KernelId(9), &"Cijk_Ailk_Bljk_MT128x128".repeat(200));
    story.push(MARKUP);
    story.run(KernelId(9), Counting::Off);
    let unfinished = story.dispatch(KernelId(8));
    story.enqueue(unfinished, Counting::Off);
    Report { process: Process { program: MARKUP.into(), ..process() }, ..story.report() }
}

#[derive(Debug, Deserialize)]
struct View {
    name: String,
    scheme: String,
    text: String,
    height: u32,
    is_dark: bool,
    overflows: bool,
    least_contrast: f64,
    foreign_elements: u32,
    plots: u32,
    /// The share of its plot that each covers.
    stalls: Vec<f64>,
    squares: u32,
    odd_squares: Vec<String>,
}

fn chromium() -> Command {
    Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
}

/// The pages stay in the target folder, to be looked at.
fn view(pages: &[(&str, Vec<Report>)]) -> Vec<View> {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("pages");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("viewer.html"), include_str!("viewer.html")).unwrap();
    for (name, reports) in pages {
        fs::write(folder.join(name), job::html::page(&job::merge(reports.clone(), Vec::new()), reports))
            .unwrap();
    }
    let profile = tempfile::tempdir().unwrap();
    let is_root = profile.path().metadata().unwrap().uid() == 0;
    let options = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom";
    let names: Vec<_> = pages.iter().map(|(name, _)| *name).collect();
    let mut browser = chromium();
    browser.args(options.split(' ')).args(is_root.then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", profile.path().display()));
    browser.arg(format!("file://{}/viewer.html?{}", folder.display(), names.join(",")));
    let dom = String::from_utf8(succeeds(&mut browser).stdout).unwrap();
    let (lines, _) = dom.split_once(r#"<pre id="views">"#).unwrap().1.split_once("</pre>").unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn pages_read_well_on_any_screen() {
    if !is_installed("chromium", chromium().arg("--version")) {
        return;
    }
    let views = view(&[
        ("pass.html", vec![training(false)]),
        ("hang.html", vec![training(true)]),
        ("ranks.html", many_ranks()),
        ("names.html", vec![awkward_names()]),
    ]);
    assert_eq!(views.len(), 16);
    for view in views {
        let says =
            |parts: &[&str]| assert!(parts.iter().all(|it| view.text.contains(it)), "{parts:?}: {view:#?}");
        assert_eq!(view.is_dark, view.scheme == "dark", "{view:#?}");
        assert!(!view.overflows && view.foreign_elements == 0 && view.height < 8000, "{view:#?}");
        assert!(view.least_contrast >= 4.5, "{view:#?}");
        match view.name.as_str() {
            "pass.html" => {
                says(&[
                    "Pass",
                    "void ops::scale<float, 2>(float*)",
                    "step",
                    "dispatch-unfinished",
                    "Not examined",
                ]);
                assert_eq!((view.plots, view.stalls.len()), (1, 0));
            }
            "hang.html" => {
                says(&["Fail", "hang", "Nothing completed for 10\u{a0}min"]);
                assert!(matches!(view.stalls[..], [0.45..0.55]), "{view:#?}");
            }
            "ranks.html" => {
                says(&["rank 1337", "each of 4,094 processes", "rank-missing"]);
                assert_eq!((view.squares, view.plots, view.stalls.len()), (4096, 2, 1));
                assert_eq!(view.odd_squares, ["rank 77: missing", "rank 1337: fail"]);
            }
            _ => says(&[MARKUP, "At most 1 in flight at once"]),
        }
    }
}

fn report(folder: &Path) -> Output {
    Command::new(crate::support::command()).arg("report").arg(folder).output().unwrap()
}

#[track_caller]
fn page_of(folder: &Path, verdict: &str) -> String {
    let (output, path) = (report(folder), folder.join("report.html"));
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    assert_eq!(String::from_utf8(output.stdout).unwrap().trim_end(), path.to_str().unwrap());
    let page = fs::read_to_string(path).unwrap();
    assert!(page.contains(&format!(r#"<span id="verdict">{verdict}</span>"#)), "{page}");
    page
}

#[test]
fn the_page_keeps_what_only_the_summary_knows() {
    let (folder, passed) = (tempfile::tempdir().unwrap(), one_of_each().report());
    write_report(folder.path(), &passed).unwrap();
    page_of(folder.path(), "pass");
    job::merge(vec![passed], vec![Finding::new(rules::TIMEOUT, "it took too long")])
        .write(folder.path())
        .unwrap();
    assert!(page_of(folder.path(), "fail").contains("it took too long"));
}

#[test]
fn the_page_and_junit_show_related_stacks() {
    let backtrace = vec!["release<int>() at pool.cpp:31".to_owned()];
    let freed = Related { label: "freed by \u{202e}hipFree".into(), thread: 7, backtrace };
    let summary = job::merge(Vec::new(), vec![Finding::new(rules::GPU_FAULT, "a fault").related(freed)]);
    for text in [job::html::page(&summary, &[]), job::junit(&summary, "app")] {
        let parts = ["freed by \\u{202e}hipFree, on thread 7", "release&lt;int&gt;() at pool.cpp:31"];
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn a_summary_that_passed_hides_no_later_failure() {
    let (folder, passed) = (tempfile::tempdir().unwrap(), one_of_each().report());
    write_report(folder.path(), &passed).unwrap();
    job::merge(vec![passed], Vec::new()).write(folder.path()).unwrap();
    fs::write(folder.path().join("node8-1.guard.json"), "{").unwrap();
    assert!(page_of(folder.path(), "inconclusive").contains("node8-1.guard.json"));
    // With the same host and pid, as each run in a container has.
    write_report(folder.path(), &training(true)).unwrap();
    page_of(folder.path(), "fail");
}

#[test]
fn reports_that_pass_do_not_outvote_a_summary_of_other_processes() {
    let folder = tempfile::tempdir().unwrap();
    write_report(folder.path(), &one_of_each().report()).unwrap();
    job::merge(Vec::new(), Vec::new()).write(folder.path()).unwrap();
    assert!(page_of(folder.path(), "inconclusive").contains("does not match"));
}

#[test]
fn the_page_of_a_checked_export_shows_its_hang() {
    let run = Run::scene("plain 5").rules("export = ['csv']\nhang_timeout = '300ms'").fault("hang@3");
    let ran = run.run().exits(86);
    Run::command(["check", "--output"]).args([ran.path("checked"), ran.path("out")]).run().exits(86);
    assert!(page_of(&ran.path("checked"), "fail").contains("Nothing completed for"));
}

#[test]
fn a_folder_without_reports_is_bad_usage() {
    let folder = tempfile::tempdir().unwrap();
    let output = report(folder.path());
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("has no reports"), "{output:?}");
    assert!(!folder.path().join("report.html").exists());
}
