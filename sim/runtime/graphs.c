/* Graphs. A node can depend only on earlier ones, so a replay runs them in the order of their making. */
#include <stdlib.h>

#include "api.h"

#define FIRST_NODE_HANDLE 0x40de00000000u

struct sim_graph {
    size_t count;
    sim_node_t *nodes;
};

void sim_add_node(hipGraph_t graph, const sim_node_t *node) {
    sim_node_t added = *node;
    graph->nodes = reallocarray(graph->nodes, graph->count + 1, sizeof added);
    if (!graph->nodes) sim_die("out of memory");
    graph->nodes[graph->count++] = added;
}

static void append(hipGraph_t to, hipGraph_t from) {
    for (size_t i = 0, count = from->count; i < count; i++) sim_add_node(to, &from->nodes[i]);
}

void sim_destroy_graph(hipGraph_t graph) {
    free(graph->nodes);
    sim_destroy_handle(graph);
}

static bool is_graph(hipGraph_t graph) { return sim_is_handle(graph, SIM_GRAPH_HANDLE); }
static bool is_exec(hipGraphExec_t exec) { return sim_is_handle(exec, SIM_EXEC_HANDLE); }

#define GRAPH (hipGraph_t, graph)
#define EXEC (hipGraphExec_t, exec)
#define NODE (hipGraphNode_t *, handle), GRAPH, (const hipGraphNode_t *, after), (size_t, after_count)

HIP_API(hipGraphCreate, (hipGraph_t *, graph), (unsigned, flags)) {
    if (!graph || flags) return hipErrorInvalidValue;
    *graph = sim_create_handle(SIM_GRAPH_HANDLE);
    return hipSuccess;
}

/* No call takes a node back, so its handle needs only to be unique. */
static hipError_t add(hipGraphNode_t *handle, hipGraph_t graph, hipGraph_t nodes) {
    static _Atomic uintptr_t last_handle = FIRST_NODE_HANDLE;
    if (!handle || !is_graph(graph)) return hipErrorInvalidValue;
    append(graph, nodes);
    *handle = (hipGraphNode_t)(last_handle += 16);
    return hipSuccess;
}

/* Adds the node that `describe` makes of `parameters`. */
#define ADD(describe, parameters)                                                                                      \
    sim_node_t node;                                                                                                   \
    hipError_t error = describe(&node, parameters);                                                                    \
    return error ? error : add(handle, graph, &(struct sim_graph){1, &node})

HIP_API_AFTER(sim_adopt_kernel(launch ? launch->func : NULL), hipGraphAddKernelNode, NODE,
              (const hipKernelNodeParams *, launch)) {
    ADD(sim_kernel_node, launch);
}

HIP_API(hipGraphAddMemcpyNode, NODE, (const hipMemcpy3DParms *, box)) { ADD(sim_copy_node, box); }

HIP_API(hipGraphAddMemcpyNode1D, NODE, (void *, to), (const void *, from), (size_t, bytes), (hipMemcpyKind, kind)) {
    hipMemcpy3DParms box = sim_rows(to, bytes, from, bytes, bytes, 1, kind);
    ADD(sim_copy_node, &box);
}

HIP_API(hipGraphAddMemsetNode, NODE, (const hipMemsetParams *, fill)) { ADD(sim_fill_node, fill); }

HIP_API(hipGraphAddChildGraphNode, NODE, (hipGraph_t, child)) {
    return is_graph(child) ? add(handle, graph, child) : hipErrorInvalidValue;
}

HIP_API(hipGraphInstantiate, (hipGraphExec_t *, exec), GRAPH, (hipGraphNode_t *, bad_node), (char *, log),
        (size_t, log_size)) {
    if (!exec || !is_graph(graph)) return hipErrorInvalidValue;
    *exec = sim_create_handle(SIM_EXEC_HANDLE);
    append(*exec, graph);
    return hipSuccess;
}

static hipGraphExecUpdateResult compare(hipGraphExec_t exec, hipGraph_t graph) {
    if (exec->count != graph->count) return hipGraphExecUpdateErrorTopologyChanged;
    for (size_t i = 0; i < exec->count; i++) {
        if (exec->nodes[i].run != graph->nodes[i].run) return hipGraphExecUpdateErrorNodeTypeChanged;
    }
    return hipGraphExecUpdateSuccess;
}

HIP_API(hipGraphExecUpdate, EXEC, GRAPH, (hipGraphNode_t *, bad_node), (hipGraphExecUpdateResult *, result)) {
    if (!is_exec(exec) || !is_graph(graph) || !bad_node || !result) return hipErrorInvalidValue;
    *bad_node = NULL;
    *result = compare(exec, graph);
    if (*result != hipGraphExecUpdateSuccess) return hipErrorGraphExecUpdateFailure;
    exec->count = 0;
    append(exec, graph);
    return hipSuccess;
}

HIP_API(hipGraphLaunch, EXEC, STREAM) {
    if (!is_exec(exec)) return hipErrorInvalidValue;
    RESOLVE_STREAM(hipErrorContextIsDestroyed);
    for (size_t i = sim_fault_next(FAULT_short_replay); i < exec->count; i++) sim_issue(stream, &exec->nodes[i]);
    return sim_sticky_error;
}

HIP_API(hipGraphDestroy, GRAPH) {
    if (!is_graph(graph)) return graph ? hipErrorIllegalState : hipErrorInvalidValue;
    sim_destroy_graph(graph);
    return hipSuccess;
}

HIP_API(hipGraphExecDestroy, EXEC) {
    if (is_exec(exec)) sim_destroy_graph(exec);
    return exec ? hipSuccess : hipErrorInvalidValue;
}
