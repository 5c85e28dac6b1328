//! Exports of simulated programs that are killed, fork, or run out of room.

use super::tools::{file_names, read_csv};
use crate::support::{Run, simulator};

const EXPORTING: &str = "export = ['csv', 'json', 'rocpd', 'perfetto']";

#[test]
fn a_killed_process_leaves_no_torn_file() {
    let mut running = Run::script("launch add 2000; sync; read").rules(EXPORTING).spawn();
    let partial = format!("out/.{}.partial", running.pid());
    running.wait_until("the export begins", |running| running.path(&partial).exists());
    let ran = running.kill();
    let names = file_names(&ran.path("out"));
    assert!(names.iter().all(|name| name.starts_with('.') || name.ends_with(".guard.json")), "{names:?}");
}

#[test]
fn a_forked_child_leaves_its_parent_s_export_alone() {
    let ran =
        Run::script("launch add 3; sync; fork { launch add 2; sync }; launch add 4; sync").rules(EXPORTING);
    let ran = ran.run().exits(0);
    let mut rows: Vec<_> = ran.outputs("_kernel_trace.csv").iter().map(|path| read_csv(path).len()).collect();
    rows.sort_unstable();
    assert_eq!(rows, [2, 7]);
}

#[test]
fn a_fork_in_the_middle_of_a_write_does_not_hang_the_child() {
    let run = Run::script("repeat 12 { launch add 200; sync; sleep 1; fork { launch add 2; sync } }");
    let ran = run.rules("export = ['rocpd']").run().exits(0);
    assert_eq!(ran.outputs("_results.db").len(), 13, "{ran}");
}

#[test]
fn running_out_of_room_costs_the_export_and_not_the_run() {
    for format in ["csv", "json", "rocpd", "perfetto"] {
        let limited =
            Run::guarded("sh").args(["-c", r#"ulimit -f 100 && exec "$0" plain 2000"#]).arg(simulator());
        let ran = limited.env("ROCPROF_GUARD_EXPORT", format).run().passes().says("export");
        assert_eq!(file_names(&ran.path("out")).len(), 1, "{format}{ran}");
    }
}
