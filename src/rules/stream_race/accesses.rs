//! The accesses of all work under one order, by allocation.

use rustc_hash::FxHashMap;

use super::history::{AccessHistory, AccessKind, AccessOrigin, Argument, Exact, Use};
use super::shape::Shape;
use crate::event::{Launch, Op, Pointer, PointerKind, Side};
use crate::state::{Allocation, Order, State, Work};

/// A sweep takes out the accesses that the host has waited for. Sweeps are at least this many accesses apart.
const SWEEP_INTERVAL: usize = 1 << 14;
/// A sweep that leaves more accesses than this takes out the older half of each stream's.
const MAX_ACCESSES: usize = 1 << 16;
const MAX_DEFERRED: usize = 1 << 12;

/// Two accesses to one allocation that nothing orders, and of which one may write.
pub struct Conflict<'a> {
    pub earlier: &'a Use,
    pub later: &'a Use,
    pub allocation: &'a Allocation,
    pub history: &'a AccessHistory,
}

#[derive(Default)]
pub struct Accesses {
    /// By the allocation's id, with its address.
    histories: FxHashMap<u64, (u64, AccessHistory)>,
    /// The pointers of launches that were made while no other stream had work, with the id of the last allocation
    /// before each. They are looked up only once another stream has.
    deferred: FxHashMap<Pointer, (Argument, u64)>,
    until_sweep: usize,
    found: Vec<Use>,
}

/// What an access is judged by, and the callback for its conflicts.
struct Context<'a> {
    state: &'a State,
    order: &'a Order,
    /// Later allocations are not the ones that the work means.
    last_allocation: u64,
    on_conflict: &'a mut dyn FnMut(Conflict<'_>),
}

/// The allocation that holds an address, and the address. The GPU's view of host memory gives the host's.
#[inline]
fn locate(state: &State, address: u64, last_allocation: u64) -> Option<(&Allocation, u64)> {
    let found = state.memory.live(address).filter(|found| found.id <= last_allocation)?;
    let Some(host) = found.alias_of else { return Some((found, address)) };
    let address = host + (address - found.address);
    Some((state.memory.live(address)?, address))
}

impl Accesses {
    pub fn history(&self, allocation: &Allocation) -> Option<&AccessHistory> {
        self.histories.get(&allocation.id).map(|(_, history)| history)
    }

    /// Adds the accesses of the work that its stream has just been given.
    #[inline]
    pub fn add(
        &mut self,
        work: &Work<'_>,
        state: &State,
        order: &Order,
        mut on_conflict: impl FnMut(Conflict<'_>),
    ) {
        let (stamp, is_gated) = (order.stamp(work.stream), order.is_gated(work.stream));
        let origin = AccessOrigin { stamp, site: work.call.site(), is_gated };
        let last_allocation = work.node.map_or(state.memory.made, |node| node.last_allocation);
        match work.op {
            Op::Launch(launch) if order.has_one_busy_stream() && self.deferred.len() < MAX_DEFERRED => {
                for new in arguments(launch, origin) {
                    let (earlier, last) = self.deferred.entry(new.pointer).or_insert((new, 0));
                    new.replace(earlier, order);
                    *last = last_allocation;
                }
            }
            _ => {
                let mut context = Context { state, order, last_allocation, on_conflict: &mut on_conflict };
                self.add_by_allocation(work, origin, &mut context);
            }
        }
    }

    #[inline(never)]
    fn add_by_allocation(&mut self, work: &Work<'_>, origin: AccessOrigin, context: &mut Context<'_>) {
        let Context { state, order, .. } = *context;
        if !self.deferred.is_empty() && (!order.has_one_busy_stream() || self.deferred.len() >= MAX_DEFERRED)
        {
            let mut deferred = std::mem::take(&mut self.deferred);
            for (_, (argument, last_allocation)) in deferred.drain() {
                let mut context = Context { state, order, last_allocation, on_conflict: &mut |_| {} };
                self.add_argument(argument, false, &mut context);
            }
            self.deferred = deferred;
        }
        match *work.op {
            Op::Launch(ref launch) => {
                arguments(launch, origin).for_each(|new| self.add_argument(new, true, context))
            }
            Op::Copy(ref copy) => {
                // An array's or a symbol's bytes have no address that the call gives.
                let from = Shape::of(copy.from, &copy.extent, |rows| rows.from)
                    .filter(|_| copy.from_side != Side::Opaque);
                let to =
                    Shape::of(copy.to, &copy.extent, |rows| rows.to).filter(|_| copy.to_side != Side::Opaque);
                self.add_exact(origin, AccessKind::Reads, from, context);
                self.add_exact(origin, AccessKind::Writes, to, context);
            }
            Op::Fill { address, ref extent, .. } => {
                self.add_exact(
                    origin,
                    AccessKind::Writes,
                    Shape::of(address, extent, |rows| rows.to),
                    context,
                );
            }
            Op::Allocate { address, bytes: bytes @ 1.., .. }
                if work.op.is_queued() && work.node.is_none() =>
            {
                self.add_exact(origin, AccessKind::Allocates, Some(Shape::run(address, bytes)), context);
            }
            Op::Free { .. } if work.node.is_none() => {
                let freed = state.freed_in_order(&work.call, work.op);
                let shape = freed.map(|freed| Shape::run(freed.address, freed.bytes.max(1)));
                self.add_exact(origin, AccessKind::Frees, shape, context);
            }
            _ => {}
        }
        if self.until_sweep == 0 {
            self.sweep(state, order);
        }
    }

    fn add_exact(
        &mut self,
        origin: AccessOrigin,
        kind: AccessKind,
        shape: Option<Shape>,
        context: &mut Context<'_>,
    ) {
        let Some(mut shape) = shape else { return };
        let Some((allocation, start)) = locate(context.state, shape.start, context.last_allocation) else {
            return;
        };
        shape.start = start;
        let new = Exact { origin, kind, shape };
        let order = context.order;
        self.change(allocation, Use::Exact(new), context, |history, found| {
            history.add_exact(new, order, found)
        });
    }

    #[inline]
    fn add_argument(&mut self, mut new: Argument, is_compared: bool, context: &mut Context<'_>) {
        let Context { state, order, last_allocation, .. } = *context;
        let Some((allocation, address)) = locate(state, new.pointer.address(), last_allocation) else {
            return;
        };
        new.pointer =
            Pointer::new(address, new.pointer.parameter(), new.pointer.kind(), new.pointer.access());
        self.change(allocation, Use::Argument(new), context, |history, found| {
            history.has_inner_pointers |= address != allocation.address;
            history.add_argument(new, state, order, is_compared.then_some(found));
        });
    }

    #[inline]
    fn change(
        &mut self,
        allocation: &Allocation,
        later: Use,
        context: &mut Context<'_>,
        add: impl FnOnce(&mut AccessHistory, &mut Vec<Use>),
    ) {
        let (_, history) = self
            .histories
            .entry(allocation.id)
            .or_insert_with(|| (allocation.address, AccessHistory::default()));
        add(history, &mut self.found);
        for earlier in self.found.drain(..) {
            (context.on_conflict)(Conflict { earlier: &earlier, later: &later, allocation, history });
        }
        self.until_sweep = self.until_sweep.saturating_sub(1);
    }

    #[cold]
    fn sweep(&mut self, state: &State, order: &Order) {
        self.histories
            .retain(|&id, (address, _)| state.memory.live(*address).is_some_and(|live| live.id == id));
        let mut oldest = FxHashMap::default();
        let mut left = self.retain(&mut |AccessOrigin { stamp, .. }| {
            let is_kept = !order.host_has_awaited(*stamp);
            if is_kept {
                let tick: &mut u64 = oldest.entry(stamp.stream).or_insert(stamp.tick);
                *tick = stamp.tick.min(*tick);
            }
            is_kept
        });
        if left > MAX_ACCESSES {
            left = self.retain(&mut |AccessOrigin { stamp, .. }| {
                stamp.tick >= oldest[&stamp.stream].midpoint(order.stamp(stamp.stream).tick)
            });
        }
        self.until_sweep = SWEEP_INTERVAL.max(left).max(4 * self.histories.len());
    }

    fn retain(&mut self, keep: &mut impl FnMut(&AccessOrigin) -> bool) -> usize {
        self.histories.values_mut().map(|(_, history)| history.retain(keep)).sum()
    }
}

/// Words of large structs are left out: they are often stale.
#[inline]
fn arguments(launch: &Launch, origin: AccessOrigin) -> impl Iterator<Item = Argument> {
    let (kernel, since, mut last) = (launch.kernel, origin.stamp.tick, 0);
    launch.pointers().iter().filter(|pointer| pointer.kind() != PointerKind::WeakHint).map(move |&pointer| {
        Argument { origin, kernel, pointer, previous: std::mem::replace(&mut last, pointer.address()), since }
    })
}
