//! What each HIP call does to stream order.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graphs::CaptureId;
use super::{Act, Call, Nodes, Order, State, StreamId, Work};
use crate::event::{
    Awaited, Effect, GraphOp, Handle, Launch, MemoryKind, Op, PointerKind, Release, ThreadId,
};

/// Host-visible memory of at most this size that a kernel is given is taken for a flag.
const FLAG_BYTES: u64 = 64;

#[derive(Default)]
pub struct Orders {
    /// The order of the work that runs.
    pub running: Order,
    /// The order among the nodes of each open capture, unless the program may have edited their dependencies.
    captures: FxHashMap<CaptureId, Order>,
    interprocess_events: FxHashSet<u64>,
    /// The program has used a second GPU, or made memory for a flag. Kernels may then signal each other or the host.
    kernels_may_signal: bool,
    has_several_devices: bool,
}

impl Orders {
    pub fn of_capture(&self, capture: CaptureId) -> Option<&Order> {
        self.captures.get(&capture)
    }
}

fn is_flag(kind: MemoryKind, bytes: u64) -> bool {
    use MemoryKind::{FineGrained, Managed, Pinned, Registered};
    bytes <= FLAG_BYTES && matches!(kind, Pinned | Registered | Managed | FineGrained)
}

impl State {
    #[inline]
    fn order_next(&mut self, stream: StreamId) -> &mut Order {
        self.orders.running.submit(stream, &self.streams[stream]);
        &mut self.orders.running
    }

    #[inline]
    pub(super) fn order_work(&mut self, work: &Work<'_>) {
        match *work.op {
            Op::Launch(ref launch) => {
                self.order_next(work.stream);
                if self.orders.kernels_may_signal {
                    self.order_signals(launch, work.stream);
                }
            }
            Op::Copy(ref copy) => {
                // A blocking copy goes through the null stream of the GPU that owns the memory.
                for end in [copy.from, copy.to].into_iter().filter(|_| !copy.is_async) {
                    let owner = self.memory.live(end).map(|memory| memory.device);
                    if let Some(owner) = owner.filter(|&owner| owner != work.call.device) {
                        self.orders.running.host_awaits_null_stream(owner);
                    }
                }
                self.order_next(work.stream);
            }
            // When it runs is not seen, so the host is taken to know from now on.
            Op::HostFunction => self.order_next(work.stream).host_may_know(work.stream),
            Op::Fill { .. } => _ = self.order_next(work.stream),
            ref op if op.is_queued() => _ = self.order_next(work.stream),
            _ => {}
        }
    }

    /// RCCL's kernels wait for each other across GPUs. A kernel that is given a flag may wait for it, or set it.
    fn order_signals(&mut self, launch: &Launch, stream: StreamId) {
        let is_collective = self.orders.has_several_devices && {
            let name = &self.kernels[self.kernels.index_of(launch.kernel)].name;
            ["nccl", "rccl", "msccl"]
                .iter()
                .any(|prefix| name.trim_start_matches("void ").starts_with(prefix))
        };
        let has_flag =
            launch.pointers().iter().filter(|pointer| pointer.kind() != PointerKind::WeakHint).any(
                |pointer| {
                    self.memory.live(pointer.address()).is_some_and(|live| is_flag(live.kind, live.bytes))
                },
            );
        if has_flag {
            self.orders.running.host_may_know(stream);
            self.order_next(stream);
        }
        if is_collective || has_flag {
            self.orders.running.gate(stream);
        }
    }

    /// Notes what the host has waited for in a call, or in one piece of its work.
    pub fn order_wait(&mut self, call: &Call<'_>, stream: StreamId, op: &Op, act: &Act<'_>) {
        let awaited = match *op {
            Op::Query(awaited) if call.hip.status.is_success() && !call.is_captured => Some(awaited),
            _ => act.awaited.or(act.possible.contains(Effect::HostSync).then_some(Awaited::Stream)),
        };
        let (order, device) = (&mut self.orders.running, self.streams[stream].device);
        match (awaited, op) {
            (None, _) => {}
            (_, Op::Several { .. }) => order.host_may_know_all(),
            (Some(Awaited::Device), op) => {
                if let Op::Free { address, .. } = *op
                    && let Some(freed) = self.memory.live(address).filter(|freed| freed.device != device)
                {
                    order.host_awaits_device(freed.device);
                }
                order.host_awaits_device(device);
            }
            (Some(Awaited::Event(event)), _) => order.host_awaits_event(event),
            (Some(Awaited::Stream), _) if self.streams[stream].is_null() => {
                order.host_awaits_null_stream(device)
            }
            (Some(Awaited::Stream), _) => order.host_awaits_stream(stream),
        }
    }

    /// Call it before the rest of the state changes for a call that succeeded.
    pub(super) fn order_op(&mut self, call: &Call<'_>, op: &Op) {
        let (orders, stream) = (&mut self.orders, call.stream);
        match *op {
            Op::Record { .. } | Op::WaitEvent { .. } | Op::Flag => match self.capture_joined(stream, op) {
                Some(capture) => self.order_in_capture(call, capture, op),
                None => self.order_edge(stream, op, call.hip.function.name),
            },
            Op::CreateEvent { event, is_interprocess } => {
                orders.running.forget_event(event);
                orders.interprocess_events.remove(&event);
                if is_interprocess {
                    orders.interprocess_events.insert(event);
                    orders.running.lose_sight_of(event);
                }
            }
            Op::Allocate { bytes, kind, .. } => orders.kernels_may_signal |= is_flag(kind, bytes),
            Op::SetDevice(1..) => (orders.kernels_may_signal, orders.has_several_devices) = (true, true),
            // The program can now add to the capture's dependencies, which is not seen.
            Op::Graph(GraphOp::NameCapture { .. }) => {
                if let Some(capture) = self.streams[stream].capture {
                    orders.captures.remove(&capture);
                }
            }
            _ => {}
        }
    }

    /// The capture that a stream is in, or that it joins by waiting for an event.
    fn capture_joined(&self, stream: StreamId, op: &Op) -> Option<CaptureId> {
        self.streams[stream].capture.or_else(|| match *op {
            Op::WaitEvent { event } => self.streams.capture_of(event).filter(|&id| self.graphs.is_open(id)),
            _ => None,
        })
    }

    /// A record, a wait for an event, or a call that sets a flag or waits for one. Only the name of its
    /// `function` tells which of the last two it does.
    fn order_edge(&mut self, stream: StreamId, op: &Op, function: &str) {
        let is_shared = matches!(op, Op::Record { event } if self.orders.interprocess_events.contains(event));
        let order = self.order_next(stream);
        match *op {
            Op::Record { .. } if is_shared => order.host_may_know(stream),
            Op::Record { event } => order.record(event, stream),
            Op::WaitEvent { event } => order.wait_for_event(stream, event),
            // These act on all streams of a context.
            _ if function.starts_with("hipExecutionCtx") => order.host_may_know_all(),
            _ if function.contains("Wait") => order.gate(stream),
            _ if function.contains("Write") || function.contains("Signal") => order.host_may_know(stream),
            _ => {
                order.host_may_know(stream);
                order.gate(stream);
            }
        }
    }

    fn order_in_capture(&mut self, call: &Call<'_>, capture: CaptureId, op: &Op) {
        let stream = call.stream;
        let is_external = match *op {
            Op::Record { event } => {
                // With `hipEventRecordExternal`, each replay records it.
                self.orders.running.lose_sight_of(event);
                false
            }
            Op::WaitEvent { event } => self.streams.capture_of(event) != Some(capture),
            _ => true,
        };
        if is_external {
            self.graphs.capture(capture, op, self.node_origin(call));
        }
        let Some(order) = self.orders.captures.get_mut(&capture) else { return };
        order.advance(stream);
        match *op {
            Op::Record { event } => order.record(event, stream),
            Op::WaitEvent { event } => order.wait_for_event(stream, event),
            _ => order.gate(stream),
        }
    }

    pub(super) fn order_captured_work(&mut self, capture: CaptureId, stream: StreamId) {
        if let Some(order) = self.orders.captures.get_mut(&capture) {
            order.advance(stream);
        }
    }

    /// Call it after a capture has begun on this stream, or has ended.
    pub(super) fn order_captures(&mut self, begun: Option<StreamId>) {
        self.orders.captures.retain(|&capture, _| self.graphs.is_open(capture));
        if let Some(capture) = begun.and_then(|stream| self.streams[stream].capture) {
            self.orders.captures.insert(capture, Order::default());
        }
    }

    /// A replay is one piece of work. It starts after all that any of its nodes waits for.
    pub fn order_replay_start(&mut self, nodes: &Nodes, stream: StreamId) {
        if nodes.has_edges {
            nodes.visit(&mut |node| {
                if matches!(node.op, Op::WaitEvent { .. } | Op::Flag) {
                    self.order_edge(stream, &node.op, "Wait");
                }
            });
        }
    }

    /// What its nodes record or signal comes after all of it.
    pub fn order_replay_end(&mut self, nodes: &Nodes, stream: StreamId) {
        if nodes.has_edges {
            nodes.visit(&mut |node| {
                if matches!(node.op, Op::Record { .. } | Op::Flag) {
                    self.order_edge(stream, &node.op, "Signal");
                }
            });
        }
    }

    pub(super) fn order_destruction(&mut self, handle: Handle) {
        match handle {
            Handle::Stream(stream) => {
                if let Some(id) = self.streams.find(stream) {
                    self.orders.running.destroy(id);
                }
            }
            Handle::Event(event) => {
                self.orders.running.forget_event(event);
                self.orders.interprocess_events.remove(&event);
            }
            Handle::Graph(_) | Handle::Exec(_) => {}
        }
    }

    /// HIP waits for a thread's own streams when it ends.
    pub(super) fn order_thread_end(&mut self, thread: ThreadId) {
        for id in self.streams.of_thread(thread, self.gpus.len() as u32) {
            self.orders.running.destroy(id);
        }
    }

    /// The stream-ordered allocation that this work frees, unless another thread has been given its address since.
    pub fn freed_in_order(&self, call: &Call<'_>, op: &Op) -> Option<&super::Allocation> {
        let Op::Free { address, how: Release::FreeAsync, .. } = *op else { return None };
        self.memory
            .starting_at(address)
            .filter(|freed| freed.kind == MemoryKind::StreamOrdered && !freed.is_newer_than(call.hip.epoch))
    }
}
