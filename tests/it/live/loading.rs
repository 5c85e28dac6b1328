//! Registration, and all that stops a program before its work.

use std::process::Command;

use crate::support::{self, Run, compile, library};

fn tool_output(tool: &str, args: &[&str]) -> String {
    String::from_utf8(Command::new(tool).args(args).arg(library()).output().unwrap().stdout).unwrap()
}

#[test]
fn the_library_exports_only_its_entry_points_and_links_to_no_rocm_library() {
    let symbols = tool_output("nm", &["--dynamic", "--defined-only", "--format=just-symbols"]);
    let is_api = |name: &&str| name.starts_with("rocprof_guard_") || name.starts_with("PyInit_");
    let mut others: Vec<_> = symbols.lines().filter(|name| !is_api(name)).collect();
    others.sort_unstable();
    assert_eq!(others, ["rocprofiler_configure", "rocprofiler_configure_attach"]);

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

#[test]
fn no_program_that_links_the_crate_defines_underscore_exit() {
    for program in [support::command(), std::env::current_exe().unwrap()] {
        let symbols =
            Command::new("nm").args(["--defined-only", "--format=just-symbols"]).arg(program).output();
        let symbols = String::from_utf8(symbols.unwrap().stdout).unwrap();
        assert!(symbols.lines().any(|name| name == "main"));
        assert!(!symbols.lines().any(|name| name == "_exit" || name == "_Exit"));
    }
}

#[test]
fn an_sdk_with_no_counter_definitions_is_not_asked_for_counters() {
    let counted =
        || Run::scene("plain 3").rules("counters = ['SQ_WAVES']").env("ROCPROFILER_METRICS_PATH", "share");
    counted().run().exits(87).says("no counter definitions in share");
    assert_eq!(counted().file("share/counter_defs.yaml", "").run().passes().report().totals.counted, 3);
}

#[test]
fn sdk_1_3_gets_a_waiting_thread_for_each_queue_unless_the_user_chose() {
    const THREADS: &str = "ROCPROFILER_ASYNC_SIGNAL_HANDLER_THREADS";
    let source = format!(
        r#"#include <hip/hip_runtime.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {{ return sim_launch("add") || printf("%s", getenv("{THREADS}") ?: "unset") < 0; }}"#
    );
    let program = compile("threads.c", &source, &[]);
    let on = |version| Run::guarded(&program).env("SIM_SDK_VERSION", version).env("SIM_GPUS", "4");
    assert_eq!(on("1.3.2").run().passes().stdout, "16");
    assert_eq!(on("1.3.2").env("GPU_MAX_HW_QUEUES", "2").run().passes().stdout, "8");
    assert_eq!(on("1.3.2").env(THREADS, "3").run().passes().stdout, "3");
    assert_eq!(on("1.1.0").run().passes().stdout, "unset");
}

#[test]
fn a_start_is_refused_once_hsa_runs() {
    let source = r#"
        #include <dlfcn.h>
        #include <hip/hip_runtime_api.h>
        #include <stdio.h>
        int main(int count, char **words) {
            if (count > 2) dlopen(words[2], RTLD_NOW);
            void *guard = dlopen(words[1], RTLD_NOW);
            int (*start)(void) = dlsym(guard, "rocprof_guard_start");
            const char *(*last_error)(void) = dlsym(guard, "rocprof_guard_last_error");
            return start() ? puts(last_error()), 3 : (int)sim_launch("add");
        }"#;
    let program = compile("late.c", source, &[]);
    let hsa = compile("hsa.c", "int hsa_system_get_info(void) { return 0; }", &["-shared", "-fPIC"]);
    Run::bare(&program).arg(library()).run().exits(0).says("pass");
    let late = Run::bare(&program).arg(library()).arg(&hsa).run().exits(3);
    assert!(late.stdout.contains("HIP is running already"), "{late}");
}

#[test]
fn a_profiler_that_came_too_late_is_named() {
    let profiler = r#"
        int rocprofiler_force_configure(void *);
        static void *configure(void) { return 0; }
        __attribute__((constructor)) static void load(void) { rocprofiler_force_configure(configure); }"#;
    let source = r#"
        #include <dlfcn.h>
        #include <hip/hip_runtime_api.h>
        int main(int count, char **words) {
            if (count > 2) dlopen(words[1], RTLD_NOW);
            return sim_launch("add") || !dlopen(words[1], RTLD_NOW);
        }"#;
    let profiler = compile("profiler.c", profiler, &["-shared", "-fPIC"]);
    let program = compile("profiles.c", source, &[]);
    let warns = |run: Run| run.run().passes().stderr.contains("/profiler got no GPU events");
    assert!(warns(Run::guarded(&program).arg(&profiler)));
    assert!(!warns(Run::guarded(&program).arg(&profiler).arg("early")));
    assert!(!warns(Run::guarded(&program).arg(&profiler).env("SIM_SDK_VERSION", "1.3.5")));
}
