//! `stream-race`: work on two streams that uses the same memory is ordered, unless both only read.

mod accesses;
mod history;
mod race;
mod shape;

use rustc_hash::FxHashMap;

use self::accesses::Accesses;
use self::race::{Certainty, Race};
use super::{Check, Findings, Moment};
use crate::event::{Evidence, Op};
use crate::report::{History, Rule, RuleId, Severity};
use crate::state::{Call, CaptureId, Order, State, Work};

pub const STREAM_RACE: Rule = Rule {
    id: RuleId("stream-race"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::Whole,
    text: "\
Work on two streams uses the same memory, one of them writes, and nothing makes either wait for the other. The rule
goes by the order that the calls ask for and never by timing, so it fires even in a run whose results were right.

```cpp
hipMemcpyAsync(x, host, bytes, hipMemcpyHostToDevice, upload);
smooth<<<grid, block, 0, compute>>>(x);  // wrong: it can start before the copy ends
```

```cpp
hipMemcpyAsync(x, host, bytes, hipMemcpyHostToDevice, upload);
hipEventRecord(uploaded, upload);
hipStreamWaitEvent(compute, uploaded, 0);
smooth<<<grid, block, 0, compute>>>(x);  // right
```

Order comes from events, the null stream, calls that wait, queries that succeed and host functions. A wait by one
thread counts for all. A graph's replay is one piece of work, and its branches are compared while they are captured.

| accesses | finding |
|---|---|
| two copies or fills whose bytes overlap, in device, managed or pinned memory | error |
| a use of `hipMallocAsync` memory, and its allocation or its `hipFreeAsync` | error |
| a kernel's pointer, and a copy or fill of that whole allocation | error |
| a kernel's pointer, and a copy or fill of the part that it points into | warning |
| the same pointer in two kernels | warning |

A kernel counts as writing only if its metadata says so, which Clang does for optimised `__restrict__` pointers that
are never read. There is no warning where the calls suggest that each launch has its own offset from one pointer, so a
warning is given only once the host has waited for both accesses, or at the end.

Order can also pass through what the guard does not see: `hipStreamWaitValue32`, semaphores, IPC events, RCCL between
the GPUs of one process, and flags of up to 64 bytes that kernels share with the host. Work behind such a wait is not
judged until the host has waited for it. `examined` counts the launches, copies and fills that were judged, and its
`stream-race-unjudged` the others. For races that calls cannot show, use `rocprof-guard run --jitter`.",
};

/// With this many guesses held, further ones are dropped.
const MAX_HELD: usize = 64;

#[derive(Default)]
pub struct StreamRaces {
    running: Accesses,
    captured: FxHashMap<CaptureId, Accesses>,
    /// Guessed races, which later work may still explain. Each has the capture that it is in.
    held: Vec<(Option<CaptureId>, Race)>,
    judged: u64,
    unjudged: u64,
}

impl Check for StreamRaces {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.judged)
    }

    #[inline]
    fn on_work(&mut self, work: &Work<'_>, state: &State, findings: &mut Findings) {
        if matches!(work.op, Op::Launch(_) | Op::Copy(_) | Op::Fill { .. })
            || (matches!(work.op, Op::Free { .. }) && work.op.is_queued())
        {
            self.judge(work, None, &state.orders.running, state, findings);
        }
    }

    #[inline]
    fn after_call(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        if call.is_captured || matches!(call.hip.op, Op::Allocate { .. }) {
            self.judge_late(call, state, findings);
        }
        if !self.held.is_empty() || !self.captured.is_empty() {
            self.release(state, findings);
        }
    }

    fn conclude(&self, _: Moment, state: &State, findings: &mut Findings) {
        self.held.iter().for_each(|(_, race)| race.raise(state, findings));
    }
}

impl StreamRaces {
    pub const RULES: &[Rule] = &[STREAM_RACE];

    /// The work that may be ordered by something unseen, under its name in a report's `examined`.
    pub fn unjudged(&self) -> Option<(RuleId, Option<u64>)> {
        (self.unjudged > 0).then_some((RuleId("stream-race-unjudged"), Some(self.unjudged)))
    }

    /// Captured work has no hook of its own, and an allocation is known only after its call.
    #[inline(never)]
    fn judge_late(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        let work = Work { call: *call, stream: call.stream, op: &call.hip.op, node: None };
        if !call.hip.status.is_success() || !work.op.is_queued() {
            return;
        }
        let capture = state.streams[call.stream].capture();
        if let Some(order) = capture.map_or(Some(&state.orders.running), |id| state.orders.of_capture(id)) {
            self.judge(&work, capture, order, state, findings);
        }
    }

    /// Reports the most certain of the work's races.
    #[inline]
    fn judge(
        &mut self,
        work: &Work<'_>,
        capture: Option<CaptureId>,
        order: &Order,
        state: &State,
        findings: &mut Findings,
    ) {
        let accesses = match capture {
            Some(capture) => self.captured.entry(capture).or_default(),
            None => &mut self.running,
        };
        let (mut worst, mut is_unjudged) = (None::<Box<Race>>, order.is_gated(work.stream));
        accesses.add(work, state, order, |conflict| {
            if conflict.earlier.origin().is_gated || conflict.later.origin().is_gated {
                is_unjudged = true;
            } else if let Some(certainty) = conflict.certainty(state)
                && worst.as_ref().is_none_or(|worst| certainty > worst.certainty)
            {
                worst = Some(Box::new(Race::new(&conflict, certainty, state)));
            }
        });
        *if is_unjudged { &mut self.unjudged } else { &mut self.judged } += 1;
        if !self.held.is_empty() {
            self.held.retain(|(own, race)| {
                *own != capture
                    || !accesses.history(&race.allocation).is_some_and(|history| race.is_divided(history))
            });
        }
        match worst {
            Some(race) if race.certainty == Certainty::Guessed => self.hold(capture, *race),
            Some(race) => race.raise(state, findings),
            None => {}
        }
    }

    #[cold]
    fn hold(&mut self, capture: Option<CaptureId>, race: Race) {
        let is_repeat =
            |held: &Race| held.allocation.id == race.allocation.id && held.subject() == race.subject();
        if self.held.len() < MAX_HELD && self.held.iter().filter(|(_, held)| is_repeat(held)).count() < 2 {
            self.held.push((capture, race));
        }
    }

    /// Reports the guesses whose work the host has waited for, or whose capture has ended.
    #[inline(never)]
    fn release(&mut self, state: &State, findings: &mut Findings) {
        self.captured.retain(|&capture, _| state.orders.of_capture(capture).is_some());
        let is_over = |(capture, race): &mut (Option<CaptureId>, Race)| match capture {
            Some(capture) => !self.captured.contains_key(capture),
            None => {
                race.uses.iter().all(|access| state.orders.running.host_has_awaited(access.origin().stamp))
            }
        };
        for (_, race) in self.held.extract_if(.., is_over) {
            race.raise(state, findings);
        }
    }
}
