/* The little of HSA that tools see: its calls, and its system events. */
#include "runtime.h"

#define MAX_HANDLERS 8

static struct {
    sdk_hsa_event_handler_fn handle;
    void *data;
} handlers[MAX_HANDLERS];
static _Atomic size_t handler_count;

sdk_hsa_status_t hsa_amd_register_system_event_handler(sdk_hsa_event_handler_fn handler, void *data) {
    if (!sim_runtime_started(SDK_OP_RUNTIME_HSA)) return SDK_HSA_NOT_INITIALIZED;
    pthread_mutex_lock(&sim_lock);
    if (handler_count == MAX_HANDLERS) sim_die("more than %d system event handlers", MAX_HANDLERS);
    handlers[handler_count].handle = handler;
    handlers[handler_count].data = data;
    handler_count++;
    pthread_mutex_unlock(&sim_lock);
    return SDK_HSA_SUCCESS;
}

void sim_raise_memory_fault(int gpu, uint64_t page) {
    sdk_hsa_event_t event = {SDK_HSA_EVENT_MEMORY_FAULT, sim_hsa_agent(gpu), page, SDK_HSA_FAULT_PAGE_NOT_PRESENT};
    for (size_t i = 0; i < handler_count; i++) handlers[i].handle(&event, handlers[i].data);
}

void sim_hsa_call(sdk_kind_t kind, sdk_operation_t operation) {
    if (!sim_listeners(kind, operation) || sim_finalized) return;
    sim_call_t call;
    sdk_hsa_data_t data = {.size = sizeof data};
    sim_call_enter(&call, kind, operation, &data);
    sim_call_exit(&call, &data);
}
