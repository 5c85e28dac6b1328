//! Arguments, `explain`, completions and `--print-library`.

use std::fs;

use super::{command, shell};
use crate::support;

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    for (words, cause) in [
        ("", "Usage"),
        ("atach", "attach"),
        ("run", "<COMMAND>"),
        ("run --timout 5 -- true", "--timeout"),
        ("run --timeout 0 -- true", "above 0"),
        ("run --for ever -- true", "not a duration"),
        ("run --repeat 0 -- true", "--repeat"),
        ("run --retries 1 --repeat 2 -- true", "cannot be used with"),
        ("run --fail-fast -- true", "--repeat"),
        ("run --set gate -- true", "gate=context"),
        ("run --export csv -- true", "needs `output`"),
        ("attach 0", "<PID>"),
        ("explain hagn", "hang"),
    ] {
        command(words).run().exits(2).says(cause);
    }
}

#[test]
fn flags_after_the_program_are_the_programs() {
    assert_eq!(command("run echo --repeat 2 -- -o").run().exits(87).stdout, "--repeat 2 -- -o\n");
}

#[test]
fn explain_lists_and_explains_every_rule() {
    let list = command("explain").run().exits(0).stdout;
    for rule in rocprof_guard::rules::all() {
        assert!(list.lines().any(|line| line.starts_with(&format!("{} ", rule.id))), "{}", rule.id);
        let text = command("explain").arg(rule.id.as_str()).run().exits(0).stdout;
        assert!(text.starts_with(rule.id.as_str()) && text.contains(rule.text), "{text}");
    }
}

#[test]
fn completions_work_in_bash_and_exist_for_other_shells() {
    let complete = "source <($GUARD completions bash)
        COMP_WORDS=(rocprof-guard explain gpu-f) COMP_CWORD=2
        $(complete -p rocprof-guard | grep -o '_rocprof[a-z_-]*') rocprof-guard gpu-f explain
        echo ${COMPREPLY[@]}";
    assert_eq!(shell("bash -c \"$LINES_\"").env("LINES_", complete).run().stdout, "gpu-fault\n");
    for shell in ["zsh", "fish"] {
        assert!(command("completions").arg(shell).run().exits(0).stdout.contains("retry-delay"));
    }
}

#[test]
fn print_library_gives_the_library_that_was_built() {
    let printed = command("--print-library").run().exits(0).stdout;
    assert!(printed.starts_with('/'));
    assert!(fs::read(printed.trim_end()).unwrap() == fs::read(support::library()).unwrap(), "{printed}");
}

#[test]
fn a_reader_that_leaves_does_not_change_the_status() {
    let line = "mkfifo pipe; true <pipe & exec 3>pipe; wait; $GUARD explain >&3; $GUARD run -- true 2>&3";
    shell(line).run().exits(87);
}
