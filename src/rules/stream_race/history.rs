//! The accesses to one allocation with which later work may still race.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::shape::Shape;
use crate::event::{Access, KernelId, Pointer, PointerKind};
use crate::state::{Order, Site, Stamp, State, StreamId};

/// The work that made an access.
#[derive(Clone, Copy)]
pub struct AccessOrigin {
    pub stamp: Stamp,
    pub site: Site,
    /// See [`Order::is_gated`].
    pub is_gated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Reads,
    Writes,
    Allocates,
    Frees,
}

/// An access whose bytes are known.
#[derive(Clone, Copy)]
pub struct Exact {
    pub origin: AccessOrigin,
    pub kind: AccessKind,
    pub shape: Shape,
}

/// A pointer that a kernel was given. How far the kernel reaches from it is not known.
#[derive(Clone, Copy)]
pub struct Argument {
    pub origin: AccessOrigin,
    pub kernel: KernelId,
    pub pointer: Pointer,
    /// The address of the kernel's pointer before this one, or 0.
    pub previous: u64,
    /// The tick of the first launch in a row that gave this kernel this pointer, with no wait by the host between.
    pub since: u64,
}

#[derive(Clone, Copy)]
pub enum Use {
    Exact(Exact),
    Argument(Argument),
}

impl Use {
    pub fn origin(&self) -> &AccessOrigin {
        match self {
            Self::Exact(Exact { origin, .. }) | Self::Argument(Argument { origin, .. }) => origin,
        }
    }
}

impl Argument {
    pub fn writes(&self) -> bool {
        self.pointer.access() == Access::Write
    }

    pub fn is_hint(&self) -> bool {
        self.pointer.kind() == PointerKind::Hint
    }

    /// Takes the place of an earlier use of the same pointer.
    #[inline]
    pub fn replace(self, earlier: &mut Self, order: &Order) {
        let (stamp, earlier_stamp) = (self.origin.stamp, earlier.origin.stamp);
        let goes_on = (earlier.kernel, earlier_stamp.stream) == (self.kernel, stamp.stream)
            && !order.host_has_awaited(earlier_stamp);
        *earlier = Self { since: if goes_on { earlier.since.min(self.since) } else { self.since }, ..self };
    }

    /// Whether the kernel may have a parameter that is no pointer, such as an offset.
    fn may_take_offset(&self, state: &State) -> bool {
        let name = &state.kernels[state.kernels.index_of(self.kernel)].name;
        let parameters = name.strip_suffix(')').and_then(|name| name.rsplit_once('('));
        parameters.is_none_or(|(_, list)| !list.split(',').all(|parameter| parameter.ends_with('*')))
    }
}

/// Exact accesses. They are sorted by the logarithm of their span first, so that a search need not look far back.
#[derive(Default)]
struct Ranges {
    all: BTreeMap<(u32, Shape, u32), (AccessOrigin, AccessKind)>,
    /// A bit for each logarithm.
    classes: u64,
}

impl Ranges {
    fn insert(&mut self, Exact { origin, kind, shape }: Exact) {
        let class = shape.span().ilog2();
        self.classes |= 1 << class;
        self.all.insert((class, shape, origin.stamp.stream.0), (origin, kind));
    }

    fn remove(&mut self, Exact { origin, shape, .. }: &Exact) {
        self.all.remove(&(shape.span().ilog2(), *shape, origin.stamp.stream.0));
    }

    #[inline]
    fn visit_overlapping(&self, shape: &Shape, mut visit: impl FnMut(Exact)) {
        let mut classes = self.classes;
        while classes != 0 {
            let class = classes.trailing_zeros();
            classes &= classes - 1;
            let first = Shape::run(shape.start.saturating_sub(u64::MAX >> (63 - class)), 0);
            let near = self.all.range((class, first, 0)..);
            for (&(_, other, _), &(origin, kind)) in
                near.take_while(|((own, other, _), _)| *own == class && other.start < shape.end())
            {
                if other.overlaps(shape) {
                    visit(Exact { origin, kind, shape: other });
                }
            }
        }
    }

    fn retain(&mut self, keep: &mut impl FnMut(&AccessOrigin) -> bool) {
        self.all.retain(|_, (origin, _)| keep(origin));
        self.classes = self.all.keys().fold(0, |classes, (class, ..)| classes | 1 << class);
    }
}

/// Each stream's last kernels that were given one address.
#[derive(Default)]
struct Target {
    writers: FxHashMap<StreamId, Argument>,
    others: FxHashMap<StreamId, Argument>,
    /// The last use, and the last by another stream than that one's.
    recent: [Option<(KernelId, Stamp)>; 2],
    /// One kernel got it on two streams at once, so each launch works at its own offset from it.
    is_shared_base: bool,
    /// A kernel whose output another stream has waited for. Its other launches may write other parts.
    producer: Option<KernelId>,
}

#[derive(Default)]
pub struct AccessHistory {
    reads: Ranges,
    writes: Ranges,
    targets: BTreeMap<u64, Target>,
    /// For each stream, the highest address at which a copy or fill of its own began.
    highest_parts: FxHashMap<StreamId, u64>,
    highest_part: u64,
    /// Kernels get pointers into its middle, as they do from a pool.
    pub has_inner_pointers: bool,
}

impl AccessHistory {
    /// Adds an access, and gives the earlier ones that it conflicts with and does not follow.
    pub fn add_exact(&mut self, new: Exact, order: &Order, conflicts: &mut Vec<Use>) {
        let (stream, writes) = (new.origin.stamp.stream, new.kind != AccessKind::Reads);
        // Whatever races with an access that a write covers and follows, races with the write too.
        for ranges in [&mut self.writes, &mut self.reads].into_iter().take(if writes { 2 } else { 1 }) {
            let mut covered = Vec::new();
            ranges.visit_overlapping(&new.shape, |old| match order.precedes(old.origin.stamp, stream) {
                true if writes && new.shape.covers(&old.shape) => covered.push(old),
                true => {}
                false => conflicts.push(Use::Exact(old)),
            });
            covered.iter().for_each(|old| ranges.remove(old));
        }
        for (&address, target) in self.targets.range(new.shape.start..new.shape.end()) {
            if new.shape.touches(address, address + 1) {
                let users = target
                    .writers
                    .values()
                    .chain(writes.then(|| target.others.values()).into_iter().flatten());
                let unordered = users.filter(|old| !order.precedes(old.origin.stamp, stream));
                conflicts.extend(unordered.copied().map(Use::Argument));
            }
        }
        if writes { &mut self.writes } else { &mut self.reads }.insert(new);
        let highest = self.highest_parts.entry(stream).or_default();
        *highest = new.shape.start.max(*highest);
        self.highest_part = new.shape.start.max(self.highest_part);
    }

    /// The same for a kernel's pointer. Without `conflicts`, it is known to follow all earlier accesses.
    #[inline]
    pub fn add_argument(
        &mut self,
        new: Argument,
        state: &State,
        order: &Order,
        conflicts: Option<&mut Vec<Use>>,
    ) {
        let (address, stream) = (new.pointer.address(), new.origin.stamp.stream);
        let is_unordered = |stamp: Stamp| !order.precedes(stamp, stream);
        let target = self.targets.entry(address).or_default();
        if let Some(conflicts) = conflicts {
            for ranges in [&self.writes, &self.reads].into_iter().take(if new.writes() { 2 } else { 1 }) {
                ranges.visit_overlapping(&Shape::run(address, 1), |old| {
                    if is_unordered(old.origin.stamp) {
                        conflicts.push(Use::Exact(old));
                    }
                });
            }
            let is_twin = |&(kernel, stamp): &(KernelId, Stamp)| kernel == new.kernel && is_unordered(stamp);
            target.is_shared_base = target.is_shared_base
                || (target.recent.iter().flatten().any(is_twin) && new.may_take_offset(state));
            if !target.is_shared_base && !new.is_hint() {
                target.compare_kernels(&new, state, order, conflicts);
            }
        }
        if target.recent[0].is_some_and(|(_, last)| last.stream != stream) {
            target.recent[1] = target.recent[0];
        }
        target.recent[0] = Some((new.kernel, new.origin.stamp));
        let users = if new.writes() { &mut target.writers } else { &mut target.others };
        let earlier = users.entry(stream).or_insert(new);
        // A hint proves less than the pointer whose place it would take.
        let is_weaker = new.is_hint() && !earlier.is_hint() && !order.host_has_awaited(earlier.origin.stamp);
        if earlier.origin.stamp.tick <= new.origin.stamp.tick && !is_weaker {
            new.replace(earlier, order);
        }
    }

    /// Whether the program seems to give each launch its own part of what lies after this pointer. `other` is the
    /// access that the launch would otherwise race with, and `base` is the allocation's first byte.
    pub fn is_divided(&self, argument: &Argument, other: &Use, base: u64) -> bool {
        let address = argument.pointer.address();
        let target = self.targets.get(&address);
        target.is_some_and(|target| target.is_shared_base)
            || match other {
                Use::Exact(Exact { shape, .. }) => {
                    // Columns lie side by side, so another one starts within this one's first row pitch.
                    let next_part = shape.start.saturating_add(shape.width());
                    let own_part = self.highest_parts.get(&argument.origin.stamp.stream);
                    own_part.is_some_and(|&start| start >= next_part)
                        || (address == base && !self.has_inner_pointers && self.highest_part >= next_part)
                }
                Use::Argument(other) => [argument, other].iter().any(|user| {
                    user.writes() && target.is_some_and(|target| target.producer == Some(user.kernel))
                }),
            }
    }

    /// Gives the number of accesses that are left.
    pub fn retain(&mut self, keep: &mut impl FnMut(&AccessOrigin) -> bool) -> usize {
        self.reads.retain(keep);
        self.writes.retain(keep);
        let mut arguments = 0;
        self.targets.retain(|_, target| {
            for users in [&mut target.writers, &mut target.others] {
                users.retain(|_, user| keep(&user.origin));
            }
            let left = target.writers.len() + target.others.len();
            arguments += left;
            left > 0
        });
        self.reads.all.len() + self.writes.all.len() + arguments
    }
}

impl Target {
    #[inline]
    fn compare_kernels(&mut self, new: &Argument, state: &State, order: &Order, conflicts: &mut Vec<Use>) {
        let stream = new.origin.stamp.stream;
        for old in self.writers.values().filter(|old| old.origin.stamp.stream != stream) {
            let first = Stamp { tick: old.since, ..old.origin.stamp };
            if self.producer != Some(old.kernel)
                && order.precedes(first, stream)
                && old.may_take_offset(state)
            {
                self.producer = Some(old.kernel);
            }
        }
        // As with a copy, a write stands for the accesses of other streams that it follows.
        let mut compare = |owner: &StreamId, old: &mut Argument| {
            let is_unordered = !order.precedes(old.origin.stamp, stream);
            if is_unordered {
                conflicts.push(Use::Argument(*old));
            }
            is_unordered || *owner == stream || !new.writes()
        };
        self.writers.retain(&mut compare);
        if new.writes() {
            self.others.retain(&mut compare);
        }
    }
}
