/* The many HIP calls that launch, copy, allocate and free, chosen by a statement's `via`. */
#include <string.h>

#include "script.h"

#define BUFFER_BYTES (64 << 20)
/* Calls the function if `via` names it. */
#define SPELLING(name, ...)                                                                                            \
    if (strcmp(via, #name) == 0) return name(__VA_ARGS__)

static struct buffer {
    const char *name;
    void *memory;
} buffers[] = {{"device", NULL}, {"managed", NULL}, {"pinned", NULL}, {"registered", NULL}, {"pageable", NULL}};

static _Noreturn void unknown(const char *via) { sim_die("script: via=%s is not a call for that command", via); }

static void *buffer(const char *name) {
    struct buffer *found = buffers;
    while (strcmp(found->name, name) != 0) {
        if (++found == buffers + SIM_LENGTH(buffers)) sim_die("script: there is no memory of the kind \"%s\"", name);
    }
    if (found->memory) return found->memory;
    if (strcmp(name, "device") == 0) {
        MUST(hipMalloc(&found->memory, BUFFER_BYTES));
    } else if (strcmp(name, "managed") == 0) {
        MUST(hipMallocManaged(&found->memory, BUFFER_BYTES, hipMemAttachGlobal));
    } else if (strcmp(name, "pinned") == 0) {
        MUST(hipHostMalloc(&found->memory, BUFFER_BYTES, 0));
    } else {
        found->memory = sim_allocate(BUFFER_BYTES);
        if (strcmp(name, "registered") == 0) MUST(hipHostRegister(found->memory, BUFFER_BYTES, 0));
    }
    return found->memory;
}

void prepare_buffers(const statement_t *statement) {
    for (; statement; statement = statement->next) {
        prepare_buffers(statement->block);
        if (strcmp(statement->words[0], "copy") != 0) continue;
        buffer(word(statement, 1, NULL));
        buffer(word(statement, 2, NULL));
    }
}

static hipError_t launch_via(const char *via, hipFunction_t function, unsigned blocks, unsigned threads,
                             hipStream_t stream) {
    dim3 grid = {blocks, 1, 1}, group = {threads, 1, 1};
    SPELLING(hipLaunchKernel, function, grid, group, NULL, 0, stream);
    SPELLING(hipLaunchKernel_spt, function, grid, group, NULL, 0, stream);
    SPELLING(hipLaunchCooperativeKernel, function, grid, group, NULL, 0, stream);
    SPELLING(hipModuleLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0, stream, NULL, NULL);
    SPELLING(hipExtModuleLaunchKernel, function, blocks * threads, 1, 1, threads, 1, 1, 0, stream, NULL, NULL, NULL,
             NULL, 0);
    unknown(via);
}

void launch_as_told(const statement_t *statement, hipStream_t stream) {
    hipFunction_t function = kernel(word(statement, 1, "add"));
    const char *via = option(statement, "via", "hipLaunchKernel");
    unsigned blocks = (unsigned)number_option(statement, "blocks", "4");
    unsigned threads = (unsigned)number_option(statement, "threads", "256");
    if (option(statement, "scratch", NULL))
        function->scratch_bytes = (uint32_t)number_option(statement, "scratch", NULL);
    if (option(statement, "us", NULL)) function->duration_us = number_option(statement, "us", NULL);
    for (uint64_t left = number(statement, 2, "1"); left; left--) launch_via(via, function, blocks, threads, stream);
}

static hipError_t copy_via(const char *via, void *to, void *from, size_t bytes, hipMemcpyKind kind,
                           hipStream_t stream) {
    /* A symbol is the address of a host variable that stands for one on the device. */
    static char symbol;
    hipMemcpy3DParms box = {
        .srcPtr = {from, bytes, bytes, 1}, .dstPtr = {to, bytes, bytes, 1}, .extent = {bytes, 1, 1}, .kind = kind,
    };
    SPELLING(hipMemcpy, to, from, bytes, kind);
    SPELLING(hipMemcpy_spt, to, from, bytes, kind);
    SPELLING(hipMemcpyAsync, to, from, bytes, kind, stream);
    SPELLING(hipMemcpyAsync_spt, to, from, bytes, kind, stream);
    SPELLING(hipMemcpyWithStream, to, from, bytes, kind, stream);
    SPELLING(hipMemcpyHtoD, to, from, bytes);
    SPELLING(hipMemcpyDtoH, to, from, bytes);
    SPELLING(hipMemcpyDtoD, to, from, bytes);
    SPELLING(hipMemcpyHtoDAsync, to, from, bytes, stream);
    SPELLING(hipMemcpyDtoHAsync, to, from, bytes, stream);
    SPELLING(hipMemcpyDtoDAsync, to, from, bytes, stream);
    SPELLING(hipMemcpy2D, to, bytes, from, bytes, bytes, 1, kind);
    SPELLING(hipMemcpy2D_spt, to, bytes, from, bytes, bytes, 1, kind);
    SPELLING(hipMemcpy2DAsync, to, bytes, from, bytes, bytes, 1, kind, stream);
    SPELLING(hipMemcpy2DAsync_spt, to, bytes, from, bytes, bytes, 1, kind, stream);
    SPELLING(hipMemcpy3D, &box);
    SPELLING(hipMemcpy3DAsync, &box, stream);
    SPELLING(hipMemcpyPeer, to, 0, from, 0, bytes);
    SPELLING(hipMemcpyPeerAsync, to, 0, from, 0, bytes, stream);
    SPELLING(hipMemcpyToSymbol, &symbol, from, bytes, 0, kind);
    SPELLING(hipMemcpyToSymbolAsync, &symbol, from, bytes, 0, kind, stream);
    SPELLING(hipMemcpyFromSymbol, to, &symbol, bytes, 0, kind);
    SPELLING(hipMemcpyFromSymbolAsync, to, &symbol, bytes, 0, kind, stream);
    unknown(via);
}

void copy_as_told(const statement_t *statement, hipStream_t stream) {
    /* Inside the buffers, so that a tool must know their extent and not just their start. */
    char *from = (char *)buffer(word(statement, 1, NULL)) + 256, *to = (char *)buffer(word(statement, 2, NULL)) + 512;
    hipMemcpyKind kind = (sim_memory_at(from) == SIM_DEVICE) * 2 + (sim_memory_at(to) == SIM_DEVICE);
    if (option(statement, "kind", NULL)) kind = (hipMemcpyKind)number_option(statement, "kind", NULL);
    MUST(copy_via(option(statement, "via", "hipMemcpy"), to, from, number(statement, 3, "4"), kind, stream));
}

static hipError_t allocate_via(const char *via, void **pointer, size_t bytes, hipStream_t stream) {
    size_t pitch;
    SPELLING(hipMalloc, pointer, bytes);
    SPELLING(hipMallocAsync, pointer, bytes, stream);
    SPELLING(hipMallocManaged, pointer, bytes, hipMemAttachGlobal);
    SPELLING(hipMallocPitch, pointer, &pitch, bytes, 1);
    SPELLING(hipHostMalloc, pointer, bytes, 0);
    unknown(via);
}

void *allocate_as_told(const statement_t *statement, hipStream_t stream) {
    void *pointer;
    MUST(allocate_via(option(statement, "via", "hipMalloc"), &pointer, number(statement, 1, "4096"), stream));
    return pointer;
}

static hipError_t free_via(const char *via, void *pointer, hipStream_t stream) {
    SPELLING(hipFree, pointer);
    SPELLING(hipFreeAsync, pointer, stream);
    SPELLING(hipHostFree, pointer);
    unknown(via);
}

void free_as_told(const statement_t *statement, void *pointer, hipStream_t stream) {
    MUST(free_via(option(statement, "via", "hipFree"), pointer, stream));
}
