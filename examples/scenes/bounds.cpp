// Scenes that print what HIP says about the starts, ends and sizes of allocations, which padding must not change.
#include <cstdint>

#include "scenes.hpp"

// Prints a call's status and the error that it leaves.
#define SHOW(call) show(#call, call)

namespace {

void show(const char* call, hipError_t status) { std::printf("%d %d %s\n", status, hipGetLastError(), call); }

char* bytes(size_t count) { return reinterpret_cast<char*>(device_memory(count)); }

// A copy of `extent` from a large box to `position` in `box`.
hipMemcpy3DParms copy_into(hipPitchedPtr box, hipPos position, hipExtent extent) {
    static void* const source = device_memory();
    hipMemcpy3DParms copy{};
    copy.srcPtr = {source, 1024, 1024, 64};
    copy.dstPtr = box;
    copy.dstPos = position;
    copy.extent = extent;
    copy.kind = hipMemcpyDeviceToDevice;
    return copy;
}

void overruns(int) {
    char *large = bytes(1 << 20), *line = bytes(1000), *rows = nullptr;
    std::vector<char> host(2000);
    size_t pitch = 0;
    hipPitchedPtr box{};
    require(hipMallocPitch(reinterpret_cast<void**>(&rows), &pitch, 100, 4));
    require(hipMalloc3D(&box, {100, 4, 4}));

    SHOW(hipMemset(line, 0, 1000));
    SHOW(hipMemset(line + 1, 0, 1000));
    SHOW(hipMemset(line + 1000, 0, 1));
    SHOW(hipMemset(line + 1000, 0, 0));
    SHOW(hipMemsetD32(line, 0, 251));
    SHOW(hipMemset2D(line, 100, 0, 100, 11));
    SHOW(hipMemset2D(line, 100, 0, 10, 11));
    SHOW(hipMemset2D(rows, pitch, 0, 100, 4));
    SHOW(hipMemset2D(rows, pitch, 0, 100, 5));
    SHOW(hipMemset3D(box, 0, {box.pitch, 4, 4}));
    SHOW(hipMemset3D(box, 0, {box.pitch + 1, 4, 4}));

    SHOW(hipMemcpy(line, host.data(), 1000, hipMemcpyHostToDevice));
    SHOW(hipMemcpy(line, host.data(), 1001, hipMemcpyHostToDevice));
    SHOW(hipMemcpyAsync(host.data(), line, 1001, hipMemcpyDeviceToHost));
    SHOW(hipMemcpy2D(line, 990, large, 10, 10, 2, hipMemcpyDeviceToDevice));
    SHOW(hipMemcpy2D(line, 991, large, 10, 10, 2, hipMemcpyDeviceToDevice));
    SHOW(hipMemcpy2D(rows, pitch, large, 1024, pitch + 1, 4, hipMemcpyDeviceToDevice));
    const auto whole = copy_into(box, {0, 0, 0}, {100, 4, 4}), shifted = copy_into(box, {0, 0, 1}, {100, 4, 4});
    SHOW(hipMemcpy3D(&whole));
    SHOW(hipMemcpy3D(&shifted));
    SHOW(hipMemPrefetchAsync(line, 1001, 0));
    SHOW(hipStreamWriteValue32(nullptr, line + 1000, 1, 0));

    hipGraph_t graph = nullptr;
    hipGraphNode_t node = nullptr;
    require(hipGraphCreate(&graph, 0));
    const auto fill_node = [&](size_t width, size_t height, size_t row_pitch) {
        const hipMemsetParams fill{line, 1, height, row_pitch, 0, width};
        return hipGraphAddMemsetNode(&node, graph, nullptr, 0, &fill);
    };
    SHOW(fill_node(1000, 1, 0));
    SHOW(fill_node(1001, 1, 0));
    SHOW(fill_node(10, 11, 100));
    SHOW(hipGraphAddMemcpyNode(&node, graph, nullptr, 0, &shifted));
    SHOW(hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, line, large, 1000, hipMemcpyDeviceToDevice));
    SHOW(hipGraphMemcpyNodeSetParams1D(node, line, large, 1001, hipMemcpyDeviceToDevice));

    hipStream_t stream = new_stream();
    require(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    SHOW(hipMemset2DAsync(line, 100, 0, 10, 10, stream));
    SHOW(hipMemset2DAsync(line, 100, 0, 10, 11, stream));
    SHOW(hipMemcpy3DAsync(&shifted, stream));
    SHOW(hipStreamEndCapture(stream, &graph));

    for (char* pointer : {line + 999, line + 1000}) {
        void* start = nullptr;
        size_t size = 0;
        hipPointerAttribute_t attributes{};
        SHOW(hipMemGetAddressRange(&start, &size, pointer));
        SHOW(hipPointerGetAttributes(&attributes, pointer));
        std::printf("same start %d, size %zu, type %d\n", start == line, size, attributes.type);
    }
    SHOW(hipFree(line + 1000));
    SHOW(hipFree(line));
}

// It needs kernels that take longer than a call.
void fill_waits(int) {
    char *line = bytes(1024), *marked = bytes(1024);
    void* fine = nullptr;
    hipPitchedPtr box{};
    const int yes = 1;
    require(hipExtMallocWithFlags(&fine, 1024, hipDeviceMallocFinegrained));
    require(hipMalloc3D(&box, {100, 4, 4}));
    require(hipPointerSetAttribute(&yes, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, marked));
    const auto behind_kernel = [&](const char* name, auto fill) {
        launch_add(reinterpret_cast<float*>(line));
        require(fill());
        std::printf("%s %s\n", name, hipStreamQuery(nullptr) == hipSuccess ? "waits" : "returns");
        wait_for_gpu();
    };
    behind_kernel("inside", [&] { return hipMemset(line + 4, 0, 4); });
    behind_kernel("fine-grained", [&] { return hipMemset(fine, 0, 4); });
    behind_kernel("marked", [&] { return hipMemset(marked, 0, 4); });
    behind_kernel("start", [&] { return hipMemset(line, 0, 4); });
    behind_kernel("2D", [&] { return hipMemset2D(box.ptr, box.pitch, 0, 100, 4); });
    behind_kernel("3D", [&] { return hipMemset3D(box, 0, {100, 4, 4}); });
    behind_kernel("words", [&] { return hipMemsetD32(line, 77, 2); });
    int word = 0;
    require(hipMemcpy(&word, line + 4, sizeof word, hipMemcpyDeviceToHost));
    std::printf("%d\n", word);
}

void pool_usage(int) {
    hipStream_t stream = new_stream();
    hipMemPool_t pool = nullptr;
    require(hipDeviceGetMemPool(&pool, 0));
    const auto then_show = [&](hipError_t status) {
        uint64_t now = 0, most = 0;
        require(status);
        require(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &now));
        require(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
        std::printf("%zu %zu\n", now, most);
    };
    void *first = nullptr, *second = nullptr;
    uint64_t zero = 0;
    then_show(hipMallocAsync(&first, 1000, stream));
    then_show(hipMallocAsync(&second, 2000, stream));
    then_show(hipFreeAsync(second, stream));
    then_show(hipMallocFromPoolAsync(&second, 50000, pool, stream));
    then_show(hipFreeAsync(second, stream));
    then_show(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &zero));
    then_show(hipMallocAsync(&second, 500, stream));
    then_show(hipFree(first));
    then_show(hipFreeAsync(second, stream));
    for (hipStream_t given : {hipStream_t{}, hipStreamLegacy, hipStreamPerThread}) {
        then_show(hipMallocAsync(&first, 4000, given));
        then_show(hipFreeAsync(first, given));
    }
    launch_add(device_memory());
    wait_for_gpu();
}

}  // namespace

Scenes bound_scenes() {
    return {
        {"overruns", "calls that just fit an allocation or just pass its end; prints each status", overruns},
        {"fill-waits", "blocking fills behind a kernel; prints which of them waited", fill_waits},
        {"pool-usage", "stream-ordered allocations; prints the pool's used bytes after each", pool_usage},
    };
}
