/* Copies and fills. As in HIP, the pointers decide the direction and the waiting, whatever `kind` says. */
#include "runtime.h"

/* Smaller copies run as a kernel and leave no copy record. */
#define SMALLEST_DMA_BYTES 65536
/* An asynchronous copy of up to this much from pageable memory is staged, and returns at once. */
#define LARGEST_STAGED_BYTES 65536

typedef enum { ASYNC, BLOCKING } manner_t;

static void run_helper(sim_stream_t *stream, sim_kernel_t *helper) {
    sim_run_kernel(stream, helper, (dim3){512, 1, 1}, (dim3){512, 1, 1}, 0);
}

static void run_dma(sim_stream_t *stream, sim_copy_t copy) {
    sim_work_t work = {.is_copy = true, .gpu = stream->gpu, .copy = copy};
    sim_hsa_call(SDK_KIND_HSA_AMD_EXT_API, OP_hsa_amd_memory_async_copy_on_engine);
    if (!sim_fault_next(FAULT_copy_fallback)) {
        sim_run_on(stream, work);
        return;
    }
    /* The engine refuses, after tools have heard of the start, and HIP does the copy with a kernel. */
    work.watched = true;
    sim_copy_enter(&work);
    run_helper(stream, sim_copy_kernel);
}

static bool waits(sim_memory_t to, sim_memory_t from, size_t bytes, manner_t manner) {
    if (to == SIM_DEVICE && from == SIM_DEVICE) return false;
    return manner == BLOCKING || to == SIM_PAGEABLE || (from == SIM_PAGEABLE && bytes > LARGEST_STAGED_BYTES);
}

/* A null pointer stands for a symbol, which is on the device. */
static hipError_t copy(const void *to, const void *from, size_t bytes, hipStream_t handle, manner_t manner) {
    if (!bytes) return hipSuccess;
    sim_stream_t *stream = sim_stream(handle);
    sim_memory_t target = to ? sim_memory_at(to) : SIM_DEVICE, source = from ? sim_memory_at(from) : SIM_DEVICE;
    bool upload = target == SIM_DEVICE, download = source == SIM_DEVICE;
    if (upload != download && bytes >= SMALLEST_DMA_BYTES) {
        bool seems_upload = upload != sim_fault_next(FAULT_flip_copy);
        sdk_operation_t direction = seems_upload ? SDK_OP_COPY_HOST_TO_DEVICE : SDK_OP_COPY_DEVICE_TO_HOST;
        run_dma(stream, (sim_copy_t){direction, bytes, WORD(to), WORD(from)});
    } else if (upload || download) {
        run_helper(stream, sim_copy_kernel);
    }
    return !stream->capture && waits(target, source, bytes, manner) ? sim_wait_for_stream(stream) : sim_sticky_error;
}

static hipStream_t per_thread(hipStream_t stream) { return stream ? stream : hipStreamPerThread; }

#define UNWRAP(...) __VA_ARGS__
#define DEFINE(name, parameters, words, body)                                                                          \
    hipError_t name parameters {                                                                                       \
        ENTER(name, UNWRAP words);                                                                                     \
        return LEAVE(body);                                                                                            \
    }

/* The words of the parameter lists in the header. */
#define LINEAR WORD(to), WORD(from), bytes
#define PLANAR WORD(to), to_pitch, WORD(from), from_pitch, width, height
#define PEER WORD(to), HALF(to_device), WORD(from), HALF(from_device), bytes
#define KIND hipMemcpyKind kind

DEFINE(hipMemcpy, (SIM_COPY, KIND), (LINEAR, HALF(kind)), copy(to, from, bytes, NULL, BLOCKING))
DEFINE(hipMemcpy_spt, (SIM_COPY, KIND), (LINEAR, HALF(kind)), copy(to, from, bytes, hipStreamPerThread, BLOCKING))
DEFINE(hipMemcpyAsync, (SIM_COPY, KIND, SIM_STREAM), (LINEAR, HALF(kind), WORD(stream)),
       copy(to, from, bytes, stream, ASYNC))
DEFINE(hipMemcpyAsync_spt, (SIM_COPY, KIND, SIM_STREAM), (LINEAR, HALF(kind), WORD(stream)),
       copy(to, from, bytes, per_thread(stream), ASYNC))
DEFINE(hipMemcpyWithStream, (SIM_COPY, KIND, SIM_STREAM), (LINEAR, HALF(kind), WORD(stream)),
       copy(to, from, bytes, stream, BLOCKING))

DEFINE(hipMemcpyHtoD, (SIM_COPY), (LINEAR), copy(to, from, bytes, NULL, BLOCKING))
DEFINE(hipMemcpyDtoH, (SIM_COPY), (LINEAR), copy(to, from, bytes, NULL, BLOCKING))
DEFINE(hipMemcpyDtoD, (SIM_COPY), (LINEAR), copy(to, from, bytes, NULL, BLOCKING))
DEFINE(hipMemcpyHtoDAsync, (SIM_COPY, SIM_STREAM), (LINEAR, WORD(stream)), copy(to, from, bytes, stream, ASYNC))
DEFINE(hipMemcpyDtoHAsync, (SIM_COPY, SIM_STREAM), (LINEAR, WORD(stream)), copy(to, from, bytes, stream, ASYNC))
DEFINE(hipMemcpyDtoDAsync, (SIM_COPY, SIM_STREAM), (LINEAR, WORD(stream)), copy(to, from, bytes, stream, ASYNC))

DEFINE(hipMemcpy2D, (SIM_COPY_2D, KIND), (PLANAR, HALF(kind)), copy(to, from, width * height, NULL, BLOCKING))
DEFINE(hipMemcpy2D_spt, (SIM_COPY_2D, KIND), (PLANAR, HALF(kind)),
       copy(to, from, width * height, hipStreamPerThread, BLOCKING))
DEFINE(hipMemcpy2DAsync, (SIM_COPY_2D, KIND, SIM_STREAM), (PLANAR, HALF(kind), WORD(stream)),
       copy(to, from, width * height, stream, ASYNC))
DEFINE(hipMemcpy2DAsync_spt, (SIM_COPY_2D, KIND, SIM_STREAM), (PLANAR, HALF(kind), WORD(stream)),
       copy(to, from, width * height, per_thread(stream), ASYNC))

static hipError_t copy_box(const hipMemcpy3DParms *box, hipStream_t stream, manner_t manner) {
    size_t bytes = box->extent.width * box->extent.height * box->extent.depth;
    return copy(box->dstPtr.ptr, box->srcPtr.ptr, bytes, stream, manner);
}

DEFINE(hipMemcpy3D, (const hipMemcpy3DParms *box), (WORD(box)), copy_box(box, NULL, BLOCKING))
DEFINE(hipMemcpy3DAsync, (const hipMemcpy3DParms *box, SIM_STREAM), (WORD(box), WORD(stream)),
       copy_box(box, stream, ASYNC))

DEFINE(hipMemcpyPeer, (SIM_COPY_PEER), (PEER), copy(to, from, bytes, NULL, BLOCKING))
DEFINE(hipMemcpyPeerAsync, (SIM_COPY_PEER, SIM_STREAM), (PEER, WORD(stream)), copy(to, from, bytes, stream, ASYNC))

DEFINE(hipMemcpyToSymbol, (SIM_TO_SYMBOL, KIND), (LINEAR, offset, HALF(kind)), copy(NULL, from, bytes, NULL, BLOCKING))
DEFINE(hipMemcpyToSymbolAsync, (SIM_TO_SYMBOL, KIND, SIM_STREAM), (LINEAR, offset, HALF(kind), WORD(stream)),
       copy(NULL, from, bytes, stream, ASYNC))
DEFINE(hipMemcpyFromSymbol, (SIM_FROM_SYMBOL, KIND), (LINEAR, offset, HALF(kind)),
       copy(to, NULL, bytes, NULL, BLOCKING))
DEFINE(hipMemcpyFromSymbolAsync, (SIM_FROM_SYMBOL, KIND, SIM_STREAM), (LINEAR, offset, HALF(kind), WORD(stream)),
       copy(to, NULL, bytes, stream, ASYNC))

static hipError_t fill(size_t bytes, hipStream_t handle) {
    sim_stream_t *stream = sim_stream(handle);
    if (bytes) run_helper(stream, sim_fill_kernel);
    return sim_sticky_error;
}

DEFINE(hipMemset, (void *to, int value, size_t bytes), (WORD(to), HALF(value), bytes), fill(bytes, NULL))
DEFINE(hipMemsetAsync, (void *to, int value, size_t bytes, SIM_STREAM), (WORD(to), HALF(value), bytes, WORD(stream)),
       fill(bytes, stream))
