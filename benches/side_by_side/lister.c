/* Stands between the SDK and the tool that LISTED_TOOL names, and writes the subscriptions that the tool starts to
 * LISTED_SUBSCRIPTIONS. The program is linked to this library ahead of the SDK, so that the tool finds these functions
 * in place of the SDK's. */
#include <dlfcn.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdbool.h>

#include "tools.h"

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static service_t services[MAX_SERVICES];
static bool is_started[MAX_SERVICES];
static size_t service_count;

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_callback_tracing_kind_t kind,
    const rocprofiler_tracing_operation_t *operations, size_t count, rocprofiler_callback_tracing_cb_t callback,
    void *data) {
    REQUIRE(service_count < MAX_SERVICES && count <= MAX_OPERATIONS);
    service_t *service = &services[service_count++];
    *service = (service_t){.context = context, .kind = kind, .count = count};
    for (size_t i = 0; i < count; i++) service->operations[i] = operations[i];
    return NEXT(rocprofiler_configure_callback_tracing_service)(context, kind, operations, count, callback, data);
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context) {
    for (size_t i = 0; i < service_count; i++) is_started[i] |= services[i].context.handle == context.handle;
    return NEXT(rocprofiler_start_context)(context);
}

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *, uint32_t priority,
                                                           rocprofiler_client_id_t *client) {
    void *library = dlopen(getenv("LISTED_TOOL"), RTLD_LAZY);
    REQUIRE(library);
    __typeof__(rocprofiler_configure) *configure = dlsym(library, __func__);
    /* The guard looks for the SDK's functions in the library that holds this text. */
    return configure(version, "listed", priority, client);
}

__attribute__((destructor)) static void write_list(void) {
    FILE *list = open_named("LISTED_SUBSCRIPTIONS", "w");
    for (size_t i = 0; i < service_count; i++) {
        if (is_started[i]) REQUIRE(fwrite(&services[i], sizeof *services, 1, list) == 1);
    }
    REQUIRE(fclose(list) == 0);
}
