/* What all HIP calls share, and the calls about devices and errors. */
#include <string.h>

#include "api.h"

_Thread_local int sim_device;
/* As from ROCm 7.0, it stays until hipGetLastError reads it. */
static _Thread_local hipError_t last_error;
/* On its way through the tools' wrappers. */
static _Thread_local const sim_staged_call_t *staged;

void sim_hip_enter(sim_hip_call_t *call, sdk_operation_t operation, const void *args, size_t size) {
    call->staged = staged && staged->operation == operation ? staged : NULL;
    if (call->staged) staged = NULL;
    call->call.trace.contexts = 0;
    call->call.operation = operation;
    if (sim_listeners(SDK_KIND_HIP_RUNTIME_API, operation)) {
        call->data = (sdk_hip_data_t){.size = sizeof call->data};
        memcpy(call->data.args, args, size);
        sim_call_enter(&call->call, SDK_KIND_HIP_RUNTIME_API, operation, &call->data);
    }
    /* HIP starts HSA inside its first call. */
    sim_start_runtime(SDK_OP_RUNTIME_HSA);
}

hipError_t sim_hip_exit(sim_hip_call_t *call, hipError_t result) {
    if (result != hipSuccess && result != hipErrorNotReady) last_error = result;
    if (call->call.operation == OP_hipGetLastError) last_error = hipSuccess;
    /* The rest of the word holds rubbish, as it may in the SDK. */
    call->data.retval[0] = 0xa5a5a5a500000000u | (uint32_t)result;
    sim_call_exit(&call->call, &call->data);
    return result;
}

static hipError_t traced_without_body(void) {
    if (!staged) return hipErrorNotSupported;
    sim_hip_call_t call;
    sim_hip_enter(&call, staged->operation, staged->words, sizeof call.data.args);
    return sim_hip_exit(&call, call.staged->body(call.staged->data));
}

void sim_allow_staging(sdk_operation_t operation) {
    sim_tables[SIM_TABLE_HIP].slots[operation] = (sim_function_t)traced_without_body;
}

/* On x86-64 the caller removes the arguments, so a function may get more than it takes. */
hipError_t sim_stage(const sim_staged_call_t *call) {
    const uint64_t *word = call->words;
    sim_start_runtime(SDK_OP_RUNTIME_HIP);
    hipError_t (*function)(uint64_t, ...) = (void *)sim_tables[SIM_TABLE_HIP].slots[call->operation];
    staged = call;
    hipError_t result = function(word[0], word[1], word[2], word[3], word[4], word[5], word[6], word[7], word[8],
                                 word[9], word[10], word[11], word[12], word[13], word[14], word[15]);
    staged = NULL;
    return result;
}

HIP_API(hipInit, (unsigned, flags)) { return hipSuccess; }

HIP_API(hipGetDeviceCount, (int *, count)) {
    if (!count) return hipErrorInvalidValue;
    *count = (int)sim_settings.gpus;
    return hipSuccess;
}

HIP_API(hipGetDevice, (int *, device)) {
    if (!device) return hipErrorInvalidValue;
    *device = sim_device;
    return hipSuccess;
}

HIP_API(hipSetDevice, (int, device)) {
    if ((uint64_t)device >= sim_settings.gpus) return hipErrorInvalidDevice;
    sim_device = device;
    return hipSuccess;
}

HIP_API_VOID(hipDeviceSynchronize) {
    return sim_breaks_captures() ? hipErrorStreamCaptureUnsupported : sim_wait_for_device(sim_device);
}

HIP_API_VOID(hipPeekAtLastError) { return last_error; }

HIP_API_VOID(hipGetLastError) { return last_error; }

static const char *describe(hipError_t error) {
    switch (error) {
    case hipSuccess: return "no error";
    case hipErrorInvalidValue: return "an argument is invalid";
    case hipErrorOutOfMemory: return "out of memory";
    case hipErrorInvalidConfiguration: return "the launch's shape is invalid";
    case hipErrorInvalidPitchValue: return "a row is longer than its pitch";
    case hipErrorInvalidDeviceFunction: return "there is no such kernel";
    case hipErrorInvalidDevice: return "there is no such device";
    case hipErrorInvalidHandle: return "the handle is invalid";
    case hipErrorIllegalState: return "the handle's state does not allow it";
    case hipErrorNotFound: return "there is no such name";
    case hipErrorNotReady: return "not ready";
    case hipErrorIllegalAddress: return "a kernel used an illegal address";
    case hipErrorContextIsDestroyed: return "the handle was destroyed";
    case hipErrorHostMemoryNotRegistered: return "the memory is not registered";
    case hipErrorLaunchFailure: return "the launch failed";
    case hipErrorNotSupported: return "the simulator cannot do that";
    case hipErrorStreamCaptureUnsupported: return "a capture does not allow it";
    case hipErrorStreamCaptureInvalidated: return "an earlier call invalidated the capture";
    case hipErrorStreamCaptureUnmatched: return "another stream began the capture";
    case hipErrorGraphExecUpdateFailure: return "the graph has another shape";
    }
    return "unknown error";
}

static const char *traced_error_string(hipError_t error) {
    sim_hip_call_t call;
    sim_hip_enter(&call, OP_hipGetErrorString, &error, sizeof error);
    if (call.staged) call.staged->body(call.staged->data);
    call.data.retval[0] = WORD(describe(error));
    sim_call_exit(&call.call, &call.data);
    return describe(error);
}
SIM_SLOT(SIM_TABLE_HIP, OP_hipGetErrorString, traced_error_string);

const char *hipGetErrorString(hipError_t error) {
    sim_start_runtime(SDK_OP_RUNTIME_HIP);
    return SIM_THROUGH(SIM_TABLE_HIP, OP_hipGetErrorString, hipGetErrorString)(error);
}
