//! The functions that capture, build, change and replay graphs.

use super::Process;
use super::argument::Fields;
use super::launches::kernel_node;
use super::memory::{allocate, free};
use super::row::rows;
use super::transfer::Mode::Async;
use super::transfer::{copy, driver_3d, fill_node, from, runtime_3d, to, variable};
use crate::event::{GraphId, GraphOp, Handle, MemoryKind, Op, Release};

rows! { p;
    GraphLaunch {
        166 | 420 hipGraphLaunch(graphExec: Object, stream: Stream) =>
            Op::Graph(GraphOp::Replay { exec: GraphId(graphExec) });
    }
    BeginCapture {
        333 | 421 hipStreamBeginCapture(stream: Stream, mode) => Op::Graph(GraphOp::BeginCapture { into: 0 });
        443 hipStreamBeginCaptureToGraph(
            stream: Stream, graph: Object, dependencies, dependencyData, numDependencies, mode
        ) => Op::Graph(GraphOp::BeginCapture { into: graph });
    }
    EndCapture {
        338 | 422 hipStreamEndCapture(stream: Stream, pGraph) =>
            Op::Graph(GraphOp::EndCapture { graph: p.result(pGraph) });
    }
    Create {
        134 hipGraphCreate(pGraph, flags) => Op::Graph(GraphOp::Create { graph: p.result(pGraph) });
        133 hipGraphClone(pGraphClone, originalGraph: Object) =>
            Op::Graph(GraphOp::Clone { graph: p.result(pGraphClone), original: originalGraph });
        159 hipGraphInstantiate(pGraphExec, graph: Object, pErrorNode, pLogBuffer, bufferSize) =>
            instantiate(p, pGraphExec, graph);
        160 hipGraphInstantiateWithFlags(pGraphExec, graph: Object, flags) => instantiate(p, pGraphExec, graph);
        438 hipGraphInstantiateWithParams(pGraphExec, graph: Object, instantiateParams) =>
            instantiate(p, pGraphExec, graph);
    }
    Destroy {
        136 hipGraphDestroy(graph: Object) => Op::Destroy(Handle::Graph(graph));
        143 hipGraphExecDestroy(graphExec: Object) => Op::Destroy(Handle::Exec(GraphId(graphExec)));
    }
    Tracked {
        437 hipGraphAddNode(pGraphNode, graph: Object, pDependencies, numDependencies, nodeParams) =>
            add(p, pGraphNode, graph, any_node(p.fields(nodeParams)));
        124 hipGraphAddKernelNode(pGraphNode, graph: Object, pDependencies, numDependencies, pNodeParams) =>
            add(p, pGraphNode, graph, kernel_node(p.fields(pNodeParams)));
        127 hipGraphAddMemcpyNode(pGraphNode, graph: Object, pDependencies, numDependencies, pCopyParams) =>
            add(p, pGraphNode, graph, runtime_3d(p.fields(pCopyParams), Async));
        71 hipDrvGraphAddMemcpyNode(phGraphNode, hGraph: Object, dependencies, numDependencies, copyParams, ctx) =>
            add(p, phGraphNode, hGraph, driver_3d(p.fields(copyParams), Async));
        128 hipGraphAddMemcpyNode1D(
            pGraphNode, graph: Object, pDependencies, numDependencies, dst, src, count, kind: u32
        ) => add(p, pGraphNode, graph, copy(to(dst, kind), from(src, kind), count, Async));
        129 hipGraphAddMemcpyNodeFromSymbol(
            pGraphNode, graph: Object, pDependencies, numDependencies, dst, symbol, count, offset, kind: u32
        ) => add(p, pGraphNode, graph, copy(to(dst, kind), variable(symbol, offset), count, Async));
        130 hipGraphAddMemcpyNodeToSymbol(
            pGraphNode, graph: Object, pDependencies, numDependencies, symbol, src, count, offset, kind: u32
        ) => add(p, pGraphNode, graph, copy(variable(symbol, offset), from(src, kind), count, Async));
        131 hipGraphAddMemsetNode(pGraphNode, graph: Object, pDependencies, numDependencies, pMemsetParams) =>
            add(p, pGraphNode, graph, fill_node(p.fields(pMemsetParams)));
        428 hipDrvGraphAddMemsetNode(phGraphNode, hGraph: Object, dependencies, numDependencies, memsetParams, ctx) =>
            add(p, phGraphNode, hGraph, fill_node(p.fields(memsetParams)));
        125 hipGraphAddMemAllocNode(pGraphNode, graph: Object, pDependencies, numDependencies, pNodeParams) =>
            add(p, pGraphNode, graph, allocation_node(p.fields(pNodeParams)));
        126 hipGraphAddMemFreeNode(pGraphNode, graph: Object, pDependencies, numDependencies, dev_ptr) =>
            add(p, pGraphNode, graph, free(dev_ptr, Release::FreeAsync));
        452 hipDrvGraphAddMemFreeNode(phGraphNode, hGraph: Object, dependencies, numDependencies, dptr) =>
            add(p, phGraphNode, hGraph, free(dptr, Release::FreeAsync));
        118 hipGraphAddChildGraphNode(pGraphNode, graph: Object, pDependencies, numDependencies, childGraph: Object) =>
            add(p, pGraphNode, graph, child(childGraph));
        123 hipGraphAddHostNode(pGraphNode, graph: Object, pDependencies, numDependencies, pNodeParams) =>
            add(p, pGraphNode, graph, Op::HostFunction);
        121 hipGraphAddEventRecordNode(pGraphNode, graph: Object, pDependencies, numDependencies, event: Object) =>
            add(p, pGraphNode, graph, Op::Record { event });
        122 hipGraphAddEventWaitNode(pGraphNode, graph: Object, pDependencies, numDependencies, event: Object) =>
            add(p, pGraphNode, graph, Op::WaitEvent { event });
        120 hipGraphAddEmptyNode(pGraphNode, graph: Object, pDependencies, numDependencies) =>
            add(p, pGraphNode, graph, Op::Other);
        429 hipGraphAddExternalSemaphoresWaitNode(
            pGraphNode, graph: Object, pDependencies, numDependencies, nodeParams
        ) => add(p, pGraphNode, graph, Op::Flag);
        430 hipGraphAddExternalSemaphoresSignalNode(
            pGraphNode, graph: Object, pDependencies, numDependencies, nodeParams
        ) => add(p, pGraphNode, graph, Op::Flag);
        464 hipGraphAddBatchMemOpNode(phGraphNode, hGraph: Object, dependencies, numDependencies, nodeParams) =>
            add(p, phGraphNode, hGraph, Op::Flag);
        137 hipGraphDestroyNode(node) => Op::Graph(GraphOp::RemoveNode { node });

        456 hipGraphNodeSetParams(node, nodeParams) => set(None, node, any_node(p.fields(nodeParams)));
        165 hipGraphKernelNodeSetParams(node, pNodeParams) => set(None, node, kernel_node(p.fields(pNodeParams)));
        170 hipGraphMemcpyNodeSetParams(node, pNodeParams) => set(None, node, runtime_3d(p.fields(pNodeParams), Async));
        460 hipDrvGraphMemcpyNodeSetParams(hNode, nodeParams) =>
            set(None, hNode, driver_3d(p.fields(nodeParams), Async));
        171 hipGraphMemcpyNodeSetParams1D(node, dst, src, count, kind: u32) =>
            set(None, node, copy(to(dst, kind), from(src, kind), count, Async));
        172 hipGraphMemcpyNodeSetParamsFromSymbol(node, dst, symbol, count, offset, kind: u32) =>
            set(None, node, copy(to(dst, kind), variable(symbol, offset), count, Async));
        173 hipGraphMemcpyNodeSetParamsToSymbol(node, symbol, src, count, offset, kind: u32) =>
            set(None, node, copy(variable(symbol, offset), from(src, kind), count, Async));
        175 hipGraphMemsetNodeSetParams(node, pNodeParams) => set(None, node, fill_node(p.fields(pNodeParams)));
        139 hipGraphEventRecordNodeSetEvent(node, event: Object) => set(None, node, Op::Record { event });
        141 hipGraphEventWaitNodeSetEvent(node, event: Object) => set(None, node, Op::WaitEvent { event });

        457 hipGraphExecNodeSetParams(graphExec: Object, node, nodeParams) =>
            set(Some(graphExec), node, any_node(p.fields(nodeParams)));
        147 hipGraphExecKernelNodeSetParams(hGraphExec: Object, node, pNodeParams) =>
            set(Some(hGraphExec), node, kernel_node(p.fields(pNodeParams)));
        148 hipGraphExecMemcpyNodeSetParams(hGraphExec: Object, node, pNodeParams) =>
            set(Some(hGraphExec), node, runtime_3d(p.fields(pNodeParams), Async));
        453 hipDrvGraphExecMemcpyNodeSetParams(hGraphExec: Object, hNode, copyParams, ctx) =>
            set(Some(hGraphExec), hNode, driver_3d(p.fields(copyParams), Async));
        149 hipGraphExecMemcpyNodeSetParams1D(hGraphExec: Object, node, dst, src, count, kind: u32) =>
            set(Some(hGraphExec), node, copy(to(dst, kind), from(src, kind), count, Async));
        150 hipGraphExecMemcpyNodeSetParamsFromSymbol(
            hGraphExec: Object, node, dst, symbol, count, offset, kind: u32
        ) => set(Some(hGraphExec), node, copy(to(dst, kind), variable(symbol, offset), count, Async));
        151 hipGraphExecMemcpyNodeSetParamsToSymbol(hGraphExec: Object, node, symbol, src, count, offset, kind: u32) =>
            set(Some(hGraphExec), node, copy(variable(symbol, offset), from(src, kind), count, Async));
        152 hipGraphExecMemsetNodeSetParams(hGraphExec: Object, node, pNodeParams) =>
            set(Some(hGraphExec), node, fill_node(p.fields(pNodeParams)));
        454 hipDrvGraphExecMemsetNodeSetParams(hGraphExec: Object, hNode, memsetParams, ctx) =>
            set(Some(hGraphExec), hNode, fill_node(p.fields(memsetParams)));
        142 hipGraphExecChildGraphNodeSetParams(hGraphExec: Object, node, childGraph: Object) =>
            set(Some(hGraphExec), node, child(childGraph));
        144 hipGraphExecEventRecordNodeSetEvent(hGraphExec: Object, hNode, event: Object) =>
            set(Some(hGraphExec), hNode, Op::Record { event });
        145 hipGraphExecEventWaitNodeSetEvent(hGraphExec: Object, hNode, event: Object) =>
            set(Some(hGraphExec), hNode, Op::WaitEvent { event });
        181 hipGraphNodeSetEnabled(hGraphExec: Object, hNode, isEnabled: u32) =>
            Op::Graph(GraphOp::EnableNode { exec: GraphId(hGraphExec), node: hNode, is_enabled: isEnabled != 0 });
        153 hipGraphExecUpdate(hGraphExec: Object, hGraph: Object, hErrorNode_out, updateResult_out) =>
            Op::Graph(GraphOp::Update { exec: GraphId(hGraphExec), graph: hGraph });

        340 | 425 hipStreamGetCaptureInfo_v2(
            stream: Stream, captureStatus_out, id_out, graph_out, dependencies_out, numDependencies_out
        ) => name_capture(p, captureStatus_out, graph_out);
        132 hipGraphChildGraphNodeGetGraph(node, pGraph) =>
            Op::Graph(GraphOp::NameChild { node, graph: p.result(pGraph) });
        176 hipGraphNodeFindInClone(pNode, originalNode, clonedGraph: Object) =>
            Op::Graph(GraphOp::NameClonedNode { graph: clonedGraph, node: p.result(pNode), original: originalNode });
        155 hipGraphGetNodes(graph: Object, nodes, numNodes) => name_nodes(graph, p.fields(nodes), p.result(numNodes));
        156 hipGraphGetRootNodes(graph: Object, pRootNodes, pNumRootNodes) =>
            name_nodes(graph, p.fields(pRootNodes), p.result(pNumRootNodes));
    }
    Other {
        344 | 423 hipStreamIsCapturing(stream: Stream, pCaptureStatus) => Op::Other;
        339 | 424 hipStreamGetCaptureInfo(stream: Stream, pCaptureStatus, pId) => Op::Other;
        347 hipStreamUpdateCaptureDependencies(stream: Stream, dependencies, numDependencies, flags) => Op::Other;
        119 hipGraphAddDependencies(graph: Object, from, to, numDependencies) => Op::Other;
        183 hipGraphRemoveDependencies(graph: Object, from, to, numDependencies) => Op::Other;
        154 hipGraphGetEdges(graph: Object, from, to, numEdges) => Op::Other;
        135 hipGraphDebugDotPrint(graph: Object, path, flags) => Op::Other;
        184 hipGraphRetainUserObject(graph: Object, object, count, flags) => Op::Other;
        182 hipGraphReleaseUserObject(graph: Object, object, count) => Op::Other;
        185 hipGraphUpload(graphExec: Object, stream: Stream) => Op::Other;
        455 hipGraphExecGetFlags(graphExec: Object, flags) => Op::Other;
        179 hipGraphNodeGetEnabled(hGraphExec: Object, hNode, isEnabled) => Op::Other;
        146 hipGraphExecHostNodeSetParams(hGraphExec: Object, node, pNodeParams) => Op::Other;
        435 hipGraphExecExternalSemaphoresSignalNodeSetParams(hGraphExec: Object, hNode, nodeParams) => Op::Other;
        436 hipGraphExecExternalSemaphoresWaitNodeSetParams(hGraphExec: Object, hNode, nodeParams) => Op::Other;
        467 hipGraphExecBatchMemOpNodeSetParams(hGraphExec: Object, hNode, nodeParams) => Op::Other;
    }
}

fn instantiate(process: &dyn Process, result: u64, graph: u64) -> Op {
    Op::Graph(GraphOp::Instantiate { exec: GraphId(process.result(result)), graph })
}

/// `work` is `None` if its description cannot be read.
fn add(process: &dyn Process, result: u64, graph: u64, work: impl Into<Option<Op>>) -> Op {
    let work = Box::new(work.into().unwrap_or(Op::Other));
    Op::Graph(GraphOp::AddNode { graph, node: process.result(result), work })
}

fn set(exec: Option<u64>, node: u64, work: impl Into<Option<Op>>) -> Op {
    let work = Box::new(work.into().unwrap_or(Op::Other));
    Op::Graph(GraphOp::SetNode { exec: exec.map(GraphId), node, work })
}

fn child(graph: u64) -> Op {
    Op::Graph(GraphOp::Child { graph })
}

/// A `hipMemAllocNodeParams`.
fn allocation_node(node: Fields<'_>) -> Option<Op> {
    Some(allocate(node.result(112), node.word(104)?, MemoryKind::StreamOrdered))
}

/// A `hipGraphNodeParams`: a `hipGraphNodeType`, and a union of each type's parameters.
fn any_node(node: Fields<'_>) -> Option<Op> {
    let parameters = node.at(16);
    match node.int(0)? {
        0 => kernel_node(parameters),
        1 => runtime_3d(parameters.at(16), Async),
        2 => fill_node(parameters),
        3 => Some(Op::HostFunction),
        4 => parameters.word(0).map(child),
        6 => parameters.word(0).map(|event| Op::WaitEvent { event }),
        7 => parameters.word(0).map(|event| Op::Record { event }),
        8 | 9 | 14 => Some(Op::Flag),
        10 => allocation_node(parameters),
        11 => parameters.word(0).map(|address| free(address, Release::FreeAsync)),
        _ => None,
    }
}

/// HIP stores the graph only while the stream is being captured.
fn name_capture(process: &dyn Process, status: u64, graph: u64) -> Option<Op> {
    const ACTIVE: u32 = 1;
    let is_active = process.has_succeeded() && process.half_word(status)? == ACTIVE;
    let graph = if is_active { process.result(graph) } else { 0 };
    (graph != 0).then_some(Op::Graph(GraphOp::NameCapture { graph }))
}

/// A call with no array only asks for the count.
fn name_nodes(graph: u64, array: Fields<'_>, count: u64) -> Option<Op> {
    let nodes: Box<[u64]> = array.elements(count, 8).map_while(|node| node.word(0)).collect();
    (!nodes.is_empty()).then_some(Op::Graph(GraphOp::NameNodes { graph, nodes }))
}
