/* One CPU, and SIM_GPUS GPUs of the architecture SIM_ARCH. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sdk.h"

SDK_EXPORT(query_available_agents);

/* What SDK 1.0 reports; the guard knows only the start of it. */
#define FULL_AGENT_SIZE 312

static struct {
    sdk_agent_t agent;
    uint8_t uuid[FULL_AGENT_SIZE - sizeof(sdk_agent_t)];
} nodes[1 + SIM_MAX_GPUS];

/* gfx90a is 90010: the last two characters are hexadecimal minor and stepping. */
static uint32_t target_version(const char *arch) {
    size_t length = strlen(arch);
    if (length < 6 || strncmp(arch, "gfx", 3) != 0) sim_die("SIM_ARCH: expected a name like gfx90a");
    unsigned long tail = strtoul(arch + length - 2, NULL, 16);
    unsigned long major = strtoul(strndupa(arch + 3, length - 5), NULL, 10);
    return (uint32_t)(major * 10000 + tail / 16 * 100 + tail % 16);
}

static sdk_agent_t gpu(uint32_t index) {
    uint32_t version = target_version(sim_settings.arch);
    return (sdk_agent_t){
        .agent_type = SDK_AGENT_GPU, .name = sim_settings.arch, .gfx_target_version = version,
        .vendor_name = "AMD", .product_name = "Simulated GPU", .model_name = "simulated",
        .wave_front_size = version >= 100000 ? 32 : 64, .max_waves_per_simd = 8, .max_waves_per_cu = 32,
        .cu_count = 104, .simd_count = 416, .simd_per_cu = 4, .cu_per_engine = 13, .cu_per_simd_array = 13,
        .num_xcc = 1, .array_count = 8, .num_shader_banks = 8, .simd_arrays_per_engine = 1,
        .lds_size_in_kb = 64, .num_gws = 64, .max_slots_scratch_cu = 32, .num_cp_queues = 24,
        .num_sdma_engines = 2, .num_sdma_queues_per_engine = 8, .max_engine_clk_fcompute = 1700,
        .vendor_id = 0x1002, .gpu_id = 1000 + index, .drm_render_minor = 128 + index, .location_id = 256 * (index + 1),
        .workgroup_max_size = 1024, .workgroup_max_dim = {1024, 1024, 1024},
        .grid_max_size = UINT32_MAX, .grid_max_dim = {INT32_MAX, 65535, 65535},
        .logical_node_type_id = (int32_t)index,
    };
}

void sim_create_agents(void) {
    /* Handles differ from run to run, as the SDK's do. */
    sdk_agent_id_t first = 10000 + (sdk_agent_id_t)getpid() % 50000;
    nodes[0].agent = (sdk_agent_t){
        .agent_type = SDK_AGENT_CPU, .name = "Simulated CPU", .vendor_name = "CPU", .product_name = "Simulated CPU",
        .model_name = "", .cpu_cores_count = 2, .cu_count = 2, .num_xcc = 1, .max_engine_clk_ccompute = 2400,
    };
    for (uint32_t node = 0; node <= sim_settings.gpus; node++) {
        sdk_agent_t *agent = &nodes[node].agent;
        if (node) *agent = gpu(node - 1);
        agent->size = FULL_AGENT_SIZE;
        agent->id = first + node;
        agent->node_id = node;
        agent->logical_node_id = (int32_t)node;
        agent->runtime_visibility = 0xf;
    }
}

const sdk_agent_t *sim_agent(int index) { return &nodes[index + 1].agent; }

uint64_t sim_hsa_agent(int index) { return (uintptr_t)sim_agent(index); }

bool sim_is_gpu(sdk_agent_id_t agent) { return agent - sim_agent(0)->id < sim_settings.gpus; }

sdk_status_t rocprofiler_query_available_agents(uint32_t version, sdk_agents_visitor_fn visit, size_t agent_size,
                                                void *data) {
    if (version != SDK_AGENT_INFO_VERSION_0) return SDK_STATUS_INVALID_ARGUMENT;
    if (agent_size > FULL_AGENT_SIZE) return SDK_STATUS_INCOMPATIBLE_ABI;
    const sdk_agent_t *agents[SIM_LENGTH(nodes)];
    for (size_t node = 0; node <= sim_settings.gpus; node++) agents[node] = &nodes[node].agent;
    return visit(version, agents, sim_settings.gpus + 1, data);
}
