/* The stand-ins for HIP and HSA, and the GPUs beneath them. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "../include/hip/hip_runtime_api.h"
#include "../sdk/sdk.h"

#define SIM_PAGE 4096
#define WORD(pointer) ((uint64_t)(uintptr_t)(pointer))

typedef struct sim_stream sim_stream_t;
typedef struct sim_module sim_module_t;
typedef struct sim_kernel sim_kernel_t;

/* ---- gpu.c ---- */

/* A place in one GPU's order of work, from 1. */
typedef uint64_t sim_ticket_t;

/* Makes the callbacks of its start. */
void sim_begin(sim_work_t *work);
/* Gives the GPU work that has begun. Waits if its queue is full. */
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

/* ---- image.c ---- */

typedef struct {
    enum { SIM_VALUE, SIM_POINTER, SIM_READ_ONLY, SIM_WRITE_ONLY } kind;
    uint32_t offset, size;
} sim_parameter_t;

struct sim_kernel {
    /* Its host function. With none, the kernel itself. */
    const void *address;
    /* `symbol` is `name` with ".kd". */
    char *name, *symbol;
    /* The parameters as they were described. */
    char *signature;
    sim_parameter_t *parameters;
    size_t parameter_count;
    sim_module_t *module;
    sim_kernel_t *next_in_module, *next_in_bucket;
    /* A copy of it that a script has loaded as a module. */
    sim_kernel_t *in_module;
    bool is_store_at;
    /* Its scratch is a dynamic stack, which its symbol does not declare. */
    bool is_recursive;
    uint32_t scratch_bytes;
    uint64_t duration_us;
    /* 0 until it is loaded on that GPU. */
    _Atomic uint64_t ids[SIM_MAX_GPUS];
};

typedef struct {
    char *bytes;
    size_t size;
} sim_image_t;

/* `parameters` is as for `sim_kernel_with`. */
sim_kernel_t *sim_new_kernel(const char *name, const char *parameters);
/* The ELF code object that describes a list of kernels. */
sim_image_t sim_build_image(const sim_kernel_t *kernels);

/* ---- code.c ---- */

extern sim_kernel_t *sim_copy_kernel, *sim_fill_kernel;

/* `address` is a host function or a hipFunction_t. Null if it is unknown. */
sim_kernel_t *sim_kernel_at(const void *address);
/* Registers a function that a program launches without hipLaunchKernelGGL, if it has a symbol. */
void sim_adopt_kernel(const void *function);
/* Loads its code object if need be. */
uint64_t sim_kernel_id(sim_kernel_t *kernel, int gpu);
/* HIP loads its own kernels when it first makes a queue on a GPU. */
void sim_load_helpers(int gpu);
/* Tells `contexts` of all loaded code. */
void sim_announce_code(sim_contexts_t contexts, sdk_phase_t phase);
void sim_announce_code_object(sim_contexts_t contexts, sdk_phase_t phase, int gpu, uint64_t id, const char *uri,
                              sim_image_t image);
void sim_announce_symbol(sim_contexts_t contexts, sdk_phase_t phase, uint64_t code_object, uint64_t id,
                         const char *symbol, uint32_t scratch_bytes);

/* ---- compiler.c: the calls that hipcc adds to a program ---- */

void **sim_register_binary(const void *binary);
void sim_register_function(void **binary, const void *function, char *name);

/* ---- symbols.c ---- */

/* The symbol of the function at `address`, to be freed; null if its file is stripped. */
char *sim_symbol_at(const void *address);

/* ---- hsa.c ---- */

/* Makes the callbacks of an HSA call that HIP would make here. */
void sim_hsa_call(sdk_kind_t kind, sdk_operation_t operation);
void sim_raise_memory_fault(int gpu, uint64_t page);

/* ---- hsa_table.c ---- */

/* As amd_queue_t, where tools read it. */
typedef struct {
    char before[56];
    _Atomic uint64_t write_index;
    char between[64];
    _Atomic uint64_t read_index;
} sim_hsa_queue_t;
sim_hsa_queue_t *sim_hsa_create_queue(int gpu);
/* Gives the value of the copy's signal, or null if the engine refuses. */
_Atomic int64_t *sim_hsa_start_copy(void *to, const void *from, size_t bytes);

/* ---- hip.c ---- */

#define SIM_CALL_WORDS 16

/* A HIP call whose work is done by `body`, and not by the simulator. */
typedef struct {
    sdk_operation_t operation;
    /* The arguments as x86-64 passes them: a word for each, and two for a dim3. */
    uint64_t words[SIM_CALL_WORDS];
    hipError_t (*body)(void *data);
    void *data;
} sim_staged_call_t;

extern _Thread_local int sim_device;

/* Gives the function a slot even if the simulator lacks it. Only before HIP starts. */
void sim_allow_staging(sdk_operation_t operation);
/* Makes the call through HIP's table. */
hipError_t sim_stage(const sim_staged_call_t *call);

/* ---- handles.c ---- */

typedef enum { SIM_NO_HANDLE, SIM_STREAM_HANDLE, SIM_EVENT_HANDLE, SIM_GRAPH_HANDLE, SIM_EXEC_HANDLE } sim_handle_t;

#define SIM_HANDLE_BYTES 112

/* Zeroed. As in HIP, it may be at the address of one that was destroyed. */
void *sim_create_handle(sim_handle_t kind);
/* Any address may be asked about. */
bool sim_is_handle(const void *handle, sim_handle_t kind);
void sim_destroy_handle(void *handle);

/* ---- order.c ---- */

/* The work that was issued up to some moment. */
typedef struct {
    enum { SIM_OF_STREAM, SIM_OF_BLOCKING_STREAMS, SIM_OF_DEVICE } scope;
    int gpu;
    const sim_stream_t *stream;
    sim_ticket_t ticket;
    uint64_t step;
} sim_mark_t;

struct sim_stream {
    int gpu;
    bool is_null, non_blocking;
    uint64_t queue;
    _Atomic sim_ticket_t last;
    /* What waits behind a host function or an event, and the next stream that has any such. */
    struct sim_step *first_step, *last_step;
    sim_stream_t *next_held;
    /* Takes the stream's work in place of the GPU. */
    struct sim_capture *capture;
};

extern sim_stream_t sim_null_streams[SIM_MAX_GPUS];

void sim_run_on(sim_stream_t *stream, sim_work_t *work);
void sim_run_host_function(sim_stream_t *stream, hipHostFn_t function, void *data);
/* The stream's later work follows the mark. */
void sim_follow(sim_stream_t *stream, sim_mark_t mark);
sim_mark_t sim_mark(const sim_stream_t *stream);
hipError_t sim_query(sim_mark_t mark);
hipError_t sim_wait_for(sim_mark_t mark);
hipError_t sim_wait_for_stream(const sim_stream_t *stream);
hipError_t sim_wait_for_device(int gpu);
void sim_reset_order_after_fork(void);

/* ---- streams.c ---- */

/* Resolves the null stream and hipStreamPerThread. Null if there is no such stream. */
sim_stream_t *sim_stream(hipStream_t handle);
static inline hipStream_t sim_per_thread(hipStream_t handle) { return handle ? handle : hipStreamPerThread; }

/* ---- memory.c ---- */

typedef enum { SIM_PAGEABLE, SIM_REGISTERED, SIM_PINNED, SIM_MANAGED, SIM_DEVICE } sim_memory_t;

typedef struct {
    sim_memory_t kind;
    int gpu;
    /* The bytes of the allocation before the address, and from it on. */
    size_t offset, room;
} sim_place_t;

sim_place_t sim_place_of(const void *pointer);
/* Whether a kernel can write there without a fault. */
bool sim_is_mapped(const void *pointer);
void sim_apply(const sim_effect_t *effect);

/* ---- graphs.c, capture.c ---- */

/* What a call asks of a stream, and what a graph keeps of it. */
typedef struct sim_node sim_node_t;
struct sim_node {
    /* Null if a replay has nothing to do. */
    hipError_t (*run)(sim_stream_t *stream, const sim_node_t *node);
    sim_effect_t effect;
    union {
        struct {
            sim_kernel_t *kernel;
            /* `grid` is in work-items. */
            dim3 grid, workgroup;
            size_t shared_bytes;
        } launch;
        struct {
            sim_memory_t to, from;
            bool waits;
        } copy;
        struct {
            hipHostFn_t function;
            void *data;
        } host;
    };
};

void sim_add_node(hipGraph_t graph, const sim_node_t *node);
void sim_destroy_graph(hipGraph_t graph);
/* Runs the node, or adds it to the stream's capture. */
hipError_t sim_issue(sim_stream_t *stream, const sim_node_t *node);
/* For a call that captures forbid. Each invalidates those that do, and says whether there were any. */
bool sim_breaks_captures(void);
bool sim_breaks_capture_of(const sim_stream_t *stream);
/* 0 if the stream is not capturing. */
uint64_t sim_capture_id(const sim_stream_t *stream);
void sim_join_capture(sim_stream_t *stream, uint64_t id);
/* For a stream that is destroyed. */
void sim_leave_capture(sim_stream_t *stream);

/* ---- launches.c, copies.c: each makes a node of a call's arguments, or says why HIP refuses them ---- */

hipError_t sim_kernel_node(sim_node_t *node, const hipKernelNodeParams *launch);
hipError_t sim_copy_node(sim_node_t *node, const hipMemcpy3DParms *box);
hipError_t sim_fill_node(sim_node_t *node, const hipMemsetParams *fill);
hipError_t sim_run_kernel(sim_stream_t *stream, const sim_node_t *node);

static inline hipMemcpy3DParms sim_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                                        size_t height, hipMemcpyKind kind) {
    return (hipMemcpy3DParms){
        .dstPtr = {to, to_pitch, width, height}, .srcPtr = {(void *)from, from_pitch, width, height},
        .extent = {width, height, 1}, .kind = kind,
    };
}

#endif
