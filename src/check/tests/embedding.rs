use super::*;
use crate::config::Contract;
use crate::report::Outcome;
use crate::rules::ScopeId;

impl Story {
    fn checkpoint(&mut self) -> Outcome {
        self.checker.checkpoint(self.checker.mark())
    }

    fn open_scope(&mut self, clauses: &str) -> ScopeId {
        self.checker.open_scope(MAIN, "block", vec![Contract::parse(clauses, "test").unwrap()])
    }
}

#[test]
fn a_checkpoint_judges_its_own_stretch() {
    let mut story = Story::new("");
    for round in 1..=2 {
        let dispatch = story.run(ADD);
        story.complete(dispatch);
        let findings = story.checkpoint().findings;
        assert_eq!(named(&findings), ["error dispatch-duplicate"]);
        assert_eq!(findings[0].place.dispatch_id, Some(round));
    }
    story.run(ADD);
    assert_eq!(story.checkpoint().findings, []);
    assert_eq!(named(&story.checkpoint().findings), ["inconclusive no-gpu-work"]);
    story.gives(&["error dispatch-duplicate x2"]);
}

#[test]
fn a_checkpoint_waits_only_for_what_came_before_it() {
    let mut story = Story::new("");
    let before = story.enqueue(ADD);
    let mark = story.checker.mark();
    let after = story.enqueue(ADD);
    assert!(!story.checker.has_settled(mark));
    story.complete(before);
    assert!(story.checker.has_settled(mark));
    assert_eq!(story.checker.checkpoint(mark).findings, []);
    assert_eq!(named(&story.checkpoint().findings), ["inconclusive dispatch-unfinished"]);
    story.complete(after);
    story.gives(&[]);
}

#[test]
fn a_checkpoint_holds_the_process_to_its_maximum_once_and_not_yet_to_its_minimum() {
    let mut story = Story::new("[[contract]]\nlaunches = { add = 2 }");
    let verdicts = [0; 4].map(|_| {
        story.run(ADD);
        story.checkpoint().verdict.name()
    });
    assert_eq!(verdicts, ["pass", "pass", "fail", "pass"]);
}

#[test]
fn a_scope_keeps_its_findings_to_itself_unless_asked() {
    let mut story = Story::new("");
    story.run(ADD);
    for (keep, in_process) in [(false, &[][..]), (true, &["error contract-forbidden"])] {
        let scope = story.open_scope("forbid = ['host-sync']");
        story.sync();
        story.checker.end_scope(scope);
        story.sync();
        assert_eq!(named(&story.checker.take_scope(scope, keep).findings), ["error contract-forbidden"]);
        story.gives(in_process);
    }
}

#[test]
fn a_scope_whose_verdict_nobody_took_fails_the_process() {
    let mut story = Story::new("");
    story.open_scope("max_launches = 0");
    story.run(ADD);
    story.gives(&["error contract-launches"]);
}

#[test]
fn a_scope_that_could_not_see_the_gpu_never_passes() {
    let mut story = Story::on("", &rules(""), Source::Live, Coverage::default());
    let scope = story.open_scope("max_launches = 10");
    assert_eq!(named(&story.checker.take_scope(scope, false).findings), ["inconclusive contract-unexamined"]);
}

#[test]
fn a_failed_launch_fails_its_scope() {
    let mut story = Story::new("");
    story.run(ADD);
    let scope = story.open_scope("max_launches = 5");
    story.launch_returns(9);
    assert_eq!(named(&story.checker.take_scope(scope, false).findings), ["error launch-failed"]);
    story.gives(&["warning launch-failed"]);
}

#[test]
fn a_failed_launch_on_another_thread_counts_as_that_threads_work_does() {
    let cases = [
        ("", None, &["inconclusive contract-unexamined"][..]),
        ("", Some("load"), &[]),
        ("threads = 'own'", None, &[]),
        ("threads = 'all'", None, &["error launch-failed"]),
    ];
    for (threads, region, expected) in cases {
        let mut story = Story::new("");
        let scope = story.open_scope(&format!("max_launches = 5\n{threads}"));
        story.on_other_thread("worker", |story| match region {
            Some(name) => story.region(name, |story| story.launch_returns(9)),
            None => story.launch_returns(9),
        });
        assert_eq!(named(&story.checker.take_scope(scope, false).findings), expected, "{threads}");
    }
}

#[test]
fn a_process_whose_work_could_not_be_seen_is_not_said_to_have_done_none() {
    let mut story = Story::new("");
    story.gives(&["inconclusive no-gpu-work"]);
    story.checker.add(Finding::new(crate::rules::NOT_LOADED, "there is no SDK"));
    story.gives(&["inconclusive not-loaded"]);
}

#[test]
fn rules_that_come_later_weigh_the_repeats_of_earlier_findings() {
    let mut story = Story::new("");
    let later =
        ["", "[severity]\nlaunch-failed = 'error'", "[[suppress]]\nrule = 'launch-failed'\nreason = 'x'"];
    let stretches = later.map(|text| {
        story.checker.add_rules(&rules(text));
        story.run(ADD);
        story.launch_returns(9);
        named(&story.checkpoint().findings).concat()
    });
    assert_eq!(stretches, ["warning launch-failed", "error launch-failed", ""]);
}

#[test]
fn the_findings_of_scopes_add_up_in_the_process() {
    let mut story = Story::new("");
    for _ in 0..2 {
        let scope = story.open_scope("forbid = ['host-sync']");
        (0..3).for_each(|_| story.sync());
        story.checker.take_scope(scope, true);
    }
    story.gives(&["error contract-forbidden x6"]);
}
