//! What `doctor` makes of installations. Its checks of GPUs have unit tests.

use super::command;
use crate::support::Run;

const SUPPORTED_HIP: &str = "\x7fELF rocprofiler_register_library_api_table";

fn doctor(sdk_version: &str, hip: &str) -> Run {
    let sdk = format!("rocm/lib/librocprofiler-sdk.so.{sdk_version}");
    command("doctor --rocm-path rocm")
        .without_env("ROCM_PATH")
        .file(&sdk, "")
        .file("rocm/lib/libamdhip64.so.7", hip)
}

#[track_caller]
fn shows(run: Run, health: &str, subject: &str, text: &str) {
    let ran = run.run();
    let start = format!("{health:9}{subject} ");
    assert!(ran.stdout.lines().any(|line| line.starts_with(&start) && line.contains(text)), "{ran}");
    assert_eq!(ran.status, if ran.stdout.lines().any(|line| line.starts_with("problem")) { 87 } else { 0 });
}

#[test]
fn the_sdk_must_be_1_x() {
    shows(doctor("1.1.0", SUPPORTED_HIP), "ok", "SDK", "rocprofiler-sdk 1.1.0 in");
    shows(doctor("0.6.0", SUPPORTED_HIP), "problem", "SDK", "0.6.0");
    shows(doctor("2.0.0", SUPPORTED_HIP), "problem", "SDK", "2.0.0");
}

#[test]
fn hip_must_have_profiler_support() {
    shows(doctor("1", SUPPORTED_HIP), "ok", "HIP", "can load tools");
    shows(doctor("1", "\x7fELF"), "problem", "HIP", "built without profiler support");
}

#[test]
fn a_second_copy_of_the_sdk_is_named_and_the_same_one_twice_is_not() {
    let torch = "venv/lib/python3.12/site-packages/torch/lib";
    let run = doctor("1", SUPPORTED_HIP).file(&format!("{torch}/librocprofiler-sdk.so"), "");
    shows(run.env("VIRTUAL_ENV", "venv"), "warning", "SDK copies", torch);
    let twice = doctor("1", SUPPORTED_HIP).env("ROCM_PATH", "rocm/../rocm").run();
    assert!(!twice.stdout.contains("rocm/../rocm"), "{twice}");
}

#[test]
fn variables_that_would_blind_the_guard_are_named() {
    let with = |name, value| doctor("1", SUPPORTED_HIP).env(name, value);
    shows(with("ROCP_TOOL_LIBRARIES", "a.so:b.so:"), "ok", "variables", "");
    shows(with("ROCP_TOOL_LIBRARIES", "a.so:b.so"), "warning", "variables", "b.so");
    shows(with("ROCPROFILER_REGISTER_ENABLED", "0"), "problem", "variables", "turns all tools off");
    shows(with("ROCPROF_GUARD_RULE", "x"), "problem", "variables", "ROCPROF_GUARD_RULES");
}
