// What the scenes share. A scene is a small HIP program that puts a profiler in one situation.
#pragma once

#include <hip/hip_runtime_api.h>
#include <rocprofiler-sdk-roctx/roctx.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

struct Scene {
    const char* name;
    const char* summary;
    void (*play)(int count);
};

using Scenes = std::vector<Scene>;
Scenes launch_scenes();
Scenes region_scenes();
Scenes call_scenes();
Scenes ending_scenes();
Scenes bound_scenes();

// Exit statuses, apart from the guard's 86 and 87.
constexpr int HIP_FAILED = 70;
constexpr int CHILD_FAILED = 71;
constexpr int HANDLER_LATE = 72;

// Leaves by _exit, since the runtime may never finish shutting down after a GPU error.
inline void require(hipError_t status, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    if (status == hipSuccess) return;
    std::fprintf(stderr, "%s:%d: %s\n", file, line, hipGetErrorString(status));
    _exit(HIP_FAILED);
}

inline float* device_memory(size_t bytes = 1 << 20) {
    void* memory = nullptr;
    require(hipMalloc(&memory, bytes));
    return static_cast<float*>(memory);
}

inline hipStream_t new_stream() {
    hipStream_t stream = nullptr;
    require(hipStreamCreate(&stream));
    return stream;
}

inline void wait_for_gpu() { require(hipDeviceSynchronize()); }

// A ROCTx range that lasts as long as the object.
struct Range {
    explicit Range(const char* name) { roctxRangePushA(name); }
    ~Range() { roctxRangePop(); }
    Range(const Range&) = delete;
    Range& operator=(const Range&) = delete;
};

// In kernels.hip, the only file with device code.
void launch_add(float* data, int times = 1, hipStream_t stream = nullptr);
void launch_inside(float* data);
void launch_outside(float* data);
void launch_scale(float* data);
void launch_oversized(float* data);
void launch_cooperative(float* data);
void launch_in_each_way(float* data);
// A __device__ array of 256 floats, for the calls that take a symbol.
const void* device_symbol();
