/* The calls that launch one kernel. */
#include <stdarg.h>
#include <string.h>

#include "api.h"

#define MAX_WORKGROUP 1024

static sdk_dim3_t to_sdk(dim3 size) { return (sdk_dim3_t){size.x, size.y, size.z}; }

static uint64_t volume(dim3 size) { return (uint64_t)size.x * size.y * size.z; }

static dim3 work_items(dim3 blocks, dim3 threads) {
    return (dim3){blocks.x * threads.x, blocks.y * threads.y, blocks.z * threads.z};
}

hipError_t sim_run_kernel(sim_stream_t *stream, const sim_node_t *node) {
    sim_kernel_t *kernel = node->launch.kernel;
    sim_work_t work = {
        .duration_us = kernel->duration_us ? kernel->duration_us : sim_settings.kernel_us,
        .effect = node->effect,
        .dispatch = {.kernel_id = sim_kernel_id(kernel, stream->gpu), .grid = to_sdk(node->launch.grid),
                     .workgroup = to_sdk(node->launch.workgroup), .scratch_bytes = kernel->scratch_bytes,
                     .shared_bytes = (uint32_t)node->launch.shared_bytes},
    };
    sim_run_on(stream, &work);
    return sim_sticky_error;
}

/* store_at(T *base, long index, int value), for a T of 4 bytes. */
static sim_effect_t store_at(const sim_kernel_t *kernel, void **args, void **extra) {
    uint64_t words[3] = {0};
    for (size_t i = 0; i < SIM_LENGTH(words); i++) {
        memcpy(&words[i], args ? args[i] : (char *)extra[1] + kernel->parameters[i].offset, i < 2 ? 8 : 4);
    }
    return (sim_effect_t){.kind = SIM_STORE, .to = (char *)(words[0] + 4 * words[1]), .value = (uint32_t)words[2]};
}

static hipError_t describe(sim_node_t *node, const void *function, dim3 grid, dim3 workgroup, size_t shared_bytes,
                           void **args, void **extra) {
    sim_kernel_t *kernel = sim_kernel_at(function);
    if (!kernel) return hipErrorInvalidDeviceFunction;
    if (!volume(grid) || !volume(workgroup) || volume(workgroup) > MAX_WORKGROUP) return hipErrorInvalidConfiguration;
    if (extra && (args || extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER)) return hipErrorInvalidValue;
    if (kernel->parameter_count && !args && !extra) return hipErrorInvalidValue;
    *node = (sim_node_t){.run = sim_run_kernel, .launch = {kernel, grid, workgroup, shared_bytes}};
    if (kernel->is_store_at) node->effect = store_at(kernel, args, extra);
    return hipSuccess;
}

hipError_t sim_kernel_node(sim_node_t *node, const hipKernelNodeParams *launch) {
    if (!launch) return hipErrorInvalidValue;
    hipError_t error = describe(node, launch->func, work_items(launch->gridDim, launch->blockDim), launch->blockDim,
                                launch->sharedMemBytes, launch->kernelParams, launch->extra);
    if (!error) sim_kernel_id(node->launch.kernel, sim_device);
    return error;
}

static hipError_t launch(const void *function, dim3 grid, dim3 workgroup, size_t shared_bytes, hipStream_t handle,
                         void **args, void **extra) {
    sim_node_t node;
    hipError_t error = describe(&node, function, grid, workgroup, shared_bytes, args, extra);
    if (error) return error;
    if (sim_fault_next(FAULT_stuck_launch)) sim_wait_for_ever();
    if (sim_fault_next(FAULT_fail_launch)) return hipErrorLaunchFailure;
    if (sim_fault_next(FAULT_lose_launch)) return hipSuccess;
    RESOLVE_STREAM(hipErrorInvalidValue);
    /* A launch that is captured loads its code too. */
    sim_kernel_id(node.launch.kernel, stream->gpu);
    return sim_issue(stream, &node);
}

#define HOST_LAUNCH(name, shared_type)                                                                                 \
    HIP_API_AFTER(sim_adopt_kernel(kernel), name, (const void *, kernel), (dim3, blocks), (dim3, threads),             \
                  (void **, args), (shared_type, shared), STREAM)

HOST_LAUNCH(hipLaunchKernel, size_t) {
    return launch(kernel, work_items(blocks, threads), threads, shared, handle, args, NULL);
}

HOST_LAUNCH(hipLaunchKernel_spt, size_t) {
    return launch(kernel, work_items(blocks, threads), threads, shared, sim_per_thread(handle), args, NULL);
}

HOST_LAUNCH(hipLaunchCooperativeKernel, unsigned) {
    return launch(kernel, work_items(blocks, threads), threads, shared, handle, args, NULL);
}

#define SIDES(name) (unsigned, name##_x), (unsigned, name##_y), (unsigned, name##_z)
#define DIM3(name) ((dim3){name##_x, name##_y, name##_z})

HIP_API(hipModuleLaunchKernel, (hipFunction_t, function), SIDES(blocks), SIDES(threads), (unsigned, shared), STREAM,
        (void **, args), (void **, extra)) {
    if (!function) return hipErrorInvalidHandle;
    dim3 items = work_items(DIM3(blocks), DIM3(threads));
    return launch(function->address, items, DIM3(threads), shared, handle, args, extra);
}

HIP_API(hipExtModuleLaunchKernel, (hipFunction_t, function), SIDES(items), SIDES(threads), (size_t, shared), STREAM,
        (void **, args), (void **, extra), (hipEvent_t, start), (hipEvent_t, stop), (uint32_t, flags)) {
    if (!function) return hipErrorInvalidHandle;
    if (start || stop) return hipErrorNotSupported;
    return launch(function->address, DIM3(items), DIM3(threads), shared, handle, args, extra);
}

/* With no `given`, the arguments are 0. */
static hipError_t launch_named(const char *name, const char *parameters, hipStream_t stream, va_list *given) {
    const void *function = sim_kernel_with(name, parameters);
    const sim_kernel_t *kernel = sim_kernel_at(function);
    uint64_t words[kernel->parameter_count + 1];
    void *args[kernel->parameter_count + 1];
    args[0] = NULL;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        if (kernel->parameters[i].size > sizeof *words)
            sim_die("%s takes more than 8 bytes: use hipLaunchKernel", name);
        words[i] = given ? va_arg(*given, uint64_t) : 0;
        args[i] = &words[i];
    }
    return hipLaunchKernel(function, (dim3){1, 1, 1}, (dim3){64, 1, 1}, args, 0, stream);
}

hipError_t sim_launch_with(const char *name, const char *parameters, hipStream_t stream, ...) {
    va_list given;
    va_start(given, stream);
    hipError_t result = launch_named(name, parameters, stream, &given);
    va_end(given);
    return result;
}

hipError_t sim_launch(const char *name) { return launch_named(name, "", NULL, NULL); }
