//! The padded allocations, and the reading and writing of their zones.

use std::collections::BTreeMap;

use super::pools::Pools;
use super::runtime::Runtime;
use crate::event::{Damage, RED_ZONE_BYTES as ZONE};

/// No byte is 0, 0xff or its neighbour's value, so that common stores and fills change it.
static PATTERN: [u8; ZONE as usize] = {
    let (mut pattern, mut index) = ([0; ZONE as usize], 0);
    while index < pattern.len() {
        pattern[index] = 0xa1 + (index * 7 % 61) as u8;
        index += 1;
    }
    pattern
};

/// An allocation as the program sees it. HIP's own starts one zone earlier.
#[derive(Clone, Copy)]
pub struct Block {
    pub address: u64,
    pub bytes: u64,
    pub device: u32,
    /// The pitch that HIP chose for its rows.
    pub pitch: Option<u64>,
    /// The pool of a stream-ordered allocation.
    pub pool: Option<u64>,
    /// Whether HIP waits for a blocking fill of it does not depend on the offset, or is not known.
    pub keeps_blocking_fills: bool,
    /// Another process padded it, and checks it.
    pub is_imported: bool,
}

impl Block {
    pub fn base(&self) -> u64 {
        self.address - ZONE
    }

    /// The program's bytes from `address` on. There are none in a zone.
    pub fn room_at(&self, address: u64) -> u64 {
        address.checked_sub(self.address).map_or(0, |offset| self.bytes.saturating_sub(offset))
    }

    fn zones(&self) -> [u64; 2] {
        [self.base(), self.address + self.bytes]
    }
}

/// HIP has not freed any of them: a block is taken out before it is freed.
#[derive(Default)]
pub struct Blocks {
    by_address: BTreeMap<u64, Block>,
    /// The guard's stream on each device.
    streams: BTreeMap<u32, u64>,
    pub pools: Pools,
}

impl Blocks {
    pub fn insert(&mut self, block: Block) {
        if let Some(pool) = block.pool {
            self.pools.add_zones(pool);
        }
        self.by_address.insert(block.address, block);
    }

    /// The block that has this address, in its zones too.
    pub fn around(&self, address: u64) -> Option<Block> {
        let (_, &block) = self.by_address.range(..=address.saturating_add(ZONE)).next_back()?;
        (address < block.address + block.bytes + ZONE).then_some(block)
    }

    pub fn take(&mut self, address: u64) -> Option<Block> {
        let block = self.by_address.remove(&self.around(address)?.address)?;
        if let Some(pool) = block.pool {
            self.pools.remove_zones(pool);
        }
        Some(block)
    }

    pub fn keep_blocking_fills(&mut self, address: u64) {
        self.by_address.entry(address).and_modify(|block| block.keeps_blocking_fills = true);
    }

    pub fn own(&self) -> Vec<Block> {
        self.by_address.values().filter(|block| !block.is_imported).copied().collect()
    }

    /// `hipDeviceReset` frees a device's memory and destroys its streams.
    pub fn forget_device(&mut self, device: u32) {
        let freed = self.by_address.values().filter(|block| block.device == device);
        freed.filter_map(|block| block.pool).for_each(|pool| self.pools.forget(pool));
        self.by_address.retain(|_, block| block.device != device);
        self.streams.remove(&device);
    }

    pub fn stream(&mut self, device: u32, hip: &Runtime) -> Option<u64> {
        let stream = self.streams.get(&device).copied().or_else(|| hip.create_stream(device))?;
        self.streams.insert(device, stream);
        Some(stream)
    }

    /// # Safety
    /// HIP has not freed the block.
    pub unsafe fn fill(&mut self, block: &Block, hip: &Runtime) -> Option<()> {
        let stream = self.stream(block.device, hip)?;
        // SAFETY: the zones are part of HIP's allocation, and as long as the pattern. The stream is the guard's.
        block
            .zones()
            .into_iter()
            .try_for_each(|zone| unsafe { hip.copy(zone, PATTERN.as_ptr() as u64, ZONE, stream) })
    }

    /// # Safety
    /// One zone's worth of device memory starts at `zone`.
    unsafe fn read(&mut self, zone: u64, device: u32, hip: &Runtime) -> Option<Vec<u8>> {
        let (mut content, stream) = (vec![0; ZONE as usize], self.stream(device, hip)?);
        // SAFETY: both ends are one zone long. The stream is the guard's.
        unsafe { hip.copy(content.as_mut_ptr() as u64, zone, ZONE, stream) }.map(|()| content)
    }

    /// What was written to the zones. They are filled again, so that each write is found once.
    ///
    /// # Safety
    /// HIP has not freed the block.
    pub unsafe fn check(&mut self, block: &Block, hip: &Runtime) -> Vec<Damage> {
        let damage_in = |zone: u64| {
            // SAFETY: the zone is part of HIP's allocation.
            let content =
                unsafe { self.read(zone, block.device, hip) }.filter(|content| *content != PATTERN)?;
            let mut changed = (zone..).zip(content.iter().zip(&PATTERN)).filter(|(_, (now, was))| now != was);
            let (first, _) = changed.next()?;
            let last = changed.last().map_or(first, |(last, _)| last);
            Some(Damage { address: block.address, bytes: block.bytes, written: first..last + 1 })
        };
        let damages: Vec<_> = block.zones().into_iter().filter_map(damage_in).collect();
        if !damages.is_empty() {
            // SAFETY: the caller keeps the block allocated.
            unsafe { self.fill(block, hip) };
        }
        damages
    }

    /// Adopts memory that another process has shared, if it starts with a zone. Nothing else tells that it was padded.
    ///
    /// # Safety
    /// `base` is what `hipIpcOpenMemHandle` has just given.
    pub unsafe fn import(&mut self, base: u64, hip: &Runtime) -> Option<Block> {
        const RECOGNISED_BY: usize = 256;
        let (bytes, device) = (hip.size_at(base)?.checked_sub(2 * ZONE)?, hip.device()?);
        // SAFETY: the allocation is longer than a zone. HIP refuses a copy that would pass its end.
        let content = unsafe { self.read(base, device, hip) }?;
        let block = Block {
            address: base + ZONE,
            bytes,
            device,
            pitch: None,
            pool: None,
            keeps_blocking_fills: true,
            is_imported: true,
        };
        (content[..RECOGNISED_BY] == PATTERN[..RECOGNISED_BY]).then(|| {
            self.insert(block);
            block
        })
    }
}
