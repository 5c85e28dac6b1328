/* Enough of HIP's kernel language for a host compiler to accept a program. A kernel's code is never run. */
#ifndef SIM_HIP_RUNTIME_H
#define SIM_HIP_RUNTIME_H

#include <stdio.h>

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

template <class T> struct sim_parameter {
    static int describe(char *text) { return sprintf(text, "%zu ", sizeof(T)); }
    typedef T type;
};
template <class T> struct sim_parameter<T *> {
    static int describe(char *text) { return sprintf(text, "ptr "); }
    typedef T *type;
};

/* As with clang, `const` gives a pointer no direction. */
template <class... Parameters>
void hipLaunchKernelGGL(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, size_t shared, hipStream_t stream,
                        typename sim_parameter<Parameters>::type... arguments) {
    static const struct description {
        char text[8 * sizeof...(Parameters) + 1];
        description() : text() {
            char *end = text, *in_order[] = {end, (end += sim_parameter<Parameters>::describe(end))...};
            (void)in_order;
        }
    } parameters;
    void *args[] = {&arguments..., nullptr};
    sim_register_kernel(reinterpret_cast<const void *>(kernel), parameters.text);
    hipLaunchKernel(reinterpret_cast<const void *>(kernel), blocks, threads, args, shared, stream);
}
#endif

#endif
