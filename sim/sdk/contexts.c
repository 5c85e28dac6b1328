/* Contexts, their subscriptions, and the delivery of tracing callbacks. */
#include <unistd.h>

#include "sdk.h"

SDK_EXPORT(create_context);
SDK_EXPORT(start_context);
SDK_EXPORT(stop_context);
SDK_EXPORT(context_is_active);
SDK_EXPORT(configure_callback_tracing_service);
SDK_EXPORT(configure_callback_dispatch_counting_service);

typedef struct {
    int tool;
    struct {
        sdk_tracing_callback_fn callback;
        void *data;
    } tracing[SIM_KINDS];
    sim_counting_service_t counting;
} context_t;

/* A context's id is its place here plus 1. */
static context_t contexts[SIM_MAX_CONTEXTS];
static unsigned context_count;
static unsigned listener_count[SIM_KINDS];

sim_contexts_t sim_subscribers[SIM_KINDS][SIM_OPERATIONS];
_Atomic sim_contexts_t sim_started, sim_withheld;
_Atomic(const sim_counting_service_t *) sim_counting;
_Atomic bool sim_queues_hooked;

static _Atomic uint64_t last_correlation;
static _Thread_local uint64_t call_correlation;

static context_t *find(sdk_context_id_t id) { return id >= 1 && id <= context_count ? &contexts[id - 1] : NULL; }
static sim_contexts_t bit(sdk_context_id_t id) { return (sim_contexts_t)1 << (id - 1); }

sdk_status_t rocprofiler_create_context(sdk_context_id_t *id) {
    if (sim_initializing_tool < 0) return SDK_STATUS_CONFIGURATION_LOCKED;
    if (*id != 0) return SDK_STATUS_CONTEXT_ID_NOT_ZERO;
    if (context_count == SIM_MAX_CONTEXTS) sim_die("more than %d contexts", SIM_MAX_CONTEXTS);
    contexts[context_count].tool = sim_initializing_tool;
    *id = ++context_count;
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_start_context(sdk_context_id_t id) {
    context_t *context = find(id);
    if (!context) return SDK_STATUS_CONTEXT_NOT_FOUND;
    if (sim_finalized) return SDK_STATUS_CONFIGURATION_LOCKED;
    if (context->counting.on_dispatch) {
        const sim_counting_service_t *holder = NULL;
        if (sim_fault(FAULT_other_counter, 1)) return SDK_STATUS_CONTEXT_CONFLICT;
        if (!atomic_compare_exchange_strong(&sim_counting, &holder, &context->counting) && holder != &context->counting)
            return SDK_STATUS_CONTEXT_CONFLICT;
        sim_queues_hooked = true;
    }
    sim_started |= bit(id);
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_stop_context(sdk_context_id_t id) {
    context_t *context = find(id);
    if (!context || !(atomic_fetch_and(&sim_started, ~bit(id)) & bit(id))) return SDK_STATUS_CONTEXT_NOT_FOUND;
    if (context->counting.on_dispatch) {
        sim_counting = NULL;
        /* The SDK joins its counter thread here, so stopping from a record callback never returns. */
        sim_drain_records();
    }
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_context_is_active(sdk_context_id_t id, int *active) {
    *active = find(id) && (sim_started & bit(id));
    return find(id) ? SDK_STATUS_SUCCESS : SDK_STATUS_CONTEXT_NOT_FOUND;
}

sdk_status_t rocprofiler_configure_callback_tracing_service(sdk_context_id_t id, sdk_kind_t kind,
                                                            const sdk_operation_t *operations, size_t count,
                                                            sdk_tracing_callback_fn callback, void *data) {
    context_t *context = find(id);
    if (sim_initializing_tool < 0) return SDK_STATUS_CONFIGURATION_LOCKED;
    if (!context) return SDK_STATUS_CONTEXT_NOT_FOUND;
    if (kind < 1 || kind >= SIM_KINDS) return SDK_STATUS_KIND_NOT_FOUND;
    if (context->tracing[kind].callback) return SDK_STATUS_SERVICE_ALREADY_CONFIGURED;
    for (size_t i = 0; i < count; i++) {
        if (operations[i] < 0 || operations[i] >= SIM_OPERATIONS) return SDK_STATUS_OPERATION_NOT_FOUND;
    }
    if (++listener_count[kind] > SIM_MAX_LISTENERS) sim_die("more than %d listeners to one kind", SIM_MAX_LISTENERS);
    context->tracing[kind].callback = callback;
    context->tracing[kind].data = data;
    for (size_t i = 0; i < (count ? count : SIM_OPERATIONS); i++) {
        sim_subscribers[kind][count ? (size_t)operations[i] : i] |= bit(id);
    }
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_configure_callback_dispatch_counting_service(sdk_context_id_t id,
                                                                      sdk_counting_dispatch_fn on_dispatch,
                                                                      void *dispatch_data,
                                                                      sdk_counting_record_fn on_record,
                                                                      void *record_data) {
    context_t *context = find(id);
    if (sim_initializing_tool < 0) return SDK_STATUS_CONFIGURATION_LOCKED;
    if (!context) return SDK_STATUS_CONTEXT_NOT_FOUND;
    context->counting = (sim_counting_service_t){on_dispatch, on_record, dispatch_data, record_data};
    return SDK_STATUS_SUCCESS;
}

sim_contexts_t sim_contexts_of(int tool) {
    sim_contexts_t owned = 0;
    for (sdk_context_id_t id = 1; id <= context_count; id++) {
        if (find(id)->tool == tool) owned |= bit(id);
    }
    return owned;
}

void sim_stop_contexts(sim_contexts_t chosen) {
    for (; chosen; chosen &= chosen - 1) rocprofiler_stop_context((sdk_context_id_t)__builtin_ctz(chosen) + 1);
}

/* Cached as in the SDK, so a forked child's callbacks carry the id of the thread that forked. */
uint32_t sim_thread_id(void) {
    static _Thread_local uint32_t id;
    return id ? id : (id = (uint32_t)gettid());
}

sim_trace_t sim_trace(sim_contexts_t listeners) {
    uint64_t correlation = call_correlation ? call_correlation : ++last_correlation;
    return (sim_trace_t){.contexts = listeners, .thread = sim_thread_id(), .correlation = correlation};
}

void sim_emit(sim_trace_t *trace, sdk_kind_t kind, sdk_operation_t operation, sdk_phase_t phase, void *payload) {
    sdk_user_data_t *user_data = trace->user_data;
    for (sim_contexts_t left = trace->contexts; left; left &= left - 1, user_data++) {
        sdk_context_id_t id = (sdk_context_id_t)__builtin_ctz(left) + 1;
        if (!(sim_subscribers[kind][operation] & bit(id))) continue;
        sdk_record_t record = {id, trace->thread, {trace->correlation, 0, 0}, kind, operation, phase, payload};
        contexts[id - 1].tracing[kind].callback(record, user_data, contexts[id - 1].tracing[kind].data);
    }
}

void sim_announce(sim_contexts_t listeners, sdk_kind_t kind, sdk_operation_t operation, sdk_phase_t phase,
                  void *payload) {
    sim_trace_t trace = {.contexts = listeners & sim_subscribers[kind][operation], .thread = sim_thread_id()};
    sim_emit(&trace, kind, operation, phase, payload);
}

void sim_call_enter(sim_call_t *call, sdk_kind_t kind, sdk_operation_t operation, void *payload) {
    sim_contexts_t listeners = sim_listeners(kind, operation);
    call->trace.contexts = listeners;
    if (!listeners) return;
    uint64_t outer = call_correlation;
    call_correlation = ++last_correlation;
    *call = (sim_call_t){sim_trace(listeners), kind, operation, outer};
    sim_emit(&call->trace, kind, operation, SDK_PHASE_ENTER, payload);
}

void sim_call_exit(sim_call_t *call, void *payload) {
    if (!call->trace.contexts) return;
    sim_emit(&call->trace, call->kind, call->operation, SDK_PHASE_EXIT, payload);
    call_correlation = call->outer_correlation;
}
