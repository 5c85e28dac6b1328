//! `--sarif`.

use std::fs;

use rocprof_guard::job::{self, sarif};
use rocprof_guard::report::{Finding, Related};
use rocprof_guard::rules;
use serde_json::{Value, json};

use crate::support::Run;

/// The path and line, which must be relative to the checkout.
#[track_caller]
fn line_of(location: &Value) -> String {
    let Some(place) = location.get("physicalLocation") else { return String::new() };
    let uri = place["artifactLocation"]["uri"].as_str().unwrap();
    assert_eq!(place["artifactLocation"]["uriBaseId"] == "%SRCROOT%", !uri.starts_with("file:///"));
    format!("{uri}:{}", place["region"]["startLine"])
}

#[test]
fn a_finding_lies_on_the_users_line() {
    let checkout = tempfile::tempdir().unwrap();
    let root = checkout.path().canonicalize().unwrap();
    for file in
        [".git/HEAD", "build/Makefile", "src/a at b#.cpp", "src/pool.cpp", "venv/site-packages/torch.py"]
    {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), "").unwrap();
    }
    let mut finding = Finding::new(rules::GPU_FAULT, "a[0](1) is {0}").times(3);
    finding.backtrace = vec![
        "hipFree in libamdhip64.so+0x10".into(),
        "reset at /no/include/memory:9".into(),
        format!("empty at {}/venv/site-packages/torch.py:5", root.display()),
        format!("ops::step(int) at {}/build/../src/a at b#.cpp:61", root.display()),
    ];
    for (label, frame) in
        [("freed", "release at /container/src/pool.cpp:31"), ("allocated", "take at ../src/pool.cpp:12")]
    {
        finding = finding.related(Related { label: label.into(), thread: 7, backtrace: vec![frame.into()] });
    }
    let summary = job::merge(Vec::new(), vec![finding, Finding::new(rules::INCOMPLETE, "no report")]);
    let log: Value = serde_json::from_str(&sarif::log(&summary, "app", &root.join("build"), None)).unwrap();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!(line_of(&result["locations"][0]), "src/a%20at%20b%23.cpp:61");
    assert_eq!(
        [0, 1].map(|it| line_of(&result["relatedLocations"][it])),
        ["src/pool.cpp:31", "src/pool.cpp:12"]
    );
    assert_eq!(result["message"]["text"], "a\\[0\\](1) is {{0}}\n[freed](1)\n[allocated](2)");
    let frames = [0, 1].map(|it| line_of(&result["stacks"][0]["frames"][it]["location"]));
    assert_eq!(frames, ["", "file:///no/include/memory:9"]);
    assert_eq!(
        [&result["ruleId"], &result["level"], &result["occurrenceCount"]],
        [&json!("gpu-fault"), &json!("error"), &json!(3)]
    );
    assert_eq!(line_of(&run["results"][1]["locations"][0]), "app:1");
    assert_eq!(run["originalUriBaseIds"]["%SRCROOT%"]["uri"], format!("file://{}/", root.display()));
    let described = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(
        described
            .iter()
            .map(|rule| rule["id"].as_str().unwrap())
            .eq(rules::all().map(|rule| rule.id.as_str()))
    );
    assert!(described.iter().all(|rule| rule["shortDescription"]["text"] != ""));
}

#[test]
fn each_command_writes_it() {
    let rules = "export = ['csv']\n[[contract]]\nmin_launches = 9";
    let sim = Run::scene("plain 5").rules(rules).run().exits(86);
    let out = sim.path("out").display().to_string();
    for command in ["check", "merge"] {
        let run = Run::command([command, "--rules", "ci/guard.toml", "--sarif", "out.sarif", &out]);
        let log = run.file("ci/guard.toml", rules).run().exits(86).json("out.sarif");
        assert_eq!(line_of(&log["runs"][0]["results"][0]["locations"][0]), "ci/guard.toml:2", "{command}");
    }
    let run = Run::command(["run", "--task", "3", "--sarif", "out.sarif", "--", "true"])
        .file("out.task-3.sarif", "mine");
    let ran = run.run().exits(87);
    assert_eq!(ran.read("out.task-3.sarif.earlier"), "mine");
    let text = ran.read("out.task-3.sarif");
    assert!(
        text[..4096].contains(sarif::SIGNATURE) && text.contains("\"executionSuccessful\": false"),
        "{text}"
    );
}
