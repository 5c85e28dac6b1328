//! The guard's exports against rocprofv3's, on the real SDK.

use std::path::Path;

use super::tools::{Row, export_of, read_csv};
use super::validators::{COUNTING, Validator};
use crate::real_sdk::rig::{self, Need};
use crate::support::Ran;

const TRACING: &str = "export = ['csv']\ntrace_hip = true\ntrace_copies = true";
/// The guard does not follow HIP streams.
const UNFILLED: &str = "Stream_Id";

/// Requires the same header, and the same rows in any order, but for the columns given.
#[track_caller]
fn assert_agree(table: &str, guard: &Ran, rocprofv3: &Ran, but: &[&str]) {
    let cells = |path: &Path| {
        let blank = |(column, cell): (String, String)| {
            let is_compared = column != UNFILLED && !but.contains(&column.as_str());
            (column, is_compared.then_some(cell))
        };
        let mut rows: Vec<Vec<_>> =
            read_csv(path).into_iter().map(|Row(row)| row.into_iter().map(blank).collect()).collect();
        rows.sort();
        rows
    };
    let ours = cells(&export_of(guard, &format!("_{table}.csv")));
    let theirs = cells(&rocprofv3.path(&format!("v3/trace_{table}.csv")));
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{table}"));
    assert!(
        ours.len() == theirs.len() && !ours.is_empty(),
        "{table}: {} rows, not {}",
        ours.len(),
        theirs.len()
    );
}

const VARY_BY_RUN: [&str; 6] =
    ["Start_Timestamp", "End_Timestamp", "Process_Id", "Thread_Id", "Correlation_Id", "Kernel_Id"];

#[test]
fn counters_kernels_and_agents_agree_with_rocprofv3() {
    if !rig::has(Need::Rocprofv3) {
        return;
    }
    for scene in ["streams 6", "copies"] {
        let guard = rig::scene(scene).rules("counters = ['SQ_WAVES']\nexport = ['csv']").exits(0);
        let theirs = rig::on_gpu().rocprofv3("--kernel-trace --pmc SQ_WAVES").play("scenes", scene).exits(0);
        for table in ["counter_collection", "kernel_trace", "agent_info"] {
            assert_agree(table, &guard, &theirs, &VARY_BY_RUN);
        }
    }
}

#[test]
fn calls_markers_and_copies_agree_with_rocprofv3() {
    if !rig::has(Need::Rocprofv3) {
        return;
    }
    let guard = rig::scene("ranges 3").rules(TRACING).exits(0);
    let options = "--kernel-trace --hip-runtime-trace --marker-trace --memory-copy-trace";
    let theirs = rig::on_gpu().rocprofv3(options).play("scenes", "ranges 3").exits(0);
    for table in ["kernel_trace", "hip_api_trace", "marker_api_trace", "memory_copy_trace"] {
        assert_agree(table, &guard, &theirs, &VARY_BY_RUN);
    }
}

#[test]
fn in_one_process_with_rocprofv3_ids_and_times_agree_too() {
    if !rig::has(Need::Rocprofv3) {
        return;
    }
    let both = rig::alone()
        .rocprofv3("--kernel-trace")
        .play("scenes", "threads 20")
        .rules("export = ['csv']")
        .exits(0);
    assert_agree("kernel_trace", &both, &both, &[]);
}

#[test]
fn the_queue_overflow_validator_passes() {
    let Some(validator) = rig::has(Need::Sdk).then(|| Validator::find("queue_overflow")).flatten() else {
        return;
    };
    assert_eq!(validator.judge(&rig::scene("streams 100").rules(COUNTING).exits(0)), "2 passed");
}
