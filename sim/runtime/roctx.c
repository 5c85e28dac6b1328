/* ROCTx. Its calls mean nothing by themselves: all meaning is the tools'. */
#include "../include/rocprofiler-sdk-roctx/roctx.h"

#include "runtime.h"

#define OP_GET_THREAD_ID 5

static _Thread_local int depth;

static void notify(sdk_kind_t kind, sdk_operation_t operation, uint64_t argument, uint64_t result) {
    sim_start_runtime(SDK_OP_RUNTIME_MARKER);
    sim_call_t call;
    sdk_marker_data_t data = {.size = sizeof data, .args = {argument}};
    sim_call_enter(&call, kind, operation, &data);
    data.retval = result;
    sim_call_exit(&call, &data);
}

void roctxMarkA(const char *message) { notify(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_MARK, WORD(message), 0); }

int roctxRangePushA(const char *message) {
    sim_start();
    if (!sim_fault_next(FAULT_lose_push))
        notify(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_PUSH, WORD(message), HALF(depth));
    return depth++;
}

int roctxRangePop(void) {
    int level = depth ? --depth : -1;
    if (!sim_fault_next(FAULT_lose_pop)) notify(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_POP, 0, HALF(level));
    return level;
}

roctx_range_id_t roctxRangeStartA(const char *message) {
    static _Atomic roctx_range_id_t last;
    roctx_range_id_t range = ++last;
    notify(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_START, WORD(message), range);
    return range;
}

void roctxRangeStop(roctx_range_id_t range) { notify(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_STOP, range, 0); }

int roctxGetThreadId(roctx_thread_id_t *thread) {
    *thread = sim_thread_id();
    notify(SDK_KIND_MARKER_CORE_API, OP_GET_THREAD_ID, WORD(thread), HALF(0));
    return 0;
}

int roctxProfilerPause(roctx_thread_id_t thread) {
    notify(SDK_KIND_MARKER_CONTROL_API, SDK_OP_CONTROL_PAUSE, thread, HALF(0));
    return 0;
}

int roctxProfilerResume(roctx_thread_id_t thread) {
    notify(SDK_KIND_MARKER_CONTROL_API, SDK_OP_CONTROL_RESUME, thread, HALF(0));
    return 0;
}

int roctxNameOsThread(const char *name) {
    notify(SDK_KIND_MARKER_NAME_API, SDK_OP_NAME_OS_THREAD, WORD(name), HALF(0));
    return 0;
}
