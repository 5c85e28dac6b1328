/* Copies and fills. As in HIP, the pointers decide the direction and the waiting, whatever `kind` says. */
#include <string.h>

#include "api.h"

/* Smaller copies run as a kernel and leave no copy record. */
#define SMALLEST_DMA_BYTES 65536
/* An asynchronous copy of up to this much from pageable memory is staged, and returns at once. */
#define LARGEST_STAGED_BYTES 65536

typedef enum { ASYNC, BLOCKING } manner_t;
/* A symbol is the host variable that stands for one on the device. */
typedef enum { NO_SYMBOL, TO_SYMBOL, FROM_SYMBOL } symbol_t;

static void run_helper(sim_stream_t *stream, sim_kernel_t *helper, sim_effect_t effect) {
    sim_run_kernel(stream, &(sim_node_t){.effect = effect, .launch = {helper, {512, 1, 1}, {512, 1, 1}, 0}});
}

static void run_dma(sim_stream_t *stream, bool upload, sim_effect_t effect) {
    bool seems_upload = upload != sim_fault_next(FAULT_flip_copy);
    sim_work_t work = {
        .is_copy = true, .gpu = stream->gpu, .hangs = sim_fault_next(FAULT_hang_copy), .effect = effect,
        .copy = {seems_upload ? SDK_OP_COPY_HOST_TO_DEVICE : SDK_OP_COPY_DEVICE_TO_HOST, effect.width * effect.height,
                 WORD(effect.to), WORD(effect.from)},
    };
    sim_hsa_call(SDK_KIND_HSA_AMD_EXT_API, OP_hsa_amd_memory_async_copy_on_engine);
    work.signal = sim_hsa_start_copy(effect.to, effect.from, effect.width * effect.height);
    if (work.signal) {
        sim_run_on(stream, &work);
        return;
    }
    /* The engine refuses, after tools have heard of the start, and HIP does the copy with a kernel. */
    work.watched = true;
    sim_copy_enter(&work);
    run_helper(stream, sim_copy_kernel, effect);
}

/* Reads the source now, so that the program may change it as soon as the call returns. */
static sim_effect_t staged(sim_effect_t effect) {
    sim_effect_t staging = effect;
    staging.to = sim_allocate(effect.width * effect.height);
    staging.to_pitch = effect.width;
    sim_apply(&staging);
    effect.kind = SIM_MOVE_AND_FREE;
    effect.from = staging.to;
    effect.from_pitch = effect.width;
    return effect;
}

static hipError_t run_copy(sim_stream_t *stream, const sim_node_t *node) {
    bool upload = node->copy.to >= SIM_MANAGED, download = node->copy.from >= SIM_MANAGED;
    if (!upload && !download) {
        hipError_t error = sim_wait_for_stream(stream);
        if (!error) sim_apply(&node->effect);
        return error;
    }
    sim_effect_t effect = node->copy.from == SIM_PAGEABLE && !node->copy.waits ? staged(node->effect) : node->effect;
    if (upload != download && effect.width * effect.height >= SMALLEST_DMA_BYTES) {
        run_dma(stream, upload, effect);
    } else {
        run_helper(stream, sim_copy_kernel, effect);
    }
    return node->copy.waits ? sim_wait_for_stream(stream) : sim_sticky_error;
}

static bool waits(sim_place_t to, sim_place_t from, size_t bytes, manner_t manner) {
    if (to.kind == SIM_DEVICE && from.kind == SIM_DEVICE) return manner == BLOCKING && to.gpu != from.gpu;
    if (manner == BLOCKING || to.kind == SIM_PAGEABLE) return true;
    if (from.kind == SIM_MANAGED) return to.kind != SIM_DEVICE;
    return from.kind == SIM_PAGEABLE && bytes > LARGEST_STAGED_BYTES;
}

static bool fits(sim_place_t place, size_t width, size_t height, size_t pitch) {
    return width <= place.room && height - 1 <= (place.room - width) / pitch;
}

static char *corner(hipPitchedPtr memory, hipPos at) {
    return (char *)memory.ptr + (at.z * memory.ysize + at.y) * memory.pitch + at.x;
}

static hipError_t describe(sim_node_t *node, const hipMemcpy3DParms *box, manner_t manner, symbol_t symbol) {
    *node = (sim_node_t){0};
    if (!box) return hipErrorInvalidValue;
    hipExtent size = box->extent;
    if (!size.width || !size.height || !size.depth) return hipSuccess;
    if (!box->dstPtr.ptr || !box->srcPtr.ptr) return hipErrorInvalidValue;
    if (size.width > box->dstPtr.pitch || size.width > box->srcPtr.pitch) return hipErrorInvalidPitchValue;
    bool slices_adjoin = box->dstPtr.ysize == size.height && box->srcPtr.ysize == size.height;
    if (size.depth > 1 && !slices_adjoin) return hipErrorNotSupported;
    sim_effect_t move = {
        .kind = SIM_MOVE, .to = corner(box->dstPtr, box->dstPos), .from = corner(box->srcPtr, box->srcPos),
        .width = size.width, .height = size.height * size.depth,
        .to_pitch = box->dstPtr.pitch, .from_pitch = box->srcPtr.pitch,
    };
    sim_place_t variable = {SIM_DEVICE, sim_device, 0, SIZE_MAX};
    sim_place_t to = symbol == TO_SYMBOL ? variable : sim_place_of(move.to);
    sim_place_t from = symbol == FROM_SYMBOL ? variable : sim_place_of(move.from);
    if (!fits(to, move.width, move.height, move.to_pitch) || !fits(from, move.width, move.height, move.from_pitch))
        return hipErrorInvalidValue;
    /* HIP takes freed memory for pageable, and notices only if neither end is its own. */
    bool names_device = box->kind != hipMemcpyHostToHost && box->kind != hipMemcpyDefault;
    if (to.kind == SIM_PAGEABLE && from.kind == SIM_PAGEABLE && names_device) return hipErrorInvalidValue;
    bool blocks = waits(to, from, move.width * move.height, manner);
    *node = (sim_node_t){.run = run_copy, .effect = move, .copy = {to.kind, from.kind, blocks}};
    return hipSuccess;
}

hipError_t sim_copy_node(sim_node_t *node, const hipMemcpy3DParms *box) {
    return describe(node, box, ASYNC, NO_SYMBOL);
}

static hipError_t copy_box(const hipMemcpy3DParms *box, hipStream_t handle, manner_t manner, symbol_t symbol) {
    sim_node_t node;
    RESOLVE_STREAM(sim_crash());
    hipError_t error = describe(&node, box, manner, symbol);
    return error || !node.run ? error : sim_issue(stream, &node);
}

static hipError_t copy(hipMemcpy3DParms box, hipStream_t handle, manner_t manner) {
    return copy_box(&box, handle, manner, NO_SYMBOL);
}

#define KIND (hipMemcpyKind, kind)
#define LINEAR (void *, to), (const void *, from), (size_t, bytes)
#define LINE(kind) sim_rows(to, bytes, from, bytes, bytes, 1, kind)

HIP_API(hipMemcpy, LINEAR, KIND) { return copy(LINE(kind), NULL, BLOCKING); }
HIP_API(hipMemcpy_spt, LINEAR, KIND) { return copy(LINE(kind), hipStreamPerThread, BLOCKING); }
HIP_API(hipMemcpyAsync, LINEAR, KIND, STREAM) { return copy(LINE(kind), handle, ASYNC); }
HIP_API(hipMemcpyAsync_spt, LINEAR, KIND, STREAM) { return copy(LINE(kind), sim_per_thread(handle), ASYNC); }
HIP_API(hipMemcpyWithStream, LINEAR, KIND, STREAM) { return copy(LINE(kind), handle, BLOCKING); }

HIP_API(hipMemcpyHtoD, LINEAR) { return copy(LINE(hipMemcpyHostToDevice), NULL, BLOCKING); }
HIP_API(hipMemcpyDtoH, LINEAR) { return copy(LINE(hipMemcpyDeviceToHost), NULL, BLOCKING); }
HIP_API(hipMemcpyDtoD, LINEAR) { return copy(LINE(hipMemcpyDeviceToDevice), NULL, BLOCKING); }
HIP_API(hipMemcpyHtoDAsync, LINEAR, STREAM) { return copy(LINE(hipMemcpyHostToDevice), handle, ASYNC); }
HIP_API(hipMemcpyDtoHAsync, LINEAR, STREAM) { return copy(LINE(hipMemcpyDeviceToHost), handle, ASYNC); }
HIP_API(hipMemcpyDtoDAsync, LINEAR, STREAM) { return copy(LINE(hipMemcpyDeviceToDevice), handle, ASYNC); }

#define PLANAR                                                                                                         \
    (void *, to), (size_t, to_pitch), (const void *, from), (size_t, from_pitch), (size_t, width),                     \
        (size_t, height), KIND
#define PLANE sim_rows(to, to_pitch, from, from_pitch, width, height, kind)

HIP_API(hipMemcpy2D, PLANAR) { return copy(PLANE, NULL, BLOCKING); }
HIP_API(hipMemcpy2D_spt, PLANAR) { return copy(PLANE, hipStreamPerThread, BLOCKING); }
HIP_API(hipMemcpy2DAsync, PLANAR, STREAM) { return copy(PLANE, handle, ASYNC); }
HIP_API(hipMemcpy2DAsync_spt, PLANAR, STREAM) { return copy(PLANE, sim_per_thread(handle), ASYNC); }

HIP_API(hipMemcpy3D, (const hipMemcpy3DParms *, box)) { return copy_box(box, NULL, BLOCKING, NO_SYMBOL); }
HIP_API(hipMemcpy3DAsync, (const hipMemcpy3DParms *, box), STREAM) { return copy_box(box, handle, ASYNC, NO_SYMBOL); }

#define PEER (void *, to), (int, to_device), (const void *, from), (int, from_device), (size_t, bytes)

HIP_API(hipMemcpyPeer, PEER) { return copy(LINE(hipMemcpyDeviceToDevice), NULL, BLOCKING); }
HIP_API(hipMemcpyPeerAsync, PEER, STREAM) { return copy(LINE(hipMemcpyDeviceToDevice), handle, ASYNC); }

static hipError_t copy_symbol(hipMemcpy3DParms box, symbol_t symbol, size_t offset, hipStream_t handle,
                              manner_t manner) {
    (symbol == TO_SYMBOL ? &box.dstPos : &box.srcPos)->x = offset;
    return copy_box(&box, handle, manner, symbol);
}

#define SYMBOL(to_type) (to_type, to), (const void *, from), (size_t, bytes), (size_t, offset), KIND
#define SYMBOL_LINE sim_rows((void *)to, bytes, from, bytes, bytes, 1, kind)

HIP_API(hipMemcpyToSymbol, SYMBOL(const void *)) { return copy_symbol(SYMBOL_LINE, TO_SYMBOL, offset, NULL, BLOCKING); }
HIP_API(hipMemcpyFromSymbol, SYMBOL(void *)) { return copy_symbol(SYMBOL_LINE, FROM_SYMBOL, offset, NULL, BLOCKING); }

HIP_API(hipMemcpyToSymbolAsync, SYMBOL(const void *), STREAM) {
    return copy_symbol(SYMBOL_LINE, TO_SYMBOL, offset, handle, ASYNC);
}

HIP_API(hipMemcpyFromSymbolAsync, SYMBOL(void *), STREAM) {
    return copy_symbol(SYMBOL_LINE, FROM_SYMBOL, offset, handle, ASYNC);
}

static hipError_t run_fill(sim_stream_t *stream, const sim_node_t *node) {
    run_helper(stream, sim_fill_kernel, node->effect);
    return sim_sticky_error;
}

hipError_t sim_fill_node(sim_node_t *node, const hipMemsetParams *fill) {
    static const uint32_t repeaters[] = {[1] = 0x01010101, [2] = 0x00010001, [4] = 1};
    if (!fill || fill->elementSize >= SIM_LENGTH(repeaters) || !repeaters[fill->elementSize])
        return hipErrorInvalidValue;
    size_t width = fill->width * fill->elementSize, pitch = fill->height > 1 ? fill->pitch : width;
    sim_place_t place = sim_place_of(fill->dst);
    if (!width || !fill->height || pitch < width) return hipErrorInvalidValue;
    if (place.kind == SIM_PAGEABLE || !fits(place, width, fill->height, pitch)) return hipErrorInvalidValue;
    uint32_t element = fill->value & UINT32_MAX >> (32 - 8 * fill->elementSize);
    *node = (sim_node_t){
        .run = run_fill,
        .effect = {.kind = SIM_FILL, .value = element * repeaters[fill->elementSize], .to = fill->dst, .width = width,
                   .height = fill->height, .to_pitch = pitch},
    };
    return hipSuccess;
}

static hipError_t fill(void *to, int value, size_t bytes, hipStream_t handle, manner_t manner) {
    sim_node_t node;
    RESOLVE_STREAM(sim_crash());
    if (!bytes) return hipSuccess;
    hipError_t error = sim_fill_node(&node, &(hipMemsetParams){to, 1, 1, bytes, (unsigned)value, bytes});
    if (error || (error = sim_issue(stream, &node))) return error;
    sim_place_t place = sim_place_of(to);
    return manner == BLOCKING && (place.offset || place.kind != SIM_DEVICE) ? sim_wait_for_stream(stream) : hipSuccess;
}

#define FILL (void *, to), (int, value), (size_t, bytes)

HIP_API(hipMemset, FILL) { return fill(to, value, bytes, NULL, BLOCKING); }
HIP_API(hipMemsetAsync, FILL, STREAM) { return fill(to, value, bytes, handle, ASYNC); }
