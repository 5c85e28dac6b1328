/* Stream capture and graph replay. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

struct sim_graph {
    size_t count;
    sim_work_t *nodes;
};

static void resize(hipGraph_t graph, size_t count) {
    graph->nodes = reallocarray(graph->nodes, count ? count : 1, sizeof *graph->nodes);
    if (!graph->nodes) sim_die("out of memory");
    graph->count = count;
}

static void assign(hipGraph_t to, hipGraph_t from) {
    resize(to, from->count);
    if (from->count) memcpy(to->nodes, from->nodes, from->count * sizeof *from->nodes);
}

static hipError_t destroy(hipGraph_t graph) {
    if (!graph) return hipErrorInvalidValue;
    free(graph->nodes);
    free(graph);
    return hipSuccess;
}

void sim_capture(hipGraph_t graph, const sim_work_t *work) {
    resize(graph, graph->count + 1);
    graph->nodes[graph->count - 1] = *work;
}

hipError_t hipStreamBeginCapture(hipStream_t handle, hipStreamCaptureMode mode) {
    ENTER(hipStreamBeginCapture, WORD(handle), HALF(mode));
    if (!handle || sim_stream(handle)->capture) return LEAVE(hipErrorIllegalState);
    sim_stream(handle)->capture = sim_allocate(sizeof(struct sim_graph));
    return LEAVE(hipSuccess);
}

hipError_t hipStreamEndCapture(hipStream_t handle, hipGraph_t *graph) {
    ENTER(hipStreamEndCapture, WORD(handle), WORD(graph));
    sim_stream_t *stream = sim_stream(handle);
    *graph = stream->capture;
    stream->capture = NULL;
    return LEAVE(*graph ? hipSuccess : hipErrorIllegalState);
}

hipError_t hipGraphInstantiate(hipGraphExec_t *exec, hipGraph_t graph, hipGraphNode_t *bad_node, char *log,
                               size_t log_size) {
    ENTER(hipGraphInstantiate, WORD(exec), WORD(graph), WORD(bad_node), WORD(log), log_size);
    if (!graph) return LEAVE(hipErrorInvalidValue);
    *exec = sim_allocate(sizeof **exec);
    assign(*exec, graph);
    return LEAVE(hipSuccess);
}

hipError_t hipGraphExecUpdate(hipGraphExec_t exec, hipGraph_t graph, hipGraphNode_t *bad_node,
                              hipGraphExecUpdateResult *result) {
    ENTER(hipGraphExecUpdate, WORD(exec), WORD(graph), WORD(bad_node), WORD(result));
    if (!exec || !graph) return LEAVE(hipErrorInvalidValue);
    assign(exec, graph);
    if (result) *result = hipGraphExecUpdateSuccess;
    return LEAVE(hipSuccess);
}

hipError_t hipGraphLaunch(hipGraphExec_t exec, hipStream_t stream) {
    ENTER(hipGraphLaunch, WORD(exec), WORD(stream));
    if (!exec) return LEAVE(hipErrorInvalidValue);
    for (size_t i = sim_fault_next(FAULT_short_replay); i < exec->count; i++) {
        sim_run_on(sim_stream(stream), exec->nodes[i]);
    }
    return LEAVE(sim_sticky_error);
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    ENTER(hipGraphDestroy, WORD(graph));
    return LEAVE(destroy(graph));
}

hipError_t hipGraphExecDestroy(hipGraphExec_t exec) {
    ENTER(hipGraphExecDestroy, WORD(exec));
    return LEAVE(destroy(exec));
}
