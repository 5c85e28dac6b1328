//! Files as editors save them, and how a file, variables and flags combine.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocprof_guard::config::{ConfigError, Rules, Settings};

use super::assert_says;

fn load(content: impl AsRef<[u8]>) -> Result<Rules, ConfigError> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("guard.toml"), content).unwrap();
    Rules::load(Some(&folder.path().join("guard.toml")), &[])
}

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let little = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    vec![text.into(), little(&marked), big(&marked), crlf.into(), marked.into()]
}

#[test]
fn every_encoding_gives_the_same_rules() {
    for bytes in encodings("# réglages\n[[contract]]\nregion = \"étape\"\nmax_launches = 1\n") {
        let contract = load(bytes).unwrap().contracts.remove(0);
        assert!(contract.region.unwrap().matches("étape"));
        assert_eq!(contract.location, "guard.toml:2");
    }
}

#[test]
fn names_of_effects_rules_and_choices_take_any_letter_case() {
    let text = "gate = 'context'\n[severity]\nflaky = 'off'\n[[contract]]\nforbid = 'host-sync'";
    let other =
        text.replace("context", "Context").replace("flaky", "FLAKY").replace("host-sync", "Host-Sync");
    assert_eq!(format!("{:?}", load(other).unwrap()), format!("{:?}", load(text).unwrap()));
}

#[test]
fn an_empty_file_means_the_built_in_rules() {
    for bytes in encodings("") {
        assert_eq!(load(bytes).unwrap().settings, Settings::default());
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    assert_says(load(b"\n# caf\xe9\n").unwrap_err(), &["guard.toml", "line 2", "UTF-8"]);
    assert_says(load(b"#\0\n\0").unwrap_err(), &["guard.toml", "line 1", "UTF-16 with a byte order mark"]);
    for (path, cause) in [("/no/such.toml", "No such file"), ("/", "directory"), ("/dev/zero", "1 MiB")] {
        assert_says(Rules::load(Some(Path::new(path)), &[]).unwrap_err(), &[path, cause]);
    }
}

#[test]
fn files_from_another_tool_need_no_list_of_counters() {
    let flags = [("positive_counters", "FETCH_SIZE".to_owned())];
    assert!(Rules::load(None, &flags).is_err());
    assert!(Rules::load_for_files(None, &flags).is_ok());
}

const PROBE: &str = "CONFIG_TEST_PROBE";

/// Runs only as the child of [`loaded_with`]: a test cannot change its own environment safely.
#[test]
#[ignore = "run by the other tests of this file"]
fn probe() {
    let Ok(flag) = std::env::var(PROBE) else { return };
    let flags: Vec<_> = flag.split_once('=').map(|(key, text)| (key, text.to_owned())).into_iter().collect();
    match Rules::load(None, &flags) {
        Ok(rules) => eprintln!("{:?} {:?}", rules.settings, rules.severities),
        Err(error) => eprintln!("refused: {error}"),
    }
}

/// What a process in `folder` loads, given these variables and at most one `key=value` flag.
fn loaded_with(folder: &Path, variables: &[(&str, &str)], flag: &str) -> String {
    let mut probe = Command::new(std::env::current_exe().unwrap());
    probe.args(["--exact", "config::loading::probe", "--ignored", "--nocapture"]);
    let output = probe.current_dir(folder).env(PROBE, flag).envs(variables.iter().copied()).output().unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let text = "hang_timeout = 1\ncounters = ['A']\nstart_paused = true\ngate = 'context'\n\
                [severity]\nhang = 'off'\nflaky = 'error'";
    fs::write(folder.path().join("g.toml"), text).unwrap();
    let variables = [
        ("ROCPROF_GUARD_RULES", "g.toml"),
        ("ROCPROF_GUARD_HANG_TIMEOUT", "2"),
        ("ROCPROF_GUARD_COUNTERS", "B, C,B,"),
        ("ROCPROF_GUARD_GATE", ""),
        ("ROCPROF_GUARD_TRACE_HIP", "1"),
        ("ROCPROF_GUARD_SEVERITY", "hang=warning"),
    ];
    let expected = ["Some(3s)", r#"["B", "C"]"#, "start_paused: true", "gate: Flag", "trace_hip: true"];
    let loaded = loaded_with(folder.path(), &variables, "hang_timeout=3");
    assert_says(&loaded, &expected);
    assert_says(&loaded, &[r#"{RuleId("flaky"): Error, RuleId("hang"): Warning}"#]);
}

#[test]
fn a_bad_variable_is_named() {
    let with = |name, value| loaded_with(Path::new("/"), &[(name, value)], "");
    assert_says(
        with("ROCPROF_GUARD_COUNTER", "A"),
        &["ROCPROF_GUARD_COUNTER:", "mean ROCPROF_GUARD_COUNTERS"],
    );
    assert_says(with("ROCPROF_GUARD_RULE", "A"), &["mean ROCPROF_GUARD_RULES"]);
    assert_says(with("ROCPROF_GUARD_output", "A"), &["mean ROCPROF_GUARD_OUTPUT"]);
    assert_says(with("ROCPROF_GUARD_BANANA", ""), &["unknown variable", "HANG_TIMEOUT"]);
    assert_says(with("ROCPROF_GUARD_START_PAUSED", "maybe"), &["ROCPROF_GUARD_START_PAUSED:", "`maybe`"]);
    assert_says(with("ROCPROF_GUARD_SEVERITY", "hang"), &["ROCPROF_GUARD_SEVERITY:", "key=value"]);
}

#[test]
fn a_flag_can_supply_the_output_that_the_file_needs() {
    let loaded = loaded_with(Path::new("/"), &[("ROCPROF_GUARD_EXPORT", "csv")], "output=out");
    assert_says(loaded, &[r#"output: Some("/out")"#, "[Csv]"]);
}

#[test]
fn paths_hold_when_the_program_changed_folder_before_hip_started() {
    let folder = tempfile::tempdir().unwrap();
    let start = folder.path().to_str().unwrap();
    fs::create_dir(folder.path().join("ci")).unwrap();
    let text = "output = 'out'\nbaseline = 'b.toml'\nrecord_baseline = true";
    fs::write(folder.path().join("ci/g.toml"), text).unwrap();
    let loaded = loaded_with(Path::new("/"), &[("ROCPROF_GUARD_RULES", "ci/g.toml"), ("PWD", start)], "");
    assert_says(loaded, &[&format!("\"{start}/out\""), &format!("\"{start}/ci/b.toml\"")]);
}

#[test]
fn the_examples_in_the_manual_are_valid() {
    let blocks = include_str!("../../../docs/configuration.md").split("```toml\n").skip(1);
    let examples: Vec<_> = blocks.filter_map(|block| block.split("```").next()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        Rules::parse(example, "the manual").unwrap();
    }
}

#[test]
fn rules_written_out_as_variables_load_as_they_were() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        "hang_timeout = 7\ncounters = ['A']\ntrace_hip = true\n[severity]\nlaunch-failed = 'error'",
    )
    .unwrap();
    for rules in [Rules::load(Some(&super::fixture("guard.toml")), &[]).unwrap(), Rules::default()] {
        let owned = rules.variables();
        let mut variables: Vec<_> =
            owned.iter().map(|(name, text)| (&**name, text.to_str().unwrap())).collect();
        variables.push(("ROCPROF_GUARD_RULES", file.path().to_str().unwrap()));
        let expected = format!("{:?} {:?}\n", rules.settings, rules.severities);
        assert_eq!(loaded_with(Path::new("/"), &variables, ""), expected);
    }
}

#[test]
fn a_severity_for_unfinished_copies_turns_their_tracing_on() {
    let traces = |text: &str| Rules::parse(text, "g.toml").unwrap().settings.trace_copies;
    assert!(traces("severity.copy-unfinished = 'error'"));
    assert!(!traces("severity.copy-unfinished = 'off'"));
    assert!(!traces("severity.copy-unfinished = 'error'\ntrace_copies = false"));
}
