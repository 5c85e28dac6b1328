//! Call sites, held from the event that offers one to the event that it belongs to.

use crate::event::{CallSite, ThreadId};

/// Turns a raw stack into lines. It reads files, so the checker is given one and has none of its own.
pub type Symbolizer = Box<dyn FnMut(&CallSite) -> Vec<String> + Send>;

/// Taking a stack costs the program microseconds, so it is done for this many violations only.
const VIOLATIONS_WITH_STACKS: u32 = 32;

#[derive(Default)]
pub struct Sites {
    pub symbolizer: Option<Symbolizer>,
    offered: Vec<(ThreadId, CallSite)>,
    spent: u32,
}

impl Sites {
    pub fn offer(&mut self, thread: ThreadId, site: &CallSite) {
        self.discard(thread);
        self.offered.push((thread, site.clone()));
    }

    pub fn discard(&mut self, thread: ThreadId) {
        self.offered.retain(|(owner, _)| *owner != thread);
    }

    /// Counts a violation against the allowance, whether or not it is a repeat.
    pub fn spend(&mut self) {
        self.spent = self.spent.saturating_add(1);
    }

    pub fn are_wanted(&self) -> bool {
        self.spent < VIOLATIONS_WITH_STACKS
    }

    pub fn renew(&mut self) {
        self.spent = 0;
    }

    pub fn backtrace(&mut self, thread: ThreadId) -> Vec<String> {
        let site = self.offered.iter().find(|(owner, _)| *owner == thread);
        match (site, &mut self.symbolizer) {
            (Some((_, site)), Some(symbolizer)) => symbolizer(site),
            _ => Vec::new(),
        }
    }
}
