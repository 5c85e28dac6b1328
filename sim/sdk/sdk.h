/* The stand-in for rocprofiler-sdk, as the simulated runtimes and the replay of recordings use it. */
#ifndef SIM_SDK_H
#define SIM_SDK_H

#include <stdatomic.h>

#include "../../src/sdk/abi.h"
#include "operations.h"
#include "settings.h"

/* Declares an exported function by its type in abi.h, so that the compiler checks the definition. */
#define SDK_EXPORT(name) __typeof__(*(sdk_##name##_fn)0) rocprofiler_##name

/* Guards whatever is rare: code objects, allocations, counter configurations. Recursive. */
extern pthread_mutex_t sim_lock;

/* ---- tools.c ---- */

/* The tool that is being initialised, or -1: contexts and services are refused at any other time. */
extern int sim_initializing_tool;
/* 0 before, -1 during and 1 after. */
extern _Atomic int sim_finalized;
/* Runs where the SDK waits for the GPU at exit. */
extern void (*sim_during_exit_wait)(void);

void sim_start(void);
void sim_start_runtime(sdk_operation_t runtime);
bool sim_runtime_started(sdk_operation_t runtime);
bool sim_attach_tool(const char *path);
bool sim_detach_tool(void);

/* ---- tables.c ---- */

/* A table's bit is its value in the SDK's rocprofiler_intercept_table_t. */
typedef enum {
    SIM_TABLE_HSA,
    SIM_TABLE_HIP,
    SIM_TABLE_HIP_COMPILER,
    SIM_TABLE_ROCTX_CORE,
    SIM_TABLE_ROCTX_CONTROL,
    SIM_TABLE_ROCTX_NAME,
    SIM_TABLES,
} sim_table_id_t;

typedef void (*sim_function_t)(void);

typedef struct {
    uint64_t size;
    /* A tool that attaches writes them while other threads call them. */
    _Atomic sim_function_t slots[576];
} sim_table_t;

typedef struct {
    sim_table_id_t table;
    int slot;
    sim_function_t function;
} sim_slot_t;

/* Puts a function in a table, as the runtime hands it to the SDK. */
#define SIM_SLOT(table, slot, function)                                                                                \
    __attribute__((used, section("sim_slots"))) static const sim_slot_t slot_of_##function = {                         \
        table, slot, (sim_function_t)function}
/* What a table now holds, with the type of `function`. */
#define SIM_THROUGH(table, slot, function) ((__typeof__(function) *)sim_tables[table].slots[slot])

extern sim_table_t sim_tables[SIM_TABLES];
/* Whether tools may still ask for tables. */
extern bool sim_configuring;

/* Fills the table and offers it to the tools, the first time. */
void sim_open_table(sim_table_id_t table);
extern void *sim_hsa_table[];
void sim_offer_hsa_table(void);
/* Offers the open tables to a tool that has attached. */
void sim_offer_tables(void);

/* ---- attach.c ---- */

void sim_listen_for_attach(void);

/* ---- contexts.c ---- */

#define SIM_KINDS 22
#define SIM_OPERATIONS 576
#define SIM_MAX_CONTEXTS 32
#define SIM_MAX_LISTENERS 4

/* One bit for each context. */
typedef uint32_t sim_contexts_t;

/* An operation in progress. Those who listened at its start hear the rest, even if they have stopped since. */
typedef struct {
    sim_contexts_t contexts;
    uint32_t thread;
    uint64_t correlation;
    sdk_user_data_t user_data[SIM_MAX_LISTENERS];
} sim_trace_t;

/* An API call in progress. */
typedef struct {
    sim_trace_t trace;
    sdk_kind_t kind;
    sdk_operation_t operation;
    uint64_t outer_correlation;
} sim_call_t;

typedef struct {
    sdk_counting_dispatch_fn on_dispatch;
    sdk_counting_record_fn on_record;
    void *dispatch_data, *record_data;
} sim_counting_service_t;

extern sim_contexts_t sim_subscribers[SIM_KINDS][SIM_OPERATIONS];
extern _Atomic sim_contexts_t sim_started;
/* The contexts of a tool that is attaching, until the runtimes' tables are handed to it. */
extern _Atomic sim_contexts_t sim_withheld;
/* The service of the one started counter context, or null. */
extern _Atomic(const sim_counting_service_t *) sim_counting;
/* Once a counter context has started, dispatches take ids even when nobody listens. */
extern _Atomic bool sim_queues_hooked;

static inline sim_contexts_t sim_listeners(sdk_kind_t kind, sdk_operation_t operation) {
    sim_contexts_t live = sim_started & ~sim_withheld;
    return live ? live & sim_subscribers[kind][operation] : 0;
}

uint32_t sim_thread_id(void);
/* Takes the correlation id of the innermost traced call, or a new one. */
sim_trace_t sim_trace(sim_contexts_t contexts);
void sim_emit(sim_trace_t *trace, sdk_kind_t kind, sdk_operation_t operation, sdk_phase_t phase, void *payload);
/* For a callback that belongs to no call. */
void sim_announce(sim_contexts_t contexts, sdk_kind_t kind, sdk_operation_t operation, sdk_phase_t phase,
                  void *payload);
void sim_call_enter(sim_call_t *call, sdk_kind_t kind, sdk_operation_t operation, void *payload);
void sim_call_exit(sim_call_t *call, void *payload);
sim_contexts_t sim_contexts_of(int tool);
void sim_stop_contexts(sim_contexts_t contexts);

/* ---- names.c ---- */

/* -1 if there is none. */
sdk_operation_t sim_operation_named(sdk_kind_t kind, const char *name);

/* ---- agents.c ---- */

#define SIM_CPU (-1)

void sim_create_agents(void);
/* `gpu` is an index, or SIM_CPU. */
const sdk_agent_t *sim_agent(int gpu);
uint64_t sim_hsa_agent(int gpu);
bool sim_is_gpu(sdk_agent_id_t agent);

/* ---- work.c ---- */

typedef struct sim_counter_config sim_counter_config_t;

typedef struct {
    uint64_t id, kernel_id, queue;
    sdk_dim3_t grid, workgroup;
    uint32_t scratch_bytes, shared_bytes;
    /* The service that was asked about it, and its answer. */
    const sim_counting_service_t *counting;
    const sim_counter_config_t *config;
    sdk_user_data_t counting_user_data;
} sim_dispatch_t;

typedef struct {
    sdk_operation_t direction;
    uint64_t bytes, to, from;
} sim_copy_t;

/* What a piece of work does to memory. A copy or fill covers `height` rows of `width` bytes. */
typedef struct {
    enum { SIM_NO_EFFECT, SIM_MOVE, SIM_MOVE_AND_FREE, SIM_FILL, SIM_STORE } kind;
    /* A fill repeats these four bytes, and a store writes them once. */
    uint32_t value;
    char *to;
    const char *from;
    size_t width, height, to_pitch, from_pitch;
} sim_effect_t;

/* What a GPU runs: a dispatch, or a copy by its DMA engine. */
typedef struct {
    sim_trace_t trace;
    int gpu;
    bool is_copy;
    /* The SDK waits for it at exit and at detach. */
    bool watched;
    /* It never ends. */
    bool hangs;
    /* The value of a copy's completion signal, which falls when it ends. */
    _Atomic int64_t *signal;
    uint64_t duration_us, start, end;
    sim_effect_t effect;
    union {
        sim_dispatch_t dispatch;
        sim_copy_t copy;
    };
} sim_work_t;

/* Whether the SDK would intercept a dispatch made now. */
bool sim_dispatches_watched(void);
/* Whether any dispatch has been given an id. */
bool sim_dispatches_seen(void);
/* Gives the dispatch an id, unless it has one. */
void sim_enqueue_enter(sim_work_t *work);
void sim_enqueue_exit(sim_work_t *work);
void sim_complete(sim_work_t *work);
sdk_dispatch_info_t sim_dispatch_info(const sim_work_t *work);
void sim_copy_enter(sim_work_t *work);
void sim_copy_exit(sim_work_t *work);

/* ---- counters.c ---- */

#define SIM_SQ_WAVES 3207
#define SIM_MAX_COUNTERS 32
#define SIM_MAX_INSTANCES 8

struct sim_counter_config {
    sdk_agent_id_t agent;
    size_t count;
    sdk_counter_id_t counters[SIM_MAX_COUNTERS];
};

const sim_counter_config_t *sim_counter_config(sdk_counter_config_id_t id);
size_t sim_counter_instances(sdk_counter_id_t counter);
/* One that the configuration lacks. */
sdk_counter_id_t sim_other_counter(const sim_counter_config_t *config);
uint64_t sim_record_id(sdk_counter_id_t counter, size_t instance);

/* ---- counting.c ---- */

typedef struct {
    sdk_counter_id_t counter;
    double value;
} sim_sample_t;

void sim_offer_for_counting(sim_work_t *work);
/* Delivers the record now. Counters with no `samples` get made-up values. */
void sim_deliver_record(const sim_work_t *work, const sim_sample_t *samples, size_t sample_count);
/* Delivers it on the counter thread, or now if that is behind. */
void sim_post_record(const sim_work_t *work);
void sim_drain_records(void);
void sim_reset_records_after_fork(void);

#endif
