//! The program's allocations, and the last few thousand that it freed.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::handles::is_after;
use super::{Site, StreamId};
use crate::event::{MemoryKind, Role};

pub const PAGE: u64 = 4096;
const MAX_FREED: usize = 1 << 14;
const CACHE_SLOTS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Allocation {
    /// Tells it from all others, those at the same address too. It rises with time.
    pub id: u64,
    pub address: u64,
    /// 0 if no call told the size.
    pub bytes: u64,
    pub kind: MemoryKind,
    /// HIP's number of the GPU that owns it.
    pub device: u32,
    /// For the GPU's view of host memory, the host's address.
    pub alias_of: Option<u64>,
    /// The stream of the call that made it.
    pub stream: Option<StreamId>,
    /// None for a program's variables, and for memory from HSA.
    pub made: Option<Site>,
    /// None while it lives.
    pub freed: Option<Site>,
    pub epoch: u32,
}

impl Allocation {
    /// One that no call made. [`Memory::insert`] gives it its id.
    pub fn new(address: u64, bytes: u64, kind: MemoryKind) -> Self {
        let (id, device, alias_of, stream, made, freed, epoch) = Default::default();
        Self { id, address, bytes, kind, device, alias_of, stream, made, freed, epoch }
    }

    /// One past its last byte. Where the size is not known, only the first byte counts.
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes.max(1))
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.bytes.max(1)
    }

    /// Whether it was made after a call with this epoch began.
    pub fn is_newer_than(&self, epoch: u32) -> bool {
        is_after(self.epoch, epoch)
    }

    /// Whether `hipDeviceReset` freed it.
    pub fn was_reset(&self) -> bool {
        self.freed.is_some_and(|site| site.function.role != Role::Free)
    }
}

/// What an address is in.
#[derive(Clone, Copy, Debug)]
pub enum Address<'a> {
    Live(&'a Allocation),
    Freed(&'a Allocation),
    Unknown,
}

impl<'a> Address<'a> {
    pub fn allocation(self) -> Option<&'a Allocation> {
        match self {
            Self::Live(allocation) | Self::Freed(allocation) => Some(allocation),
            Self::Unknown => None,
        }
    }
}

/// What the operating system has at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    /// The program's own memory.
    Host,
    /// Memory that a driver mapped.
    Device,
    /// The host has no access. It can be a GPU's memory.
    Reserved,
    Unmapped,
}

#[derive(Clone, Debug)]
pub struct Mapped {
    pub addresses: Range<u64>,
    pub backing: Backing,
}

/// Looks at the process as it is now, which is a little after the call that is being judged. It reads files, so the
/// checker is given one and has none of its own.
pub type Prober = Box<dyn Fn(u64) -> Option<Mapped> + Send>;

#[derive(Default)]
pub struct Memory {
    /// Places in `slots`, by address.
    live: BTreeMap<u64, u32>,
    slots: Vec<Option<Allocation>>,
    spare_slots: Vec<u32>,
    cache: SlotCache,
    /// Arrays and the like, by handle.
    opaque: FxHashMap<u64, Allocation>,
    /// None of these overlaps another, or a live one.
    freed: BTreeMap<u64, Allocation>,
    /// Oldest first, each with `made` at its free. Those whose addresses were given out again are here too.
    freed_order: VecDeque<(Allocation, u64)>,
    /// How many there have been, which is the id of the last.
    pub made: u64,
    /// Kernels can use any host memory: XNACK is on, or the GPU is an APU.
    pub is_host_reachable: bool,
    /// The program changes devices by calls that name none, so `device` can be wrong.
    pub has_contexts: bool,
    /// The first device of each pair may use the second's memory.
    pub peers: FxHashSet<(u32, u32)>,
    pub prober: Option<Prober>,
}

/// The slot in which an address was last found, by the address's hash. Launches repeat their pointers.
struct SlotCache(Box<[Cell<u32>; CACHE_SLOTS]>);

impl Default for SlotCache {
    fn default() -> Self {
        Self(Box::new([const { Cell::new(0) }; CACHE_SLOTS]))
    }
}

impl Memory {
    /// The live allocation that holds this byte.
    #[inline(always)]
    pub fn live(&self, address: u64) -> Option<&Allocation> {
        let hash = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - CACHE_SLOTS.ilog2());
        let cached = &self.cache.0[hash as usize];
        self.in_slot(cached.get(), address).or_else(|| self.look_up(address, cached))
    }

    #[inline(always)]
    fn in_slot(&self, slot: u32, address: u64) -> Option<&Allocation> {
        self.slots.get(slot as usize)?.as_ref().filter(|found| found.contains(address))
    }

    #[inline(never)]
    fn look_up(&self, address: u64, cached: &Cell<u32>) -> Option<&Allocation> {
        cached.set(*self.live.range(..=address).next_back()?.1);
        self.in_slot(cached.get(), address)
    }

    #[inline]
    pub fn find(&self, address: u64) -> Address<'_> {
        let freed = || self.freed.range(..=address).next_back().map(|(_, freed)| freed);
        match self.live(address) {
            Some(live) => Address::Live(live),
            None => freed().filter(|freed| freed.contains(address)).map_or(Address::Unknown, Address::Freed),
        }
    }

    /// The live allocation that starts nearest to an address, at or below it.
    pub fn below(&self, address: u64) -> Option<&Allocation> {
        self.live.range(..=address).next_back().and_then(|(_, &slot)| self.slots[slot as usize].as_ref())
    }

    /// The live allocation that starts nearest above an address.
    pub fn above(&self, address: u64) -> Option<&Allocation> {
        let (_, &slot) = self.live.range(address.checked_add(1)?..).next()?;
        self.slots[slot as usize].as_ref()
    }

    /// The allocation that held this address when the one with id `last` was the newest, if it has been freed since.
    pub fn freed_since(&self, last: u64, address: u64) -> Option<&Allocation> {
        let since = self.freed_order.iter().rev().take_while(|&&(_, made)| made >= last);
        since.map(|(freed, _)| freed).find(|freed| freed.id <= last && freed.contains(address))
    }

    /// Whether `freed` was gone when the allocation with id `later` was made.
    pub fn was_freed_before(&self, freed: &Allocation, later: u64) -> bool {
        freed.id < later && self.freed_since(later, freed.address).is_none_or(|since| since.id != freed.id)
    }

    /// None where the source is no live process.
    pub fn probe(&self, address: u64) -> Option<Mapped> {
        self.prober.as_ref()?(address)
    }

    /// Memory that HIP has registered stays HIP's if a library pins it too.
    pub fn map_below_hip(&mut self, address: u64, bytes: u64, epoch: u32) {
        if address != 0 && self.live(address).is_none_or(|live| live.kind != MemoryKind::Registered) {
            self.insert(Allocation { epoch, ..Allocation::new(address, bytes, MemoryKind::Imported) });
        }
    }

    pub fn unmap_below_hip(&mut self, address: u64) {
        if self.starting_at(address).is_some_and(|live| live.made.is_none()) {
            self.take(address);
        }
    }

    /// The live allocation that a call with this pointer or handle frees.
    pub fn starting_at(&self, address: u64) -> Option<&Allocation> {
        self.live(address).filter(|live| live.address == address).or_else(|| self.opaque.get(&address))
    }

    /// It takes the place of any that it overlaps, whose free has not arrived yet or was not seen. Its id is set here.
    pub fn insert(&mut self, allocation: Allocation) {
        self.made += 1;
        let allocation = Allocation { id: self.made, ..allocation };
        let (start, end) = (allocation.address, allocation.end());
        if allocation.kind == MemoryKind::Opaque {
            self.opaque.insert(start, allocation);
            return;
        }
        while let Some(old) = self.below(end - 1).filter(|old| old.end() > start) {
            self.take(old.address);
        }
        while let Some((&old, _)) = self.freed.range(..end).next_back().filter(|(_, old)| old.end() > start) {
            self.freed.remove(&old);
        }
        let slot = self.spare_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.live.insert(start, slot);
        self.slots[slot as usize] = Some(allocation);
    }

    /// Forgets a live allocation.
    pub fn take(&mut self, address: u64) -> Option<Allocation> {
        let Some(slot) = self.live.remove(&address) else { return self.opaque.remove(&address) };
        self.spare_slots.push(slot);
        self.slots[slot as usize].take()
    }

    /// Frees what starts at `address` or in the `bytes` after it, unless it was made after the call began. As in HIP,
    /// an address in the middle of an allocation frees all of it.
    pub fn free(&mut self, address: u64, bytes: u64, site: Site, epoch: u32) {
        let whole = self.live(address).filter(|live| bytes == 0 && live.made.is_some());
        let address = whole.map_or(address, |live| live.address);
        let later = self.live.range(address..address.saturating_add(bytes)).map(|(&start, _)| start);
        let later: Vec<_> = later.filter(|&start| start != address).collect();
        for start in later.into_iter().chain([address]) {
            if self.starting_at(start).is_some_and(|live| !live.is_newer_than(epoch)) {
                self.retire(start, site);
            }
        }
    }

    /// Frees one GPU's own memory.
    pub fn reset(&mut self, device: u32, site: Site) {
        use MemoryKind::{Managed, Pinned, Registered};
        let is_shared = |live: &Allocation| matches!(live.kind, Managed | Pinned | Registered);
        let owned =
            self.iter().filter(|live| live.device == device && live.made.is_some() && !is_shared(live));
        // With contexts, it is not known which GPU was reset.
        let owned = owned.filter(|_| !self.has_contexts);
        for start in owned.map(|live| live.address).collect::<Vec<_>>() {
            self.retire(start, site);
        }
    }

    fn retire(&mut self, address: u64, site: Site) {
        let Some(allocation) = self.take(address) else { return };
        match allocation.kind {
            // The host's own memory stays valid. The GPU's views of it go.
            MemoryKind::Registered => {
                let is_view =
                    |view: &&Allocation| view.alias_of.is_some_and(|host| allocation.contains(host));
                for view in self.iter().filter(is_view).map(|view| view.address).collect::<Vec<_>>() {
                    self.take(view);
                }
            }
            MemoryKind::Opaque => {}
            _ => self.remember(Allocation { freed: Some(site), ..allocation }),
        }
    }

    fn remember(&mut self, freed: Allocation) {
        self.freed_order.push_back((freed.clone(), self.made));
        self.freed.insert(freed.address, freed);
        if self.freed_order.len() > MAX_FREED
            && let Some((Allocation { address, id, .. }, _)) = self.freed_order.pop_front()
            && self.freed.get(&address).is_some_and(|oldest| oldest.id == id)
        {
            self.freed.remove(&address);
        }
    }

    /// The live allocations, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Allocation> {
        self.slots.iter().flatten().chain(self.opaque.values())
    }
}
