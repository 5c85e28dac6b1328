//! The shim that `run` preloads, between stand-ins for HIP and the SDK that print what reaches them.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{self, Run, compiler, project};

const WHEEL: &str = "venv/site-packages/_rocm_sdk_core/lib";
const HIP: &str = "libamdhip64.so.7";

/// Not linked to the simulator, which is a ROCTx too.
fn build(source: &str, flags: &[&str]) -> Vec<u8> {
    let output = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut command = compiler(false);
    command.arg(project("tests/it/live/shim").join(source)).args(flags).arg("-ldl").arg("-o").arg(&output);
    assert!(command.status().unwrap().success(), "{command:?}");
    fs::read(output).unwrap()
}

static SDK: LazyLock<Vec<u8>> = LazyLock::new(|| build("sdk.c", &["-shared", "-fPIC"]));
static RUNTIME: LazyLock<Vec<u8>> = LazyLock::new(|| build("hip.c", &["-shared", "-fPIC"]));
static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| build("program.c", &[]));
static PYTHON: LazyLock<Vec<u8>> = LazyLock::new(|| build("program.c", &["-DPYTHON", "-rdynamic"]));

/// `run` on a line of shell, with HIP in one folder and an SDK in each of some others.
fn run(line: &str, hip_in: &str, sdks: &[&str]) -> Run {
    let line = format!("chmod +x program python; HIP=$PWD/{hip_in}/{HIP}; {}", line.replace('@', "$HIP"));
    let run =
        Run::command(["run", "--output", "out", "--", "sh", "-ec", &line]).without_env("LD_LIBRARY_PATH");
    let run =
        run.file("program", &*PROGRAM).file("python", &*PYTHON).file(&format!("{hip_in}/{HIP}"), &*RUNTIME);
    sdks.iter().fold(run.env("ROCM_PATH", "rocm"), |run, sdk| run.file(sdk, &*SDK))
}

#[test]
fn it_is_small_defines_no_tool_and_links_to_the_c_library_alone() {
    let output = |tool, args: &[&str]| {
        String::from_utf8(Command::new(tool).args(args).arg(support::shim()).output().unwrap().stdout)
            .unwrap()
    };
    let symbols = output("nm", &["--dynamic", "--defined-only", "--format=just-symbols"]);
    let others: Vec<_> = symbols.lines().filter(|name| !name.starts_with("roctx")).collect();
    assert_eq!(others, ["rocprofiler_set_api_table"]);
    let dynamic = output("readelf", &["--dynamic"]);
    let is_system =
        |line: &str| ["[libc.", "[libdl.", "[libpthread.", "[ld-linux"].iter().any(|it| line.contains(it));
    assert!(dynamic.lines().filter(|line| line.contains("(NEEDED)")).all(is_system), "{dynamic}");
    assert!(fs::metadata(support::shim()).unwrap().len() < 64 << 10);
}

#[test]
fn the_sdk_beside_the_programs_hip_wins_under_either_name() {
    let machine = "rocm/lib/librocprofiler-sdk.so";
    for name in ["librocprofiler-sdk.so", "librocprofiler-sdk.so.1"] {
        let own = format!("{WHEEL}/{name}");
        let ran = run("./program @ work", WHEEL, &[machine, &own]).run();
        assert!(ran.stdout.ends_with(&format!("{own}) ")), "{ran}");
    }
    assert_eq!(run("./program @ work", "lib", &[machine]).run().stdout, format!("saw(work) sdk({machine}) "));
}

#[test]
fn with_no_sdk_the_program_runs_and_the_job_does_not_pass() {
    let line = format!("{} plain 1; ./program @ add work; echo ran", support::simulator().display());
    let ran = run(&line, WHEEL, &["rocm/lib/librocprofiler-sdk.so"]).run().exits(87);
    assert_eq!(ran.stdout, "hip(add) ran\n");
    ran.says("not-loaded").says("comes from a wheel").says(HIP);

    let broken =
        run("./program @ work", WHEEL, &[]).file(&format!("{WHEEL}/librocprofiler-sdk.so.1"), "no library");
    broken.run().exits(87).says("rocprofiler-sdk does not load");
    // Carrying kernels is no GPU work.
    run(&line.replace(" work", ""), WHEEL, &[]).run().exits(0);
}

fn steps(line: &str) -> String {
    let ran = run(&format!("{line}; echo"), "lib", &["lib/librocprofiler-sdk.so.1"]).run();
    assert!(ran.stdout.ends_with('\n'), "{ran}");
    ran.stdout.split_whitespace().filter(|word| !word.starts_with("sdk(")).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_native_program_starts_the_sdk_at_its_first_kernel() {
    assert_eq!(steps("./program @ add work"), "saw(add) hip(add) saw(work)");
}

#[test]
fn in_python_a_profiler_can_still_register_and_tools_see_every_kernel_once() {
    for variable in ["", "BOTH_TABLES_AT_ONCE=1"] {
        assert_eq!(
            steps(&format!("{variable} ./python @ add closed lib/librocprofiler-sdk.so.1 work late")),
            "hip(add) hip(closed) profiler saw(add) saw(work) saw(late) hip(late)"
        );
    }
}

#[test]
fn a_range_of_the_old_roctx_reaches_the_tools_and_its_own_library() {
    assert_eq!(steps("./program @ range"), "saw(range) old(range)");
    assert_eq!(steps("ROCPROFILER_REGISTER_ENABLED=0 ./program @ range"), "old(range)");
}
