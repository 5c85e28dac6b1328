//! What the checker tells a rule. Each hook has the state to read, and the findings to add to.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::Findings;
use crate::config::Rules;
use crate::event::{Event, OpenCall};
use crate::report::{Ending, RuleId};
use crate::state::{
    Act, Call, Completion, Enqueue, Entry, Flight, Left, Pairing, PythonCall, Record, State, Work,
};

/// When a verdict is asked for. The run can go on afterwards, so concluding changes nothing in a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Checkpoint,
    /// The process is still running, or was stopped or faulted. It has not had its chance to finish anything.
    CutShort,
    End(Ending),
}

impl Moment {
    /// Whether threads were seen only up to some arbitrary point of what they do.
    pub fn interrupts_threads(self) -> bool {
        matches!(self, Self::CutShort | Self::End(Ending::Detached))
    }
}

/// The watchdog's turn.
#[derive(Clone, Copy)]
pub struct Tick<'a> {
    /// The time that the process was seen to run.
    pub now: Duration,
    pub calls: &'a [OpenCall],
}

/// The code of a rule, or of a small family. It is called only while one of its rules is on, and has what it needs.
#[allow(unused_variables)]
pub trait Check {
    /// How many things the rule has looked at. None if it could not look.
    fn examined(&self, rule: RuleId, state: &State) -> Option<u64>;

    /// The rules that the guard starts with, and each later addition.
    fn configure(&mut self, rules: &Rules) {}

    /// A HIP call, before the state has changed for it.
    fn on_call(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {}
    /// A call that failed, after [`Self::on_call`]. It has no work.
    fn on_failure(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {}

    /// What a call, or a node of the graph that it replays, really does. Memory has not changed for it yet.
    fn on_work(&mut self, work: &Work<'_>, state: &State, findings: &mut Findings) {}
    /// A HIP call, after its work and after the state has changed for it.
    fn after_call(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {}
    fn on_act(&mut self, act: &Act<'_>, state: &State, findings: &mut Findings) {}
    fn on_launch(&mut self, pairing: &Pairing<'_>, state: &State, findings: &mut Findings) {}

    fn on_enqueue(&mut self, enqueue: &Enqueue<'_>, state: &State, findings: &mut Findings) {}
    fn on_completion(&mut self, completion: &Completion<'_>, state: &State, findings: &mut Findings) {}
    fn on_record(&mut self, record: &Record<'_>, state: &State, findings: &mut Findings) {}
    /// A completed dispatch's counter record is no longer waited for.
    fn on_record_overdue(&mut self, flight: &Flight, state: &State, findings: &mut Findings) {}

    fn on_region_entered(&mut self, entry: &Entry, state: &State, findings: &mut Findings) {}
    fn on_region_left(&mut self, left: &Left, state: &State, findings: &mut Findings) {}
    fn on_python_call(&mut self, call: &PythonCall, state: &State) {}

    /// Any event that has no hook of its own, such as a fault, a pause or a thread's end.
    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {}
    /// True if the process will never end by itself, and must be ended.
    fn on_tick(&mut self, tick: Tick<'_>, state: &State, findings: &mut Findings) -> bool {
        false
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {}
    /// At a checkpoint: what the dispatches with these ids still lack. They may only be slow.
    fn unsettled(&self, ids: &RangeInclusive<u64>, state: &State, findings: &mut Findings) {}
}
