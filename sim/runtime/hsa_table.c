/* The part of HSA's function table through which HIP makes queues, re-arms signals and starts DMA copies. */
#include "runtime.h"

#define SIGNALS 65536
#define OUT_OF_RESOURCES 0x1008

/* Words of HSA's tables, each of which starts with a version of two words. */
enum { QUEUE_CREATE = 9, SIGNAL_SILENT_STORE = 104, CORE_WORDS = 128, COPY_ON_ENGINE = 18, AMD_WORDS = 80 };
#define VERSION(words) (sim_function_t)((uint64_t)(words) * 8 << 32 | 3)
#define THROUGH(table, word, function) ((__typeof__(function) *)table[word])

/* As amd_signal_t, where tools read it. */
typedef struct {
    _Alignas(64) int64_t kind;
    _Atomic int64_t value;
} signal_t;

static uint32_t create_queue(uint64_t agent, uint32_t size, uint32_t type, void *callback, void *data,
                             uint32_t private_bytes, uint32_t group_bytes, sim_hsa_queue_t **queue) {
    (void)agent, (void)size, (void)type, (void)callback, (void)data, (void)private_bytes, (void)group_bytes;
    *queue = sim_allocate(sizeof **queue);
    return 0;
}

static void store_signal(signal_t *signal, int64_t value) { signal->value = value; }

static uint32_t start_copy(void *to, uint64_t to_agent, const void *from, uint64_t from_agent, size_t bytes,
                           uint32_t waits, const void *awaited, signal_t *signal) {
    (void)to, (void)to_agent, (void)from, (void)from_agent, (void)bytes, (void)waits, (void)awaited, (void)signal;
    return sim_fault_next(FAULT_copy_fallback) ? OUT_OF_RESOURCES : 0;
}

static _Atomic sim_function_t core[CORE_WORDS] = {
    VERSION(CORE_WORDS), [QUEUE_CREATE] = (sim_function_t)create_queue,
    [SIGNAL_SILENT_STORE] = (sim_function_t)store_signal};
static _Atomic sim_function_t amd[AMD_WORDS] = {VERSION(AMD_WORDS), [COPY_ON_ENGINE] = (sim_function_t)start_copy};

void *sim_hsa_table[] = {[2] = core, amd};

sim_hsa_queue_t *sim_hsa_create_queue(int gpu) {
    sim_hsa_queue_t *queue;
    THROUGH(core, QUEUE_CREATE, create_queue)(sim_hsa_agent(gpu), 0, 0, NULL, NULL, 0, 0, &queue);
    return queue;
}

_Atomic int64_t *sim_hsa_start_copy(void *to, const void *from, size_t bytes) {
    static signal_t signals[SIGNALS];
    static _Atomic size_t used;
    signal_t *signal = &signals[used++ % SIGNALS];
    THROUGH(core, SIGNAL_SILENT_STORE, store_signal)(signal, 1);
    return THROUGH(amd, COPY_ON_ENGINE, start_copy)(to, 0, from, 0, bytes, 0, NULL, signal) ? NULL : &signal->value;
}
