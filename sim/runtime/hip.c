/* What all HIP calls share, and the calls about devices and errors. */
#include <string.h>

#include "runtime.h"

_Thread_local int sim_device;
static _Thread_local hipError_t last_error;

void sim_hip_enter(sim_hip_call_t *call, sdk_operation_t operation, const void *args, size_t size) {
    sim_start_runtime(SDK_OP_RUNTIME_HIP);
    call->call.trace.contexts = 0;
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
    call->data.retval[0] = HALF(result);
    sim_call_exit(&call->call, &call->data);
    return result;
}

hipError_t hipInit(unsigned flags) {
    ENTER(hipInit, HALF(flags));
    return LEAVE(hipSuccess);
}

hipError_t hipGetDeviceCount(int *count) {
    ENTER(hipGetDeviceCount, WORD(count));
    *count = (int)sim_settings.gpus;
    return LEAVE(hipSuccess);
}

hipError_t hipGetDevice(int *device) {
    ENTER(hipGetDevice, WORD(device));
    *device = sim_device;
    return LEAVE(hipSuccess);
}

hipError_t hipSetDevice(int device) {
    ENTER(hipSetDevice, HALF(device));
    if ((uint64_t)device >= sim_settings.gpus) return LEAVE(hipErrorInvalidDevice);
    sim_device = device;
    return LEAVE(hipSuccess);
}

hipError_t hipDeviceSynchronize(void) {
    ENTER(hipDeviceSynchronize, 0);
    sim_ring_doorbell();
    return LEAVE(sim_wait(sim_device, sim_last_ticket(sim_device)));
}

hipError_t hipPeekAtLastError(void) {
    ENTER(hipPeekAtLastError, 0);
    return LEAVE(last_error);
}

hipError_t hipGetLastError(void) {
    ENTER(hipGetLastError, 0);
    hipError_t error = LEAVE(last_error);
    last_error = hipSuccess;
    return error;
}

static const char *describe(hipError_t error) {
    switch (error) {
    case hipSuccess: return "no error";
    case hipErrorInvalidValue: return "an argument is invalid";
    case hipErrorOutOfMemory: return "out of memory";
    case hipErrorInvalidConfiguration: return "the launch's shape is invalid";
    case hipErrorInvalidDevice: return "there is no such device";
    case hipErrorIllegalState: return "the stream's capture state does not allow it";
    case hipErrorNotReady: return "not ready";
    case hipErrorIllegalAddress: return "a kernel used an illegal address";
    case hipErrorLaunchFailure: return "the launch failed";
    }
    return "unknown error";
}

const char *hipGetErrorString(hipError_t error) {
    ENTER(hipGetErrorString, HALF(error));
    call.data.retval[0] = WORD(describe(error));
    sim_call_exit(&call.call, &call.data);
    return describe(error);
}
