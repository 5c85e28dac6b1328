//! The size of a graph, from replays that may each show some dispatches of other calls, or lack some of their own.

use smallvec::SmallVec;

/// A size that first shows after this many others is not the usual one.
const MAX_SIZES: usize = 8;

#[derive(Default)]
pub struct Replays {
    /// Numbers of kernels in the order that they were first seen, and how many replays showed each.
    sizes: SmallVec<[(u32, u64); 1]>,
    count: u64,
    kernels: u64,
}

impl Replays {
    pub fn first(&self) -> Option<u32> {
        self.sizes.first().map(|&(size, _)| size)
    }

    pub fn add(&mut self, kernels: u32) {
        self.count += 1;
        self.kernels += u64::from(kernels);
        match self.sizes.iter().position(|&(size, _)| size == kernels) {
            Some(place) => self.sizes[place].1 += 1,
            None if self.sizes.len() < MAX_SIZES => self.sizes.push((kernels, 1)),
            None => {}
        }
    }

    /// What most replays showed, and at least two. In doubt it is too low, which can hide a loss but not invent one.
    pub fn size(&self) -> u32 {
        let usual = self.sizes.iter().find(|&&(_, replays)| replays > 1 && 2 * replays > self.count);
        usual.map_or(0, |&(size, _)| size)
    }

    /// The kernels that the replays lack, less those that they have to spare.
    pub fn shortfall(&self) -> i64 {
        (self.count * u64::from(self.size())) as i64 - self.kernels as i64
    }
}
