//! The account, and the rules that are suggested from it.

use super::*;
use crate::config::Contract;
use crate::job::suggest;
use crate::report::account::{Account, text};

fn figure(account: &Account, kind: &str) -> (u64, Vec<(String, u64)>) {
    let figure = account.figures.iter().find(|figure| figure.kind == kind).unwrap();
    (figure.count, figure.sites.iter().map(|site| (site.site.clone(), site.count)).collect())
}

fn wait_at(story: &mut Story, line: u32) {
    let call = story.at(line).draft_call("hipDeviceSynchronize", Op::Wait(Awaited::Device));
    story.feed(Event::Call(HipCall { micros: 500, ..call }));
}

/// Steps with a warm-up of two. `extra` goes in the last.
fn train(story: &mut Story, name: impl Fn(u64) -> String, extra: impl Fn(&mut Story)) {
    for step in 0..40 {
        story.region(&name(step), |story| {
            if step < 2 {
                story.allocate(0x1000 << step, 64, MemoryKind::Device);
                story.run(NAIVE);
            }
            _ = (story.at(10).run(ADD), story.run(HELPER));
            story.on_other_thread("pt_autograd_0", |story| _ = story.at(11).run(GEMM));
            story.on_other_thread("loader", |story| wait_at(story, 30));
            story.region("log", |story| _ = (story.at(10).run(ADD), wait_at(story, 20), wait_at(story, 21)));
            if step == 39 {
                extra(story);
            }
        });
    }
}

#[test]
fn a_region_has_the_figures_that_its_contract_counts_with_their_lines() {
    let mut story = Story::new("account = true");
    train(&mut story, |_| "step".into(), |_| {});
    let accounts = story.report().account;
    let [process, step, log] = &accounts[..] else { panic!("{accounts:?}") };
    assert_eq!((step.entries, step.warmup, log.warmup), (40, 2, 0));
    assert_eq!(figure(log, "launch"), (40, vec![("line 10".into(), 40)]));
    assert_eq!(figure(step, "launch").0, 122);
    assert_eq!(figure(step, "host-sync"), (40, vec![("line 20".into(), 40)]));
    assert_eq!(figure(process, "host-sync").0, 80);
    assert!(
        text(&accounts).contains("40 host-syncs (20 ms blocked): hipDeviceSynchronize in line 20"),
        "{}",
        text(&accounts)
    );
}

#[test]
fn suggested_rules_pass_their_run_and_fail_one_that_does_more() {
    let names: [fn(u64) -> String; 3] =
        [|_| "step".into(), |step| format!("step ({step})"), |_| "re:\"a\"\n[".into()];
    for name in names {
        let mut first = Story::new("account = true");
        train(&mut first, name, |_| {});
        let suggested = suggest::rules(&first.report().account, 1);
        assert!(
            suggested.contains("warmup = 2") && suggested.matches("[[contract]]").count() == 3,
            "{suggested}"
        );
        let again = |extra: fn(&mut Story)| {
            let mut story = Story::new(&suggested);
            train(&mut story, name, extra);
            story
        };
        again(|_| {}).gives(&[]);
        again(|story| _ = story.run(ADD)).gives(&["error contract-launches"]);
        again(|story| story.allocate(0x9000, 8, MemoryKind::Device)).gives(&["error contract-forbidden"]);
    }
}

#[test]
fn a_scope_with_no_clause_gives_the_account_of_its_block() {
    let mut story = Story::new("");
    story.run(ADD);
    let scope = story.checker.open_scope(MAIN, "block", vec![Contract::parse("", "test").unwrap()]);
    _ = (story.at(3).run(ADD), wait_at(&mut story, 4));
    let outcome = story.checker.take_scope(scope, false);
    let account = outcome.account.unwrap();
    assert_eq!((outcome.findings, figure(&account, "launch").0), (vec![], 1));
    assert_eq!(figure(&account, "host-sync"), (1, vec![("line 4".into(), 1)]));
}

#[test]
fn a_baseline_covers_the_process_only_where_no_range_ran() {
    let mut rules = rules("");
    (rules.settings.baseline, rules.settings.record_baseline) = (Some("base.toml".into()), true);
    let run = |rules: &Rules, kernels: &[KernelId]| {
        let mut story = Story::on("gfx90a", rules, Source::Live, EVERYTHING);
        let function = Box::new(Function { name: "library_internal".into(), ..Function::default() });
        story.feed(Event::Function { id: FunctionId(0), function });
        story.feed(Event::FunctionEntered {
            thread: MAIN,
            function: FunctionId(0),
            line: 0,
            offset: 0,
            at: 0,
        });
        kernels.iter().for_each(|&kernel| _ = story.run(kernel));
        story.feed(Event::FunctionLeft { thread: MAIN, at: 0 });
        story
    };
    let regions =
        |story: &Story| story.report().baseline.unwrap()["gfx90a"].keys().cloned().collect::<Vec<_>>();
    let mut recording = run(&rules, &[ADD, HELPER]);
    recording.gives(&[]);
    assert_eq!(regions(&recording), ["(process)"]);
    (rules.baseline, rules.settings.record_baseline) = (recording.report().baseline, false);
    recording.region("step", |story| story.on_other_thread("worker", |story| _ = story.run(ADD)));
    recording.gives(&[]);
    assert_eq!(regions(&recording), ["step"]);

    run(&rules, &[ADD]).gives(&[]);
    run(&rules, &[ADD, GEMM]).gives(&["error contract-baseline"]);
}

#[test]
fn a_kernel_pattern_that_matched_nothing_is_noted_with_the_nearest_name() {
    let mut story = Story::new("[[contract]]\nnever_kernels = ['niave_conv']\nlaunches = { add = 1 }");
    _ = (story.run(ADD), story.run(NAIVE));
    story.gives(&[]);
    assert_eq!(story.report().contracts[0].unmatched, [("niave_conv".into(), "naive_conv".into())].into());
}

#[test]
fn a_series_with_more_names_than_totals_gets_no_bound() {
    let steps = |rules: &str| {
        let mut story = Story::new(rules);
        (1..=1100).for_each(|step| {
            story.region(&format!("step {step}"), |story| (0..=step / 1100).for_each(|_| _ = story.run(ADD)))
        });
        story
    };
    steps(&suggest::rules(&steps("").report().account, 1)).gives(&[]);
}
