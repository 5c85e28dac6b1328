/* Allocations. All are host memory, remembered with the kind that they stand for.
 *
 * As in HSA, small ones are cut from blocks of 2 MiB that stay mapped, and a freed address is soon used again. */
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api.h"

#define BLOCK (2u << 20)
#define PITCH_UNIT 256
#define LARGEST_ALLOCATION (64ull << 30)

/* A stretch of addresses, which is used by one allocation after another. */
typedef struct chunk {
    char *start;
    size_t capacity;
    /* 0 while it is free. */
    size_t bytes;
    sim_memory_t kind;
    int gpu;
    /* From hipMallocAsync. It then stays mapped, and may be in use up to `freed_at`. */
    bool pooled;
    sim_mark_t freed_at;
    struct chunk *next;
} chunk_t;

/* These are behind `sim_lock`. */
static void *chunks;
/* By their number of pages. The first list has all large ones. */
static chunk_t *spares[BLOCK / SIM_PAGE];
static chunk_t *blocks;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static int compare(const void *first, const void *second) {
    const chunk_t *left = first, *right = second;
    if (WORD(left->start) < WORD(right->start)) return WORD(right->start) - WORD(left->start) < left->capacity ? 0 : -1;
    return WORD(left->start) - WORD(right->start) < right->capacity ? 0 : 1;
}

static chunk_t *chunk_at(const void *pointer, size_t bytes) {
    chunk_t **found = tfind(&(chunk_t){.start = (char *)pointer, .capacity = bytes}, &chunks, compare);
    return found ? *found : NULL;
}

static chunk_t *new_chunk(char *start, size_t capacity) {
    chunk_t *chunk = sim_allocate(sizeof *chunk);
    *chunk = (chunk_t){.start = start, .capacity = capacity};
    return chunk;
}

/* A block that no GPU can reach follows it. It maps a device file, by which a tool tells it from host memory. */
static char *map(size_t bytes) {
    int device = open("/dev/zero", O_RDWR | O_CLOEXEC);
    char *start = mmap(NULL, bytes + BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, device, 0);
    close(device);
    if (start == MAP_FAILED) sim_die("out of memory");
    return start;
}

static char *cut_from_block(size_t capacity) {
    if (!blocks || blocks->bytes + capacity > BLOCK) {
        chunk_t *block = new_chunk(map(BLOCK), BLOCK);
        block->next = blocks;
        blocks = block;
    }
    blocks->bytes += capacity;
    return blocks->start + blocks->bytes - capacity;
}

static chunk_t **spares_of(size_t capacity) { return &spares[capacity < BLOCK ? capacity / SIM_PAGE : 0]; }

static bool is_reusable(const chunk_t *chunk, const sim_stream_t *stream) {
    if (chunk->pooled != (stream != NULL)) return false;
    return !stream || chunk->freed_at.stream == stream || sim_query(chunk->freed_at) == hipSuccess;
}

/* `stream` is null unless the allocation is stream-ordered. */
static chunk_t *take_chunk(size_t bytes, const sim_stream_t *stream) {
    size_t capacity = round_up(bytes, bytes < BLOCK ? SIM_PAGE : BLOCK);
    chunk_t **link = spares_of(capacity);
    while (*link && ((*link)->capacity != capacity || !is_reusable(*link, stream))) link = &(*link)->next;
    chunk_t *chunk = *link;
    if (chunk) {
        *link = chunk->next;
        return chunk;
    }
    chunk = new_chunk(capacity < BLOCK ? cut_from_block(capacity) : map(capacity), capacity);
    chunk->pooled = stream != NULL;
    tsearch(chunk, &chunks, compare);
    return chunk;
}

sim_place_t sim_place_of(const void *pointer) {
    sim_place_t place = {.kind = SIM_PAGEABLE, .room = SIZE_MAX};
    pthread_mutex_lock(&sim_lock);
    const chunk_t *chunk = chunk_at(pointer, 1);
    size_t offset = chunk ? WORD(pointer) - WORD(chunk->start) : 0;
    if (chunk && offset < chunk->bytes) place = (sim_place_t){chunk->kind, chunk->gpu, offset, chunk->bytes - offset};
    pthread_mutex_unlock(&sim_lock);
    return place;
}

bool sim_is_mapped(const void *pointer) {
    pthread_mutex_lock(&sim_lock);
    const chunk_t *chunk = chunk_at(pointer, 1), *block = blocks;
    while (block && WORD(pointer) - WORD(block->start) >= BLOCK) block = block->next;
    bool mapped = block || (chunk && (chunk->bytes || chunk->pooled));
    pthread_mutex_unlock(&sim_lock);
    return mapped;
}

void sim_apply(const sim_effect_t *effect) {
    if (effect->kind == SIM_STORE) memcpy(effect->to, &effect->value, sizeof effect->value);
    for (size_t row = 0; row < effect->height; row++) {
        char *to = effect->to + row * effect->to_pitch;
        if (effect->kind != SIM_FILL) {
            memmove(to, effect->from + row * effect->from_pitch, effect->width);
        } else if (effect->value == (effect->value & 0xff) * 0x01010101u) {
            memset(to, (int)effect->value, effect->width);
        } else {
            for (size_t i = 0; i < effect->width; i++) to[i] = (char)(effect->value >> i % 4 * 8);
        }
    }
    if (effect->kind == SIM_MOVE_AND_FREE) free((char *)effect->from);
}

static hipError_t allocate(void **pointer, size_t bytes, sim_memory_t kind, const sim_stream_t *stream) {
    if (!pointer) return hipErrorInvalidValue;
    if (!stream && sim_breaks_captures()) return hipErrorStreamCaptureUnsupported;
    *pointer = NULL;
    if (!bytes) return hipSuccess;
    if (bytes > LARGEST_ALLOCATION) return hipErrorOutOfMemory;
    sim_hsa_call(SDK_KIND_HSA_AMD_EXT_API, OP_hsa_amd_memory_pool_allocate);
    pthread_mutex_lock(&sim_lock);
    chunk_t *chunk = take_chunk(bytes, stream);
    chunk->bytes = bytes;
    chunk->kind = kind;
    chunk->gpu = stream ? stream->gpu : sim_device;
    pthread_mutex_unlock(&sim_lock);
    *pointer = chunk->start;
    return hipSuccess;
}

/* The live allocation or registration that holds the address, or null. HIP frees all of it, even from its middle. */
static chunk_t *holding(const void *pointer, bool registered) {
    pthread_mutex_lock(&sim_lock);
    chunk_t *chunk = chunk_at(pointer, 1);
    bool found = chunk && WORD(pointer) - WORD(chunk->start) < chunk->bytes &&
                 (chunk->kind == SIM_REGISTERED) == registered;
    pthread_mutex_unlock(&sim_lock);
    return found ? chunk : NULL;
}

/* Only stream-ordered memory is freed without a wait for its GPU. */
static hipError_t release(void *pointer, const sim_stream_t *stream) {
    if (!stream && sim_breaks_captures()) return hipErrorStreamCaptureUnsupported;
    if (!pointer) return hipSuccess;
    chunk_t *chunk = holding(pointer, false);
    if (!chunk) return hipErrorInvalidValue;
    hipError_t result = chunk->pooled ? hipSuccess : sim_wait_for_device(chunk->gpu);
    pthread_mutex_lock(&sim_lock);
    if (chunk->bytes) {
        if (chunk->capacity >= BLOCK && !chunk->pooled) madvise(chunk->start, chunk->capacity, MADV_DONTNEED);
        chunk->bytes = 0;
        chunk->freed_at = sim_mark(stream ? stream : &sim_null_streams[chunk->gpu]);
        chunk->next = *spares_of(chunk->capacity);
        *spares_of(chunk->capacity) = chunk;
    } else {
        result = hipErrorInvalidValue;
    }
    pthread_mutex_unlock(&sim_lock);
    return result;
}

#define NEW_MEMORY (void **, pointer), (size_t, bytes)

HIP_API(hipMalloc, NEW_MEMORY) { return allocate(pointer, bytes, SIM_DEVICE, NULL); }

HIP_API(hipMallocManaged, NEW_MEMORY, (unsigned, flags)) { return allocate(pointer, bytes, SIM_MANAGED, NULL); }

HIP_API(hipHostMalloc, NEW_MEMORY, (unsigned, flags)) { return allocate(pointer, bytes, SIM_PINNED, NULL); }

HIP_API(hipMallocPitch, (void **, pointer), (size_t *, pitch), (size_t, width), (size_t, height)) {
    if (!pitch) return hipErrorInvalidValue;
    *pitch = round_up(width, PITCH_UNIT);
    return allocate(pointer, *pitch * height, SIM_DEVICE, NULL);
}

HIP_API(hipFree, (void *, pointer)) { return release(pointer, NULL); }

HIP_API(hipHostFree, (void *, pointer)) { return release(pointer, NULL); }

/* Memory that a graph allocates keeps its address, and stays mapped between replays. */
HIP_API(hipMallocAsync, NEW_MEMORY, STREAM) {
    RESOLVE_STREAM(allocate(pointer, bytes, SIM_DEVICE, sim_stream(NULL)));
    hipError_t error = sim_issue(stream, &(sim_node_t){0});
    return error ? error : allocate(pointer, bytes, SIM_DEVICE, stream);
}

HIP_API(hipFreeAsync, (void *, pointer), STREAM) {
    RESOLVE_STREAM(release(pointer, sim_stream(NULL)));
    return stream->capture ? sim_issue(stream, &(sim_node_t){0}) : release(pointer, stream);
}

HIP_API(hipHostRegister, (void *, pointer), (size_t, bytes), (unsigned, flags)) {
    if (!pointer || !bytes) return hipErrorInvalidValue;
    pthread_mutex_lock(&sim_lock);
    if (!chunk_at(pointer, bytes)) {
        chunk_t *chunk = new_chunk(pointer, bytes);
        chunk->bytes = bytes;
        chunk->kind = SIM_REGISTERED;
        chunk->gpu = sim_device;
        tsearch(chunk, &chunks, compare);
    }
    pthread_mutex_unlock(&sim_lock);
    return hipSuccess;
}

HIP_API(hipHostUnregister, (void *, pointer)) {
    if (!pointer) return hipErrorInvalidValue;
    chunk_t *chunk = holding(pointer, true);
    if (!chunk) return hipErrorHostMemoryNotRegistered;
    hipError_t result = sim_wait_for_device(chunk->gpu);
    pthread_mutex_lock(&sim_lock);
    tdelete(chunk, &chunks, compare);
    pthread_mutex_unlock(&sim_lock);
    free(chunk);
    return result;
}
