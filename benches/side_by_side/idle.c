/* The floor for a tool: it subscribes to what the guard does, and its callbacks do nothing.
 *
 * IDLE_SUBSCRIPTIONS names the file in which lister.c listed the guard's. IDLE_COUNTER names a counter to collect.
 * With IDLE_HIP_CALLS it subscribes to HIP's calls instead, which the guard sees by wrapping them.
 * With IDLE_BUFFERED it takes dispatches as buffered records instead, which tell only of completions. */
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <string.h>

#include "tools.h"

static rocprofiler_counter_config_id_t configs[MAX_AGENTS];
static rocprofiler_agent_id_t gpus[MAX_AGENTS];
static size_t gpu_count;

static void ignore_call(rocprofiler_callback_tracing_record_t, rocprofiler_user_data_t *, void *) {}

static void ignore_counts(rocprofiler_dispatch_counting_service_data_t, rocprofiler_counter_record_t *, size_t,
                          rocprofiler_user_data_t, void *) {}

static void ask_for_counts(rocprofiler_dispatch_counting_service_data_t dispatch,
                           rocprofiler_counter_config_id_t *config, rocprofiler_user_data_t *, void *) {
    for (size_t gpu = 0; gpu < gpu_count; gpu++) {
        if (gpus[gpu].handle == dispatch.dispatch_info.agent_id.handle) *config = configs[gpu];
    }
}

static rocprofiler_status_t add_gpu(rocprofiler_agent_id_t gpu, rocprofiler_counter_id_t *offered, size_t count,
                                    void *wanted) {
    for (rocprofiler_counter_id_t *id = offered; id < offered + count; id++) {
        rocprofiler_counter_info_v0_t counter;
        MUST(rocprofiler_query_counter_info(*id, ROCPROFILER_COUNTER_INFO_VERSION_0, &counter));
        if (strcmp(counter.name, wanted) != 0) continue;
        REQUIRE(gpu_count < MAX_AGENTS);
        gpus[gpu_count] = gpu;
        return rocprofiler_create_counter_config(gpu, id, 1, &configs[gpu_count++]);
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

static rocprofiler_status_t add_gpus(rocprofiler_agent_version_t, const void **agents, size_t count, void *wanted) {
    for (size_t i = 0; i < count; i++) {
        const rocprofiler_agent_v0_t *agent = agents[i];
        if (agent->type != ROCPROFILER_AGENT_TYPE_GPU) continue;
        MUST(rocprofiler_iterate_agent_supported_counters(agent->id, add_gpu, wanted));
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

static void count(char *counter) {
    MUST(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, add_gpus, sizeof(rocprofiler_agent_v0_t),
                                            counter));
    REQUIRE(gpu_count > 0);
    rocprofiler_context_id_t context = {0};
    MUST(rocprofiler_create_context(&context));
    MUST(rocprofiler_configure_callback_dispatch_counting_service(context, ask_for_counts, NULL, ignore_counts, NULL));
    MUST(rocprofiler_start_context(context));
}

/* The services of one context follow each other in the list. */
static void subscribe(FILE *list) {
    rocprofiler_context_id_t contexts[MAX_SERVICES] = {0};
    size_t context_count = 0;
    uint64_t previous = UINT64_MAX;
    for (service_t service; fread(&service, sizeof service, 1, list) == 1; previous = service.context.handle) {
        if (service.context.handle != previous) MUST(rocprofiler_create_context(&contexts[context_count++]));
        MUST(rocprofiler_configure_callback_tracing_service(contexts[context_count - 1], service.kind,
                                                            service.operations, service.count, ignore_call, NULL));
    }
    REQUIRE(context_count > 0);
    for (size_t i = 0; i < context_count; i++) MUST(rocprofiler_start_context(contexts[i]));
}

static int subscribe_to_calls(void) {
    rocprofiler_context_id_t context = {0};
    MUST(rocprofiler_create_context(&context));
    MUST(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, NULL, 0,
                                                        ignore_call, NULL));
    return rocprofiler_start_context(context);
}

static void ignore_records(rocprofiler_context_id_t, rocprofiler_buffer_id_t, rocprofiler_record_header_t **, size_t,
                           void *, uint64_t) {}

static int subscribe_to_records(void) {
    const size_t bytes = 1 << 18;
    rocprofiler_context_id_t context = {0};
    rocprofiler_buffer_id_t buffer = {0};
    MUST(rocprofiler_create_context(&context));
    MUST(rocprofiler_create_buffer(context, bytes, bytes / 2, ROCPROFILER_BUFFER_POLICY_LOSSLESS, ignore_records, NULL,
                                   &buffer));
    MUST(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, NULL, 0,
                                                      buffer));
    return rocprofiler_start_context(context);
}

static int initialize(rocprofiler_client_finalize_t, void *) {
    if (getenv("IDLE_HIP_CALLS")) return subscribe_to_calls();
    if (getenv("IDLE_BUFFERED")) return subscribe_to_records();
    FILE *list = open_named("IDLE_SUBSCRIPTIONS", "r");
    subscribe(list);
    fclose(list);
    if (getenv("IDLE_COUNTER")) count(getenv("IDLE_COUNTER"));
    return 0;
}

static void finalize(void *) {}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t, const char *, uint32_t,
                                                           rocprofiler_client_id_t *client) {
    static rocprofiler_tool_configure_result_t tool = {sizeof tool, initialize, finalize, NULL};
    client->name = "idle";
    return &tool;
}
