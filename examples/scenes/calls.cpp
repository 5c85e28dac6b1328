// The many spellings of a copy, a wait and an allocation.
#include <functional>

#include "scenes.hpp"

namespace {

constexpr size_t SMALL = 256;
constexpr size_t LARGE = 8 << 20;
constexpr hipMemcpyKind TO_HOST = hipMemcpyDeviceToHost;
constexpr hipMemcpyKind TO_DEVICE = hipMemcpyHostToDevice;
constexpr hipMemcpyKind INFERRED = hipMemcpyDefault;

void copies(int) {
    float* first = device_memory(LARGE);
    float* second = device_memory(LARGE);
    std::vector<char> host(LARGE);
    for (const size_t bytes : {sizeof(float), LARGE}) {
        require(hipMemcpy(host.data(), first, bytes, TO_HOST));
        require(hipMemcpy(first, second, bytes, hipMemcpyDeviceToDevice));
        require(hipMemcpy(second, host.data(), bytes, TO_DEVICE));
    }
    require(hipMemset(second, 0, SMALL));
    wait_for_gpu();
}

// With HIP 7.2 on the virtual GPU, the DMA engine refuses the second copy, and a kernel does it.
void copy_fallback(int) {
    float* data = device_memory(LARGE);
    std::vector<char> host(LARGE);
    require(hipMemcpy(data, host.data(), LARGE, TO_DEVICE));
    require(hipMemcpy(host.data(), data, LARGE, TO_HOST));
}

void* pinned_memory() {
    void* memory = nullptr;
    require(hipHostMalloc(&memory, LARGE, hipHostMallocDefault));
    return memory;
}

// Memory of each kind, and a way to make one call in a range of its own.
struct Stage {
    int queued_kernels;
    // The default stream, so that blocking calls and calls that take a stream wait for the same kernels.
    hipStream_t stream = nullptr;
    float* device = device_memory(LARGE);
    float* other = device_memory(LARGE);
    void* pinned = pinned_memory();
    void* pageable = new char[LARGE]();

    // Also prints whether the call waited for the kernels ahead of it, which shows only if they are slow.
    void play(const char* name, const std::function<hipError_t()>& call) const {
        hipEvent_t kernels_done = nullptr;
        require(hipEventCreate(&kernels_done));
        launch_add(device, queued_kernels, stream);
        require(hipEventRecord(kernels_done, stream));
        {
            Range range(name);
            require(call());
        }
        std::printf("%-32s %s\n", name, hipEventQuery(kernels_done) == hipSuccess ? "drained" : "still busy");
        wait_for_gpu();
        require(hipEventDestroy(kernels_done));
    }
};

void runtime_copies(const Stage& s) {
    s.play("to host", [&] { return hipMemcpy(s.pageable, s.device, SMALL, TO_HOST); });
    s.play("to device", [&] { return hipMemcpy(s.device, s.pageable, SMALL, TO_DEVICE); });
    s.play("on device", [&] { return hipMemcpy(s.other, s.device, SMALL, hipMemcpyDeviceToDevice); });
    s.play("default to host", [&] { return hipMemcpy(s.pageable, s.device + 16, SMALL, INFERRED); });
    s.play("default to device", [&] { return hipMemcpy(s.device + 16, s.pinned, SMALL, INFERRED); });
    s.play("wrong kind to host", [&] { return hipMemcpy(s.pageable, s.device, SMALL, TO_DEVICE); });
    s.play("with stream to pinned", [&] { return hipMemcpyWithStream(s.pinned, s.device, SMALL, TO_HOST, s.stream); });
    s.play("with stream to device", [&] { return hipMemcpyWithStream(s.device, s.pinned, SMALL, TO_DEVICE, s.stream); });
}

void async_copies(const Stage& s) {
    const auto copy = [&](const char* name, void* to, const void* from, size_t bytes) {
        s.play(name, [&] { return hipMemcpyAsync(to, from, bytes, INFERRED, s.stream); });
    };
    copy("async to pinned", s.pinned, s.device, SMALL);
    copy("async to pageable", s.pageable, s.device, SMALL);
    copy("async from pinned", s.device, s.pinned, LARGE);
    copy("async from pageable", s.device, s.pageable, SMALL);
    copy("async from large pageable", s.device, s.pageable, LARGE);
    copy("async on device", s.other, s.device, SMALL);
    require(hipHostRegister(s.pageable, LARGE, hipHostRegisterDefault));
    copy("async to registered", s.pageable, s.device, SMALL);
    require(hipHostUnregister(s.pageable));
    copy("async to unregistered", s.pageable, s.device, SMALL);
}

void driver_copies(const Stage& s) {
    s.play("driver to host", [&] { return hipMemcpyDtoH(s.pageable, s.device, SMALL); });
    s.play("driver to device", [&] { return hipMemcpyHtoD(s.device, s.pageable, SMALL); });
    s.play("driver on device", [&] { return hipMemcpyDtoD(s.other, s.device, SMALL); });
    s.play("driver async to pinned", [&] { return hipMemcpyDtoHAsync(s.pinned, s.device, SMALL, s.stream); });
    s.play("driver async to pageable", [&] { return hipMemcpyDtoHAsync(s.pageable, s.device, SMALL, s.stream); });
    s.play("driver async from pinned", [&] { return hipMemcpyHtoDAsync(s.device, s.pinned, SMALL, s.stream); });
}

void symbol_copies(const Stage& s) {
    const void* symbol = device_symbol();
    s.play("symbol to host", [&] { return hipMemcpyFromSymbol(s.pageable, symbol, SMALL, 0, TO_HOST); });
    s.play("symbol to device", [&] { return hipMemcpyToSymbol(symbol, s.pageable, SMALL, 0, TO_DEVICE); });
    s.play("symbol async to pinned", [&] { return hipMemcpyFromSymbolAsync(s.pinned, symbol, SMALL, 0, TO_HOST, s.stream); });
    s.play("symbol async from pinned", [&] { return hipMemcpyToSymbolAsync(symbol, s.pinned, SMALL, 0, TO_DEVICE, s.stream); });
    void* address = nullptr;
    require(hipGetSymbolAddress(&address, symbol));
    s.play("symbol address on device", [&] { return hipMemcpyAsync(address, s.device, SMALL, INFERRED, s.stream); });
}

void strided_copies(const Stage& s) {
    constexpr size_t ROWS = 4;
    s.play("2D to host", [&] { return hipMemcpy2D(s.pageable, SMALL, s.device, SMALL, SMALL, ROWS, TO_HOST); });
    s.play("2D to device", [&] { return hipMemcpy2D(s.device, SMALL, s.pageable, SMALL, SMALL, ROWS, INFERRED); });
    s.play("2D async to pinned", [&] { return hipMemcpy2DAsync(s.pinned, SMALL, s.device, SMALL, SMALL, ROWS, TO_HOST, s.stream); });

    hip_Memcpy2D plane = {};
    plane.srcMemoryType = hipMemoryTypeDevice;
    plane.srcDevice = s.device;
    plane.dstMemoryType = hipMemoryTypeHost;
    plane.dstHost = s.pageable;
    plane.srcPitch = plane.dstPitch = plane.WidthInBytes = SMALL;
    plane.Height = ROWS;
    s.play("driver 2D to host", [&] { return hipMemcpyParam2D(&plane); });

    hipMemcpy3DParms box = {};
    box.srcPtr = {s.device, SMALL, SMALL, ROWS};
    box.dstPtr = {s.pinned, SMALL, SMALL, ROWS};
    box.extent = {SMALL, ROWS, 2};
    box.kind = TO_HOST;
    s.play("3D to host", [&] { return hipMemcpy3D(&box); });
    s.play("3D async to pinned", [&] { return hipMemcpy3DAsync(&box, s.stream); });
}

void waits(const Stage& s) {
    hipEvent_t event = nullptr;
    require(hipEventCreate(&event));
    s.play("device wait", [&] { return hipDeviceSynchronize(); });
    s.play("stream wait", [&] { return hipStreamSynchronize(s.stream); });
    s.play("event wait", [&] {
        require(hipEventRecord(event, s.stream));
        return hipEventSynchronize(event);
    });
    s.play("wait on the GPU", [&] { return hipStreamWaitEvent(s.stream, event, 0); });
    s.play("poll", [&] {
        const hipError_t status = hipStreamQuery(s.stream);
        return status == hipErrorNotReady ? hipSuccess : status;
    });
    s.play("fill", [&] { return hipMemset(s.device, 0, SMALL); });
    s.play("fill pinned", [&] { return hipMemset(s.pinned, 0, SMALL); });
    require(hipHostRegister(s.pageable, LARGE, hipHostRegisterDefault));
    s.play("unregister", [&] { return hipHostUnregister(s.pageable); });
}

void allocations(const Stage& s) {
    void* memory = nullptr;
    size_t pitch = 0;
    s.play("allocate", [&] { return hipMalloc(&memory, SMALL); });
    s.play("free", [&] { return hipFree(memory); });
    s.play("free null", [&] { return hipFree(nullptr); });
    s.play("allocate pinned", [&] { return hipHostMalloc(&memory, SMALL, hipHostMallocDefault); });
    s.play("free pinned", [&] { return hipHostFree(memory); });
    s.play("allocate managed", [&] { return hipMallocManaged(&memory, SMALL, hipMemAttachGlobal); });
    s.play("allocate pitched", [&] { return hipMallocPitch(&memory, &pitch, SMALL, 4); });
    s.play("pitched to pinned", [&] { return hipMemcpyAsync(s.pinned, memory, SMALL, INFERRED, s.stream); });
    s.play("allocate async", [&] { return hipMallocAsync(&memory, SMALL, s.stream); });
    s.play("pooled to pinned", [&] { return hipMemcpyAsync(s.pinned, memory, SMALL, INFERRED, s.stream); });
    s.play("free async", [&] { return hipFreeAsync(memory, s.stream); });
}

void calls(int queued_kernels) {
    const Stage stage{queued_kernels};
    for (const auto act : {runtime_copies, async_copies, driver_copies, symbol_copies, strided_copies, waits, allocations}) {
        act(stage);
    }
}

}  // namespace

Scenes call_scenes() {
    return {
        {"copies", "a small and a large copy in each direction, then a fill", copies},
        {"copy-fallback", "a large copy to the device and back", copy_fallback},
        {"calls", "each spelling of a copy, wait or allocation in a range of its own, behind N kernels", calls},
    };
}
