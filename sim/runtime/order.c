/* The order of streams' work.
 *
 * A GPU runs what it is given in one order. A stream that must wait for a host function, or for another GPU, is
 * *held*: its work stays in a list, from which a thread feeds the GPU, while other streams go ahead. */
#include <stdlib.h>

#include "runtime.h"

typedef struct sim_step {
    /* Counts up over all streams. */
    uint64_t number;
    sim_mark_t after;
    /* At most one of these follows the wait. */
    hipHostFn_t function;
    void *data;
    bool has_work;
    sim_work_t work;
    struct sim_step *next;
} step_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t step_ended = PTHREAD_COND_INITIALIZER;
static sim_stream_t *_Atomic held;
static _Atomic uint64_t last_step;

sim_stream_t sim_null_streams[SIM_MAX_GPUS];

static bool covers(sim_mark_t mark, const sim_stream_t *stream) {
    if (mark.scope == SIM_OF_STREAM) return stream == mark.stream;
    return stream->gpu == mark.gpu && (mark.scope == SIM_OF_DEVICE || !stream->non_blocking);
}

/* Whether some of the mark's work has yet to reach the GPU. The caller has the lock. */
static bool is_held_locked(sim_mark_t mark) {
    const sim_stream_t *stream = held;
    while (stream && !(covers(mark, stream) && stream->first_step->number <= mark.step)) stream = stream->next_held;
    return stream != NULL;
}

static bool is_held(sim_mark_t mark) {
    if (!held) return false;
    pthread_mutex_lock(&lock);
    bool found = is_held_locked(mark);
    pthread_mutex_unlock(&lock);
    return found;
}

sim_mark_t sim_mark(const sim_stream_t *stream) {
    return (sim_mark_t){stream->is_null ? SIM_OF_BLOCKING_STREAMS : SIM_OF_STREAM, stream->gpu, stream, stream->last,
                        last_step};
}

/* What a stream's next work follows unasked: the null stream and the blocking streams wait for each other. */
static sim_mark_t implied_mark(const sim_stream_t *stream) {
    sim_mark_t mark = sim_mark(stream->non_blocking ? stream : &sim_null_streams[stream->gpu]);
    if (!stream->is_null) mark.scope = SIM_OF_STREAM;
    mark.gpu = stream->gpu;
    return mark;
}

hipError_t sim_query(sim_mark_t mark) { return is_held(mark) ? hipErrorNotReady : sim_poll(mark.gpu, mark.ticket); }

hipError_t sim_wait_for(sim_mark_t mark) {
    if (held) {
        pthread_mutex_lock(&lock);
        while (is_held_locked(mark)) pthread_cond_wait(&step_ended, &lock);
        pthread_mutex_unlock(&lock);
    }
    return sim_wait(mark.gpu, mark.ticket);
}

/* Returns the stream's next step, or null once it is no longer held. */
static step_t *end_step(sim_stream_t *stream) {
    pthread_mutex_lock(&lock);
    step_t *ended = stream->first_step, *next = stream->first_step = ended->next;
    if (!next && held == stream) held = stream->next_held;
    for (sim_stream_t *other = held; !next && other; other = other->next_held) {
        if (other->next_held == stream) other->next_held = stream->next_held;
    }
    pthread_cond_broadcast(&step_ended);
    pthread_mutex_unlock(&lock);
    free(ended);
    return next;
}

static void *feed(void *argument) {
    sim_stream_t *stream = argument;
    pthread_setname_np(pthread_self(), "sim-stream");
    for (step_t *step = stream->first_step; step; step = end_step(stream)) {
        if (sim_wait_for(step->after) != hipSuccess) continue;
        if (step->function) step->function(step->data);
        if (step->has_work) sim_wait(stream->gpu, sim_submit(&step->work));
    }
    return NULL;
}

static void hold(sim_stream_t *stream, step_t contents) {
    step_t *step = sim_allocate(sizeof *step);
    *step = contents;
    pthread_mutex_lock(&lock);
    step->number = last_step + 1;
    if (stream->first_step) {
        stream->last_step->next = step;
    } else {
        stream->first_step = step;
        stream->next_held = held;
        held = stream;
        pthread_detach(sim_thread(feed, stream));
    }
    stream->last_step = step;
    last_step = step->number;
    pthread_mutex_unlock(&lock);
}

static void raise_last(sim_stream_t *stream, sim_ticket_t ticket) {
    sim_ticket_t last = stream->last;
    while (last < ticket && !atomic_compare_exchange_weak(&stream->last, &last, ticket)) continue;
}

static void submit(sim_stream_t *stream, sim_work_t *work) {
    work->gpu = stream->gpu;
    if (!work->is_copy) work->dispatch.queue = stream->queue;
    sim_hsa_call(SDK_KIND_HSA_CORE_API, OP_hsa_signal_store_screlease);
    sim_begin(work);
    if (held && (is_held(sim_mark(stream)) || is_held(implied_mark(stream)))) {
        hold(stream, (step_t){.after = implied_mark(stream), .has_work = true, .work = *work});
        return;
    }
    sim_ticket_t ticket = sim_submit(work);
    raise_last(stream, ticket);
    if (!stream->non_blocking) raise_last(&sim_null_streams[stream->gpu], ticket);
}

/* A packet that its own doorbell left in the queue. */
static struct {
    sim_stream_t *stream;
    sim_work_t work;
} late;

/* Tools hear of a packet that `late-enqueue` held back, on this thread and in its current call. */
static void ring_doorbell(void) {
    if (!sim_settings.fault_at[FAULT_late_enqueue]) return;
    pthread_mutex_lock(&sim_lock);
    if (late.stream) submit(late.stream, &late.work);
    late.stream = NULL;
    pthread_mutex_unlock(&sim_lock);
}

void sim_run_on(sim_stream_t *stream, sim_work_t *work) {
    if (work->is_copy || !sim_fault_next(FAULT_late_enqueue)) {
        ring_doorbell();
        submit(stream, work);
        return;
    }
    pthread_mutex_lock(&sim_lock);
    ring_doorbell();
    late.stream = stream;
    late.work = *work;
    pthread_mutex_unlock(&sim_lock);
}

void sim_run_host_function(sim_stream_t *stream, hipHostFn_t function, void *data) {
    ring_doorbell();
    hold(stream, (step_t){.after = implied_mark(stream), .function = function, .data = data});
}

void sim_follow(sim_stream_t *stream, sim_mark_t mark) {
    bool is_pending = mark.gpu == stream->gpu ? is_held(mark) : sim_query(mark) == hipErrorNotReady;
    if (is_pending) hold(stream, (step_t){.after = mark});
}

hipError_t sim_wait_for_stream(const sim_stream_t *stream) {
    ring_doorbell();
    return sim_wait_for(sim_mark(stream));
}

hipError_t sim_wait_for_device(int gpu) {
    ring_doorbell();
    return sim_wait_for((sim_mark_t){SIM_OF_DEVICE, gpu, NULL, sim_last_ticket(gpu), last_step});
}

/* The child has no threads to feed its streams, so it drops what they held. */
void sim_reset_order_after_fork(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    step_ended = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    for (; held; held = held->next_held) held->first_step = NULL;
}
