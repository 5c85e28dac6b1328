//! What crossbeam promises of its types, in loom's terms. Crossbeam's own code is not modelled.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::atomics::AtomicUsize;

/// A cell that fits a word: stores release and loads acquire.
#[derive(Default)]
pub struct AtomicCell<T> {
    /// How many values had been stored when the current one was.
    place: AtomicUsize,
    values: std::sync::Mutex<Vec<T>>,
}

impl<T: Copy + Default> AtomicCell<T> {
    pub fn store(&self, value: T) {
        let place = {
            let mut values = self.values.lock().unwrap();
            values.push(value);
            values.len()
        };
        self.place.store(place, Release);
    }

    pub fn load(&self) -> T {
        let index = self.place.load(Acquire).checked_sub(1);
        index.map_or_else(T::default, |index| self.values.lock().unwrap()[index])
    }
}

pub struct ArrayQueue<T> {
    capacity: usize,
    values: loom::sync::Mutex<VecDeque<T>>,
}

impl<T> ArrayQueue<T> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, values: loom::sync::Mutex::default() }
    }

    pub fn push(&self, value: T) -> Result<(), T> {
        let mut values = self.values.lock().unwrap();
        if values.len() == self.capacity {
            return Err(value);
        }
        values.push_back(value);
        Ok(())
    }

    pub fn pop(&self) -> Option<T> {
        self.values.lock().unwrap().pop_front()
    }

    pub fn len(&self) -> usize {
        self.values.lock().unwrap().len()
    }
}
