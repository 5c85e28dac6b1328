/* ROCTx. Its calls mean nothing by themselves: all meaning is the tools'. A call's number is its slot in its table. */
#include "../include/rocprofiler-sdk-roctx/roctx.h"

#include "runtime.h"

#define OP_GET_THREAD_ID 5
/* A result of 4 bytes, in a word whose rest holds rubbish, as it may in the SDK. */
#define HALF(result) (0xa5a5a5a500000000u | (uint32_t)(result))
#define THROUGH(table, slot, function)                                                                                 \
    (sim_start_runtime(SDK_OP_RUNTIME_MARKER), SIM_THROUGH(SIM_TABLE_ROCTX_##table, slot, function))

static _Thread_local int depth;

static uint64_t trace(sdk_kind_t kind, sdk_operation_t operation, uint64_t argument, uint64_t result) {
    sim_call_t call;
    sdk_marker_data_t data = {.size = sizeof data, .args = {argument}};
    sim_call_enter(&call, kind, operation, &data);
    data.retval = result;
    sim_call_exit(&call, &data);
    return result;
}

static int enter_range(void) { return depth++; }
static int leave_range(void) { return depth ? --depth : -1; }

static void mark(const char *message) { trace(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_MARK, WORD(message), 0); }

static int push(const char *message) {
    return (int)trace(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_PUSH, WORD(message), HALF(enter_range()));
}

static int pop(void) { return (int)trace(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_POP, 0, HALF(leave_range())); }

static roctx_range_id_t start(const char *message) {
    static _Atomic roctx_range_id_t last;
    return trace(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_START, WORD(message), ++last);
}

static void stop(roctx_range_id_t range) { trace(SDK_KIND_MARKER_CORE_API, SDK_OP_MARKER_STOP, range, 0); }

static int get_thread_id(roctx_thread_id_t *thread) {
    *thread = sim_thread_id();
    return (int)trace(SDK_KIND_MARKER_CORE_API, OP_GET_THREAD_ID, WORD(thread), HALF(0));
}

static int pause_tools(roctx_thread_id_t thread) {
    return (int)trace(SDK_KIND_MARKER_CONTROL_API, SDK_OP_CONTROL_PAUSE, thread, HALF(0));
}

static int resume_tools(roctx_thread_id_t thread) {
    return (int)trace(SDK_KIND_MARKER_CONTROL_API, SDK_OP_CONTROL_RESUME, thread, HALF(0));
}

static int name_thread(const char *name) {
    return (int)trace(SDK_KIND_MARKER_NAME_API, SDK_OP_NAME_OS_THREAD, WORD(name), HALF(0));
}

SIM_SLOT(SIM_TABLE_ROCTX_CORE, SDK_OP_MARKER_MARK, mark);
SIM_SLOT(SIM_TABLE_ROCTX_CORE, SDK_OP_MARKER_PUSH, push);
SIM_SLOT(SIM_TABLE_ROCTX_CORE, SDK_OP_MARKER_POP, pop);
SIM_SLOT(SIM_TABLE_ROCTX_CORE, SDK_OP_MARKER_START, start);
SIM_SLOT(SIM_TABLE_ROCTX_CORE, SDK_OP_MARKER_STOP, stop);
SIM_SLOT(SIM_TABLE_ROCTX_CORE, OP_GET_THREAD_ID, get_thread_id);
SIM_SLOT(SIM_TABLE_ROCTX_CONTROL, SDK_OP_CONTROL_PAUSE, pause_tools);
SIM_SLOT(SIM_TABLE_ROCTX_CONTROL, SDK_OP_CONTROL_RESUME, resume_tools);
SIM_SLOT(SIM_TABLE_ROCTX_NAME, SDK_OP_NAME_OS_THREAD, name_thread);

void roctxMarkA(const char *message) { THROUGH(CORE, SDK_OP_MARKER_MARK, mark)(message); }

int roctxRangePushA(const char *message) {
    sim_start();
    return sim_fault_next(FAULT_lose_push) ? enter_range() : THROUGH(CORE, SDK_OP_MARKER_PUSH, push)(message);
}

int roctxRangePop(void) {
    return sim_fault_next(FAULT_lose_pop) ? leave_range() : THROUGH(CORE, SDK_OP_MARKER_POP, pop)();
}

roctx_range_id_t roctxRangeStartA(const char *message) { return THROUGH(CORE, SDK_OP_MARKER_START, start)(message); }

void roctxRangeStop(roctx_range_id_t range) { THROUGH(CORE, SDK_OP_MARKER_STOP, stop)(range); }

int roctxGetThreadId(roctx_thread_id_t *thread) { return THROUGH(CORE, OP_GET_THREAD_ID, get_thread_id)(thread); }

int roctxProfilerPause(roctx_thread_id_t thread) { return THROUGH(CONTROL, SDK_OP_CONTROL_PAUSE, pause_tools)(thread); }

int roctxProfilerResume(roctx_thread_id_t thread) {
    return THROUGH(CONTROL, SDK_OP_CONTROL_RESUME, resume_tools)(thread);
}

int roctxNameOsThread(const char *name) { return THROUGH(NAME, SDK_OP_NAME_OS_THREAD, name_thread)(name); }
