//! Follows the manual's pages as a reader would, on the simulator: saves their files, makes their edits and runs their
//! commands.

use std::collections::HashMap;
use std::{env, fs};

use regex::Regex;

use crate::support::{self, Run, project};

/// Stands for hipcc. The simulator has ROCTx in it.
const HIPCC: &str = r#"hipcc() {
    c++ -x c++ "${@/-lrocprofiler-sdk-roctx/-pthread}" -I"$SIM/include" -L"$LIB" -Wl,-rpath,"$LIB" -lrocprof_sim
}"#;
const NEXT_COMMAND: &str = "=== next command";

/// The text with what differs from run to run, and between the simulator and a GPU, taken out.
fn steady(text: &str) -> String {
    let varies = r" \([^()]+ blocked\)| \(\d+ times( so far)?\)| \(simulated\)|thread \d+|\d+ dispatches|0x[0-9a-f]+|/tmp/[^/]+/";
    Regex::new(varies).unwrap().replace_all(text, "").into_owned()
}

fn apply(diff: &str, text: &mut String) {
    for hunk in diff.split("@@\n") {
        let without = |sign| -> String {
            hunk.split_inclusive('\n').filter(|line| !line.starts_with(sign)).map(|line| &line[1..]).collect()
        };
        assert_eq!(text.matches(&without('+')).count(), 1, "{hunk}");
        *text = text.replace(&without('+'), &without('-'));
    }
}

/// Returns how many commands ran. A block whose first line is a comment with a file's name is that file.
fn follow(page: &str) -> usize {
    let page = fs::read_to_string(project(page)).unwrap();
    let file_name = Regex::new(r"^(?://|#|---) (\w+\.\w+)\n").unwrap();
    let (mut script, mut files, mut expected) =
        (format!("set -e\nexec 2>&1\n{HIPCC}\n"), HashMap::new(), Vec::new());
    for (language, block) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    {
        if let Some(first) = file_name.captures(block) {
            let text = files.entry(first[1].to_owned()).or_insert_with(|| block.to_owned());
            if language == "diff" {
                apply(&block[first[0].len()..], text);
            }
            script += &format!("cat > {} <<'END'\n{text}END\n", &first[1]);
        } else if language == "console" {
            for step in format!("\n{block}").split("\n$ ").skip(1) {
                let (command, output) = step.split_once('\n').unwrap_or((step, ""));
                script += &format!("echo {NEXT_COMMAND}\n{command}\n");
                expected.push(steady(output));
            }
        }
    }
    let path = format!("{}:{}", support::command().parent().unwrap().display(), env::var("PATH").unwrap());
    let run = Run::bare("bash").args(["-c", &script]).env("PATH", path).env("SIM", project("sim"));
    let run = run
        .env("LIB", support::simulator_root().join("lib"))
        .env("SIMULATED_HIP", support::simulator_library());
    let ran = run
        .file("site-packages/cupy.py", include_str!("cupy.py"))
        .env("PYTHONPATH", "site-packages")
        .run()
        .exits(0);
    for (printed, expected) in ran.stdout.split(NEXT_COMMAND).skip(1).map(steady).zip(&expected) {
        let mut lines = printed.lines();
        for wanted in expected.lines().filter(|line| line.trim() != "...") {
            assert!(
                lines.any(|line| line == wanted),
                "the page shows\n{wanted}\nand the command printed{printed}"
            );
        }
    }
    expected.len()
}

#[test]
fn the_walkthrough_does_what_it_shows() {
    assert_eq!(follow("docs/walkthrough.md"), 13);
}

#[test]
fn the_bug_on_the_front_page_is_found() {
    assert_eq!(follow("README.md"), 2);
}
