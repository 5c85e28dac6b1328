/* Allocations. All are host memory, remembered with the kind that they stand for. */
#include <stdlib.h>

#include "runtime.h"

#define ALIGNMENT 256

typedef struct allocation {
    uintptr_t start;
    size_t bytes;
    sim_memory_t kind;
    struct allocation *next;
} allocation_t;

static allocation_t *allocations;

static size_t aligned(size_t bytes) { return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

static void remember(void *pointer, size_t bytes, sim_memory_t kind) {
    allocation_t *allocation = sim_allocate(sizeof *allocation);
    pthread_mutex_lock(&sim_lock);
    *allocation = (allocation_t){(uintptr_t)pointer, bytes, kind, allocations};
    allocations = allocation;
    pthread_mutex_unlock(&sim_lock);
}

static bool forget(void *pointer) {
    pthread_mutex_lock(&sim_lock);
    allocation_t **link = &allocations;
    while (*link && (*link)->start != (uintptr_t)pointer) link = &(*link)->next;
    allocation_t *found = *link;
    if (found) *link = found->next;
    pthread_mutex_unlock(&sim_lock);
    if (!found) return false;
    free(found);
    return true;
}

sim_memory_t sim_memory_at(const void *pointer) {
    pthread_mutex_lock(&sim_lock);
    const allocation_t *found = allocations;
    while (found && (uintptr_t)pointer - found->start >= found->bytes) found = found->next;
    sim_memory_t kind = found ? found->kind : SIM_PAGEABLE;
    pthread_mutex_unlock(&sim_lock);
    return kind;
}

static hipError_t allocate(void **pointer, size_t bytes, sim_memory_t kind) {
    *pointer = NULL;
    if (!bytes) return hipSuccess;
    sim_hsa_call(SDK_KIND_HSA_AMD_EXT_API, OP_hsa_amd_memory_pool_allocate);
    if (posix_memalign(pointer, ALIGNMENT, bytes) != 0) return hipErrorOutOfMemory;
    remember(*pointer, bytes, kind);
    return hipSuccess;
}

static hipError_t release(void *pointer, bool waits) {
    if (!pointer) return hipSuccess;
    if (!forget(pointer)) return hipErrorInvalidValue;
    hipError_t result = waits ? sim_wait(sim_device, sim_last_ticket(sim_device)) : hipSuccess;
    free(pointer);
    return result;
}

hipError_t hipMalloc(void **pointer, size_t bytes) {
    ENTER(hipMalloc, WORD(pointer), bytes);
    return LEAVE(allocate(pointer, bytes, SIM_DEVICE));
}

hipError_t hipMallocAsync(void **pointer, size_t bytes, hipStream_t stream) {
    ENTER(hipMallocAsync, WORD(pointer), bytes, WORD(stream));
    return LEAVE(allocate(pointer, bytes, SIM_DEVICE));
}

hipError_t hipMallocManaged(void **pointer, size_t bytes, unsigned flags) {
    ENTER(hipMallocManaged, WORD(pointer), bytes, HALF(flags));
    return LEAVE(allocate(pointer, bytes, SIM_DEVICE));
}

hipError_t hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    ENTER(hipMallocPitch, WORD(pointer), WORD(pitch), width, height);
    *pitch = aligned(width);
    return LEAVE(allocate(pointer, *pitch * height, SIM_DEVICE));
}

hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags) {
    ENTER(hipHostMalloc, WORD(pointer), bytes, HALF(flags));
    return LEAVE(allocate(pointer, bytes, SIM_PINNED));
}

hipError_t hipHostRegister(void *pointer, size_t bytes, unsigned flags) {
    ENTER(hipHostRegister, WORD(pointer), bytes, HALF(flags));
    remember(pointer, bytes, SIM_PINNED);
    return LEAVE(hipSuccess);
}

hipError_t hipHostUnregister(void *pointer) {
    ENTER(hipHostUnregister, WORD(pointer));
    return LEAVE(forget(pointer) ? hipSuccess : hipErrorInvalidValue);
}

hipError_t hipFree(void *pointer) {
    ENTER(hipFree, WORD(pointer));
    return LEAVE(release(pointer, true));
}

hipError_t hipFreeAsync(void *pointer, hipStream_t stream) {
    ENTER(hipFreeAsync, WORD(pointer), WORD(stream));
    return LEAVE(release(pointer, false));
}

hipError_t hipHostFree(void *pointer) {
    ENTER(hipHostFree, WORD(pointer));
    return LEAVE(release(pointer, true));
}
