/* A GPU is a thread that runs work in order, releases those who wait for it, and only then tells the tools. */
#include <stdatomic.h>
#include <time.h>

#include "runtime.h"

#define QUEUE_DEPTH 16384
#define MAX_BATCH 256
#define NAP_US 50
#define INJECTED_FAULT_ADDRESS 0xdead0000u
/* From this version the SDK gives up its wait at exit. */
#define FIRST_IMPATIENT_SDK 10300
#define PATIENCE_NS 5000000000u

typedef struct {
    _Alignas(64) pthread_mutex_t lock;
    pthread_cond_t has_work, progressed;
    sim_work_t *queue;
    sim_hsa_queue_t *hardware;
    sim_ticket_t submitted, executed, reported;
    bool asleep;
    /* Work that tools have heard of, or are about to, and whose end they have not. */
    _Atomic uint64_t watched;
    uint64_t random;
} gpu_t;

#define IDLE_GPU                                                                                                       \
    {.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER, .progressed = PTHREAD_COND_INITIALIZER}

static gpu_t gpus[SIM_MAX_GPUS] = {[0 ... SIM_MAX_GPUS - 1] = IDLE_GPU};

_Atomic hipError_t sim_sticky_error;

static sim_work_t *slot(const gpu_t *gpu, uint64_t index) { return &gpu->queue[index % QUEUE_DEPTH]; }

/* Dispatches take no id while no tool listens, so then the fault counts them itself. */
static bool strikes(sim_fault_t fault, const sim_work_t *work, uint64_t index) {
    return !work->is_copy && sim_fault(fault, work->dispatch.id ? work->dispatch.id : index + 1);
}

static bool stores_astray(const sim_work_t *work) {
    return work->effect.kind == SIM_STORE && !sim_is_mapped(work->effect.to);
}

static bool is_slow(const sim_work_t *work, uint64_t index) {
    return work->duration_us || work->hangs || stores_astray(work) || strikes(FAULT_hang, work, index) ||
           strikes(FAULT_stall, work, index) || strikes(FAULT_memory_fault, work, index);
}

static void wake_all_waiters(void) {
    for (gpu_t *gpu = gpus; gpu < gpus + SIM_MAX_GPUS; gpu++) {
        pthread_mutex_lock(&gpu->lock);
        pthread_cond_broadcast(&gpu->progressed);
        pthread_mutex_unlock(&gpu->lock);
    }
}

static _Noreturn void fault_at(const sim_work_t *work, uint64_t address) {
    sim_raise_memory_fault(work->gpu, address / SIM_PAGE * SIM_PAGE);
    sim_sticky_error = hipErrorIllegalAddress;
    wake_all_waiters();
    sim_wait_for_ever();
}

static void take_time(const sim_work_t *work, uint64_t index) {
    if (strikes(FAULT_memory_fault, work, index)) fault_at(work, INJECTED_FAULT_ADDRESS);
    if (work->hangs || strikes(FAULT_hang, work, index)) sim_wait_for_ever();
    if (strikes(FAULT_stall, work, index)) sim_sleep_us(sim_settings.stall_ms * 1000);
    sim_sleep_us(work->duration_us);
    if (stores_astray(work)) fault_at(work, WORD(work->effect.to));
}

/* Runs work from `first`, and returns where it stopped. Slow work runs alone, so that it holds no news back. */
static uint64_t execute(gpu_t *gpu, uint64_t first, uint64_t end) {
    uint64_t clock = sim_now();
    for (uint64_t index = first; index < end; index++) {
        sim_work_t *work = slot(gpu, index);
        bool slow = is_slow(work, index);
        if (slow && index > first) return index;
        if (slow) take_time(work, index);
        if (work->effect.kind) sim_apply(&work->effect);
        if (work->signal) --*work->signal;
        work->start = clock;
        work->end = clock = slow ? sim_now() : clock + 1;
        if (slow) return index + 1;
    }
    return end;
}

static void tell_tools(sim_work_t *work) {
    if (work->is_copy) {
        sim_copy_exit(work);
    } else {
        sim_complete(work);
        sim_post_record(work);
    }
}

static void shuffle(gpu_t *gpu, uint64_t first, uint64_t end) {
    for (uint64_t index = first; index + 1 < end; index++) {
        sim_work_t *here = slot(gpu, index), *there = slot(gpu, index + sim_random(&gpu->random) % (end - index));
        sim_work_t held = *here;
        *here = *there;
        *there = held;
    }
}

static void report(gpu_t *gpu, uint64_t first, uint64_t end) {
    uint64_t watched = 0;
    sim_sleep_us(sim_settings.trail_ms * 1000);
    if (sim_settings.seed) shuffle(gpu, first, end);
    for (uint64_t index = first; index < end; index++) {
        watched += slot(gpu, index)->watched;
        tell_tools(slot(gpu, index));
    }
    gpu->watched -= watched;
}

static void advance(gpu_t *gpu, sim_ticket_t *mark, sim_ticket_t to) {
    pthread_mutex_lock(&gpu->lock);
    *mark = to;
    pthread_cond_broadcast(&gpu->progressed);
    pthread_mutex_unlock(&gpu->lock);
}

/* Returns the end of the next batch. A short nap comes first, or a busy program would pay for a wake-up a launch. */
static uint64_t await_work(gpu_t *gpu) {
    pthread_mutex_lock(&gpu->lock);
    if (gpu->executed == gpu->submitted) {
        uint64_t until = NAP_US * 1000;
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        until += (uint64_t)deadline.tv_nsec;
        deadline = (struct timespec){deadline.tv_sec + (time_t)(until / 1000000000), (long)(until % 1000000000)};
        pthread_cond_timedwait(&gpu->has_work, &gpu->lock, &deadline);
    }
    while (gpu->executed == gpu->submitted) {
        gpu->asleep = true;
        pthread_cond_wait(&gpu->has_work, &gpu->lock);
    }
    uint64_t limit = gpu->executed + (sim_settings.seed ? 1 + sim_random(&gpu->random) % MAX_BATCH : MAX_BATCH);
    uint64_t end = gpu->submitted < limit ? gpu->submitted : limit;
    pthread_mutex_unlock(&gpu->lock);
    return end;
}

static void *run(void *argument) {
    gpu_t *gpu = argument;
    pthread_setname_np(pthread_self(), "sim-gpu");
    for (;;) {
        uint64_t first = gpu->executed, end = execute(gpu, first, await_work(gpu));
        gpu->hardware->read_index = end;
        advance(gpu, &gpu->executed, end);
        if (sim_settings.seed && sim_random(&gpu->random) % 4 == 0) sim_sleep_us(1);
        report(gpu, first, end);
        advance(gpu, &gpu->reported, end);
    }
    return NULL;
}

void sim_begin(sim_work_t *work) {
    work->watched = work->is_copy ? sim_listeners(SDK_KIND_MEMORY_COPY, work->copy.direction) != 0
                                  : sim_dispatches_watched();
    /* Counted before the listeners are read again, so a tool that has stopped and drained hears nothing more. */
    if (work->watched) gpus[work->gpu].watched++;
    if (work->is_copy) {
        sim_copy_enter(work);
        return;
    }
    sim_enqueue_enter(work);
    sim_enqueue_exit(work);
}

sim_ticket_t sim_submit(sim_work_t *work) {
    gpu_t *gpu = &gpus[work->gpu];
    if (sim_settings.complete_inline && !stores_astray(work)) {
        if (work->effect.kind) sim_apply(&work->effect);
        if (work->signal) --*work->signal;
        work->start = sim_now();
        work->end = work->start + 1;
        tell_tools(work);
        gpu->watched -= work->watched;
        return 0;
    }
    pthread_mutex_lock(&gpu->lock);
    if (!gpu->queue) {
        gpu->queue = sim_allocate(QUEUE_DEPTH * sizeof *work);
        gpu->hardware = sim_hsa_create_queue(work->gpu);
        gpu->random = sim_settings.seed + (uint64_t)work->gpu;
        pthread_detach(sim_thread(run, gpu));
    }
    while (gpu->submitted - gpu->reported == QUEUE_DEPTH) pthread_cond_wait(&gpu->progressed, &gpu->lock);
    *slot(gpu, gpu->submitted) = *work;
    sim_ticket_t ticket = ++gpu->submitted;
    atomic_store_explicit(&gpu->hardware->write_index, ticket, memory_order_release);
    if (gpu->asleep) pthread_cond_signal(&gpu->has_work);
    gpu->asleep = false;
    pthread_mutex_unlock(&gpu->lock);
    return ticket;
}

static sim_ticket_t read_mark(gpu_t *gpu, const sim_ticket_t *mark) {
    pthread_mutex_lock(&gpu->lock);
    sim_ticket_t ticket = *mark;
    pthread_mutex_unlock(&gpu->lock);
    return ticket;
}

sim_ticket_t sim_last_ticket(int index) { return read_mark(&gpus[index], &gpus[index].submitted); }

hipError_t sim_poll(int index, sim_ticket_t ticket) {
    if (sim_sticky_error) return sim_sticky_error;
    return read_mark(&gpus[index], &gpus[index].executed) >= ticket ? hipSuccess : hipErrorNotReady;
}

hipError_t sim_wait(int index, sim_ticket_t ticket) {
    gpu_t *gpu = &gpus[index];
    sim_hsa_call(SDK_KIND_HSA_CORE_API, OP_hsa_signal_wait_scacquire);
    pthread_mutex_lock(&gpu->lock);
    if (gpu->executed < ticket) pthread_cond_signal(&gpu->has_work);
    while (gpu->executed < ticket && !sim_sticky_error) pthread_cond_wait(&gpu->progressed, &gpu->lock);
    pthread_mutex_unlock(&gpu->lock);
    return sim_sticky_error;
}

/* With no counters, an impatient SDK does not wait at exit at all: it reports whatever still runs as complete. */
static void feign_completions(gpu_t *gpu) {
    pthread_mutex_lock(&gpu->lock);
    for (uint64_t index = gpu->executed; index < gpu->submitted; index++) {
        sim_work_t *work = slot(gpu, index);
        if (work->is_copy || !work->watched) continue;
        sim_work_t feigned = {.trace = work->trace, .gpu = work->gpu, .dispatch = work->dispatch};
        feigned.start = feigned.end = sim_now();
        sim_complete(&feigned);
        work->trace.contexts = 0;
        work->watched = false;
        gpu->watched--;
    }
    pthread_mutex_unlock(&gpu->lock);
}

void sim_drain_gpus(void) {
    bool impatient = sim_settings.sdk_version >= FIRST_IMPATIENT_SDK;
    for (gpu_t *gpu = gpus; gpu < gpus + SIM_MAX_GPUS; gpu++) {
        if (impatient && sim_finalized && !sim_queues_hooked && !sim_settings.attachable) feign_completions(gpu);
        uint64_t deadline = sim_now() + PATIENCE_NS;
        sim_ticket_t last = read_mark(gpu, &gpu->submitted);
        while (gpu->watched && !(impatient && sim_now() > deadline)) {
            /* While a tool still listens, other threads can keep the count above 0 for ever. */
            if (sim_dispatches_watched() && read_mark(gpu, &gpu->reported) >= last) break;
            sim_sleep_us(200);
        }
    }
}

/* The child has no GPU threads. Its queues count as empty, so that streams' tickets stay valid. */
void sim_reset_gpus_after_fork(void) {
    for (gpu_t *gpu = gpus; gpu < gpus + SIM_MAX_GPUS; gpu++) {
        sim_ticket_t last = gpu->submitted;
        *gpu = (gpu_t)IDLE_GPU;
        gpu->submitted = gpu->executed = gpu->reported = last;
    }
}
