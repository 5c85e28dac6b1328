/* Stands between the SDK and the tool that METER_TOOL names, and adds up the CPU time that the tool itself takes.
 *
 * It shows where a tool's time goes, but not what the tool makes others spend: the SDK's reading of its file, or
 * threads that spin meanwhile. The sum includes the reading of the clock, which drops out of the difference between
 * two tools. The program is linked to this library ahead of the SDK and the C library, so that the tool finds these
 * functions in place of theirs.
 *
 * The sums go to METER_RESULT as JSON, and the subscriptions that the tool started go to METER_SUBSCRIPTIONS. */
#include <dlfcn.h>
#include <glob.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "tools.h"

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define TIMED(sum, statement)             \
    do {                                  \
        const uint64_t began = cpu_now(); \
        statement;                        \
        sum += cpu_now() - began;         \
    } while (0)

typedef struct {
    service_t service;
    rocprofiler_callback_tracing_cb_t callback;
    void *data;
    bool is_started;
} subscription_t;

typedef struct {
    void (*function)(int, void *);
    void *data;
} exit_handler_t;

static _Atomic uint64_t start_ns, callback_ns, thread_ns, exit_ns, callbacks;
static subscription_t subscriptions[MAX_SERVICES];
static size_t subscription_count;
static rocprofiler_tool_configure_result_t *tool;
static rocprofiler_dispatch_counting_service_cb_t tool_on_request;
static rocprofiler_dispatch_counting_record_cb_t tool_on_counts;

static uint64_t cpu_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void on_call(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *user, void *own) {
    const subscription_t *subscription = own;
    callbacks++;
    TIMED(callback_ns, subscription->callback(record, user, subscription->data));
}

static void on_request(rocprofiler_dispatch_counting_service_data_t dispatch, rocprofiler_counter_config_id_t *config,
                       rocprofiler_user_data_t *user, void *data) {
    callbacks++;
    TIMED(callback_ns, tool_on_request(dispatch, config, user, data));
}

static void on_counts(rocprofiler_dispatch_counting_service_data_t dispatch, rocprofiler_counter_record_t *records,
                      size_t count, rocprofiler_user_data_t user, void *data) {
    callbacks++;
    TIMED(callback_ns, tool_on_counts(dispatch, records, count, user, data));
}

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_callback_tracing_kind_t kind,
    const rocprofiler_tracing_operation_t *operations, size_t count, rocprofiler_callback_tracing_cb_t callback,
    void *data) {
    REQUIRE(subscription_count < MAX_SERVICES && count <= MAX_OPERATIONS);
    subscription_t *own = &subscriptions[subscription_count++];
    own->service.context = context;
    own->service.kind = kind;
    own->service.count = count;
    for (size_t i = 0; i < count; i++) own->service.operations[i] = operations[i];
    own->callback = callback;
    own->data = data;
    return NEXT(rocprofiler_configure_callback_tracing_service)(context, kind, operations, count, on_call, own);
}

rocprofiler_status_t rocprofiler_configure_callback_dispatch_counting_service(
    rocprofiler_context_id_t context, rocprofiler_dispatch_counting_service_cb_t request, void *request_data,
    rocprofiler_dispatch_counting_record_cb_t counts, void *counts_data) {
    tool_on_request = request;
    tool_on_counts = counts;
    return NEXT(rocprofiler_configure_callback_dispatch_counting_service)(context, on_request, request_data, on_counts,
                                                                          counts_data);
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context) {
    for (size_t i = 0; i < subscription_count; i++) {
        subscriptions[i].is_started |= subscriptions[i].service.context.handle == context.handle;
    }
    return NEXT(rocprofiler_start_context)(context);
}

static void run_exit_handler(int status, void *own) {
    const exit_handler_t *handler = own;
    TIMED(exit_ns, handler->function(status, handler->data));
}

int on_exit(void (*function)(int, void *), void *data) {
    exit_handler_t *handler = malloc(sizeof *handler);
    REQUIRE(handler);
    *handler = (exit_handler_t){function, data};
    return NEXT(on_exit)(run_exit_handler, handler);
}

/* Reads the first word of a thread's file in /proc. It is empty if the thread has just ended. */
static void read_word(const char *task, const char *name, char word[static 32]) {
    char path[128];
    snprintf(path, sizeof path, "%s/%s", task, name);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%31s", word) != 1) word[0] = 0;
    if (file) fclose(file);
}

static void add_up_guard_threads(void) {
    glob_t tasks;
    REQUIRE(glob("/proc/self/task/*", 0, NULL, &tasks) == 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char name[32], run_ns[32];
        read_word(tasks.gl_pathv[i], "comm", name);
        read_word(tasks.gl_pathv[i], "schedstat", run_ns);
        if (strcmp(name, "rocprof-guard") == 0) thread_ns += strtoull(run_ns, NULL, 10);
    }
    globfree(&tasks);
}

static int initialize(rocprofiler_client_finalize_t end_client, void *) {
    int status;
    TIMED(start_ns, status = tool->initialize(end_client, tool->tool_data));
    return status;
}

static void finalize(void *) {
    /* First, because the guard's thread ends with the report. */
    add_up_guard_threads();
    TIMED(exit_ns, tool->finalize(tool->tool_data));
}

static __typeof__(rocprofiler_configure) *load_tool(void) {
    void *library = dlopen(getenv("METER_TOOL"), RTLD_LAZY);
    REQUIRE(library);
    return dlsym(library, "rocprofiler_configure");
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *, uint32_t priority,
                                                           rocprofiler_client_id_t *client) {
    static rocprofiler_tool_configure_result_t meter = {sizeof meter, initialize, finalize, NULL};
    /* The guard looks for the SDK's functions in the library that holds this text. */
    TIMED(start_ns, tool = load_tool()(version, "metered", priority, client));
    REQUIRE(tool);
    return &meter;
}

__attribute__((destructor)) static void write_results(void) {
    FILE *result = open_named("METER_RESULT", "w"), *list = open_named("METER_SUBSCRIPTIONS", "w");
    fprintf(result, "{\"start\": %lu, \"callbacks\": %lu, \"thread\": %lu, \"exit\": %lu, \"count\": %lu}\n", start_ns,
            callback_ns, thread_ns, exit_ns, callbacks);
    for (const subscription_t *each = subscriptions; each < subscriptions + subscription_count; each++) {
        if (each->is_started) REQUIRE(fwrite(&each->service, sizeof each->service, 1, list) == 1);
    }
    REQUIRE(fclose(result) == 0 && fclose(list) == 0);
}
