/* The names of operations and statuses. */
#include <string.h>

#include "sdk.h"

SDK_EXPORT(query_callback_tracing_kind_operation_name);
SDK_EXPORT(iterate_callback_tracing_kind_operations);
SDK_EXPORT(get_status_string);

typedef struct {
    const char *const *operations;
    size_t count;
} kind_t;

#define NAMED(name, number) [number] = #name,
#define LIST(...) ((const char *const[]){__VA_ARGS__})
#define KIND(name, ...) [SDK_KIND_##name] = {LIST(__VA_ARGS__), SIM_LENGTH(LIST(__VA_ARGS__))}

static const kind_t kinds[SIM_KINDS] = {
    KIND(HSA_CORE_API, SIM_HSA_CORE_OPERATIONS(NAMED)),
    KIND(HSA_AMD_EXT_API, SIM_HSA_AMD_OPERATIONS(NAMED)),
    KIND(HSA_IMAGE_EXT_API, NULL),
    KIND(HSA_FINALIZE_EXT_API, NULL),
    KIND(HIP_RUNTIME_API, SIM_HIP_OPERATIONS(NAMED) SIM_NEWER_HIP_OPERATIONS(NAMED)),
    KIND(HIP_COMPILER_API, NULL),
    KIND(MARKER_CORE_API, "roctxMarkA", "roctxRangePushA", "roctxRangePop", "roctxRangeStartA", "roctxRangeStop",
         "roctxGetThreadId"),
    KIND(MARKER_CONTROL_API, "roctxProfilerPause", "roctxProfilerResume"),
    KIND(MARKER_NAME_API, "roctxNameOsThread"),
    KIND(CODE_OBJECT, NULL, "CODE_OBJECT_LOAD", "CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER",
         "CODE_OBJECT_HOST_KERNEL_SYMBOL_REGISTER"),
    KIND(KERNEL_DISPATCH, NULL, "KERNEL_DISPATCH_ENQUEUE", "KERNEL_DISPATCH_COMPLETE"),
    KIND(MEMORY_COPY, NULL, "MEMORY_COPY_HOST_TO_HOST", "MEMORY_COPY_HOST_TO_DEVICE", "MEMORY_COPY_DEVICE_TO_HOST",
         "MEMORY_COPY_DEVICE_TO_DEVICE"),
    KIND(MEMORY_ALLOCATION, NULL),
    KIND(RUNTIME_INITIALIZATION, NULL, "RUNTIME_INITIALIZATION_HSA", "RUNTIME_INITIALIZATION_HIP",
         "RUNTIME_INITIALIZATION_MARKER"),
    KIND(HIP_STREAM, NULL),
};

#define STATUS(name) [SDK_STATUS_##name] = "ROCPROFILER_STATUS_ERROR_" #name
static const char *const statuses[] = {
    "ROCPROFILER_STATUS_SUCCESS", "ROCPROFILER_STATUS_ERROR", STATUS(CONTEXT_NOT_FOUND), STATUS(KIND_NOT_FOUND),
    STATUS(OPERATION_NOT_FOUND), STATUS(AGENT_NOT_FOUND), STATUS(COUNTER_NOT_FOUND), STATUS(CONTEXT_CONFLICT),
    STATUS(CONTEXT_ID_NOT_ZERO), STATUS(SERVICE_ALREADY_CONFIGURED), STATUS(CONFIGURATION_LOCKED),
    STATUS(INCOMPATIBLE_ABI), STATUS(INVALID_ARGUMENT), STATUS(EXCEEDS_HW_LIMIT),
};

static bool is_kind(sdk_kind_t kind) { return kind < SIM_KINDS && kinds[kind].operations; }

sdk_status_t rocprofiler_query_callback_tracing_kind_operation_name(sdk_kind_t kind, sdk_operation_t operation,
                                                                    const char **name, uint64_t *length) {
    if (!is_kind(kind)) return SDK_STATUS_KIND_NOT_FOUND;
    const char *found = (size_t)operation < kinds[kind].count ? kinds[kind].operations[operation] : NULL;
    if (!found) return SDK_STATUS_OPERATION_NOT_FOUND;
    if (name) *name = found;
    if (length) *length = strlen(found);
    return SDK_STATUS_SUCCESS;
}

sdk_status_t rocprofiler_iterate_callback_tracing_kind_operations(sdk_kind_t kind, sdk_operation_visitor_fn visit,
                                                                  void *data) {
    if (!is_kind(kind)) return SDK_STATUS_KIND_NOT_FOUND;
    for (size_t i = 0; i < kinds[kind].count; i++) {
        if (kinds[kind].operations[i] && visit(kind, (sdk_operation_t)i, data) != 0) break;
    }
    return SDK_STATUS_SUCCESS;
}

sdk_operation_t sim_operation_named(sdk_kind_t kind, const char *name) {
    for (size_t i = 0; i < kinds[kind].count; i++) {
        if (kinds[kind].operations[i] && strcmp(kinds[kind].operations[i], name) == 0) return (sdk_operation_t)i;
    }
    return -1;
}

const char *rocprofiler_get_status_string(sdk_status_t status) {
    return status < SIM_LENGTH(statuses) ? statuses[status] : NULL;
}
