//! Graphs as their nodes, through capture, explicit nodes, child graphs and updates.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Site, StreamId, Streams};
use crate::event::{GraphId, GraphOp, HipStatus, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CaptureId(u64);

#[derive(Clone, Debug)]
pub struct Node {
    /// 0 for a captured node, whose handle HIP does not tell.
    handle: u64,
    pub op: Op,
    /// The call that captured, added or last changed it.
    pub site: Site,
    /// The id of the last allocation before that call. Its pointers are not into later ones.
    pub last_allocation: u64,
    is_enabled: bool,
    child: Option<Nodes>,
}

/// The content of a graph. A copy shares it until either is changed.
#[derive(Clone, Debug, Default)]
pub struct Nodes {
    all: Arc<Vec<Node>>,
    /// A node whose content is not known was changed, so a replay may launch other kernels than these.
    pub hides_kernels: bool,
    /// Likewise for copies, fills and allocations.
    pub hides_effects: bool,
    /// A node records an event, or waits for one or for a flag.
    pub(super) has_edges: bool,
}

impl Nodes {
    fn unknown() -> Self {
        Self { hides_kernels: true, hides_effects: true, ..Self::default() }
    }

    /// Visits the nodes that a replay runs, those of child graphs too, in the order in which they were added.
    pub fn visit(&self, visit: &mut impl FnMut(&Node)) {
        self.visit_within(self, visit);
    }

    /// What the outermost graph hides is hidden at every depth: the node that changed may be in any child.
    fn visit_within(&self, outermost: &Self, visit: &mut impl FnMut(&Node)) {
        for node in self.all.iter().filter(|node| node.is_enabled) {
            match &node.child {
                Some(child) => child.visit_within(outermost, visit),
                None if outermost.hides(&node.op) => {}
                None => visit(node),
            }
        }
    }

    fn hides(&self, op: &Op) -> bool {
        if matches!(op, Op::Launch(_)) { self.hides_kernels } else { self.hides_effects }
    }

    fn push(&mut self, node: Node) {
        self.inherit(node.child.as_ref());
        self.has_edges |= matches!(node.op, Op::Record { .. } | Op::WaitEvent { .. } | Op::Flag);
        Arc::make_mut(&mut self.all).push(node);
    }

    fn inherit(&mut self, child: Option<&Self>) {
        self.hides_kernels |= child.is_some_and(|child| child.hides_kernels);
        self.hides_effects |= child.is_some_and(|child| child.hides_effects);
        self.has_edges |= child.is_some_and(|child| child.has_edges);
    }

    fn node(&mut self, handle: u64) -> Option<&mut Node> {
        Arc::make_mut(&mut self.all).iter_mut().rfind(|node| node.handle == handle)
    }

    fn set(&mut self, new: Node) {
        self.inherit(new.child.as_ref());
        match (self.node(new.handle), &new.op) {
            (Some(node), _) => *node = Node { is_enabled: node.is_enabled, ..new },
            (None, Op::Launch(_)) => self.hides_kernels = true,
            (None, Op::Other | Op::HostFunction) => {}
            (None, Op::Graph(_)) => self.hide_all(),
            (None, _) => self.hides_effects = true,
        }
    }

    fn hide_all(&mut self) {
        (self.hides_kernels, self.hides_effects) = (true, true);
    }
}

#[derive(Default)]
struct Graph {
    nodes: Nodes,
    /// The handles of its nodes that the program has been given.
    handles: Vec<u64>,
    /// The node whose child graph it is.
    parent: Option<u64>,
}

struct Capture {
    origin: StreamId,
    /// The graph's handle, if the program has been told it before the capture's end.
    graph: u64,
}

#[derive(Default)]
pub struct Graphs {
    /// By handle. Until a capture has one, its graph is kept under a number that no handle is.
    graphs: FxHashMap<u64, Graph>,
    graph_of_node: FxHashMap<u64, u64>,
    execs: FxHashMap<GraphId, Nodes>,
    captures: FxHashMap<CaptureId, Capture>,
    captures_begun: u64,
}

/// What a node keeps of the call that made it.
#[derive(Clone, Copy)]
pub(super) struct NodeOrigin {
    pub site: Site,
    pub last_allocation: u64,
}

impl Graphs {
    /// What a replay runs.
    pub fn nodes_of(&self, exec: GraphId) -> Nodes {
        self.execs.get(&exec).cloned().unwrap_or_else(Nodes::unknown)
    }

    pub(super) fn is_open(&self, capture: CaptureId) -> bool {
        self.captures.contains_key(&capture)
    }

    fn content(&self, graph: u64) -> Nodes {
        self.graphs.get(&graph).map_or_else(Nodes::unknown, |graph| graph.nodes.clone())
    }

    fn make_node(&self, handle: u64, op: &Op, NodeOrigin { site, last_allocation }: NodeOrigin) -> Node {
        let child = match *op {
            Op::Graph(GraphOp::Child { graph }) => Some(self.content(graph)),
            Op::Graph(GraphOp::Replay { exec }) => Some(self.nodes_of(exec)),
            _ => None,
        };
        Node { handle, op: op.clone(), site, last_allocation, is_enabled: true, child }
    }

    fn content_mut(&mut self, graph: u64) -> &mut Nodes {
        &mut self
            .graphs
            .entry(graph)
            .or_insert_with(|| Graph { nodes: Nodes::unknown(), ..Graph::default() })
            .nodes
    }

    /// Changes a graph, and the copies of it in the graphs that hold it.
    fn change(&mut self, mut graph: u64, change: impl FnOnce(&mut Nodes)) {
        change(self.content_mut(graph));
        // The bound is for stale handles that form a cycle.
        for _ in 0..self.graphs.len() {
            let Some(node) = self.graphs[&graph].parent else { return };
            let Some(&outer) = self.graph_of_node.get(&node).filter(|&&outer| outer != graph) else { return };
            let child = self.content(graph);
            let nodes = self.content_mut(outer);
            nodes.inherit(Some(&child));
            match nodes.node(node) {
                Some(node) => node.child = Some(child),
                None => nodes.hide_all(),
            }
            graph = outer;
        }
    }

    /// Changes the graph that has this node. If none is known to, any may.
    fn change_graph_of(&mut self, node: u64, change: impl Fn(&mut Nodes)) {
        match self.graph_of_node.get(&node) {
            Some(&graph) => self.change(graph, change),
            None => self.graphs.values_mut().for_each(|graph| change(&mut graph.nodes)),
        }
    }

    fn name_node(&mut self, graph: u64, node: u64) {
        if let Some(owner) = self.graphs.get_mut(&graph)
            && self.graph_of_node.insert(node, graph) != Some(graph)
        {
            owner.handles.push(node);
        }
    }

    pub(super) fn capture(&mut self, capture: CaptureId, op: &Op, node_origin: NodeOrigin) {
        if let Some(&Capture { graph, .. }) = self.captures.get(&capture) {
            let node = self.make_node(0, op, node_origin);
            self.change(graph, |nodes| nodes.push(node));
        }
    }

    fn rename(&mut self, old: u64, new: u64) {
        if let Some(graph) = self.graphs.remove(&old) {
            self.graphs.insert(new, graph);
        }
    }

    /// Ends the capture that a stream began, and gives its graph's key.
    fn close_capture(&mut self, stream: StreamId, streams: &mut Streams) -> Option<u64> {
        let id = streams[stream]
            .capture
            .filter(|id| self.captures.get(id).is_some_and(|open| open.origin == stream))?;
        streams.end_capture(id);
        self.captures.remove(&id).map(|capture| capture.graph)
    }

    /// Ends a stream's capture with no graph.
    pub(super) fn abandon_capture(&mut self, stream: StreamId, streams: &mut Streams) {
        if let Some(graph) = self.close_capture(stream, streams) {
            self.destroy(graph);
        }
    }

    /// A capture that ends with one of these is over: it was invalidated, or a stream had not rejoined it.
    pub(super) fn ends_capture(status: HipStatus) -> bool {
        matches!(status.0, 901 | 904)
    }

    pub(super) fn destroy(&mut self, graph: u64) {
        for node in self.graphs.remove(&graph).map(|graph| graph.handles).unwrap_or_default() {
            if self.graph_of_node.get(&node) == Some(&graph) {
                self.graph_of_node.remove(&node);
            }
        }
    }

    pub(super) fn destroy_exec(&mut self, exec: GraphId) {
        self.execs.remove(&exec);
    }

    fn create(&mut self, graph: u64, nodes: Nodes, parent: Option<u64>) {
        self.destroy(graph);
        self.graphs.insert(graph, Graph { nodes, handles: Vec::new(), parent });
    }

    /// For a call that succeeded.
    pub(super) fn apply(
        &mut self,
        op: &GraphOp,
        stream: StreamId,
        streams: &mut Streams,
        node_origin: NodeOrigin,
    ) {
        match *op {
            GraphOp::Create { graph } => self.create(graph, Nodes::default(), None),
            GraphOp::Clone { graph, original } => self.create(graph, self.content(original), None),
            GraphOp::BeginCapture { into } => {
                self.captures_begun += 1;
                let (id, graph) =
                    (CaptureId(self.captures_begun), if into == 0 { !self.captures_begun } else { into });
                if into == 0 {
                    self.create(graph, Nodes::default(), None);
                }
                self.captures.insert(id, Capture { origin: stream, graph });
                streams.join_capture(stream, id);
            }
            GraphOp::NameCapture { graph } => {
                if let Some(capture) = streams[stream].capture.and_then(|id| self.captures.get_mut(&id)) {
                    let old = std::mem::replace(&mut capture.graph, graph);
                    self.rename(old, graph);
                }
            }
            GraphOp::EndCapture { graph } => match self.close_capture(stream, streams) {
                Some(key) => self.rename(key, graph),
                None => self.destroy(graph),
            },
            GraphOp::AddNode { graph, node, ref work } => {
                let new = self.make_node(node, work, node_origin);
                self.change(graph, |nodes| nodes.push(new));
                self.name_node(graph, node);
            }
            GraphOp::SetNode { exec, node, ref work } => {
                let new = self.make_node(node, work, node_origin);
                match exec {
                    Some(exec) => {
                        if let Some(nodes) = self.execs.get_mut(&exec) {
                            nodes.set(new);
                        }
                    }
                    None => self.change_graph_of(node, |nodes| nodes.set(new.clone())),
                }
            }
            GraphOp::EnableNode { exec, node, is_enabled } => {
                let Some(nodes) = self.execs.get_mut(&exec) else { return };
                match nodes.node(node) {
                    Some(node) => node.is_enabled = is_enabled,
                    None => nodes.hide_all(),
                }
            }
            GraphOp::RemoveNode { node } => {
                self.change_graph_of(node, |nodes| match nodes.node(node) {
                    Some(_) => Arc::make_mut(&mut nodes.all).retain(|other| other.handle != node),
                    None => nodes.hide_all(),
                });
                self.graph_of_node.remove(&node);
            }
            GraphOp::NameChild { node, graph } => {
                let outer = self.graph_of_node.get(&node).and_then(|outer| self.graphs.get_mut(outer));
                let child = outer.and_then(|outer| outer.nodes.node(node)?.child.clone());
                self.create(graph, child.unwrap_or_else(Nodes::unknown), Some(node));
            }
            GraphOp::NameClonedNode { graph, node, original } => {
                self.change(graph, |nodes| {
                    if let Some(own) = nodes.node(original) {
                        own.handle = node;
                    }
                });
                self.name_node(graph, node);
            }
            GraphOp::NameNodes { graph, ref nodes } => {
                nodes.iter().for_each(|&node| self.name_node(graph, node))
            }
            GraphOp::Instantiate { exec, graph } => drop(self.execs.insert(exec, self.content(graph))),
            GraphOp::Update { exec, graph } => self.update(exec, self.content(graph)),
            GraphOp::Child { .. } | GraphOp::Replay { .. } => {}
        }
    }

    /// The nodes take the new content. They keep their handles, and stay disabled if they were.
    fn update(&mut self, exec: GraphId, mut new: Nodes) {
        let old = self.nodes_of(exec);
        if old.all.len() == new.all.len() && old.all.iter().any(|node| node.handle != 0) {
            for (node, old) in Arc::make_mut(&mut new.all).iter_mut().zip(old.all.iter()) {
                (node.handle, node.is_enabled) = (old.handle, old.is_enabled);
            }
        }
        self.execs.insert(exec, new);
    }
}
