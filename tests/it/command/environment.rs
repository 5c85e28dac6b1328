//! What `run` hands to the command: the library, ROCm, other tools and the settings.

use super::{command, run_script, run_shell, shell};
use crate::support::{self, Run};

const SDK: &str = "librocprofiler-sdk.so";

const OTHER_TOOL: &str = r#"
#include <stdio.h>
void* rocprofiler_configure(unsigned version, const char* text, unsigned priority, void* id) {
    puts("other tool");
    return 0;
}
"#;

fn with_sdk(run: Run, folder: &str, suffix: &str) -> Run {
    run.file(&format!("{folder}/{SDK}{suffix}"), "")
}

#[test]
fn other_tools_are_kept_and_another_copy_of_the_guard_is_not() {
    let tool = support::compile("tool.c", OTHER_TOOL, &["-shared", "-fPIC"]);
    let tools = format!("/old/librocprof_guard.so:{}", tool.path.display());
    let ran = run_script("", "launch; sync").env("ROCP_TOOL_LIBRARIES", tools).run().job_ends(0, &[]);
    assert_eq!(ran.stdout, "other tool\n");
}

#[test]
fn the_users_preloads_come_first_and_no_preload_adds_none() {
    let preloads = |flags, preloaded: &str| {
        let run = with_sdk(run_shell(flags, "echo $LD_PRELOAD"), "rocm/lib", "").env("ROCM_PATH", "rocm");
        let list = run.env("LD_PRELOAD", preloaded).run().stdout;
        list.trim().split(':').map(|path| path.rsplit('/').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        preloads("", &format!("libm.so.6 {}", support::shim().display())),
        ["libm.so.6", "librocprof_guard_shim.so"]
    );
    assert_eq!(preloads("--no-preload", "libm.so.6"), ["libm.so.6"]);
}

#[test]
fn rocm_is_found_by_flag_then_by_each_variable() {
    let found = |flags: &str, rocm_path: &str| {
        let mut run = run_shell(&format!("--no-preload {flags}"), "echo $ROCPROFILER_REGISTER_LIBRARY")
            .env("ROCM_PATH", rocm_path);
        for root in ["flag", "variable", "artifacts"] {
            run = with_sdk(run, &format!("{root}/lib"), "");
        }
        let sdk = run.env("OUTPUT_ARTIFACTS_DIR", "artifacts").run().stdout;
        sdk.rsplit('/').nth(2).unwrap().to_owned()
    };
    assert_eq!(found("--rocm-path flag", "variable"), "flag");
    assert_eq!(found("", "variable"), "variable");
    assert_eq!(found("", "no-sdk-here"), "artifacts");
    command("run --rocm-path nowhere -- true").run().exits(2).says("--rocm-path nowhere: there is no lib/");
}

#[test]
fn with_no_shim_the_programs_wheel_wins_over_the_machines_rocm() {
    let folder = "venv/lib/python3.12/site-packages/_rocm_sdk_core/lib";
    let run = with_sdk(run_shell("--no-preload", "echo $ROCPROFILER_REGISTER_LIBRARY"), folder, ".1");
    let ran = run.env("VIRTUAL_ENV", "venv").run();
    assert!(ran.stdout.ends_with(&format!("{folder}/{SDK}.1\n")), "{ran}");
}

#[test]
fn only_the_flag_steers_a_programs_libraries() {
    let steering = |flags| {
        let run = run_shell(flags, "echo $LD_LIBRARY_PATH $ROCPROFILER_REGISTER_LIBRARY");
        with_sdk(run, "rocm/lib", "").without_env("LD_LIBRARY_PATH").env("ROCM_PATH", "rocm").run().stdout
    };
    assert_eq!(steering(""), "\n");
    assert_eq!(steering("--rocm-path rocm").matches("/rocm/lib").count(), 2);
}

#[test]
fn an_installation_works_from_a_prefix_with_a_space_and_finds_rocm_there() {
    let line = "mkdir 'my tools/bin'; cp $GUARD 'my tools/bin'; cp $LIBRARY 'my tools/lib'
        'my tools/bin/rocprof-guard' --print-library
        'my tools/bin/rocprof-guard' run -- true || true
        'my tools/bin/rocprof-guard' run --output out -- $SIM quick-exit 3";
    let run =
        with_sdk(shell(line), "my tools/lib", "").env("LIBRARY", support::library()).without_env("ROCM_PATH");
    let ran = run.run().job_ends(0, &[]).says("/my tools/lib\n");
    assert!(ran.stdout.ends_with("/my tools/lib/librocprof_guard.so\n"), "{ran}");
    assert!(!ran.stderr.contains("ld.so"), "{ran}");
}

#[test]
fn paths_hold_after_the_command_changes_folder() {
    let run = run_shell("--rules rules/guard.toml", "cd /; $SIM plain 2");
    let ran = run.file("rules/guard.toml", "[[contract]]\nmax_launches = 1").run();
    ran.job_ends(86, &["contract-launches"]).says("guard.toml:1");
}

#[test]
fn rules_from_a_pipe_reach_every_process() {
    let line = "printf '[[contract]]\\nmax_launches = 1' | $GUARD run --output out --rules /dev/stdin -- $SIM plain 2";
    shell(line).run().job_ends(86, &["contract-launches"]);
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let counted = |flags: &str, variable: &str| {
        let run = run_script(flags, "launch; sync").rules("counters = ['GRBM_COUNT']");
        let run = if variable.is_empty() { run } else { run.env("ROCPROF_GUARD_COUNTERS", variable) };
        run.run().job_ends(0, &[]).job().counters.into_iter().map(|it| it.name).collect::<Vec<_>>()
    };
    assert_eq!(counted("", ""), ["GRBM_COUNT"]);
    assert_eq!(counted("", "TCC_HIT"), ["TCC_HIT"]);
    assert_eq!(counted("--counters SQ_WAVES", "TCC_HIT"), ["SQ_WAVES"]);
    assert_eq!(counted("--set counters=TCC_MISS", "TCC_HIT"), ["TCC_MISS"]);
}

#[test]
fn start_paused_and_export_reach_the_guard() {
    let flags = "--counters SQ_WAVES --start-paused --export csv";
    let ran = run_script(flags, "launch add 2; resume; launch; pause; sync").run().job_ends(0, &[]);
    assert_eq!((ran.job().totals.counted, ran.outputs("_counter_collection.csv").len()), (1, 1));
}

#[test]
fn bad_rules_stop_the_run_before_the_command_starts() {
    let refused = [
        (run_shell("", "echo ran").rules("hang_timout = 5"), "guard.toml:1"),
        (run_shell("--set gaet=flag", "echo ran"), "did you mean `gate`"),
        (run_shell("--hang-timeout soon", "echo ran"), "--hang-timeout"),
        (run_shell("--rules absent.toml", "echo ran"), "absent.toml"),
        (run_shell("", "echo ran").env("ROCPROF_GUARD_OUPUT", "x"), "ROCPROF_GUARD_OUTPUT"),
    ];
    for (run, cause) in refused {
        let ran = run.run().exits(2).says(cause);
        assert!(ran.stdout.is_empty() && !ran.path("out").exists(), "{ran}");
    }
}
