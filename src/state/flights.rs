//! The dispatches in flight.

use rustc_hash::FxHashMap;

use super::{KernelIndex, KernelLaunch};
use crate::event::{Counting, Dispatch, DispatchId};

/// A dispatch that has not completed.
pub struct Flight {
    pub dispatch: Dispatch,
    pub kernel: KernelIndex,
    pub counting: Counting,
    /// None until it is paired with its launch.
    pub launch: Option<KernelLaunch>,
}

pub fn oldest_first(mut flights: Vec<&Flight>) -> Vec<&Flight> {
    flights.sort_unstable_by_key(|flight| flight.dispatch.id);
    flights
}

/// A hash table under churn is up to three quarters empty, and exists twice while it grows. So the table holds
/// only places, and the flights lie densely beside it.
#[derive(Default)]
pub struct Flights {
    places: FxHashMap<DispatchId, usize>,
    slots: Vec<Option<Flight>>,
    free: Vec<usize>,
    /// The place of the last one to be inserted.
    latest: usize,
}

impl Flights {
    /// Its id must not be in flight already.
    pub fn insert(&mut self, flight: Flight) {
        let place = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.places.insert(flight.dispatch.id, place);
        (self.slots[place], self.latest) = (Some(flight), place);
    }

    pub fn remove(&mut self, id: DispatchId) -> Option<Flight> {
        let place = self.places.remove(&id)?;
        self.free.push(place);
        self.slots[place].take()
    }

    pub fn get(&self, id: DispatchId) -> Option<&Flight> {
        self.slots[*self.places.get(&id)?].as_ref()
    }

    /// Does nothing if the dispatch has completed already.
    #[inline]
    pub fn set_launch(&mut self, id: DispatchId, launch: KernelLaunch) {
        let is_latest = |flight: &Flight| flight.dispatch.id == id;
        let place = match self.slots.get(self.latest) {
            Some(Some(flight)) if is_latest(flight) => Some(self.latest),
            _ => self.places.get(&id).copied(),
        };
        if let Some(flight) = place.and_then(|place| self.slots[place].as_mut()) {
            flight.launch = Some(launch);
        }
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Flight> {
        self.places.values().filter_map(|&place| self.slots[place].as_ref())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deep_backlog_that_moves_stays_small() {
        const DEPTH: u64 = 131_000;
        let mut flights = Flights::default();
        for id in 1..=3 * DEPTH {
            let dispatch = Dispatch { id: DispatchId(id), ..Dispatch::default() };
            let (kernel, counting) = (KernelIndex::UNKNOWN, Counting::Off);
            flights.insert(Flight { dispatch, kernel, counting, launch: None });
            if let Some(oldest) = id.checked_sub(DEPTH).filter(|&oldest| oldest > 0).map(DispatchId) {
                assert_eq!(flights.remove(oldest).unwrap().dispatch.id, oldest);
            }
        }
        let bytes = flights.slots.capacity() * size_of::<Option<Flight>>()
            + flights.places.capacity() * size_of::<(DispatchId, usize)>();
        assert!(bytes < 36 << 20, "{bytes}");
        assert_eq!(flights.iter().count() as u64, DEPTH);
    }
}
