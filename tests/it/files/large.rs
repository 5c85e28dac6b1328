//! More than fits in memory. The benchmark has the figures for larger inputs.

use super::sample::Sample;
use super::{check, summary};

#[test]
fn rows_are_joined_across_temporary_files() {
    const STEPS: u64 = 400;
    let mut sample = Sample::new();
    sample.counters = vec![("SQ_WAVES", 4.0)];
    for step in 1..=STEPS {
        let launches = if step == 333 { 101 } else { 100 };
        sample.range("step", |sample| (0..launches).fold(sample, |sample, _| sample.launch("a")));
    }
    let rules = "[[contract]]\nregion = 'step'\nlaunches = { a = 100 }";
    let ran = sample.check_csv().rules(rules).run().fails(&["contract-launches"]);
    let finding = ran.finding("contract-launches");
    assert_eq!(
        (finding.count, finding.place.entry, ran.report().totals.counted),
        (1, Some(333), STEPS * 100 + 1)
    );

    let without_space = sample.check_csv().env("TMPDIR", "/nonexistent").run();
    without_space.exits(87).says("cannot use a temporary file in /nonexistent");
}

#[test]
fn the_summary_has_the_kernels_of_runs_whose_tables_were_not_kept() {
    let name = "k".repeat(1 << 20);
    let run = (1..=10).fold(check(), |run, pid| {
        run.file(&format!("in/{pid}_kernel_trace.csv"), Sample::of_process(pid).launch(&name).kernel_csv())
    });
    let ran = run.run().exits(0);
    assert_eq!(summary(&ran).kernels.iter().map(|kernel| kernel.launches).collect::<Vec<_>>(), [10]);
    assert!(ran.reports().iter().any(|report| report.kernels.is_empty()));
}
