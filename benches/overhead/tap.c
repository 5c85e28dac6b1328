/* Stands between the simulator and the guard, and keeps the guard's callbacks so that they can be called directly.
 *
 * The guard binds to the library that holds the version text. That is this one, so it finds the functions below
 * first, and all others in the simulator, which this library links to. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#include "abi.h"

static sdk_configure_result_t *guard;
static sdk_table_callback_fn on_table;
static sdk_tracing_callback_fn on_dispatch;
static sdk_dispatch_data_t last_dispatch;

static void note_dispatch(sdk_record_t record, sdk_user_data_t *user_data, void *data) {
    last_dispatch = *(sdk_dispatch_data_t *)record.payload;
    on_dispatch(record, user_data, data);
}

sdk_status_t rocprofiler_configure_callback_tracing_service(sdk_context_id_t context, sdk_kind_t kind,
                                                            const sdk_operation_t *operations, size_t count,
                                                            sdk_tracing_callback_fn callback, void *data) {
    if (kind == SDK_KIND_KERNEL_DISPATCH) {
        on_dispatch = callback;
        callback = note_dispatch;
    }
    sdk_configure_callback_tracing_service_fn configure = dlsym(RTLD_NEXT, __func__);
    return configure(context, kind, operations, count, callback, data);
}

sdk_status_t rocprofiler_at_intercept_table_registration(sdk_table_callback_fn callback, int kinds, void *data) {
    sdk_at_intercept_table_registration_fn request = dlsym(RTLD_NEXT, __func__);
    return request(on_table = callback, kinds, data);
}

sdk_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority,
                                              sdk_client_id_t *client) {
    (void)text;
    const char *path = getenv("TAPPED_LIBRARY");
    if (!path) return NULL;
    sdk_configure_fn configure = dlsym(dlopen(path, RTLD_NOW), __func__);
    return guard = configure(version, "tap", priority, client);
}

void tap_offer(sdk_table_t kind, void *table) { on_table(kind, 0, 0, &table, 1, NULL); }
sdk_tracing_callback_fn tap_dispatch_callback(void) { return on_dispatch; }
const sdk_dispatch_data_t *tap_last_dispatch(void) { return &last_dispatch; }
void tap_finalize(void) { guard->finalize(guard->tool_data); }
