/* The stand-ins for HIP and HSA, and the GPUs beneath them. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "../include/hip/hip_runtime_api.h"
#include "../sdk/sdk.h"

/* ---- gpu.c ---- */

/* A place in one GPU's order of work, from 1. */
typedef uint64_t sim_ticket_t;

/* Makes the callbacks of its start, and waits if the GPU's queue is full. */
sim_ticket_t sim_submit(sim_work_t *work);
sim_ticket_t sim_last_ticket(int gpu);
/* These two follow the GPU, so tools may not have heard of the completion yet. */
hipError_t sim_wait(int gpu, sim_ticket_t ticket);
hipError_t sim_poll(int gpu, sim_ticket_t ticket);
/* The SDK's wait, until tools have heard of all that they were watching. */
void sim_drain_gpus(void);
void sim_reset_gpus_after_fork(void);
/* Set for good by a memory fault. */
extern _Atomic hipError_t sim_sticky_error;

/* ---- code.c ---- */

typedef struct sim_module sim_module_t;
typedef struct sim_kernel sim_kernel_t;

struct sim_kernel {
    const void *address;
    /* Ends in ".kd". */
    char *symbol;
    sim_module_t *module;
    sim_kernel_t *next_in_module, *next_in_bucket;
    uint32_t scratch_bytes;
    uint64_t duration_us;
    /* 0 until it is loaded on that GPU. */
    _Atomic uint64_t ids[SIM_MAX_GPUS];
};

extern sim_kernel_t *sim_copy_kernel, *sim_fill_kernel;

/* `address` is a host function, or a kernel itself. */
sim_kernel_t *sim_kernel_at(const void *address);
/* Loads its code object if need be. */
uint64_t sim_kernel_id(sim_kernel_t *kernel, int gpu);
/* HIP loads its own kernels when it first makes a queue on a GPU. */
void sim_load_helpers(int gpu);
/* Tells `contexts` of all loaded code. */
void sim_announce_code(sim_contexts_t contexts, sdk_phase_t phase);
void sim_announce_code_object(sim_contexts_t contexts, sdk_phase_t phase, int gpu, uint64_t id, const char *uri);
void sim_announce_symbol(sim_contexts_t contexts, sdk_phase_t phase, uint64_t code_object, uint64_t id,
                         const char *symbol);

/* ---- symbols.c ---- */

/* The symbol of the function at `address`, to be freed; null if its file is stripped. */
char *sim_symbol_at(const void *address);

/* ---- hsa.c ---- */

/* Makes the callbacks of an HSA call that HIP would make here. */
void sim_hsa_call(sdk_kind_t kind, sdk_operation_t operation);
void sim_raise_memory_fault(int gpu);

/* ---- hip.c ---- */

typedef struct {
    sim_call_t call;
    sdk_hip_data_t data;
} sim_hip_call_t;

extern _Thread_local int sim_device;

void sim_hip_enter(sim_hip_call_t *call, sdk_operation_t operation, const void *args, size_t size);
hipError_t sim_hip_exit(sim_hip_call_t *call, hipError_t result);

/* An argument of 8 bytes, and one of 4 whose padding holds rubbish, as it may in the SDK. */
#define WORD(argument) ((uint64_t)(uintptr_t)(argument))
#define HALF(argument) (0xa5a5a5a500000000u | (uint32_t)(argument))

/* Every HIP function starts with ENTER, which takes its arguments as words, and returns LEAVE(result). */
#define ENTER(name, ...)                                                                                               \
    sim_hip_call_t call;                                                                                               \
    const uint64_t words[] = {__VA_ARGS__};                                                                            \
    sim_hip_enter(&call, OP_##name, words, sizeof words)
#define LEAVE(result) sim_hip_exit(&call, result)

/* ---- streams.c ---- */

typedef struct sim_stream {
    int gpu;
    uint64_t queue;
    _Atomic sim_ticket_t last;
    /* Takes the stream's work in place of the GPU. */
    hipGraph_t capture;
} sim_stream_t;

/* Resolves the null stream and hipStreamPerThread. */
sim_stream_t *sim_stream(hipStream_t handle);
void sim_run_on(sim_stream_t *stream, sim_work_t work);
/* Tools hear of a packet that `late-enqueue` held back, on this thread and in its current call. */
void sim_ring_doorbell(void);
hipError_t sim_wait_for_stream(const sim_stream_t *stream);

/* ---- graphs.c ---- */

void sim_capture(hipGraph_t graph, const sim_work_t *work);

/* ---- launches.c ---- */

/* `grid` is in work-items. */
void sim_run_kernel(sim_stream_t *stream, sim_kernel_t *kernel, dim3 grid, dim3 workgroup, size_t shared_bytes);

/* ---- memory.c ---- */

typedef enum { SIM_PAGEABLE, SIM_PINNED, SIM_DEVICE } sim_memory_t;

sim_memory_t sim_memory_at(const void *pointer);

#endif
