// The kernels, and a host function to launch each.
#include <hip/hip_runtime.h>
// After hip_runtime.h, which it relies on.
#include <hip/hip_ext.h>

#include "scenes.hpp"

constexpr int WAVE = 64;
constexpr int BLOCK = 256;
constexpr int ELEMENTS = 4 * BLOCK;

__device__ float table[256];

__global__ void add(int length, float* addend, float* sum) {
    const int index = threadIdx.x + BLOCK * blockIdx.x;
    if (index >= length) return;
    sum[index] = sum[index] + addend[index];
}

__global__ void inside(float* data) { data[threadIdx.x] = table[threadIdx.x]; }

__global__ void outside(float* data) { data[threadIdx.x] = 0; }

namespace ops {
template <typename Element, int Factor>
__global__ void scale(Element* data) {
    data[threadIdx.x] = Factor * data[threadIdx.x];
}
}  // namespace ops

void launch_add(float* data, int times, hipStream_t stream) {
    for (int i = 0; i < times; ++i) add<<<ELEMENTS / BLOCK, BLOCK, 0, stream>>>(ELEMENTS, data, data);
}

void launch_inside(float* data) { inside<<<1, WAVE>>>(data); }

void launch_outside(float* data) { outside<<<1, WAVE>>>(data); }

void launch_scale(float* data) { ops::scale<float, 2><<<1, WAVE>>>(data); }

// No GPU takes a block this large.
void launch_oversized(float* data) { outside<<<1, 8192>>>(data); }

void launch_cooperative(float* data) {
    void* arguments[] = {&data};
    require(hipLaunchCooperativeKernel(reinterpret_cast<const void*>(inside), 1, WAVE, arguments, 0, nullptr));
}

// Five launches of `inside`.
void launch_in_each_way(float* data) {
    const auto* kernel = reinterpret_cast<const void*>(inside);
    void* arguments[] = {&data};
    hipFunction_t function = nullptr;
    require(hipGetFuncBySymbol(&function, kernel));

    launch_inside(data);
    require(hipLaunchKernel(kernel, 1, WAVE, arguments, 0, nullptr));
    require(hipExtLaunchKernel(kernel, 1, WAVE, arguments, 0, nullptr, nullptr, nullptr, 0));
    require(hipModuleLaunchKernel(function, 1, 1, 1, WAVE, 1, 1, 0, nullptr, arguments, nullptr));
    require(hipExtModuleLaunchKernel(function, WAVE, 1, 1, WAVE, 1, 1, 0, nullptr, arguments, nullptr));
}

const void* device_symbol() { return &table; }
