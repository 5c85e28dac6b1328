//! `copy-unfinished`: each DMA copy that begins also ends.

use rustc_hash::FxHashMap;

use super::findings::Findings;
use super::ledger::Ledger;
use crate::event::{Copy, CopyId, ThreadId};
use crate::report::{Finding, Place};
use crate::rules;

/// Where the DMA engine refuses every copy, none ends. With this many open, the oldest are taken for such.
const MAX_OPEN: usize = 1 << 15;

#[derive(Default)]
pub struct Copies {
    in_flight: FxHashMap<CopyId, (ThreadId, Copy)>,
    pub begun: u64,
}

impl Copies {
    pub fn began(&mut self, thread: ThreadId, copy: Copy, ledger: &Ledger, findings: &mut Findings) {
        self.begun += 1;
        self.in_flight.insert(copy.id, (thread, copy));
        if self.in_flight.len() > MAX_OPEN {
            for (thread, copy) in self.oldest_first().into_iter().take(MAX_OPEN / 2) {
                self.ended(copy.id);
                unfinished(thread, copy, ledger, findings);
            }
        }
    }

    pub fn ended(&mut self, id: CopyId) {
        self.in_flight.remove(&id);
    }

    pub fn conclude(&self, ledger: &Ledger, findings: &mut Findings) {
        self.oldest_first().into_iter().for_each(|(thread, copy)| unfinished(thread, copy, ledger, findings));
    }

    fn oldest_first(&self) -> Vec<(ThreadId, Copy)> {
        let mut copies: Vec<_> = self.in_flight.values().copied().collect();
        copies.sort_unstable_by_key(|(_, copy)| copy.id);
        copies
    }
}

fn unfinished(thread: ThreadId, copy: Copy, ledger: &Ledger, findings: &mut Findings) {
    let Copy { direction, bytes, from, to, .. } = copy;
    let gpu = if ledger.gpu(from).is_some() { from } else { to };
    findings.raise(rules::COPY_UNFINISHED, (direction, gpu), || {
        let message = format!("a {} copy of {bytes} bytes began and never ended", direction.name());
        Finding::new(rules::COPY_UNFINISHED, message)
            .detail(format!("begun by {} on {}", ledger.threads.describe(thread), ledger.describe_agent(gpu)))
            .help("HIP redoes a copy that the DMA engine refuses as a kernel, and that looks the same")
            .at(Place { thread: Some(thread.0), ..ledger.place_on(gpu) })
    });
}
