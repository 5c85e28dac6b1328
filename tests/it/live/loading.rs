//! Registration, and all that stops a program before its work.

use std::process::Command;

use crate::support::{Run, compile, library};

fn tool_output(tool: &str, args: &[&str]) -> String {
    String::from_utf8(Command::new(tool).args(args).arg(library()).output().unwrap().stdout).unwrap()
}

#[test]
fn the_library_exports_only_its_entry_points_and_links_to_no_rocm_library() {
    let symbols = tool_output("nm", &["--dynamic", "--defined-only", "--format=just-symbols"]);
    let is_api = |name: &&str| name.starts_with("rocprof_guard_") || name.starts_with("PyInit_");
    let mut others: Vec<_> = symbols.lines().filter(|name| !is_api(name)).collect();
    others.sort_unstable();
    assert_eq!(others, ["_Exit", "_exit", "rocprofiler_configure", "rocprofiler_configure_attach"]);

    let dynamic = tool_output("readelf", &["--dynamic"]);
    let needed: Vec<_> = dynamic.lines().filter(|line| line.contains("(NEEDED)")).collect();
    let system = ["[libc.", "[libm.", "[libgcc_s.", "[libdl.", "[libpthread.", "[librt.", "[ld-linux"];
    assert!(
        !needed.is_empty() && needed.iter().all(|line| system.iter().any(|name| line.contains(name))),
        "{dynamic}"
    );
}

#[test]
fn every_sdk_1_is_accepted_and_named_in_the_report() {
    for version in ["1.0.0", "1.3.5"] {
        let report = Run::scene("plain 3").env("SIM_SDK_VERSION", version).run().passes().report();
        assert_eq!(report.process.sdk_version.as_deref(), Some(version));
        assert!(
            report.simulated
                && report.process.libraries.iter().any(|path| path.ends_with("librocprof_sim.so"))
        );
    }
}

#[test]
fn another_sdk_is_declined_in_one_line() {
    for version in ["0.6.0", "2.0.0"] {
        let ran =
            Run::scene("plain 3").env("SIM_SDK_VERSION", version).run().exits(0).says(version).says("1.x");
        assert_eq!((ran.stderr.lines().count(), ran.reports().len()), (1, 0), "{ran}");
    }
}

#[test]
fn a_mistake_stops_the_program_before_its_work() {
    let nine = "SQ_WAVES,SQ_INSTS_VALU,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_LDS,SQ_INSTS_FLAT,SQ_CYCLES,\
                SQ_WAVE_CYCLES,SQ_BUSY_CYCLES";
    for (variable, value, message) in [
        ("ROCPROF_GUARD_COUNTERS", "SQ_WAVE", "did you mean `SQ_WAVES`?"),
        ("ROCPROF_GUARD_COUNTERS", nine, "`SQ_BUSY_CYCLES` does not fit beside the 8"),
        ("ROCPROF_GUARD_HANG_TIMOUT", "1", "ROCPROF_GUARD_HANG_TIMEOUT"),
        ("ROCPROF_GUARD_RULES", "absent.toml", "absent.toml"),
    ] {
        let ran = Run::script("launch add; print worked").env(variable, value).run().exits(2).says(message);
        assert_eq!((ran.stdout.as_str(), ran.stderr.matches(message).count()), ("", 1), "{ran}");
    }
}

#[test]
fn a_process_with_no_gpu_work_is_silent_unless_work_was_asked_for() {
    assert_eq!(Run::scene("idle 0").run().exits(0).stderr, "");
    Run::scene("idle 0").rules("[[contract]]\nlaunches = { add = 1 }").run().exits(0).says("no-gpu-work");
    Run::scene("idle 0").rules("require_gpu_work = true").run().exits(87).says("no-gpu-work");
}

#[test]
fn the_launcher_gives_the_rank() {
    let run = Run::scene("plain 1").env("OMPI_COMM_WORLD_RANK", "2").env("OMPI_COMM_WORLD_SIZE", "4");
    let process = run.run().passes().report().process;
    assert_eq!(
        (process.rank, process.world_size, process.program.as_str()),
        (Some(2), Some(4), "rocprof-sim")
    );
}

#[test]
fn closing_the_library_does_not_unload_it() {
    let source = r#"
        #include <dlfcn.h>
        #include <hip/hip_runtime.h>
        #include <stdlib.h>
        int main(void) {
            sim_launch("before");
            void *guard = dlopen(getenv("ROCP_TOOL_LIBRARIES"), RTLD_NOW | RTLD_NOLOAD);
            if (!guard) return 1;
            for (int i = 0; i < 3; i++) dlclose(guard);
            return sim_launch("after");
        }"#;
    let program = compile("closes.c", source, &[]);
    assert_eq!(Run::guarded(&program).run().passes().report().totals.completed, 2);
}
