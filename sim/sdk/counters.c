/* The counters that a simulated GPU has, and configurations of them. */
#include <string.h>

#include "sdk.h"

SDK_EXPORT(iterate_agent_supported_counters);
SDK_EXPORT(query_counter_info);
SDK_EXPORT(query_record_counter_id);
SDK_EXPORT(create_counter_config);

#define RECORD_COUNTER_SHIFT 48
#define COUNTER_MASK 0xffff
#define MAX_CONFIGS 1024

typedef struct {
    const char *name;
    /* How many counters fit in one pass, and how many records each gives. */
    size_t registers, instances;
} block_t;

static const block_t sq = {"SQ", 8, SIM_MAX_INSTANCES}, grbm = {"GRBM", 2, 1}, tcc = {"TCC", 4, 4};

/* SQ_WAVES and GRBM_COUNT have the ids that they have in the recordings. */
static const struct counter {
    sdk_counter_id_t id;
    const char *name;
    const block_t *block;
} catalogue[] = {
    {1788, "GRBM_COUNT", &grbm},   {1789, "GRBM_GUI_ACTIVE", &grbm},  {SIM_SQ_WAVES, "SQ_WAVES", &sq},
    {3208, "SQ_CYCLES", &sq},      {3209, "SQ_BUSY_CYCLES", &sq},     {3210, "SQ_WAVE_CYCLES", &sq},
    {3211, "SQ_INSTS", &sq},       {3212, "SQ_INSTS_VALU", &sq},      {3213, "SQ_INSTS_SALU", &sq},
    {3214, "SQ_INSTS_SMEM", &sq},  {3215, "SQ_INSTS_LDS", &sq},       {3216, "SQ_INSTS_FLAT", &sq},
    {4001, "TCC_HIT", &tcc},       {4002, "TCC_MISS", &tcc},
};

/* A configuration's id is its place here plus 1. None is ever freed, since dispatches in flight point to them. */
static sim_counter_config_t *configs[MAX_CONFIGS];
static _Atomic size_t config_count;

/* Some builds after 1.0 put an agent in a counter's handle. */
static sdk_counter_id_t handle_of(sdk_counter_id_t id, int32_t logical_node) {
    return sim_settings.sdk_version / 100 == 101 ? id | (uint64_t)(logical_node + 1) << 32 : id;
}

static const struct counter *find(sdk_counter_id_t id) {
    for (size_t i = 0; i < SIM_LENGTH(catalogue); i++) {
        if (catalogue[i].id == (id & COUNTER_MASK)) return &catalogue[i];
    }
    return NULL;
}

static bool has(const sim_counter_config_t *config, sdk_counter_id_t id) {
    for (size_t i = 0; i < config->count; i++) {
        if (config->counters[i] == id) return true;
    }
    return false;
}

static sdk_status_t add(sim_counter_config_t *config, sdk_counter_id_t id) {
    const struct counter *counter = find(id);
    if (!counter) return SDK_STATUS_COUNTER_NOT_FOUND;
    if (has(config, counter->id)) return SDK_STATUS_SUCCESS;
    size_t used = 0;
    for (size_t i = 0; i < config->count; i++) used += find(config->counters[i])->block == counter->block;
    if (used == counter->block->registers) return SDK_STATUS_EXCEEDS_HW_LIMIT;
    config->counters[config->count++] = counter->id;
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_iterate_agent_supported_counters(sdk_agent_id_t agent, sdk_counters_visitor_fn visit,
                                                          void *data) {
    if (!sim_is_gpu(agent)) return SDK_STATUS_AGENT_NOT_FOUND;
    sdk_counter_id_t ids[SIM_LENGTH(catalogue)];
    int gpu = 0;
    while (sim_agent(gpu)->id != agent) gpu++;
    for (size_t i = 0; i < SIM_LENGTH(ids); i++) ids[i] = handle_of(catalogue[i].id, sim_agent(gpu)->logical_node_id);
    return visit(agent, ids, SIM_LENGTH(ids), data);
}

sdk_status_t rocprofiler_query_counter_info(sdk_counter_id_t id, uint32_t version, sdk_counter_info_t *info) {
    const struct counter *counter = find(id);
    if (version != SDK_COUNTER_INFO_VERSION_0) return SDK_STATUS_INCOMPATIBLE_ABI;
    if (!counter) return SDK_STATUS_COUNTER_NOT_FOUND;
    *info = (sdk_counter_info_t){id, counter->name, "A simulated counter", counter->block->name, "", 0};
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_query_record_counter_id(uint64_t record_id, sdk_counter_id_t *counter) {
    /* The SDK falls back on node 0 for a record that names no agent. */
    *counter = handle_of(record_id >> RECORD_COUNTER_SHIFT, 0);
    return SDK_STATUS_SUCCESS;
}

/* As in the SDK, an empty list succeeds, and an id passed in is merged. */
sdk_status_t rocprofiler_create_counter_config(sdk_agent_id_t agent, sdk_counter_id_t *counters, size_t count,
                                               sdk_counter_config_id_t *id) {
    if (!sim_is_gpu(agent)) return SDK_STATUS_AGENT_NOT_FOUND;
    sim_counter_config_t config = *id ? *sim_counter_config(*id) : (sim_counter_config_t){0};
    config.agent = agent;
    for (size_t i = 0; i < count; i++) {
        sdk_status_t status = add(&config, counters[i]);
        if (status != SDK_STATUS_SUCCESS) return status;
    }
    pthread_mutex_lock(&sim_lock);
    if (config_count == MAX_CONFIGS) sim_die("more than %d counter configurations", MAX_CONFIGS);
    configs[config_count] = memcpy(sim_allocate(sizeof config), &config, sizeof config);
    *id = ++config_count;
    pthread_mutex_unlock(&sim_lock);
    return SDK_STATUS_SUCCESS;
}

const sim_counter_config_t *sim_counter_config(sdk_counter_config_id_t id) {
    if (id < 1 || id > config_count) sim_die("a tool gave an unknown counter configuration, which is fatal in the SDK");
    return configs[id - 1];
}

size_t sim_counter_instances(sdk_counter_id_t counter) { return find(counter)->block->instances; }

sdk_counter_id_t sim_other_counter(const sim_counter_config_t *config) {
    /* The SQ block has more counters than registers, so there always is one. */
    const struct counter *counter = catalogue;
    while (has(config, counter->id)) counter++;
    return counter->id;
}

uint64_t sim_record_id(sdk_counter_id_t counter, size_t instance) { return counter << RECORD_COUNTER_SHIFT | instance; }
