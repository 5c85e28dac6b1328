//! `counter-invalid`, `counter-zero`, `counter-always-zero` and `counter-waves`: what a record's values may be.

use super::wrong_record;
use crate::check::dispatch::about;
use crate::check::findings::Findings;
use crate::check::ledger::{Gpu, KernelIndex, Ledger};
use crate::event::{Counter, CounterId, Dispatch};
use crate::report::text::quantity;
use crate::report::{CounterTotals, Finding, Place, Rule, Severity};
use crate::rules;

const WAVE_COUNTERS: [&str; 2] = ["SQ_WAVES", "SQ_WAVES_sum"];
/// AMD's own tests waive a wave count of 0 on these.
const ZERO_IS_KNOWN_ON: [&str; 6] = ["gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1152", "gfx1153"];
const POWER_LEVEL_HELP: &str =
    "gfx11 and gfx12 count only at a stable power level: amd-smi set --perf-level stable_std";

/// One counter of one record, summed over its instances.
pub struct Value {
    pub counter: CounterId,
    sum: f64,
    invalid: Option<f64>,
}

impl Value {
    pub fn new(counter: CounterId, instance: f64) -> Self {
        let mut value = Self { counter, sum: 0.0, invalid: None };
        value.add(instance);
        value
    }

    pub fn add(&mut self, instance: f64) {
        if instance >= 0.0 && (self.sum + instance).is_finite() {
            self.sum += instance;
        } else {
            self.invalid.get_or_insert(instance);
        }
    }

    pub fn valid(&self) -> Option<f64> {
        self.invalid.is_none().then_some(self.sum)
    }
}

struct Tally {
    name: String,
    counts_waves: bool,
    must_be_positive: bool,
    dispatches: u64,
    sum: f64,
}

/// The counters of one GPU.
#[derive(Default)]
pub struct GpuCounters {
    /// Each with its place in `tallies`, which outlives a change of set.
    expected: Vec<(CounterId, usize)>,
    tallies: Vec<Tally>,
    pub waves_examined: u64,
}

impl GpuCounters {
    pub fn expect(&mut self, counters: &[Counter], positive: &[String]) {
        self.expected.clear();
        for Counter { id, name, .. } in counters {
            let tally = self.tallies.iter().position(|tally| tally.name == *name).unwrap_or_else(|| {
                let counts_waves = WAVE_COUNTERS.contains(&name.as_str());
                let must_be_positive = counts_waves || positive.contains(name);
                self.tallies.push(Tally {
                    name: name.clone(),
                    counts_waves,
                    must_be_positive,
                    dispatches: 0,
                    sum: 0.0,
                });
                self.tallies.len() - 1
            });
            self.expected.push((*id, tally));
        }
    }

    fn tally_of(&self, counter: CounterId) -> Option<usize> {
        self.expected.iter().find(|(id, _)| *id == counter).map(|&(_, tally)| tally)
    }

    pub fn name(&self, counter: CounterId) -> Option<&str> {
        self.tally_of(counter).map(|tally| self.tallies[tally].name.as_str())
    }

    pub fn judge(
        &mut self,
        values: &[Value],
        dispatch: &Dispatch,
        kernel: KernelIndex,
        ledger: &Ledger,
        findings: &mut Findings,
    ) {
        let mut found = 0;
        for value in values {
            match self.tally_of(value.counter) {
                Some(tally) => {
                    found += 1;
                    self.judge_value(tally, value, &Reading { dispatch, kernel, ledger }, findings);
                }
                None => {
                    wrong_record("has a counter that was not asked for", dispatch, kernel, ledger, findings)
                }
            }
        }
        // Each pass of a replayed kernel reports a part of the set.
        if found < self.expected.len() && !ledger.allows_replay {
            let absent =
                self.expected.iter().filter(|(id, _)| values.iter().all(|value| value.counter != *id));
            for &(_, tally) in absent {
                let reading = Reading { dispatch, kernel, ledger };
                reading.raise(rules::COUNTER_MISSING, &self.tallies[tally].name, findings, |finding| {
                    finding("is missing from the record")
                        .help("it was asked for, so the profiler lost its value")
                });
            }
        }
    }

    fn judge_value(&mut self, tally: usize, value: &Value, reading: &Reading<'_>, findings: &mut Findings) {
        let tally = &mut self.tallies[tally];
        let Reading { dispatch, ledger, .. } = *reading;
        if let Some(invalid) = value.invalid {
            return reading.raise(rules::COUNTER_INVALID, &tally.name, findings, |finding| {
                finding(&format!("is {invalid}")).help("a counter must be a finite number, and not negative")
            });
        }
        tally.dispatches += 1;
        tally.sum = (tally.sum + value.sum).min(f64::MAX);
        if value.sum == 0.0 && tally.must_be_positive {
            reading.raise(rules::COUNTER_ZERO, &tally.name, findings, |finding| {
                let arch = ledger.gpu(dispatch.agent).map_or("", |gpu| &gpu.arch);
                let severity =
                    if ZERO_IS_KNOWN_ON.contains(&arch) { Severity::Warning } else { Severity::Error };
                let help = if needs_power_level(arch) {
                    POWER_LEVEL_HELP
                } else {
                    "the kernel ran, so it was not counted"
                };
                finding("is 0, and must be above 0,").severity(severity).help(help)
            });
        } else if let Some([narrow, wide]) = waves_of(dispatch).filter(|_| tally.counts_waves) {
            self.waves_examined += 1;
            if value.sum != narrow && value.sum != wide {
                reading.raise(rules::COUNTER_WAVES, &tally.name, findings, |finding| {
                    finding(&format!("is {}", value.sum))
                        .detail(format!("its grid gives {wide} waves of 64, or {narrow} of 32"))
                        .help(
                            "another process on the GPU, a preempted wave or a counter glitch can cause this",
                        )
                });
            }
        }
    }

    pub fn always_zero(&self, gpu: &Gpu, ledger: &Ledger, findings: &mut Findings) {
        let is_dead =
            |tally: &&Tally| needs_power_level(&gpu.arch) && tally.dispatches > 0 && tally.sum == 0.0;
        for Tally { name, dispatches, .. } in self.tallies.iter().filter(is_dead) {
            findings.raise(rules::COUNTER_ALWAYS_ZERO, (gpu.id, name), || {
                Finding::new(rules::COUNTER_ALWAYS_ZERO, format!("{name} is 0 in every dispatch on {gpu}"))
                    .detail(format!("{} counted", quantity(*dispatches, "dispatch")))
                    .help(POWER_LEVEL_HELP)
                    .at(Place { counter: Some(name.clone()), ..ledger.place_on(gpu.id) })
            });
        }
    }

    pub fn totals(&self, gpu: u32) -> impl Iterator<Item = CounterTotals> {
        let total = move |tally: &Tally| CounterTotals {
            name: tally.name.clone(),
            gpu,
            dispatches: tally.dispatches,
            sum: tally.sum,
        };
        self.tallies.iter().filter(|tally| tally.dispatches > 0).map(total)
    }
}

/// The dispatch that a value was read from.
#[derive(Clone, Copy)]
struct Reading<'a> {
    dispatch: &'a Dispatch,
    kernel: KernelIndex,
    ledger: &'a Ledger,
}

impl Reading<'_> {
    /// `describe` is given a function that makes the finding "COUNTER `fault` in dispatch N".
    fn raise(
        &self,
        rule: Rule,
        counter: &str,
        findings: &mut Findings,
        describe: impl FnOnce(&dyn Fn(&str) -> Finding) -> Finding,
    ) {
        let Self { dispatch, kernel, ledger } = *self;
        findings.raise(rule, (counter, kernel, dispatch.agent), || {
            let mut finding = describe(&|fault| {
                about(
                    rule,
                    format!("{counter} {fault} in dispatch {}", dispatch.id),
                    dispatch,
                    kernel,
                    ledger,
                )
            });
            finding.place.counter = Some(counter.to_owned());
            finding
        });
    }
}

fn needs_power_level(arch: &str) -> bool {
    arch.starts_with("gfx11") || arch.starts_with("gfx12")
}

/// The waves that a dispatch has at wave sizes 32 and 64. A grid with partial workgroups has no certain
/// answer, least of all in files that give only the product of its sides.
fn waves_of(dispatch: &Dispatch) -> Option<[f64; 2]> {
    let (mut groups, mut items) = (1.0, 1);
    for (grid, workgroup) in dispatch.grid.into_iter().zip(dispatch.workgroup.map(u32::from)) {
        if grid == 0 || grid.checked_rem(workgroup)? != 0 {
            return None;
        }
        groups *= f64::from(grid / workgroup);
        items *= u64::from(workgroup);
    }
    Some([32, 64].map(|wave| groups * items.div_ceil(wave) as f64))
}
