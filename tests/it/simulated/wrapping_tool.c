/* A tool that wraps slots by their numbers in HIP's and ROCTx's headers, and prints what passes through. */
#include <abi.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <string.h>

#define SDK(name) ({ extern __typeof__(*(sdk_##name##_fn)0) rocprofiler_##name; rocprofiler_##name; })
#define SAY(...) dprintf(1, __VA_ARGS__)

enum { HIP_TABLE = 2, COMPILER_TABLE = 4, ROCTX_TABLE = 8 };
enum { LAUNCH_KERNEL = 214, ARRAY_CREATE = 3, REGISTER_FUNCTION = 3, RANGE_PUSH = 1 };

static __typeof__(hipLaunchKernel) *next_launch;
static int (*next_push)(const char *);
static struct {
    const void *function;
    const char *name;
} kernels[16];
static int kernel_count;

static void registered(void **binary, const void *function, char *device_function, const char *name) {
    kernels[kernel_count].function = function;
    kernels[kernel_count++].name = strdup(name);
}

static hipError_t launch(const void *function, dim3 blocks, dim3 threads, void **args, size_t shared,
                         hipStream_t stream) {
    const char *name = "unknown";
    for (int i = 0; i < kernel_count; i++) name = kernels[i].function == function ? kernels[i].name : name;
    SAY("[%s %u %u %d ", name, blocks.x, threads.x, *(int *)args[0]);
    hipError_t result = next_launch(function, blocks, threads, args, shared, stream);
    SAY("%d] ", result);
    return result;
}

static int push(const char *name) {
    SAY("%s ", name);
    return next_push(name);
}

static void wrap(uint32_t table, uint64_t version, uint64_t instance, void **tables, uint64_t count, void *data) {
    void **slots = (void **)tables[0] + 1;
    if (table == HIP_TABLE && (*(size_t *)tables[0] != 8 + 506 * 8 || slots[ARRAY_CREATE])) SAY("bad table ");
    if (table == HIP_TABLE) next_launch = slots[LAUNCH_KERNEL], slots[LAUNCH_KERNEL] = launch;
    if (table == COMPILER_TABLE) slots[REGISTER_FUNCTION] = registered;
    if (table == ROCTX_TABLE) next_push = slots[RANGE_PUSH], slots[RANGE_PUSH] = push;
}

static void traced(sdk_record_t record, sdk_user_data_t *user, void *data) {
    if (record.phase == SDK_PHASE_ENTER) SAY("traced ");
}

/* Saves each code object as ID.elf. */
static void loaded(sdk_record_t record, sdk_user_data_t *user, void *data) {
    const sdk_code_object_data_t *object = record.payload;
    char name[32];
    snprintf(name, sizeof name, "%d.elf", (int)object->code_object_id);
    FILE *file = fopen(name, "w");
    if (object->storage_type == 2) fwrite((void *)object->memory_base, 1, object->memory_size, file);
    fclose(file);
}

static int initialize(sdk_client_finalize_fn unused, void *data) {
    sdk_context_id_t context = 0;
    sdk_operation_t launches = LAUNCH_KERNEL, loads = SDK_OP_CODE_OBJECT_LOAD;
    SDK(create_context)(&context);
    SDK(configure_callback_tracing_service)(context, SDK_KIND_HIP_RUNTIME_API, &launches, 1, traced, NULL);
    SDK(configure_callback_tracing_service)(context, SDK_KIND_CODE_OBJECT, &loads, 1, loaded, NULL);
    return SDK(start_context)(context);
}

sdk_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority, void *id) {
    extern int rocprofiler_at_intercept_table_registration(__typeof__(wrap) *, int, void *);
    static sdk_configure_result_t result = {sizeof result, initialize, NULL, NULL};
    rocprofiler_at_intercept_table_registration(wrap, HIP_TABLE | COMPILER_TABLE | ROCTX_TABLE, NULL);
    return &result;
}
