//! `rocprof-guard demo`.

use crate::support::{Run, command, compile};

#[test]
fn the_demo_passes_once_and_catches_each_fault_whatever_the_user_has_set() {
    let run = Run::command(["demo", "--output", "kept"]).env("ROCPROF_GUARD_START_PAUSED", "1").fault("gap");
    let ran = run.run().exits(0).says("error[counter-missing]").says("error[hang]").says("simulated");
    assert!(ran.stdout.contains("caught all three faults"), "{ran}");
    assert_eq!(ran.stderr.matches("mistakes.c:").count(), 3, "{ran}");
    for act in ["pass", "use-after-free", "dropped-record", "hang"] {
        assert_eq!(ran.path("kept").join(act).read_dir().unwrap().count(), 1, "{act}");
    }
}

#[test]
fn the_demo_fails_with_a_library_that_watches_nothing() {
    let blind = compile("blind.c", "void *rocprofiler_configure(void) { return 0; }", &["-shared"]);
    // A link, since a copy could still be open for writing in another test's forked child.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let lone_command = folder.path().join("rocprof-guard");
    std::fs::hard_link(command(), &lone_command).unwrap();
    std::fs::copy(&blind.path, folder.path().join("librocprof_guard.so")).unwrap();
    Run::bare(lone_command).arg("demo").run().exits(1).says("did not go as it should");
}
