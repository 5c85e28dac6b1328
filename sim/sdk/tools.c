/* Finds, starts, attaches and finalises tools, in the SDK's order. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../runtime/runtime.h"

SDK_EXPORT(force_configure);
SDK_EXPORT(is_initialized);
SDK_EXPORT(is_finalized);

#define MAX_TOOLS 16

/* A tool looks this up to learn that its data is simulated. */
void rocprof_guard_simulator(void) {}

typedef struct {
    sdk_configure_fn configure;
    sdk_configure_attach_fn configure_attach;
    sdk_client_id_t id;
    sdk_configure_result_t lifetime;
    sdk_configure_attach_result_t attachment;
    atomic_flag finalized;
} tool_t;

static tool_t tools[MAX_TOOLS];
static int tool_count;
static tool_t *attachable_tool;
static bool attached;
/* A forked child that has them dies in the SDK's wait for queues. */
static bool inherited_traced_queues;
static _Atomic int initialized;
static _Atomic unsigned started_runtimes;
/* Tools find the SDK by asking the loader which library holds this text. */
static char version_text[32];
/* Exit waits for an attach or detach that is under way. */
static pthread_mutex_t lifetime_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

pthread_mutex_t sim_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
int sim_initializing_tool = -1;
_Atomic int sim_finalized;
void (*sim_during_exit_wait)(void);

/* Returns null if the tool is known already. */
static tool_t *add_tool(sdk_configure_fn configure, sdk_configure_attach_fn configure_attach) {
    if (!configure) return NULL;
    for (int i = 0; i < tool_count; i++) {
        if (tools[i].configure == configure) return NULL;
    }
    if (tool_count == MAX_TOOLS) sim_die("more than %d tools", MAX_TOOLS);
    tool_t *tool = &tools[tool_count];
    tool->configure = configure;
    tool->configure_attach = configure_attach;
    tool->id = (sdk_client_id_t){sizeof tool->id, NULL, (uint32_t)tool_count++};
    return tool;
}

static tool_t *add_library(void *library) {
    return add_tool((sdk_configure_fn)dlsym(library, "rocprofiler_configure"),
                    (sdk_configure_attach_fn)dlsym(library, "rocprofiler_configure_attach"));
}

static void add_listed(const char *variable) {
    char *list = strdupa(variable);
    /* The SDK's bug: once there is a colon, whatever follows the last one is dropped. */
    char *last_colon = strrchr(list, ':');
    if (last_colon) *last_colon = '\0';
    for (const char *path; (path = strsep(&list, ":"));) {
        if (!*path) continue;
        void *library = dlopen(path, RTLD_LOCAL | RTLD_LAZY);
        if (!library) {
            fprintf(stderr, "rocprof-sim: cannot load a tool: %s\n", dlerror());
            abort();
        }
        add_library(library);
    }
}

static void add_linked(void) {
    if (!dlsym(RTLD_DEFAULT, "rocprofiler_configure")) return;
    add_library(RTLD_DEFAULT);
    struct link_map *loaded;
    dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &loaded);
    for (; loaded; loaded = loaded->l_next) {
        void *library = *loaded->l_name ? dlopen(loaded->l_name, RTLD_NOLOAD | RTLD_LAZY) : NULL;
        if (library) add_library(library);
    }
}

static void configure_tool(tool_t *tool) {
    uint32_t version = sim_settings.sdk_version, priority = tool->id.handle;
    sdk_configure_result_t *lifetime = tool->configure(version, version_text, priority, &tool->id);
    if (!lifetime) return;
    tool->lifetime = *lifetime;
    if (version < 10100 || !tool->configure_attach) return;
    sdk_configure_attach_result_t *attachment = tool->configure_attach(version, version_text, priority, &tool->id);
    if (attachment) tool->attachment = *attachment;
}

static void quiesce(const tool_t *tool) {
    sim_stop_contexts(sim_contexts_of((int)tool->id.handle));
    sim_drain_gpus();
    sim_drain_records();
}

static void finalize_tool(sdk_client_id_t id) {
    tool_t *tool = &tools[id.handle];
    if (atomic_flag_test_and_set(&tool->finalized)) return;
    quiesce(tool);
    if (tool->lifetime.finalize) tool->lifetime.finalize(tool->lifetime.tool_data);
}

static void initialize_tool(tool_t *tool) {
    sim_initializing_tool = (int)tool->id.handle;
    if (tool->lifetime.initialize) tool->lifetime.initialize(finalize_tool, tool->lifetime.tool_data);
    sim_initializing_tool = -1;
}

static void crash(void) {
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

static void finalize(void) {
    pthread_mutex_lock(&lifetime_lock);
    if (!sim_finalized) {
        sim_finalized = -1;
        if (inherited_traced_queues) crash();
        if (sim_during_exit_wait) sim_during_exit_wait();
        sim_drain_gpus();
        sim_announce_code(sim_started, SDK_PHASE_UNLOAD);
        for (int i = 0; i < tool_count; i++) finalize_tool(tools[i].id);
        sim_finalized = 1;
        if (sim_fault(FAULT_crash_after_finalize, 1)) crash();
    }
    pthread_mutex_unlock(&lifetime_lock);
}

static void reset_after_fork(void) {
    sim_lock = lifetime_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    inherited_traced_queues = sim_dispatches_seen();
    sim_reset_gpus_after_fork();
    sim_reset_order_after_fork();
    sim_reset_records_after_fork();
}

static void start(void) {
    initialized = -1;
    sim_read_settings();
    sim_create_agents();
    uint32_t version = sim_settings.sdk_version;
    snprintf(version_text, sizeof version_text, "%u.%u.%u", version / 10000, version / 100 % 100, version % 100);
    pthread_atfork(NULL, NULL, reset_after_fork);
    const char *listed = getenv("ROCP_TOOL_LIBRARIES");
    if (listed) add_listed(listed);
    add_linked();
    /* Twice, as in the SDK: so exit handlers that a tool registers as it starts run after its finalize. */
    atexit(finalize);
    for (int i = 0; i < tool_count; i++) configure_tool(&tools[i]);
    for (int i = 0; i < tool_count; i++) initialize_tool(&tools[i]);
    sim_configuring = false;
    atexit(finalize);
    if (sim_fault(FAULT_crash_before_finalize, 1)) atexit(crash);
    initialized = 1;
    if (sim_settings.attachable) sim_listen_for_attach();
}

void sim_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (initialized != 1) pthread_once(&once, start);
}

bool sim_runtime_started(sdk_operation_t runtime) { return started_runtimes >> runtime & 1; }

static void announce_runtime(sim_contexts_t contexts, sdk_operation_t runtime) {
    sdk_runtime_data_t data = {sizeof data, 70000, 0};
    sim_announce(contexts, SDK_KIND_RUNTIME_INITIALIZATION, runtime, SDK_PHASE_NONE, &data);
}

void sim_start_runtime(sdk_operation_t runtime) {
    /* Other threads may go on only once the tools have heard, but a tool may use the runtime as it hears. */
    static _Atomic unsigned announced_runtimes;
    if (announced_runtimes >> runtime & 1) return;
    sim_start();
    pthread_mutex_lock(&sim_lock);
    if (!sim_runtime_started(runtime)) {
        started_runtimes |= 1u << runtime;
        announce_runtime(sim_started, runtime);
        if (runtime == SDK_OP_RUNTIME_HSA) sim_offer_hsa_table();
        if (runtime == SDK_OP_RUNTIME_HIP) sim_open_table(SIM_TABLE_HIP);
        if (runtime == SDK_OP_RUNTIME_MARKER) {
            for (sim_table_id_t id = SIM_TABLE_ROCTX_CORE; id <= SIM_TABLE_ROCTX_NAME; id++) sim_open_table(id);
        }
        announced_runtimes |= 1u << runtime;
    }
    pthread_mutex_unlock(&sim_lock);
}

/* The first attach starts the tool and tells it of the runtimes, tables and code that are there already. */
static tool_t *start_late(void *library) {
    tool_t *tool = add_library(library);
    if (!tool) return NULL;
    pthread_mutex_lock(&sim_lock);
    sim_withheld = ~sim_started;
    sim_configuring = true;
    configure_tool(tool);
    initialize_tool(tool);
    sim_configuring = false;
    atexit(finalize);
    sim_contexts_t own = sim_contexts_of((int)tool->id.handle);
    for (sdk_operation_t runtime = SDK_OP_RUNTIME_HSA; runtime <= SDK_OP_RUNTIME_MARKER; runtime++) {
        if (sim_runtime_started(runtime)) announce_runtime(own & sim_started, runtime);
    }
    sim_offer_tables();
    sim_announce_code(own & sim_started, SDK_PHASE_LOAD);
    sim_withheld = 0;
    pthread_mutex_unlock(&sim_lock);
    return tool;
}

static bool attach(const char *path) {
    void *library = attached || sim_finalized ? NULL : dlopen(path, RTLD_LOCAL | RTLD_LAZY);
    if (!library) return false;
    if (!attachable_tool) attachable_tool = start_late(library);
    const tool_t *tool = attachable_tool;
    if (!tool || (void *)tool->configure != dlsym(library, "rocprofiler_configure")) return false;
    sdk_context_id_t ids[SIM_MAX_CONTEXTS];
    uint64_t count = 0;
    for (sim_contexts_t own = sim_contexts_of((int)tool->id.handle); own; own &= own - 1) {
        ids[count++] = (sdk_context_id_t)__builtin_ctz(own) + 1;
    }
    if (tool->attachment.attach) tool->attachment.attach(NULL, ids, count, tool->attachment.tool_data);
    return attached = true;
}

bool sim_attach_tool(const char *path) {
    pthread_mutex_lock(&lifetime_lock);
    bool done = attach(path);
    pthread_mutex_unlock(&lifetime_lock);
    return done;
}

bool sim_detach_tool(void) {
    pthread_mutex_lock(&lifetime_lock);
    bool possible = attached && !sim_finalized;
    if (possible && attachable_tool->attachment.detach) {
        quiesce(attachable_tool);
        sim_finalized = -1;
        attachable_tool->attachment.detach(attachable_tool->attachment.tool_data);
        sim_finalized = 0;
    }
    attached = false;
    pthread_mutex_unlock(&lifetime_lock);
    return possible;
}

sdk_status_t rocprofiler_force_configure(sdk_configure_fn configure) {
    if (initialized) return SDK_STATUS_CONFIGURATION_LOCKED;
    add_tool(configure, NULL);
    sim_start();
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_is_initialized(int *state) {
    *state = initialized;
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_is_finalized(int *state) {
    *state = sim_finalized;
    return SDK_STATUS_SUCCESS;
}
