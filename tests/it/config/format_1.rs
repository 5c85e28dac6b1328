//! Files of format 1 open whole. Every later release must keep these tests passing, with the same fixtures.

use std::collections::BTreeMap;
use std::time::Duration;

use rocprof_guard::config::{Bounds, Export, Gate, Pattern, Rules, Threads};
use rocprof_guard::event::{Effect, Window};
use rocprof_guard::report::store::read_report;
use rocprof_guard::report::{LaunchSet, Severity};
use rocprof_guard::rules;
use serde_json::Value;

use super::fixture;

fn rules() -> Rules {
    Rules::load(Some(&fixture("guard.toml")), &[]).unwrap()
}

fn texts(patterns: &[Pattern]) -> Vec<&str> {
    patterns.iter().map(Pattern::as_str).collect()
}

#[test]
fn every_setting_is_read() {
    let Rules { settings, severities, .. } = rules();
    assert_eq!(settings.counters, ["SQ_WAVES", "GRBM_COUNT"]);
    assert_eq!(settings.positive_counters, ["GRBM_COUNT"]);
    assert_eq!(settings.gate, Gate::Context);
    assert_eq!(settings.hang_timeout, Some(Duration::from_secs(90)));
    assert_eq!(settings.hang_signal, Some(libc::SIGQUIT));
    assert_eq!(settings.output, Some(std::env::current_dir().unwrap().join("out")));
    assert_eq!(settings.baseline, Some(fixture("baseline.toml")));
    assert_eq!(
        settings.export,
        [Export::Csv, Export::Json, Export::Rocpd, Export::Perfetto, Export::Timemory]
    );
    assert!(settings.start_paused && settings.nested_pauses && settings.kernel_replay);
    assert!(settings.require_gpu_work && settings.halt_on_error);
    assert!(settings.trace_dispatches && settings.trace_copies && settings.trace_hip && settings.trace_hsa);
    assert!(!settings.record_baseline && !settings.supervised);
    let expected = BTreeMap::from([
        (rules::COUNTER_WAVES.id, Severity::Error),
        (rules::LAUNCH_FAILED.id, Severity::Off),
        (rules::DISPATCH_GAP.id, Severity::Warning),
        (rules::COPY_UNFINISHED.id, Severity::Inconclusive),
    ]);
    assert_eq!(severities, expected);
}

#[test]
fn every_clause_is_read() {
    let [whole, resumed, step, log, python] = &rules().contracts[..] else { panic!("five contracts") };
    assert_eq!(whole.location, "guard.toml:29");
    assert!(whole.launches[0].0.matches("add(int, float*, float*)"));
    assert_eq!(whole.launches[0].1, Bounds::exactly(10_000));

    assert_eq!(resumed.when, Some(Window::Resumed));
    assert_eq!(texts(resumed.only_kernels.as_ref().unwrap()), ["target_kernel", "re:^pc_.*_kernel"]);
    assert_eq!(resumed.launches[1].1, Bounds { min: Some(1), max: Some(4) });

    let region = step.region.as_ref().unwrap();
    assert!(region.matches("step") && !region.matches("steps"));
    assert_eq!((step.warmup, step.threads, step.baseline), (2, Threads::All, true));
    assert_eq!(step.budgets, Effect::ALL.map(|each| (each, u64::from(each == Effect::HostToDevice))).into());
    assert_eq!(texts(&step.never_kernels), ["naive_conv"]);
    assert_eq!(step.total_launches, Bounds { min: Some(1), max: Some(200) });
    assert_eq!((step.max_scratch_bytes, step.max_kernel_time), (Some(0), Some(Duration::from_millis(5))));
    let waves = &step.counters[0];
    assert_eq!((&*waves.counter, waves.kernel.as_ref().unwrap().as_str()), ("SQ_WAVES", "gemm"));
    assert_eq!(waves.bounds, Bounds { min: Some(1.0), max: Some(64.5) });

    assert!(log.region.as_ref().unwrap().matches("log-12"));
    assert_eq!(log.allow.iter().collect::<Vec<_>>(), [Effect::HostSync]);
    assert_eq!(log.total_launches, Bounds::exactly(3));
    assert!(log.helpers && !step.helpers);

    let [run, fib] = &python.calls[..] else { panic!("two functions") };
    assert_eq!((run.function.as_str(), run.count), ("run", Bounds::exactly(5)));
    assert_eq!((fib.count, fib.depth), (Bounds::exactly(885), Bounds { min: None, max: Some(10) }));
    assert_eq!(fib.at_depth, [(1, Bounds::exactly(5))]);
}

#[test]
fn every_part_of_a_suppression_is_read() {
    let only = rules().suppressions.remove(0);
    assert_eq!((only.rule, &*only.reason), (rules::COUNTER_ZERO.id, "known on this chip"));
    let patterns = [only.arch, only.kernel, only.region, only.counter, only.call].map(Option::unwrap);
    assert_eq!(texts(&patterns), ["gfx1151", "add", "step", "SQ_WAVES", "hipLaunchKernel"]);
}

#[test]
fn the_baseline_is_read() {
    let baseline = rules().baseline.unwrap();
    let add = |launches| ("add(int, float*, float*)".to_owned(), launches);
    let scale = ("void ops::scale<float, 2>(float*)".to_owned(), 1);
    assert_eq!(baseline["gfx90a"]["step"], [LaunchSet::from([add(1)]), LaunchSet::from([add(2), scale])]);
    assert_eq!(baseline["gfx942"]["load data"], [LaunchSet::new()]);
}

/// A later release may add fields, but must keep each old one.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_report_keeps_every_field() {
    let path = fixture("node1-4121.guard.json");
    let stored: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let reread = serde_json::to_value(read_report(&path).unwrap()).unwrap();
    assert!(holds(&reread, &stored), "{reread:#}");
}
