//! `counter-*` and `gating-leak`.

use rocprof_guard::report::Verdict;

use super::{WAVES, culprit, totals};
use crate::support::Run;

const TWO_COUNTERS: &str = "counters = ['SQ_WAVES', 'GRBM_COUNT']";

fn counted(fault: &str) -> Run {
    Run::scene("plain 10").rules(TWO_COUNTERS).fault(fault)
}

#[test]
fn counters_are_summed_over_instances_on_each_gpu() {
    let ran = Run::scene("devices 5").env("SIM_GPUS", "2").rules(WAVES).run().passes();
    assert_eq!(totals(&ran), [10; 3]);
    let sums: Vec<_> = ran.report().counters.iter().map(|counter| (counter.gpu, counter.sum)).collect();
    // Five launches of 1,024 work-items, in waves of 64.
    assert_eq!(sums, [(0, 80.0), (1, 80.0)]);
}

#[test]
fn a_lost_doubled_or_wrong_record_is_missing() {
    counted("").run().passes();
    for fault in ["lose-record", "double-record", "wrong-counter", "missing-counter"] {
        let ran = counted(&format!("{fault}@6")).run().fails(&["counter-missing"]);
        assert_eq!(culprit(&ran, "counter-missing"), Some(6));
    }
}

#[test]
fn records_that_overtake_each_other_are_not_missing() {
    let ran = Run::scene("load 20000 4").env("SIM_GPUS", "2").env("SIM_SEED", "2").rules(TWO_COUNTERS).run();
    assert_eq!(totals(&ran.passes()), [20000; 3]);
}

#[test]
fn one_nan_or_negative_instance_is_invalid_whatever_the_sum() {
    for fault in ["nan-counter@3", "negative-counter@3"] {
        assert_eq!(culprit(&counted(fault).run().fails(&["counter-invalid"]), "counter-invalid"), Some(3));
    }
}

#[test]
fn zero_waves_fail_except_on_the_chips_known_for_it() {
    let ran = counted("zero-counters@2").run().fails(&["counter-zero"]);
    assert_eq!(culprit(&ran, "counter-zero"), Some(2));
    counted("zero-counters@2").env("SIM_ARCH", "gfx1100").run().fails(&["counter-zero"]);
    counted("zero-counters@2").env("SIM_ARCH", "gfx1151").run().warns(&["counter-zero"]);
}

#[test]
fn zero_in_most_instances_is_not_zero() {
    Run::script("launch add blocks=1 threads=1").rules(WAVES).run().passes();
}

#[test]
fn another_counter_may_be_zero_unless_it_is_listed_as_positive() {
    let zeroed = |rules| Run::scene("plain").fault("zero-counters@2").rules(rules).run();
    zeroed("counters = ['TCC_HIT']").passes();
    zeroed("counters = ['TCC_HIT']\npositive_counters = ['TCC_HIT']").fails(&["counter-zero"]);
}

#[test]
fn a_counter_that_is_always_zero_is_a_warning_on_rdna_only() {
    let zeroed = |arch, fault| {
        Run::scene("plain").env("SIM_ARCH", arch).fault(fault).rules("counters = ['TCC_HIT']").run()
    };
    zeroed("gfx1201", "zero-counters").warns(&["counter-always-zero"]).says("power level");
    zeroed("gfx1201", "zero-counters@1").passes();
    zeroed("gfx942", "zero-counters").passes();
}

#[test]
fn waves_must_fit_the_geometry_at_either_wave_size() {
    assert_eq!(culprit(&counted("wrong-waves@8").run().warns(&["counter-waves"]), "counter-waves"), Some(8));
    for arch in ["gfx90a", "gfx1100"] {
        Run::script("launch add blocks=7 threads=100").env("SIM_ARCH", arch).rules(WAVES).run().passes();
    }
}

#[test]
fn counters_that_cannot_be_collected_are_never_a_pass() {
    let never_passes = |run: Run, words| {
        let ran = run.run().says(words);
        assert!([2, 87].contains(&ran.status), "{ran}");
    };
    let eight =
        "SQ_WAVES,SQ_CYCLES,SQ_BUSY_CYCLES,SQ_INSTS,SQ_INSTS_VALU,SQ_INSTS_SALU,SQ_INSTS_SMEM,SQ_INSTS_LDS";
    let asking = |names: &str| Run::scene("plain").env("ROCPROF_GUARD_COUNTERS", names);
    assert_eq!(totals(&asking(eight).run().passes()), [3; 3]);
    never_passes(asking(&format!("{eight},SQ_INSTS_FLAT")), "one pass");
    never_passes(asking("SQ_WAVS"), "SQ_WAVES");
}

#[test]
fn beside_another_counting_tool_dispatches_are_still_traced() {
    let ran = counted("other-counter").run().ends(Verdict::Inconclusive, &["counter-unavailable"]);
    assert_eq!(totals(&ran.says("another tool")), [10, 10, 0]);
    Run::scene("plain").fault("other-counter").run().passes();
}

#[test]
fn a_record_for_a_paused_dispatch_is_a_leak() {
    let ran = Run::scene("windows 4").rules(WAVES).fault("leak-record@3").run().fails(&["gating-leak"]);
    assert_eq!(culprit(&ran, "gating-leak"), Some(3));
}

#[test]
fn the_state_at_launch_decides_however_late_the_kernel_runs() {
    for gate in ["flag", "context"] {
        let windows = || {
            Run::scene("windows 4").rules(WAVES).env("ROCPROF_GUARD_GATE", gate).env("SIM_KERNEL_US", "2000")
        };
        assert_eq!(totals(&windows().run().passes()), [9, 9, 4]);
        windows().fault("lose-record@4").run().fails(&["counter-missing"]);
    }
}

#[test]
fn start_paused_counts_nothing_before_the_first_resume() {
    for gate in ["flag", "context"] {
        let rules = format!("{WAVES}\nstart_paused = true\ngate = '{gate}'");
        let ran = Run::script("launch add 3; resume; launch add 2").rules(&rules).run();
        assert_eq!(totals(&ran.passes()), [5, 5, 2]);
    }
}

#[test]
fn pauses_nest_only_if_asked() {
    for (nested, counted) in [(false, 1), (true, 2)] {
        let rules = format!("{WAVES}\nstart_paused = true\nnested_pauses = {nested}");
        let ran = Run::script("resume; launch; resume; pause; launch; pause; launch").rules(&rules).run();
        assert_eq!(totals(&ran.passes()), [3, 3, counted]);
    }
}

#[test]
fn a_launch_that_races_a_pause_may_fall_either_way() {
    for gate in ["flag", "context"] {
        let run = Run::scene("toggling 20000 3").env("SIM_SEED", "3").rules(WAVES);
        assert_eq!(totals(&run.env("ROCPROF_GUARD_GATE", gate).run().passes())[..2], [20000; 2]);
    }
}
