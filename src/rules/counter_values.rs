//! `counter-invalid`, `counter-zero`, `counter-always-zero` and `counter-waves`: what a record's values may be.

use super::in_flight::raise_on_counter;
use super::{Check, Findings, Moment};
use crate::config::Rules;
use crate::event::{AgentId, Dispatch, Evidence};
use crate::report::text::quantity;
use crate::report::{Finding, History, Place, Rule, RuleId, Severity};
use crate::state::{CounterSum, CounterValue, Record, State};

pub const COUNTER_INVALID: Rule = Rule {
    id: RuleId("counter-invalid"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
An instance of a counter is NaN, infinite or negative.

A derived counter that divides by 0 gives NaN: suppress the rule for that `counter` if you expect it.",
};

pub const COUNTER_ZERO: Rule = Rule {
    id: RuleId("counter-zero"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
`SQ_WAVES`, `SQ_WAVES_sum` or a counter in `positive_counters` is 0 for a dispatch. Each kernel runs at least one wave,
so the kernel was not counted.

It is a warning on gfx1101, gfx1102 and gfx1150 to gfx1153, where AMD's own tests waive it.",
};

pub const COUNTER_ALWAYS_ZERO: Rule = Rule {
    id: RuleId("counter-always-zero"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::Any,
    text: "\
On gfx11 or gfx12, a counter was 0 in every dispatch, as were the others of its block.
These GPUs count only at a stable power level:

    amd-smi set --perf-level stable_std",
};

pub const COUNTER_WAVES: Rule = Rule {
    id: RuleId("counter-waves"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Dispatches],
    history: History::NoLoss,
    text: "\
`SQ_WAVES` differs from the number of waves that the launch geometry gives, at both wave size 32 and 64. Another process
on the GPU, a preempted wave or a counter glitch can cause this. Grids with partial workgroups are not compared.",
};

const WAVE_COUNTERS: [&str; 2] = ["SQ_WAVES", "SQ_WAVES_sum"];
/// AMD's own tests waive a wave count of 0 on these.
const ZERO_IS_KNOWN_ON: [&str; 6] = ["gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1152", "gfx1153"];
const POWER_LEVEL_HELP: &str =
    "gfx11 and gfx12 count only at a stable power level: amd-smi set --perf-level stable_std";

#[derive(Default)]
pub struct CounterValues {
    positive: Vec<String>,
    /// How many wave counts were compared with a launch's geometry.
    waves_examined: u64,
}

impl Check for CounterValues {
    fn examined(&self, rule: RuleId, state: &State) -> Option<u64> {
        let count = if rule == COUNTER_WAVES { self.waves_examined } else { state.totals.counted };
        state.counters.are_collected().then_some(count)
    }

    fn configure(&mut self, rules: &Rules) {
        self.positive.extend(rules.settings.positive_counters.iter().cloned());
    }

    fn on_record(&mut self, record: &Record<'_>, state: &State, findings: &mut Findings) {
        for value in record.values.iter().filter(|_| !record.is_duplicate) {
            if let Some(name) = state.counters.name(record.dispatch.agent, value.counter) {
                self.judge(name, value, record, state, findings);
            }
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        for gpu in state.gpus.iter().filter(|_| matches!(moment, Moment::End(_))) {
            let is_dead = |counter: &&CounterSum| {
                counter.dispatches > 0
                    && counter.sum == 0.0
                    && may_lack_power_level(&counter.name, gpu.id, state)
            };
            for CounterSum { name, dispatches, .. } in state.counters.on(gpu.id).iter().filter(is_dead) {
                findings.raise(COUNTER_ALWAYS_ZERO, (gpu.id, name), || {
                    Finding::new(COUNTER_ALWAYS_ZERO, format!("{name} is 0 in every dispatch on {gpu}"))
                        .detail(format!("{} counted", quantity(*dispatches, "dispatch")))
                        .help(POWER_LEVEL_HELP)
                        .at(Place { counter: Some(name.clone()), ..state.place_on(gpu.id) })
                });
            }
        }
    }
}

impl CounterValues {
    pub const RULES: &[Rule] = &[COUNTER_INVALID, COUNTER_ZERO, COUNTER_ALWAYS_ZERO, COUNTER_WAVES];

    fn judge(
        &mut self,
        name: &str,
        value: &CounterValue,
        record: &Record<'_>,
        state: &State,
        findings: &mut Findings,
    ) {
        let (dispatch, counts_waves) = (record.dispatch, WAVE_COUNTERS.contains(&name));
        if let Some(invalid) = value.invalid {
            raise_on_counter(COUNTER_INVALID, name, record, state, findings, |finding| {
                finding(&format!("is {invalid}")).help("a counter must be a finite number, and not negative")
            });
        } else if value.sum == 0.0 && (counts_waves || self.positive.iter().any(|positive| positive == name))
        {
            raise_on_counter(COUNTER_ZERO, name, record, state, findings, |finding| {
                let arch = state.gpu(dispatch.agent).map_or("", |gpu| &gpu.arch);
                let severity =
                    if ZERO_IS_KNOWN_ON.contains(&arch) { Severity::Warning } else { Severity::Error };
                let help = match may_lack_power_level(name, dispatch.agent, state) {
                    true => POWER_LEVEL_HELP,
                    false => "the kernel ran, so it was not counted",
                };
                finding("is 0, and must be above 0,").severity(severity).help(help)
            });
        } else if let Some([narrow, wide]) = waves_of(dispatch).filter(|_| counts_waves) {
            self.waves_examined += 1;
            if value.sum != narrow && value.sum != wide {
                raise_on_counter(COUNTER_WAVES, name, record, state, findings, |finding| {
                    finding(&format!("is {}", value.sum))
                        .detail(format!("its grid gives {wide} waves of 64, or {narrow} of 32"))
                        .help(
                            "another process on the GPU, a preempted wave or a counter glitch can cause this",
                        )
                });
            }
        }
    }
}

/// The wrong power level silences a whole block of gfx11 or gfx12, so it is not the cause if any of the block counts.
/// Waves are the exception: gfx1201 counts them at any level.
fn may_lack_power_level(counter: &str, agent: AgentId, state: &State) -> bool {
    let is_of_block = |other: &CounterSum| {
        other.name.split('_').next() == counter.split('_').next() && !WAVE_COUNTERS.contains(&&*other.name)
    };
    state.gpu(agent).is_some_and(|gpu| gpu.arch.starts_with("gfx11") || gpu.arch.starts_with("gfx12"))
        && !state.counters.on(agent).iter().any(|other| is_of_block(other) && other.sum > 0.0)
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
