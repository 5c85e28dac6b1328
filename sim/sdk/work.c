/* The callbacks of dispatches and DMA copies, and the faults that spoil them. */
#include "sdk.h"

#define UNKNOWN_ID 999999999999u
#define SKEW_NS 250000
/* The SDK's `size` leaves out the padding. */
#define DISPATCH_INFO_SIZE offsetof(sdk_dispatch_info_t, reserved)

static _Atomic uint64_t last_dispatch_id;

static sim_contexts_t dispatch_listeners(void) {
    return sim_listeners(SDK_KIND_KERNEL_DISPATCH, SDK_OP_DISPATCH_ENQUEUE) |
           sim_listeners(SDK_KIND_KERNEL_DISPATCH, SDK_OP_DISPATCH_COMPLETE);
}

bool sim_dispatches_watched(void) { return dispatch_listeners() || sim_counting; }

bool sim_dispatches_seen(void) { return last_dispatch_id != 0; }

sdk_dispatch_info_t sim_dispatch_info(const sim_work_t *work) {
    const sim_dispatch_t *dispatch = &work->dispatch;
    return (sdk_dispatch_info_t){
        .size = DISPATCH_INFO_SIZE,
        .agent_id = sim_fault(FAULT_corrupt_agent, dispatch->id) ? UNKNOWN_ID : sim_agent(work->gpu)->id,
        .queue_id = sim_fault(FAULT_corrupt_queue, dispatch->id) ? 0 : dispatch->queue,
        .kernel_id = sim_fault(FAULT_corrupt_kernel, dispatch->id) ? UNKNOWN_ID : dispatch->kernel_id,
        .dispatch_id = dispatch->id,
        .private_segment_size = dispatch->scratch_bytes,
        .group_segment_size = dispatch->shared_bytes,
        .workgroup_size = dispatch->workgroup,
        .grid_size = dispatch->grid,
    };
}

static sdk_dispatch_data_t dispatch_data(const sim_work_t *work) {
    return (sdk_dispatch_data_t){sizeof(sdk_dispatch_data_t), work->start, work->end, sim_dispatch_info(work)};
}

static void emit_enqueue(const sim_work_t *work, sim_trace_t *trace, sdk_phase_t phase) {
    if (!trace->contexts || sim_fault(FAULT_lose_enqueue, work->dispatch.id)) return;
    sdk_dispatch_data_t data = dispatch_data(work);
    sim_emit(trace, SDK_KIND_KERNEL_DISPATCH, SDK_OP_DISPATCH_ENQUEUE, phase, &data);
}

/* A completion that takes this dispatch's id, and that nothing enqueued. */
static void emit_orphan(const sim_work_t *work) {
    sim_work_t orphan = *work;
    orphan.start = sim_now();
    orphan.end = orphan.start + 1;
    sim_complete(&orphan);
}

static void take_id(sim_work_t *work) {
    uint64_t *id = &work->dispatch.id;
    if (*id) {
        last_dispatch_id = *id;
        return;
    }
    *id = ++last_dispatch_id;
    if (sim_fault(FAULT_gap, *id)) *id = ++last_dispatch_id;
    if (sim_fault(FAULT_orphan, *id)) {
        emit_orphan(work);
        *id = ++last_dispatch_id;
    }
}

void sim_enqueue_enter(sim_work_t *work) {
    sim_contexts_t listeners = work->watched ? dispatch_listeners() : 0;
    /* In SDK 1.0, a dispatch of a graph can find the user data that the one before it left. */
    static _Thread_local sim_trace_t previous;
    if (work->watched) work->trace = sim_trace(listeners);
    if (work->trace.correlation == previous.correlation && listeners == previous.contexts) work->trace = previous;
    if (listeners || sim_queues_hooked) take_id(work);
    if (sim_fault(FAULT_lose_dispatch, work->dispatch.id)) work->trace.contexts = 0;
    if (sim_fault(FAULT_double_enqueue, work->dispatch.id)) {
        sim_trace_t twin = work->trace;
        emit_enqueue(work, &twin, SDK_PHASE_ENTER);
        emit_enqueue(work, &twin, SDK_PHASE_EXIT);
    }
    emit_enqueue(work, &work->trace, SDK_PHASE_ENTER);
    previous = work->trace;
}

void sim_enqueue_exit(sim_work_t *work) {
    if (!work->watched) return;
    if (!sim_fault(FAULT_lose_dispatch, work->dispatch.id)) sim_offer_for_counting(work);
    /* SDK 1.0 loses what a tool writes to its user data in this phase. */
    sim_trace_t copy = work->trace;
    emit_enqueue(work, &copy, SDK_PHASE_EXIT);
}

void sim_complete(sim_work_t *work) {
    uint64_t id = work->dispatch.id;
    if (!work->trace.contexts || sim_fault(FAULT_lose_complete, id)) return;
    sdk_dispatch_data_t data = dispatch_data(work);
    if (sim_fault(FAULT_corrupt_time, id)) data.end_timestamp = data.start_timestamp - 1000;
    if (sim_fault(FAULT_skew_clock, id)) data.start_timestamp -= SKEW_NS, data.end_timestamp += SKEW_NS;
    if (sim_fault(FAULT_corrupt_grid, id)) data.dispatch_info.grid_size.x++;
    if (sim_fault(FAULT_corrupt_id, id)) data.dispatch_info.dispatch_id = UNKNOWN_ID;
    for (int times = 1 + sim_fault(FAULT_double_complete, id); times; times--) {
        sim_emit(&work->trace, SDK_KIND_KERNEL_DISPATCH, SDK_OP_DISPATCH_COMPLETE, SDK_PHASE_NONE, &data);
    }
}

static void emit_copy(sim_work_t *work, sdk_phase_t phase) {
    const sim_copy_t *copy = &work->copy;
    bool both = copy->direction == SDK_OP_COPY_DEVICE_TO_DEVICE;
    int to = both || copy->direction == SDK_OP_COPY_HOST_TO_DEVICE ? work->gpu : SIM_CPU;
    int from = both || copy->direction == SDK_OP_COPY_DEVICE_TO_HOST ? work->gpu : SIM_CPU;
    sdk_copy_data_t data = {
        sizeof data, work->start, work->end, sim_agent(to)->id, sim_agent(from)->id, copy->bytes, copy->to, copy->from,
    };
    sim_emit(&work->trace, SDK_KIND_MEMORY_COPY, copy->direction, phase, &data);
}

void sim_copy_enter(sim_work_t *work) {
    if (work->watched) work->trace = sim_trace(sim_listeners(SDK_KIND_MEMORY_COPY, work->copy.direction));
    emit_copy(work, SDK_PHASE_ENTER);
}

void sim_copy_exit(sim_work_t *work) { emit_copy(work, SDK_PHASE_EXIT); }
