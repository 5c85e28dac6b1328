/* The calls about streams and events. */
#include <stdio.h>
#include <stdlib.h>

#include "api.h"

/* Streams share a few hardware queues, as in HIP. */
#define QUEUES_PER_GPU 4

struct sim_event {
    sim_mark_t mark;
    /* The capture that it was last recorded in, or 0. */
    uint64_t capture;
};

_Static_assert(sizeof(struct sim_stream) <= SIM_HANDLE_BYTES && sizeof(struct sim_event) <= SIM_HANDLE_BYTES, "");

static sim_stream_t *open_stream(sim_stream_t *stream, unsigned flags) {
    static _Atomic uint64_t made[SIM_MAX_GPUS];
    sim_load_helpers(sim_device);
    stream->gpu = sim_device;
    stream->non_blocking = flags & hipStreamNonBlocking;
    stream->queue = 1 + (uint64_t)sim_device * QUEUES_PER_GPU + made[sim_device]++ % QUEUES_PER_GPU;
    return stream;
}

static sim_stream_t *null_stream(void) {
    static _Atomic bool is_open[SIM_MAX_GPUS];
    sim_stream_t *stream = &sim_null_streams[sim_device];
    if (is_open[sim_device]) return stream;
    pthread_mutex_lock(&sim_lock);
    if (!is_open[sim_device]) open_stream(stream, 0)->is_null = true;
    is_open[sim_device] = true;
    pthread_mutex_unlock(&sim_lock);
    return stream;
}

static sim_stream_t *thread_stream(void) {
    static _Thread_local sim_stream_t *streams[SIM_MAX_GPUS];
    if (sim_settings.sdk_version == 10000 && sim_listeners(SDK_KIND_HIP_STREAM, 1)) {
        fputs("rocprof-sim: SDK 1.0.0 throws on hipStreamPerThread when a tool traces streams\n", stderr);
        abort();
    }
    if (!streams[sim_device]) streams[sim_device] = open_stream(sim_allocate(sizeof(sim_stream_t)), 0);
    return streams[sim_device];
}

sim_stream_t *sim_stream(hipStream_t handle) {
    if (!handle || handle == hipStreamLegacy) return null_stream();
    if (handle == hipStreamPerThread) return thread_stream();
    return sim_is_handle(handle, SIM_STREAM_HANDLE) ? handle : NULL;
}

static hipError_t create_stream(hipStream_t *stream, unsigned flags) {
    if (!stream || flags > hipStreamNonBlocking) return hipErrorInvalidValue;
    *stream = open_stream(sim_create_handle(SIM_STREAM_HANDLE), flags);
    return hipSuccess;
}

HIP_API(hipStreamCreate, (hipStream_t *, stream)) { return create_stream(stream, hipStreamDefault); }

HIP_API(hipStreamCreateWithFlags, (hipStream_t *, stream), (unsigned, flags)) { return create_stream(stream, flags); }

HIP_API(hipStreamDestroy, STREAM) {
    if (WORD(handle) <= WORD(hipStreamPerThread)) return hipErrorInvalidHandle;
    RESOLVE_STREAM(hipSuccess);
    sim_leave_capture(stream);
    sim_wait_for_stream(stream);
    sim_destroy_handle(stream);
    return hipSuccess;
}

static hipError_t synchronize(hipStream_t handle) {
    RESOLVE_STREAM(hipSuccess);
    return sim_breaks_capture_of(stream) ? hipErrorStreamCaptureUnsupported : sim_wait_for_stream(stream);
}

HIP_API(hipStreamSynchronize, STREAM) { return synchronize(handle); }

HIP_API(hipStreamSynchronize_spt, STREAM) { return synchronize(sim_per_thread(handle)); }

HIP_API(hipStreamQuery, STREAM) {
    RESOLVE_STREAM(sim_crash());
    return sim_breaks_capture_of(stream) ? hipErrorStreamCaptureUnsupported : sim_query(sim_mark(stream));
}

static hipError_t run_host_function(sim_stream_t *stream, const sim_node_t *node) {
    sim_run_host_function(stream, node->host.function, node->host.data);
    return sim_sticky_error;
}

HIP_API(hipLaunchHostFunc, STREAM, (hipHostFn_t, function), (void *, data)) {
    RESOLVE_STREAM(sim_crash());
    if (!function) return hipErrorInvalidValue;
    return sim_issue(stream, &(sim_node_t){.run = run_host_function, .host = {function, data}});
}

static hipError_t create_event(hipEvent_t *event) {
    if (!event) return hipErrorInvalidValue;
    *event = sim_create_handle(SIM_EVENT_HANDLE);
    return hipSuccess;
}

/* HIP checks an event only against null, and dies of one that was destroyed. */
static bool is_null(hipEvent_t event) {
    if (event && !sim_is_handle(event, SIM_EVENT_HANDLE)) sim_crash();
    return !event;
}

#define EVENT (hipEvent_t, event)

HIP_API(hipEventCreate, (hipEvent_t *, event)) { return create_event(event); }

HIP_API(hipEventCreateWithFlags, (hipEvent_t *, event), (unsigned, flags)) { return create_event(event); }

HIP_API(hipEventDestroy, EVENT) {
    if (!sim_is_handle(event, SIM_EVENT_HANDLE)) return event ? hipErrorContextIsDestroyed : hipErrorInvalidHandle;
    sim_destroy_handle(event);
    return hipSuccess;
}

HIP_API(hipEventRecord, EVENT, STREAM) {
    if (is_null(event)) return hipErrorInvalidHandle;
    RESOLVE_STREAM(sim_crash());
    *event = (struct sim_event){sim_mark(stream), sim_capture_id(stream)};
    return hipSuccess;
}

HIP_API(hipStreamWaitEvent, STREAM, EVENT, (unsigned, flags)) {
    if (!sim_is_handle(event, SIM_EVENT_HANDLE)) return event ? hipSuccess : hipErrorInvalidHandle;
    RESOLVE_STREAM(hipSuccess);
    if (event->capture) {
        sim_join_capture(stream, event->capture);
    } else {
        sim_follow(stream, event->mark);
    }
    return hipSuccess;
}

HIP_API(hipEventQuery, EVENT) { return is_null(event) ? hipErrorInvalidHandle : sim_query(event->mark); }

HIP_API(hipEventSynchronize, EVENT) { return is_null(event) ? hipErrorInvalidHandle : sim_wait_for(event->mark); }
