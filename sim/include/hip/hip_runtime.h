/* Enough of HIP's kernel language for a host compiler to accept a program. Kernels are never run. */
#ifndef SIM_HIP_RUNTIME_H
#define SIM_HIP_RUNTIME_H

#include "hip_runtime_api.h"

/* The simulator names a kernel by its function's symbol, so no two may be merged. */
#if defined(__clang__)
#define __global__ __attribute__((noinline))
#else
#define __global__ __attribute__((noipa))
#endif
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __launch_bounds__(...)
#define __syncthreads() ((void)0)
#define HIP_KERNEL_NAME(...) __VA_ARGS__

__attribute__((unused)) static const dim3 threadIdx = {0, 0, 0}, blockIdx = {0, 0, 0};
__attribute__((unused)) static const dim3 blockDim = {1, 1, 1}, gridDim = {1, 1, 1};

__attribute__((constructor)) static void sim_start_before_main(void) { sim_start(); }

#ifdef __cplusplus
template <class T, class U> T atomicAdd(T *total, U term) {
    T before = *total;
    *total += term;
    return before;
}

template <class... Parameters, class... Arguments>
void hipLaunchKernelGGL(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, size_t shared, hipStream_t stream,
                        Arguments...) {
    static_assert(sizeof...(Parameters) == sizeof...(Arguments), "the kernel takes another number of arguments");
    hipLaunchKernel(reinterpret_cast<const void *>(kernel), blocks, threads, nullptr, shared, stream);
}
#endif

#endif
