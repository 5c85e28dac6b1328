//! HIP calls, and what each changes.

use super::graphs::NodeOrigin;
use super::{Act, Allocation, Graphs, Node, State, StreamId};
use crate::event::{
    CodeObject, Effects, GraphOp, Handle, HipCall, HipFunction, MemoryKind, Op, StackId, StreamHandle,
    ThreadId,
};

/// Where a call was made.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub function: &'static HipFunction,
    pub thread: ThreadId,
    pub stack: StackId,
}

/// A call, with what its thread's state makes of it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub hip: &'a HipCall,
    /// The thread's current device, by HIP's numbers.
    pub device: u32,
    pub stream: StreamId,
    /// Its stream is being captured.
    pub is_captured: bool,
}

impl Call<'_> {
    pub fn site(&self) -> Site {
        Site { function: self.hip.function, thread: self.hip.thread, stack: self.hip.stack }
    }

    pub fn act(&self, effects: Effects) -> Act<'static> {
        let HipCall { thread, function, stack, micros, .. } = *self.hip;
        Act { micros, ..Act::new(thread, Some(function.name), stack, effects) }
    }
}

/// A launch, copy, fill, allocation, free or host function that HIP accepted, and that is not only captured.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub call: Call<'a>,
    pub stream: StreamId,
    pub op: &'a Op,
    /// Set in a graph's replay.
    pub node: Option<&'a Node>,
}

impl State {
    #[inline]
    pub fn resolve<'a>(&mut self, hip: &'a HipCall) -> Call<'a> {
        let device = self.threads.get(hip.thread).device;
        let stream = self.streams.resolve(hip.stream, hip.thread, device);
        Call { hip, device, stream, is_captured: self.streams[stream].is_captured() }
    }

    /// The stream of one part of a call.
    pub fn stream_of_part(&mut self, call: &Call<'_>, handle: StreamHandle) -> StreamId {
        self.streams.resolve(handle, call.hip.thread, call.device)
    }

    /// Adds `op` to the graph that `stream` is being captured into. False if it is not, or `op` runs all the same.
    #[inline]
    pub fn capture(&mut self, call: &Call<'_>, stream: StreamId, op: &Op) -> bool {
        let Some(capture) = self.streams[stream].capture.filter(|_| op.is_queued()) else { return false };
        self.graphs.capture(capture, op, self.node_origin(call));
        self.order_captured_work(capture, stream);
        true
    }

    pub(super) fn node_origin(&self, call: &Call<'_>) -> NodeOrigin {
        NodeOrigin { site: call.site(), last_allocation: self.memory.made }
    }

    /// Notes that a stream has been given work.
    #[inline]
    pub fn record_work(&mut self, work: &Work<'_>) {
        self.order_work(work);
        let is_transfer = matches!(work.op, Op::Copy(_) | Op::Fill { .. });
        self.transfers += u64::from(is_transfer);
        if is_transfer || matches!(work.op, Op::Launch(_) | Op::HostFunction | Op::Graph(_)) {
            self.streams.submit(work.stream);
            self.threads.get(work.call.hip.thread).waits.submitted();
        }
    }

    /// Records all that a call changes, but for its work.
    pub fn record_call(&mut self, call: &Call<'_>) {
        let HipCall { status, ref op, .. } = *call.hip;
        if status.is_success() {
            self.record_op(call, op);
        } else if matches!(op, Op::Graph(GraphOp::EndCapture { .. })) && Graphs::ends_capture(status) {
            self.graphs.abandon_capture(call.stream, &mut self.streams);
            self.order_captures(None);
        }
    }

    /// The same for what a call that succeeded asks for, or one part of that.
    pub fn record_op(&mut self, call: &Call<'_>, op: &Op) {
        let (&HipCall { epoch, thread, .. }, site) = (call.hip, call.site());
        self.order_op(call, op);
        self.record_holding(call, op);
        match *op {
            // The variable's code object stays one allocation.
            Op::Allocate { address, kind: MemoryKind::Variable, .. }
                if self.memory.live(address).is_some() =>
            {
                self.variables.insert(address);
            }
            // A captured allocation has its address at once, and later captured calls use it.
            Op::Allocate { address, bytes, kind } => self.allocate(call, address, bytes, kind, None),
            Op::Alias { address, host } if address != host => {
                if let Some(pinned) = self.memory.live(host).filter(|_| self.memory.live(address).is_none()) {
                    let (start, bytes) = (address.wrapping_sub(host - pinned.address), pinned.bytes);
                    self.allocate(call, start, bytes, pinned.kind, Some(pinned.address));
                }
            }
            Op::Free { address, bytes, .. } if !(call.is_captured && op.is_queued()) => {
                self.memory.free(address, bytes, site, epoch);
            }
            Op::CreateStream { stream, is_non_blocking } => {
                self.handles.create(Handle::Stream(stream), site, epoch);
                self.streams.create(stream, call.device, is_non_blocking);
            }
            Op::CreateEvent { event, .. } => {
                self.handles.create(Handle::Event(event), site, epoch);
                self.streams.forget_event(event);
            }
            Op::Destroy(handle) => self.destroy(handle, site, epoch),
            Op::Record { event } => self.streams.record(event, call.stream),
            Op::WaitEvent { event } => {
                match self.streams.capture_of(event).filter(|&capture| self.graphs.is_open(capture)) {
                    Some(capture) => self.streams.join_capture(call.stream, capture),
                    None if call.is_captured => {}
                    None => self.streams.submit(call.stream),
                }
            }
            Op::Flag if !call.is_captured => self.streams.submit(call.stream),
            Op::SetDevice(device) => self.threads.get(thread).device = device,
            Op::SetContext => self.memory.has_contexts = true,
            Op::PeerAccess { device, is_enabled: true } => {
                self.memory.peers.insert((call.device, device));
            }
            Op::PeerAccess { device, .. } => _ = self.memory.peers.remove(&(call.device, device)),
            Op::Reset => self.memory.reset(call.device, site),
            Op::Graph(ref op) => self.record_graph_call(call, op),
            _ => {}
        }
    }

    fn record_graph_call(&mut self, call: &Call<'_>, op: &GraphOp) {
        let (node_origin, epoch) = (self.node_origin(call), call.hip.epoch);
        match *op {
            GraphOp::Create { graph } | GraphOp::Clone { graph, .. } | GraphOp::EndCapture { graph } => {
                self.handles.create(Handle::Graph(graph), node_origin.site, epoch);
            }
            GraphOp::Instantiate { exec, .. } => {
                self.handles.create(Handle::Exec(exec), node_origin.site, epoch)
            }
            GraphOp::NameCapture { graph } | GraphOp::NameChild { graph, .. } => {
                self.handles.create_if_reused(graph, node_origin.site, epoch)
            }
            GraphOp::AddNode { ref work, .. } => {
                if let Op::Allocate { address, bytes, kind } = **work {
                    self.allocate(call, address, bytes, kind, None);
                }
            }
            _ => {}
        }
        self.graphs.apply(op, call.stream, &mut self.streams, node_origin);
        self.order_captures(matches!(op, GraphOp::BeginCapture { .. }).then_some(call.stream));
    }

    fn destroy(&mut self, handle: Handle, site: Site, epoch: u32) {
        if !self.handles.destroy(handle, site, epoch) {
            return;
        }
        self.order_destruction(handle);
        match handle {
            Handle::Stream(stream) => {
                if let Some(id) = self.streams.find(stream) {
                    self.graphs.abandon_capture(id, &mut self.streams);
                }
                self.streams.destroy(stream);
            }
            Handle::Event(event) => self.streams.forget_event(event),
            Handle::Graph(graph) => self.graphs.destroy(graph),
            Handle::Exec(exec) => self.graphs.destroy_exec(exec),
        }
    }

    /// A graph's allocation lives from its node's creation. One that the program freed comes back with each replay.
    pub fn record_replayed_allocation(&mut self, work: &Work<'_>) {
        if let Op::Allocate { address, bytes, kind } = *work.op
            && self.memory.starting_at(address).is_none()
        {
            self.allocate(&work.call, address, bytes, kind, None);
        }
    }

    fn allocate(
        &mut self,
        call: &Call<'_>,
        address: u64,
        bytes: u64,
        kind: MemoryKind,
        alias_of: Option<u64>,
    ) {
        if address != 0 {
            let (device, stream) = (self.streams[call.stream].device, Some(call.stream));
            let (made, epoch) = (Some(call.site()), call.hip.epoch);
            let new = Allocation::new(address, bytes, kind);
            self.memory.insert(Allocation { device, alias_of, stream, made, epoch, ..new });
        }
    }

    /// A code object holds the program's device variables.
    pub fn record_code_load(&mut self, thread: ThreadId, object: &CodeObject) {
        self.kernels.loaded_on = Some(object.agent);
        let device = self.threads.get(thread).device;
        self.add_variables(object.load_base, object.load_size, MemoryKind::Variable, device);
    }

    pub fn record_managed_variable(&mut self, address: u64, bytes: u64) {
        self.add_variables(address, bytes, MemoryKind::Managed, 0);
    }

    fn add_variables(&mut self, address: u64, bytes: u64, kind: MemoryKind, device: u32) {
        if address != 0 && bytes > 0 {
            self.memory.insert(Allocation { device, ..Allocation::new(address, bytes, kind) });
        }
    }
}
