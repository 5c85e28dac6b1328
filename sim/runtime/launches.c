/* The calls that launch one kernel. */
#include "runtime.h"

#define MAX_WORKGROUP 1024

/* Two arguments of 4 bytes that share a word, and two dim3 that share three. */
#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))
#define SHAPE(a, b) PAIR(a.x, a.y), PAIR(a.z, b.x), PAIR(b.y, b.z)

static sdk_dim3_t to_sdk(dim3 size) { return (sdk_dim3_t){size.x, size.y, size.z}; }

static uint64_t volume(dim3 size) { return (uint64_t)size.x * size.y * size.z; }

static dim3 work_items(dim3 blocks, dim3 threads) {
    return (dim3){blocks.x * threads.x, blocks.y * threads.y, blocks.z * threads.z};
}

void sim_run_kernel(sim_stream_t *stream, sim_kernel_t *kernel, dim3 grid, dim3 workgroup, size_t shared_bytes) {
    sim_work_t work = {
        .duration_us = kernel->duration_us ? kernel->duration_us : sim_settings.kernel_us,
        .dispatch = {.kernel_id = sim_kernel_id(kernel, stream->gpu), .grid = to_sdk(grid),
                     .workgroup = to_sdk(workgroup), .scratch_bytes = kernel->scratch_bytes,
                     .shared_bytes = (uint32_t)shared_bytes},
    };
    sim_run_on(stream, work);
}

static hipError_t launch(const void *kernel, dim3 grid, dim3 workgroup, size_t shared_bytes, hipStream_t stream) {
    if (!kernel) return hipErrorInvalidValue;
    if (!volume(grid) || !volume(workgroup) || volume(workgroup) > MAX_WORKGROUP) return hipErrorInvalidConfiguration;
    if (sim_fault_next(FAULT_stuck_launch)) sim_wait_for_ever();
    if (sim_fault_next(FAULT_fail_launch)) return hipErrorLaunchFailure;
    if (sim_fault_next(FAULT_lose_launch)) return hipSuccess;
    sim_run_kernel(sim_stream(stream), sim_kernel_at(kernel), grid, workgroup, shared_bytes);
    return sim_sticky_error;
}

hipError_t hipLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void **args, size_t shared,
                           hipStream_t stream) {
    ENTER(hipLaunchKernel, WORD(kernel), SHAPE(blocks, threads), WORD(args), shared, WORD(stream));
    return LEAVE(launch(kernel, work_items(blocks, threads), threads, shared, stream));
}

hipError_t hipLaunchKernel_spt(const void *kernel, dim3 blocks, dim3 threads, void **args, size_t shared,
                               hipStream_t stream) {
    ENTER(hipLaunchKernel_spt, WORD(kernel), SHAPE(blocks, threads), WORD(args), shared, WORD(stream));
    return LEAVE(launch(kernel, work_items(blocks, threads), threads, shared, stream ? stream : hipStreamPerThread));
}

hipError_t hipLaunchCooperativeKernel(const void *kernel, dim3 blocks, dim3 threads, void **args, unsigned shared,
                                      hipStream_t stream) {
    ENTER(hipLaunchCooperativeKernel, WORD(kernel), SHAPE(blocks, threads), WORD(args), HALF(shared), WORD(stream));
    return LEAVE(launch(kernel, work_items(blocks, threads), threads, shared, stream));
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                                 unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared,
                                 hipStream_t stream, void **args, void **extra) {
    dim3 blocks = {blocks_x, blocks_y, blocks_z}, threads = {threads_x, threads_y, threads_z};
    ENTER(hipModuleLaunchKernel, WORD(function), SHAPE(blocks, threads), HALF(shared), WORD(stream), WORD(args),
          WORD(extra));
    return LEAVE(launch(function, work_items(blocks, threads), threads, shared, stream));
}

hipError_t hipExtModuleLaunchKernel(hipFunction_t function, uint32_t items_x, uint32_t items_y, uint32_t items_z,
                                    uint32_t threads_x, uint32_t threads_y, uint32_t threads_z, size_t shared,
                                    hipStream_t stream, void **args, void **extra, hipEvent_t start, hipEvent_t stop,
                                    uint32_t flags) {
    dim3 items = {items_x, items_y, items_z}, threads = {threads_x, threads_y, threads_z};
    ENTER(hipExtModuleLaunchKernel, WORD(function), SHAPE(items, threads), shared, WORD(stream), WORD(args),
          WORD(extra), WORD(start), WORD(stop), HALF(flags));
    return LEAVE(launch(function, items, threads, shared, stream));
}

hipError_t sim_launch(const char *name) {
    return hipLaunchKernel(sim_kernel(name), (dim3){1, 1, 1}, (dim3){64, 1, 1}, NULL, 0, NULL);
}
