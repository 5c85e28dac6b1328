/* Streams and events. A GPU runs all its work in one order, so no stream has to wait for another. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

/* Streams share a few hardware queues, as in HIP. */
#define QUEUES_PER_GPU 4

struct sim_event {
    int gpu;
    sim_ticket_t ticket;
};

static sim_stream_t *new_stream(void) {
    static _Atomic uint64_t made[SIM_MAX_GPUS];
    sim_stream_t *stream = sim_allocate(sizeof *stream);
    sim_load_helpers(sim_device);
    stream->gpu = sim_device;
    stream->queue = 1 + (uint64_t)sim_device * QUEUES_PER_GPU + made[sim_device]++ % QUEUES_PER_GPU;
    return stream;
}

static sim_stream_t *null_stream(void) {
    static _Atomic(sim_stream_t *) streams[SIM_MAX_GPUS];
    if (!streams[sim_device]) {
        pthread_mutex_lock(&sim_lock);
        if (!streams[sim_device]) streams[sim_device] = new_stream();
        pthread_mutex_unlock(&sim_lock);
    }
    return streams[sim_device];
}

static sim_stream_t *thread_stream(void) {
    static _Thread_local sim_stream_t *streams[SIM_MAX_GPUS];
    if (sim_settings.sdk_version == 10000 && sim_listeners(SDK_KIND_HIP_STREAM, 1)) {
        fputs("rocprof-sim: SDK 1.0.0 throws on hipStreamPerThread when a tool traces streams\n", stderr);
        abort();
    }
    if (!streams[sim_device]) streams[sim_device] = new_stream();
    return streams[sim_device];
}

sim_stream_t *sim_stream(hipStream_t handle) {
    return !handle ? null_stream() : handle == hipStreamPerThread ? thread_stream() : handle;
}

static void submit(sim_stream_t *stream, sim_work_t work) {
    work.gpu = stream->gpu;
    if (!work.is_copy) work.dispatch.queue = stream->queue;
    sim_hsa_call(SDK_KIND_HSA_CORE_API, OP_hsa_signal_store_screlease);
    sim_ticket_t ticket = sim_submit(&work), last = stream->last;
    while (last < ticket && !atomic_compare_exchange_weak(&stream->last, &last, ticket)) continue;
}

/* A packet that its own doorbell left in the queue. */
static struct {
    sim_stream_t *stream;
    sim_work_t work;
} late;

void sim_ring_doorbell(void) {
    if (!sim_settings.fault_at[FAULT_late_enqueue]) return;
    pthread_mutex_lock(&sim_lock);
    if (late.stream) submit(late.stream, late.work);
    late.stream = NULL;
    pthread_mutex_unlock(&sim_lock);
}

static void leave_in_queue(sim_stream_t *stream, sim_work_t work) {
    pthread_mutex_lock(&sim_lock);
    sim_ring_doorbell();
    late.stream = stream;
    late.work = work;
    pthread_mutex_unlock(&sim_lock);
}

void sim_run_on(sim_stream_t *stream, sim_work_t work) {
    if (stream->capture) {
        sim_capture(stream->capture, &work);
    } else if (!work.is_copy && sim_fault_next(FAULT_late_enqueue)) {
        leave_in_queue(stream, work);
    } else {
        sim_ring_doorbell();
        submit(stream, work);
    }
}

hipError_t sim_wait_for_stream(const sim_stream_t *stream) {
    sim_ring_doorbell();
    return sim_wait(stream->gpu, stream->last);
}

hipError_t hipStreamCreate(hipStream_t *stream) {
    ENTER(hipStreamCreate, WORD(stream));
    *stream = new_stream();
    return LEAVE(hipSuccess);
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    ENTER(hipStreamCreateWithFlags, WORD(stream), HALF(flags));
    *stream = new_stream();
    return LEAVE(hipSuccess);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    ENTER(hipStreamDestroy, WORD(stream));
    if (!stream || stream == hipStreamPerThread) return LEAVE(hipErrorInvalidValue);
    free(stream);
    return LEAVE(hipSuccess);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    ENTER(hipStreamSynchronize, WORD(stream));
    return LEAVE(sim_wait_for_stream(sim_stream(stream)));
}

hipError_t hipStreamSynchronize_spt(hipStream_t stream) {
    ENTER(hipStreamSynchronize_spt, WORD(stream));
    return LEAVE(sim_wait_for_stream(sim_stream(stream ? stream : hipStreamPerThread)));
}

hipError_t hipStreamQuery(hipStream_t handle) {
    ENTER(hipStreamQuery, WORD(handle));
    const sim_stream_t *stream = sim_stream(handle);
    return LEAVE(sim_poll(stream->gpu, stream->last));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
    ENTER(hipStreamWaitEvent, WORD(stream), WORD(event), HALF(flags));
    return LEAVE(hipSuccess);
}

hipError_t hipEventCreate(hipEvent_t *event) {
    ENTER(hipEventCreate, WORD(event));
    *event = sim_allocate(sizeof **event);
    return LEAVE(hipSuccess);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    ENTER(hipEventCreateWithFlags, WORD(event), HALF(flags));
    *event = sim_allocate(sizeof **event);
    return LEAVE(hipSuccess);
}

hipError_t hipEventDestroy(hipEvent_t event) {
    ENTER(hipEventDestroy, WORD(event));
    free(event);
    return LEAVE(hipSuccess);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t handle) {
    ENTER(hipEventRecord, WORD(event), WORD(handle));
    const sim_stream_t *stream = sim_stream(handle);
    *event = (struct sim_event){stream->gpu, stream->last};
    return LEAVE(hipSuccess);
}

hipError_t hipEventQuery(hipEvent_t event) {
    ENTER(hipEventQuery, WORD(event));
    return LEAVE(sim_poll(event->gpu, event->ticket));
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    ENTER(hipEventSynchronize, WORD(event));
    return LEAVE(sim_wait(event->gpu, event->ticket));
}
