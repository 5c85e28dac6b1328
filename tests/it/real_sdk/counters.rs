//! Counters, their errors, gating, and rocprofv3 in the same process.

use rocprof_guard::rules;

use super::rig::{ADD, alone, launches, scene};
use crate::support::Run;

fn counting(arguments: &str, counters: &str) -> Run {
    scene(arguments).env("ROCPROF_GUARD_COUNTERS", counters)
}

#[test]
fn waves_are_summed_over_instances_and_can_be_bounded() {
    needs!(Sdk);
    // 1,024 work-items are 16 waves of 64, or 32 of 32.
    let within =
        counting("plain 3", "SQ_WAVES").with_contract("counters = { SQ_WAVES = { min = 16, max = 32 } }");
    let sum = within.exits(0).clean_report().counters[0].sum;
    assert!(sum == 48.0 || sum == 96.0, "{sum}");
    let beyond = counting("plain 3", "SQ_WAVES").with_contract("counters = { SQ_WAVES = { max = 15 } }");
    assert_eq!(beyond.exits(86).only_finding(rules::CONTRACT_KERNEL).count, 3);
}

#[test]
fn a_counter_of_zero_names_its_dispatch() {
    needs!(Faults);
    let run = counting("plain 3", "SQ_WAVES").env("VGPU_ZERO_COUNTERS_AT", "2").exits(86);
    let place = run.says_all(&["dispatch 2", ADD]).only_finding(rules::COUNTER_ZERO).place;
    assert_eq!((place.dispatch_id, place.kernel.as_deref()), (Some(2), Some(ADD)));
}

#[test]
fn an_unknown_counter_gets_the_nearest_name() {
    needs!(Sdk);
    counting("plain 3", "SQ_WAVS").exits(2).says("`SQ_WAVS`; did you mean `SQ_WAVES`?");
}

#[test]
fn more_counters_than_one_pass_holds_get_a_message() {
    needs!(Sdk);
    let names = "SQ_WAVES,SQ_INSTS_VALU,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_FLAT,SQ_INSTS_LDS,SQ_INSTS_GDS,\
                 SQ_BUSY_CYCLES,SQ_WAVE_CYCLES";
    counting("plain 3", names).exits(2).says("too many counters for one pass");
}

#[test]
fn rocprofv3_keeps_its_counters_beside_the_guard() {
    needs!(Rocprofv3);
    let beside = || alone().rocprofv3("--pmc SQ_WAVES").play("scenes", "plain 3");
    let tracing = beside().exits(0);
    assert_eq!(launches(&tracing.clean_report(), ADD), 3);
    assert_eq!(tracing.rocprofv3_rows("counter_collection"), 3);

    let competing = beside().env("ROCPROF_GUARD_COUNTERS", "SQ_WAVES").exits(87);
    competing.says_all(&["another tool"]).only_finding(rules::COUNTER_UNAVAILABLE);
    assert_eq!(competing.rocprofv3_rows("counter_collection"), 3);
}

fn gated(gate: &str, arguments: &str) -> Run {
    let rules = "[[contract]]\nwhen = 'resumed'\nonly_kernels = ['inside']\nlaunches = { inside = 4 }\n\
                 [[contract]]\nwhen = 'paused'\nonly_kernels = ['outside']\nlaunches = { outside = 5 }";
    counting(arguments, "SQ_WAVES").rules(rules).env("ROCPROF_GUARD_GATE", gate)
}

#[test]
fn only_resumed_launches_are_counted() {
    needs!(Sdk);
    for start_paused in ["false", "true"] {
        let run = gated("flag", "windows 4").env("ROCPROF_GUARD_START_PAUSED", start_paused);
        assert_eq!(run.exits(0).clean_report().totals.counted, 4);
    }
}

/// SDK 1.0.0 often hangs the queue when its counting context is stopped, with any tool.
#[test]
fn the_context_gate_counts_the_same_or_its_hang_is_reported() {
    needs!(Sdk);
    let passes = |arguments| {
        let ran = gated("context", arguments).env("ROCPROF_GUARD_HANG_TIMEOUT", "3s").run();
        if ran.status == 0 {
            assert_eq!(ran.clean_report().totals.counted, 4);
            return true;
        }
        assert!(ran.exits(86).only_finding(rules::HANG).place.dispatch_id.is_some());
        false
    };
    // With the queue drained at each switch, hangs are rare enough for one of these to get through.
    assert!(passes("windows 4") || (0..10).any(|_| passes("drained-windows 4")));
}

#[test]
fn a_kernel_in_the_wrong_window_fails() {
    needs!(Sdk);
    let run = scene("windows 4").with_contract("when = 'resumed'\nonly_kernels = ['outside']").exits(86);
    let finding = run.only_finding(rules::CONTRACT_KERNEL);
    assert_eq!((finding.count, finding.place.kernel.as_deref()), (4, Some("inside(float*)")));
}

/// HIP's ring holds 16,384 packets, and counted kernels fall far behind their launches.
#[test]
fn a_full_queue_survives_the_wrap_of_its_ring() {
    needs!(Sdk);
    let report = counting("no-wait 20000", "SQ_WAVES").exits(0).clean_report();
    assert_eq!(report.totals.counted, 20_000);
}
