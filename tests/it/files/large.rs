//! A run that is too long to be sorted in memory. The benchmark has the figures for longer ones.

use super::sample::Sample;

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
