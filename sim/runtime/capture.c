/* Stream capture. */
#include <stdlib.h>

#include "api.h"

#define MAX_MEMBERS 64

typedef struct sim_capture {
    uint64_t id;
    hipGraph_t graph;
    hipStreamCaptureMode mode;
    pthread_t thread;
    bool invalidated;
    /* The first began it, and the others joined through its events. */
    sim_stream_t *members[MAX_MEMBERS];
    size_t member_count;
    struct sim_capture *next;
} capture_t;

/* Changed and walked behind `sim_lock`. */
static capture_t *_Atomic captures;

hipError_t sim_issue(sim_stream_t *stream, const sim_node_t *node) {
    if (!stream->capture) return node->run ? node->run(stream, node) : hipSuccess;
    if (stream->capture->invalidated) return hipErrorStreamCaptureInvalidated;
    sim_add_node(stream->capture->graph, node);
    return hipSuccess;
}

bool sim_breaks_captures(void) {
    bool broke = false;
    if (!captures) return false;
    pthread_mutex_lock(&sim_lock);
    for (capture_t *capture = captures; capture; capture = capture->next) {
        bool is_own = pthread_equal(capture->thread, pthread_self());
        if (capture->mode == hipStreamCaptureModeGlobal || (capture->mode == hipStreamCaptureModeThreadLocal && is_own))
            broke = capture->invalidated = true;
    }
    pthread_mutex_unlock(&sim_lock);
    return broke;
}

bool sim_breaks_capture_of(const sim_stream_t *stream) {
    if (stream->capture) stream->capture->invalidated = true;
    return stream->capture != NULL;
}

uint64_t sim_capture_id(const sim_stream_t *stream) { return stream->capture ? stream->capture->id : 0; }

void sim_join_capture(sim_stream_t *stream, uint64_t id) {
    pthread_mutex_lock(&sim_lock);
    capture_t *capture = captures;
    while (capture && capture->id != id) capture = capture->next;
    if (capture && !stream->capture) {
        if (capture->member_count == MAX_MEMBERS) sim_die("more than %d streams in one capture", MAX_MEMBERS);
        capture->members[capture->member_count++] = stream;
        stream->capture = capture;
    }
    pthread_mutex_unlock(&sim_lock);
}

/* Returns its graph. */
static hipGraph_t end(capture_t *capture) {
    hipGraph_t graph = capture->graph;
    pthread_mutex_lock(&sim_lock);
    for (size_t i = 0; i < capture->member_count; i++) {
        if (capture->members[i]->capture == capture) capture->members[i]->capture = NULL;
    }
    if (captures == capture) captures = capture->next;
    for (capture_t *other = captures; other; other = other->next) {
        if (other->next == capture) other->next = capture->next;
    }
    pthread_mutex_unlock(&sim_lock);
    free(capture);
    return graph;
}

void sim_leave_capture(sim_stream_t *stream) {
    if (stream->capture && stream->capture->members[0] == stream) sim_destroy_graph(end(stream->capture));
    stream->capture = NULL;
}

HIP_API(hipStreamIsCapturing, STREAM, (hipStreamCaptureStatus *, status)) {
    RESOLVE_STREAM(hipErrorContextIsDestroyed);
    if (!status) return hipErrorInvalidValue;
    *status = !stream->capture               ? hipStreamCaptureStatusNone
              : stream->capture->invalidated ? hipStreamCaptureStatusInvalidated
                                             : hipStreamCaptureStatusActive;
    return hipSuccess;
}

HIP_API(hipStreamBeginCapture, STREAM, (hipStreamCaptureMode, mode)) {
    static uint64_t last_id;
    RESOLVE_STREAM(hipSuccess);
    if (stream->is_null) return hipErrorStreamCaptureUnsupported;
    if (stream->capture) return hipErrorIllegalState;
    capture_t *capture = sim_allocate(sizeof *capture);
    pthread_mutex_lock(&sim_lock);
    *capture = (capture_t){.id = ++last_id, .graph = sim_create_handle(SIM_GRAPH_HANDLE), .mode = mode,
                           .thread = pthread_self(), .members = {stream}, .member_count = 1, .next = captures};
    captures = stream->capture = capture;
    pthread_mutex_unlock(&sim_lock);
    return hipSuccess;
}

HIP_API(hipStreamEndCapture, STREAM, (hipGraph_t *, graph)) {
    if (!graph) return hipErrorInvalidValue;
    RESOLVE_STREAM(hipErrorContextIsDestroyed);
    if (!stream->capture) return hipErrorIllegalState;
    if (stream->capture->members[0] != stream) return hipErrorStreamCaptureUnmatched;
    if (stream->capture->invalidated) {
        sim_leave_capture(stream);
        *graph = NULL;
        return hipErrorStreamCaptureInvalidated;
    }
    *graph = end(stream->capture);
    return hipSuccess;
}
