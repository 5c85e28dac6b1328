//! `copy-unfinished`: each DMA copy that begins also ends.

use rustc_hash::FxHashMap;

use super::{Check, Findings, Moment};
use crate::event::{Copy, CopyId, Event, Evidence, ThreadId};
use crate::report::{Ending, Finding, History, Place, Rule, RuleId, Severity};
use crate::sorted::sorted_by_key;
use crate::state::State;

pub const COPY_UNFINISHED: Rule = Rule {
    id: RuleId("copy-unfinished"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Copies],
    history: History::NoLoss,
    text: "\
A DMA copy began and never ended. HIP redoes a copy that the DMA engine refuses as a kernel, and that looks the same.

It applies with `trace_copies = true`, which giving it a severity implies.",
};

/// Where the DMA engine refuses every copy, none ends. With this many open, the oldest are taken for such.
const MAX_OPEN: usize = 1 << 15;

#[derive(Default)]
pub struct UnfinishedCopies {
    in_flight: FxHashMap<CopyId, (ThreadId, Copy)>,
    begun: u64,
}

impl Check for UnfinishedCopies {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.begun)
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        match *event {
            Event::CopyBegan { thread, copy } => {
                self.begun += 1;
                self.in_flight.insert(copy.id, (thread, copy));
            }
            Event::CopyEnded { copy, .. } => drop(self.in_flight.remove(&copy.id)),
            _ => {}
        }
        if self.in_flight.len() > MAX_OPEN {
            for (thread, copy) in self.oldest_first().into_iter().take(MAX_OPEN / 2) {
                self.in_flight.remove(&copy.id);
                unfinished(thread, copy, state, findings);
            }
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        if moment == Moment::End(Ending::Finalized) {
            for (thread, copy) in self.oldest_first() {
                unfinished(thread, copy, state, findings);
            }
        }
    }
}

impl UnfinishedCopies {
    pub const RULES: &[Rule] = &[COPY_UNFINISHED];

    fn oldest_first(&self) -> Vec<(ThreadId, Copy)> {
        sorted_by_key(self.in_flight.values().copied(), |(_, copy)| copy.id)
    }
}

fn unfinished(thread: ThreadId, copy: Copy, state: &State, findings: &mut Findings) {
    let Copy { direction, bytes, from, to, .. } = copy;
    let gpu = if state.gpu(from).is_some() { from } else { to };
    findings.raise(COPY_UNFINISHED, (direction, gpu), || {
        let message = format!("a {} copy of {bytes} bytes began and never ended", direction.name());
        Finding::new(COPY_UNFINISHED, message)
            .detail(format!("begun by {} on {}", state.threads.describe(thread), state.describe_agent(gpu)))
            .help("HIP redoes a copy that the DMA engine refuses as a kernel, and that looks the same")
            .at(Place { thread: Some(thread.0), ..state.place_on(gpu) })
    });
}
