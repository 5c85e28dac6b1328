/* The runtimes' function tables, which tools may wrap. What a tool finds in a slot includes the SDK's tracing. */
#include "sdk.h"

#define MAX_REQUESTS 32
#define HIP_VERSION 70204
#define ROCTX_VERSION 10000

typedef void (*table_callback_fn)(uint32_t table, uint64_t version, uint64_t instance, void **tables, uint64_t count,
                                  void *data);

/* As in HIP 7.2 and ROCTx 1.0. */
static const int slot_counts[SIM_TABLES] = {
    [SIM_TABLE_HIP] = 506,         [SIM_TABLE_HIP_COMPILER] = 9, [SIM_TABLE_ROCTX_CORE] = 6,
    [SIM_TABLE_ROCTX_CONTROL] = 2, [SIM_TABLE_ROCTX_NAME] = 4,
};

/* The linker gathers every SIM_SLOT between these two. */
extern const sim_slot_t __start_sim_slots[] __attribute__((visibility("hidden")));
extern const sim_slot_t __stop_sim_slots[] __attribute__((visibility("hidden")));

static struct request {
    table_callback_fn callback;
    void *data;
    /* The tables that it has yet to get. */
    int wanted;
} requests[MAX_REQUESTS];
static size_t request_count;

sim_table_t sim_tables[SIM_TABLES];
bool sim_configuring = true;

sdk_status_t rocprofiler_at_intercept_table_registration(table_callback_fn callback, int tables, void *data) {
    if (!sim_configuring) return SDK_STATUS_CONFIGURATION_LOCKED;
    if (request_count == MAX_REQUESTS) sim_die("more than %d requests for tables", MAX_REQUESTS);
    requests[request_count++] = (struct request){callback, data, tables ? tables : ~0};
    return SDK_STATUS_SUCCESS;
}

static void offer(sim_table_id_t id) {
    void *table = id == SIM_TABLE_HSA ? (void *)sim_hsa_table : &sim_tables[id];
    uint64_t version = id < SIM_TABLE_ROCTX_CORE ? HIP_VERSION : ROCTX_VERSION;
    for (struct request *request = requests; request < requests + request_count; request++) {
        if (!(request->wanted >> id & 1)) continue;
        request->wanted &= ~(1 << id);
        if (request->callback) request->callback(1u << id, version, 0, &table, 1, request->data);
    }
}

void sim_open_table(sim_table_id_t id) {
    sim_table_t *table = &sim_tables[id];
    if (table->size) return;
    for (const sim_slot_t *slot = __start_sim_slots; slot < __stop_sim_slots; slot++) {
        if (slot->table == id) table->slots[slot->slot] = slot->function;
    }
    /* A script may have added a function that is newer than the table. */
    int count = SIM_LENGTH(table->slots);
    while (count > slot_counts[id] && !table->slots[count - 1]) count--;
    table->size = sizeof table->size + (size_t)count * sizeof *table->slots;
    offer(id);
}

void sim_offer_hsa_table(void) { offer(SIM_TABLE_HSA); }

void sim_offer_tables(void) {
    if (sim_runtime_started(SDK_OP_RUNTIME_HSA)) sim_offer_hsa_table();
    for (sim_table_id_t id = SIM_TABLE_HIP; id < SIM_TABLES; id++) {
        if (sim_tables[id].size) offer(id);
    }
}
