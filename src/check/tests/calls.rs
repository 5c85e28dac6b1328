//! Waits, allocations and call sites.

use super::*;

const DEVICE: u64 = 0x10_0000;
const PAGEABLE: u64 = 0x20_0000;

impl Story {
    fn wait(&mut self, awaited: Awaited) {
        self.call("hipStreamSynchronize", Op::Wait(awaited));
    }

    fn download(&mut self) {
        self.call("hipMemcpyAsync", Op::Copy(copy_of(PAGEABLE, DEVICE, 4)));
    }

    fn query(&mut self, is_ready: bool) {
        self.failing(if is_ready { 0 } else { 600 }, |story| {
            story.call("hipStreamQuery", Op::Query(Awaited::Stream))
        });
    }
}

/// How many times `body` breaks a ban on host-sync.
fn syncs(body: impl FnOnce(&mut Story)) -> u64 {
    let mut story = Story::new("[[contract]]\nregion = 'step'\nforbid = ['host-sync']");
    story.allocate(DEVICE, 64, MemoryKind::Device);
    [0x10, 0x20].into_iter().for_each(|stream| story.create_stream(stream));
    story.run(ADD);
    story.wait(Awaited::Device);
    story.region("step", body);
    story.report().findings.iter().map(|finding| finding.count).sum()
}

#[test]
fn a_wait_for_work_that_the_thread_has_just_drained_is_no_second_sync() {
    assert_eq!(syncs(|story| story.wait(Awaited::Device)), 1);
    assert_eq!(
        syncs(|story| _ = (story.run(ADD), story.download(), story.wait(Awaited::Stream), story.free(DEVICE))),
        1
    );
    assert_eq!(syncs(|story| _ = (story.download(), story.run(ADD), story.wait(Awaited::Stream))), 2);
    assert_eq!(syncs(|story| _ = (story.download(), story.download())), 2);
    let two_streams = |story: &mut Story| {
        [0x10, 0x20].into_iter().for_each(|stream| _ = story.on_stream(stream).run(ADD));
        [0x10, 0x20].into_iter().for_each(|stream| story.on_stream(stream).wait(Awaited::Stream));
        story.wait(Awaited::Device);
    };
    assert_eq!(syncs(two_streams), 2);
}

#[test]
fn polling_until_a_query_succeeds_is_a_wait_and_asking_in_passing_is_not() {
    let poll =
        |story: &mut Story| [false, false, true].into_iter().for_each(|is_ready| story.at(4).query(is_ready));
    assert_eq!(syncs(|story| _ = (story.run(ADD), poll(story))), 1);
    assert_eq!(syncs(|story| _ = (story.run(ADD), story.query(true))), 0);
    assert_eq!(syncs(|story| _ = (story.at(4).query(false), story.run(ADD), poll(story))), 0);
}

#[test]
fn a_free_that_fails_or_comes_late_leaves_the_allocation() {
    let is_known = |story: &Story| story.checker.state.memory.live(DEVICE + 8).is_some();
    let mut story = Story::new("");
    story.allocate(DEVICE, 64, MemoryKind::Device);
    story.failing(1, |story| story.free(DEVICE));
    assert!(is_known(&story));
    // Another thread is given the address while the free is still in HIP.
    let late = story.draft_call("hipFree", Op::Free { address: DEVICE, bytes: 0, how: Release::Free });
    story.on_other_thread("other", |story| story.allocate(DEVICE, 32, MemoryKind::Device));
    story.feed(Event::Call(late));
    assert!(is_known(&story));
    story.free(DEVICE);
    assert!(!is_known(&story));
}

#[test]
fn one_unknown_pointer_puts_only_its_own_copies_in_doubt() {
    let copying = |to| {
        let mut story = Story::new("[[contract]]\nforbid = ['device-to-host']");
        story.allocate(DEVICE, 64, MemoryKind::Device);
        story.allocate(0x30_0000, 0, MemoryKind::Imported);
        story.call("hipMemcpyAsync", Op::Copy(copy_of(to, DEVICE, 4)));
        story
    };
    copying(0x30_0000).gives(&[]);
    copying(0x30_0100).gives(&["inconclusive contract-unexamined"]);
    copying(PAGEABLE).gives(&["error contract-forbidden"]);
}

#[test]
fn a_framework_that_waits_outside_hip_leaves_host_sync_unexamined() {
    for (effect, expected) in [("host-sync", &["inconclusive contract-unexamined"][..]), ("allocation", &[])]
    {
        let mut story = Story::new(&format!("[[contract]]\nforbid = ['{effect}']"));
        story.feed(Event::WaitsOutsideHip("JAX"));
        story.run(ADD);
        story.gives(expected);
    }
}

#[test]
fn kernels_that_bypass_hip_leave_its_effects_unexamined() {
    let cases =
        [("forbid = ['host-sync']", &["inconclusive contract-unexamined"][..]), ("max_launches = 2", &[])];
    for (clause, expected) in cases {
        let mut story = Story::new(&format!("[[contract]]\n{clause}"));
        story.run(ADD);
        let symbol =
            KernelSymbol { id: KernelId(9), name: "__omp_offloading_main".into(), ..KernelSymbol::default() };
        story.feed(Event::Kernel(Box::new(symbol)));
        let dispatch = story.draft(KernelId(9));
        story.show(dispatch, Origin::Other);
        story.complete(dispatch);
        story.gives(expected);
    }
}

fn sync_on_lines(rules: &str, lines: &[u32]) -> Story {
    let mut story = Story::new(&format!("[[contract]]\nforbid = ['host-sync']\n{rules}"));
    lines.iter().for_each(|&line| _ = (story.run(ADD), story.at(line).wait(Awaited::Stream)));
    story
}

#[test]
fn findings_fold_by_call_site() {
    // Stacks 1 and 1001 have the same line.
    let findings = sync_on_lines("", &[1, 2, 1001, 1])
        .gives(&["error contract-forbidden x3", "error contract-forbidden"]);
    assert_eq!([&findings[0].backtrace[..], &findings[1].backtrace], [["line 1"], ["line 2"]]);
}

#[test]
fn a_suppression_matches_a_frame_a_file_or_a_library() {
    for (key, left) in [
        ("frame = 'f1'", 1),
        ("file = 'solver.cpp'", 0),
        ("library = 'libsolver'", 0),
        ("library = 'libother'", 2),
    ] {
        let story = sync_on_lines(
            &format!("[[suppress]]\nrule = 'contract-forbidden'\nreason = 'x'\n{key}"),
            &[1, 2],
        );
        assert_eq!(
            (story.report().findings.len(), story.report().suppressions[0].hits),
            (left, 2 - left as u64),
            "{key}"
        );
    }
}

#[test]
fn a_loop_that_polls_two_events_is_a_wait() {
    let mut story = Story::new("[[contract]]\nforbid = ['host-sync']");
    story.run(ADD);
    let ask = |story: &mut Story, event| story.at(1).call("hipEventQuery", Op::Query(Awaited::Event(event)));
    for _ in 0..2 {
        ask(&mut story, 1);
        story.failing(600, |story| ask(story, 2));
    }
    ask(&mut story, 1);
    story.gives(&[]);
    ask(&mut story, 2);
    story.gives(&["error contract-forbidden"]);
}
