//! A thread's regions: a bounded cache of their names, and the tripwires of those that are open.

use std::rc::Rc;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::plan::{Plan, Term};
use super::tripwire::{Frames, Key, Tripwire};
use crate::config::Pattern;
use crate::event::Name;

/// When the cache has cost this much it starts again, so names such as `step 123456` do not pile up.
const CACHE_BYTES: usize = 128 << 10;
const BYTES_PER_ENTRY: usize = 128;

/// The first names of a process, if short, are kept for good. Those are cheaper to send.
const LASTING_NAMES: usize = 1024;
const LONGEST_LASTING_NAME: usize = 256;

fn name_of(text: &str) -> Name {
    static LASTING: Mutex<FxHashSet<&'static str>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
    // It never waits: a forked child can inherit the lock as taken.
    let lasting = LASTING.try_lock().and_then(|mut names| {
        if names.len() < LASTING_NAMES && text.len() <= LONGEST_LASTING_NAME && !names.contains(text) {
            names.insert(Box::leak(text.into()));
        }
        names.get(text).copied()
    });
    lasting.map_or_else(|| Name::new(text), Name::lasting)
}

struct Known {
    name: Name,
    wire: Option<Rc<Tripwire>>,
}

pub struct Regions {
    plan: &'static Plan,
    names: FxHashMap<Box<[u8]>, Known>,
    cached_bytes: usize,
    /// By the places of their contracts in the plan. Many names can share one.
    wires: FxHashMap<SmallVec<[usize; 4]>, Rc<Tripwire>>,
    pub frames: Frames,
}

impl Regions {
    pub fn new(plan: &'static Plan) -> Self {
        let (names, wires) = Default::default();
        let mut regions = Self { plan, names, cached_bytes: 0, wires, frames: Frames::new() };
        regions.watch_process(&plan.terms);
        regions
    }

    /// Moves to a plan that has more contracts. Open regions keep those that they were entered with.
    pub fn extend(&mut self, plan: &'static Plan) {
        self.watch_process(&plan.terms[self.plan.terms.len()..]);
        self.plan = plan;
        self.forget_names();
    }

    fn watch_process(&mut self, terms: &[&Term]) {
        for term in terms.iter().filter(|term| term.contract.region.is_none()) {
            self.frames.open(Key::Process, Tripwire::new(&[term.contract], None));
        }
    }

    /// Gives the range's name, and whether it has contracts. It allocates only for a name that is not cached.
    #[inline]
    pub fn enter(&mut self, key: Key, text: &[u8]) -> (Name, bool) {
        let (name, wire) = match self.names.get(text) {
            Some(known) => (known.name.clone(), known.wire.clone()),
            None => self.learn(text),
        };
        (name, wire.map(|wire| self.frames.open(key, wire)).is_some())
    }

    #[cold]
    fn learn(&mut self, text: &[u8]) -> (Name, Option<Rc<Tripwire>>) {
        let name = name_of(&String::from_utf8_lossy(text));
        let wire = self.wire_for(&[name.as_str()]);
        if self.cached_bytes > CACHE_BYTES {
            self.forget_names();
        }
        self.cached_bytes += 2 * text.len() + BYTES_PER_ENTRY;
        self.names.insert(text.into(), Known { name: name.clone(), wire: wire.clone() });
        (name, wire)
    }

    fn forget_names(&mut self) {
        self.names.clear();
        self.cached_bytes = 0;
    }

    /// The tripwire of a region that goes by any of these names.
    pub fn wire_for(&mut self, names: &[&str]) -> Option<Rc<Tripwire>> {
        let terms = &self.plan.terms;
        let applies = |region: &Pattern| names.iter().any(|name| region.matches(name));
        let places: SmallVec<[usize; 4]> = (0..terms.len())
            .filter(|&place| terms[place].contract.region.as_ref().is_some_and(applies))
            .collect();
        let soonest = places.iter().map(|&place| terms[place]).min_by_key(|term| term.contract.warmup)?;
        let wire = self.wires.entry(places).or_insert_with_key(|places| {
            let contracts: Vec<_> = places.iter().map(|&place| terms[place].contract).collect();
            // Each name has its own warm-up. One count for all that a regex matches runs out early, which is safe.
            Tripwire::new(&contracts, Some(&soonest.warmup_left))
        });
        Some(wire.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_names_last_and_all_equal_their_counted_twins() {
        let texts = (0..3 * LASTING_NAMES).map(|step| format!("step {step}"));
        let lasts = |text: &String| {
            let (first, second) = (name_of(text), name_of(text));
            assert!(FxHashSet::from_iter([Name::new(text)]).contains(&first));
            std::ptr::eq(first.as_str(), second.as_str())
        };
        assert!(!lasts(&"long".repeat(LONGEST_LASTING_NAME)));
        assert_eq!(texts.filter(lasts).count(), LASTING_NAMES);
    }
}
