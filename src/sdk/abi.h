/* The part of the rocprofiler-sdk 1.x and HSA binary interface that the guard uses, on x86-64.
 *
 * The names are ours. Nothing here links: each function is a pointer type, `sdk_NAME_fn` for the SDK's
 * `rocprofiler_NAME`. Enumerations are plain integers, because a newer SDK sends values that this file lacks.
 * The SDK wraps each handle in a struct of one uint64_t, which is laid out and passed as the bare integer is.
 *
 * After a change, run `cargo check --features regenerate-bindings`.
 */
#ifndef ROCPROF_GUARD_SDK_ABI_H
#define ROCPROF_GUARD_SDK_ABI_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
    SDK_STATUS_SUCCESS = 0,
    SDK_STATUS_ERROR = 1,
    SDK_STATUS_CONTEXT_NOT_FOUND = 2,
    SDK_STATUS_KIND_NOT_FOUND = 4,
    SDK_STATUS_OPERATION_NOT_FOUND = 5,
    SDK_STATUS_AGENT_NOT_FOUND = 7,
    SDK_STATUS_COUNTER_NOT_FOUND = 8,
    SDK_STATUS_CONTEXT_CONFLICT = 12,
    SDK_STATUS_CONTEXT_ID_NOT_ZERO = 13,
    SDK_STATUS_SERVICE_ALREADY_CONFIGURED = 15,
    SDK_STATUS_CONFIGURATION_LOCKED = 16,
    SDK_STATUS_INCOMPATIBLE_ABI = 18,
    SDK_STATUS_INVALID_ARGUMENT = 19,
    SDK_STATUS_EXCEEDS_HW_LIMIT = 38,
} sdk_status_t;

typedef uint64_t sdk_context_id_t;
typedef uint64_t sdk_agent_id_t;
typedef uint64_t sdk_counter_id_t;
typedef uint64_t sdk_counter_config_id_t;
/** Eight bytes that the SDK carries for the tool from one callback of an operation to the next. */
typedef uint64_t sdk_user_data_t;

typedef struct {
    uint32_t x, y, z;
} sdk_dim3_t;

/* ---- Registration ---- */

/** SDK 0.x has another layout: check the version before writing `name`. */
typedef struct {
    size_t size;
    const char *name;
    uint32_t handle;
} sdk_client_id_t;

typedef void (*sdk_client_finalize_fn)(sdk_client_id_t client);

/** What `rocprofiler_configure` returns. The SDK ignores the result of `initialize`. */
typedef struct {
    size_t size;
    int (*initialize)(sdk_client_finalize_fn finalize, void *tool_data);
    void (*finalize)(void *tool_data);
    void *tool_data;
} sdk_configure_result_t;

/** What `rocprofiler_configure_attach` returns (SDK 1.1). `attach` must start the contexts; `detach` is null. */
typedef struct {
    size_t size;
    int (*attach)(sdk_client_finalize_fn detach, sdk_context_id_t *contexts, uint64_t count, void *tool_data);
    void (*detach)(void *tool_data);
    void *tool_data;
} sdk_configure_attach_result_t;

/** `version` is 10000 * major + 100 * minor + patch. */
typedef sdk_configure_result_t *(*sdk_configure_fn)(uint32_t version, const char *version_text, uint32_t priority,
                                                    sdk_client_id_t *client);
typedef sdk_configure_attach_result_t *(*sdk_configure_attach_fn)(uint32_t version, const char *version_text,
                                                                  uint32_t priority, sdk_client_id_t *client);
typedef sdk_status_t (*sdk_force_configure_fn)(sdk_configure_fn configure);
/** `state` becomes 0 before, -1 during and 1 after. */
typedef sdk_status_t (*sdk_is_initialized_fn)(int *state);
typedef sdk_status_t (*sdk_is_finalized_fn)(int *state);
typedef const char *(*sdk_get_status_string_fn)(sdk_status_t status);

/* ---- Contexts ---- */

/** `*context` must be 0 on entry. */
typedef sdk_status_t (*sdk_create_context_fn)(sdk_context_id_t *context);
typedef sdk_status_t (*sdk_start_context_fn)(sdk_context_id_t context);
typedef sdk_status_t (*sdk_stop_context_fn)(sdk_context_id_t context);
typedef sdk_status_t (*sdk_context_is_active_fn)(sdk_context_id_t context, int *active);

/* ---- Function tables ---- */

typedef enum {
    SDK_TABLE_HSA = 1,
    SDK_TABLE_HIP_RUNTIME = 2,
    SDK_TABLE_HIP_COMPILER = 4,
    SDK_TABLE_MARKER_CORE = 8,
} sdk_table_t;

/** Each table starts with its size in bytes. The tool may change its functions. */
typedef void (*sdk_table_callback_fn)(sdk_table_t kind, uint64_t version, uint64_t instance, void **tables,
                                      uint64_t count, void *data);
typedef sdk_status_t (*sdk_at_intercept_table_registration_fn)(sdk_table_callback_fn callback, int kinds, void *data);

/* ---- Callback tracing ---- */

typedef enum {
    SDK_KIND_HSA_CORE_API = 1,
    SDK_KIND_HSA_AMD_EXT_API = 2,
    SDK_KIND_HSA_IMAGE_EXT_API = 3,
    SDK_KIND_HSA_FINALIZE_EXT_API = 4,
    SDK_KIND_HIP_RUNTIME_API = 5,
    SDK_KIND_HIP_COMPILER_API = 6,
    SDK_KIND_MARKER_CORE_API = 7,
    SDK_KIND_MARKER_CONTROL_API = 8,
    SDK_KIND_MARKER_NAME_API = 9,
    SDK_KIND_CODE_OBJECT = 10,
    SDK_KIND_KERNEL_DISPATCH = 12,
    SDK_KIND_MEMORY_COPY = 13,
    SDK_KIND_MEMORY_ALLOCATION = 16,
    SDK_KIND_RUNTIME_INITIALIZATION = 17,
    SDK_KIND_HIP_STREAM = 20,
} sdk_kind_t;

typedef enum {
    SDK_PHASE_NONE = 0,
    SDK_PHASE_ENTER = 1,
    SDK_PHASE_EXIT = 2,
    SDK_PHASE_LOAD = 1,
    SDK_PHASE_UNLOAD = 2,
} sdk_phase_t;

/** Numbered within each kind. HIP and HSA numbers are looked up by name. */
typedef int32_t sdk_operation_t;

#define SDK_OP_DISPATCH_ENQUEUE 1
#define SDK_OP_DISPATCH_COMPLETE 2
#define SDK_OP_CODE_OBJECT_LOAD 1
#define SDK_OP_CODE_OBJECT_KERNEL_SYMBOL 2
#define SDK_OP_MARKER_MARK 0
#define SDK_OP_MARKER_PUSH 1
#define SDK_OP_MARKER_POP 2
#define SDK_OP_MARKER_START 3
#define SDK_OP_MARKER_STOP 4
#define SDK_OP_CONTROL_PAUSE 0
#define SDK_OP_CONTROL_RESUME 1
#define SDK_OP_NAME_OS_THREAD 0
#define SDK_OP_COPY_HOST_TO_HOST 1
#define SDK_OP_COPY_HOST_TO_DEVICE 2
#define SDK_OP_COPY_DEVICE_TO_HOST 3
#define SDK_OP_COPY_DEVICE_TO_DEVICE 4
#define SDK_OP_RUNTIME_HSA 1
#define SDK_OP_RUNTIME_HIP 2
#define SDK_OP_RUNTIME_MARKER 3

typedef struct {
    uint64_t internal;
    sdk_user_data_t external;
    uint64_t ancestor;
} sdk_correlation_id_t;

/** `payload` lasts only for the call, and its type follows from `kind` and `operation`. */
typedef struct {
    sdk_context_id_t context_id;
    uint64_t thread_id;
    sdk_correlation_id_t correlation_id;
    sdk_kind_t kind;
    sdk_operation_t operation;
    sdk_phase_t phase;
    void *payload;
} sdk_record_t;

typedef void (*sdk_tracing_callback_fn)(sdk_record_t record, sdk_user_data_t *user_data, void *data);
/** No operations means all of them. */
typedef sdk_status_t (*sdk_configure_callback_tracing_service_fn)(sdk_context_id_t context, sdk_kind_t kind,
                                                                  const sdk_operation_t *operations, size_t count,
                                                                  sdk_tracing_callback_fn callback, void *data);
/** `length` may be null. The name lives as long as the SDK. */
typedef sdk_status_t (*sdk_query_callback_tracing_kind_operation_name_fn)(sdk_kind_t kind, sdk_operation_t operation,
                                                                          const char **name, uint64_t *length);
/** Returns 0 to go on. */
typedef int (*sdk_operation_visitor_fn)(sdk_kind_t kind, sdk_operation_t operation, void *data);
typedef sdk_status_t (*sdk_iterate_callback_tracing_kind_operations_fn)(sdk_kind_t kind,
                                                                        sdk_operation_visitor_fn visit, void *data);

/** `grid_size` is in work-items. */
typedef struct {
    uint64_t size;
    sdk_agent_id_t agent_id;
    uint64_t queue_id;
    uint64_t kernel_id;
    uint64_t dispatch_id;
    uint32_t private_segment_size;
    uint32_t group_segment_size;
    sdk_dim3_t workgroup_size;
    sdk_dim3_t grid_size;
    uint8_t reserved[56];
} sdk_dispatch_info_t;

/** Times are nanoseconds on CLOCK_BOOTTIME, and 0 at enqueue. */
typedef struct {
    uint64_t size;
    uint64_t start_timestamp;
    uint64_t end_timestamp;
    sdk_dispatch_info_t dispatch_info;
} sdk_dispatch_data_t;

typedef struct {
    uint64_t size;
    uint64_t code_object_id;
    sdk_agent_id_t agent_id;
    uint64_t hsa_agent;
    const char *uri;
    uint64_t load_base;
    uint64_t load_size;
    int64_t load_delta;
    uint32_t storage_type;
    uint64_t memory_base;
    uint64_t memory_size;
} sdk_code_object_data_t;

/** `kernel_name` is mangled, ends in ".kd", and may be null. */
typedef struct {
    uint64_t size;
    uint64_t kernel_id;
    uint64_t code_object_id;
    const char *kernel_name;
    uint64_t kernel_object;
    uint32_t kernarg_segment_size;
    uint32_t kernarg_segment_alignment;
    uint32_t group_segment_size;
    uint32_t private_segment_size;
    uint32_t sgpr_count;
    uint32_t arch_vgpr_count;
    uint32_t accum_vgpr_count;
    int64_t kernel_code_entry_byte_offset;
    uint64_t kernel_address;
} sdk_kernel_symbol_data_t;

/** `args[0]` is the text (which may be null), range id or thread id. Push and pop set only half of `retval`. */
typedef struct {
    uint64_t size;
    uint64_t args[2];
    uint64_t retval;
} sdk_marker_data_t;

/** `args` is the call's parameters, laid out as a C struct of them. It is as large as the longest list of any
 * call, so it can grow with HIP: find the result `SDK_HIP_RETVAL_SIZE` bytes before `size`, not by the field. */
typedef struct {
    uint64_t size;
    uint64_t args[11];
    uint64_t retval[3];
} sdk_hip_data_t;
#define SDK_HIP_RETVAL_SIZE 24

/** As for HIP, the result is the last field whatever the `size`. */
typedef struct {
    uint64_t size;
    uint64_t args[24];
    uint64_t retval;
} sdk_hsa_data_t;

/** The exit phase is the copy's completion, and only it has times. */
typedef struct {
    uint64_t size;
    uint64_t start_timestamp;
    uint64_t end_timestamp;
    sdk_agent_id_t dst_agent_id;
    sdk_agent_id_t src_agent_id;
    uint64_t bytes;
    uint64_t dst_address;
    uint64_t src_address;
} sdk_copy_data_t;

typedef struct {
    uint64_t size;
    uint64_t version;
    uint64_t instance;
} sdk_runtime_data_t;

/* ---- Agents ---- */

typedef enum { SDK_AGENT_CPU = 1, SDK_AGENT_GPU = 2 } sdk_agent_type_t;
enum { SDK_AGENT_INFO_VERSION_0 = 1, SDK_COUNTER_INFO_VERSION_0 = 1 };

/** The 296 bytes that every SDK has. Passing a larger size to an older SDK is an error. */
typedef struct {
    uint64_t size;
    sdk_agent_id_t id;
    sdk_agent_type_t agent_type;
    uint32_t cpu_cores_count, simd_count, mem_banks_count, caches_count, io_links_count;
    uint32_t cpu_core_id_base, simd_id_base, max_waves_per_simd, lds_size_in_kb, gds_size_in_kb, num_gws;
    uint32_t wave_front_size, num_xcc, cu_count, array_count, num_shader_banks, simd_arrays_per_engine;
    uint32_t cu_per_simd_array, simd_per_cu, max_slots_scratch_cu, gfx_target_version;
    uint16_t vendor_id, device_id;
    uint32_t location_id, domain, drm_render_minor;
    uint32_t num_sdma_engines, num_sdma_xgmi_engines, num_sdma_queues_per_engine, num_cp_queues;
    uint32_t max_engine_clk_ccompute, max_engine_clk_fcompute;
    /** Bits 0-9 are the microcode's version. */
    uint32_t sdma_fw_version;
    /** Bits 0-9 are the microcode's version; then come major (6 bits), minor (8) and stepping (8). */
    uint32_t fw_version;
    uint32_t capability, cu_per_engine, max_waves_per_cu, family_id, workgroup_max_size, grid_max_size;
    uint64_t local_mem_size, hive_id, gpu_id;
    sdk_dim3_t workgroup_max_dim, grid_max_dim;
    const void *mem_banks, *caches, *io_links;
    const char *name, *vendor_name, *product_name, *model_name;
    uint32_t node_id;
    int32_t logical_node_id, logical_node_type_id;
    /** Bit 0: HSA can use this agent. Bit 1: HIP can. */
    uint32_t runtime_visibility;
} sdk_agent_t;

typedef sdk_status_t (*sdk_agents_visitor_fn)(uint32_t version, const sdk_agent_t **agents, size_t count, void *data);
typedef sdk_status_t (*sdk_query_available_agents_fn)(uint32_t version, sdk_agents_visitor_fn visit,
                                                      size_t agent_size, void *data);

/* ---- Counters ---- */

typedef struct {
    sdk_counter_id_t id;
    const char *name, *description, *block, *expression;
    /** Bit 0: constant. Bit 1: derived. */
    uint8_t flags;
} sdk_counter_info_t;

typedef struct {
    uint64_t internal;
    sdk_user_data_t external;
} sdk_async_correlation_id_t;

typedef struct {
    uint64_t size;
    sdk_async_correlation_id_t correlation_id;
    uint64_t start_timestamp;
    uint64_t end_timestamp;
    sdk_dispatch_info_t dispatch_info;
} sdk_counting_data_t;

/** One hardware instance of one counter. Only `rocprofiler_query_record_counter_id` can decode `id`. */
typedef struct {
    uint64_t id;
    double counter_value;
    uint64_t dispatch_id;
    sdk_user_data_t user_data;
    sdk_agent_id_t agent_id;
} sdk_counter_record_t;

typedef sdk_status_t (*sdk_counters_visitor_fn)(sdk_agent_id_t agent, sdk_counter_id_t *counters, size_t count,
                                                void *data);
typedef sdk_status_t (*sdk_iterate_agent_supported_counters_fn)(sdk_agent_id_t agent, sdk_counters_visitor_fn visit,
                                                                void *data);
typedef sdk_status_t (*sdk_query_counter_info_fn)(sdk_counter_id_t counter, uint32_t version,
                                                  sdk_counter_info_t *info);
typedef sdk_status_t (*sdk_query_record_counter_id_fn)(uint64_t record_id, sdk_counter_id_t *counter);
/** `*config` must be 0 on entry, or that older configuration is merged in. */
typedef sdk_status_t (*sdk_create_counter_config_fn)(sdk_agent_id_t agent, sdk_counter_id_t *counters, size_t count,
                                                     sdk_counter_config_id_t *config);

/** Leaving `*config` at 0 declines the dispatch. */
typedef void (*sdk_counting_dispatch_fn)(sdk_counting_data_t dispatch, sdk_counter_config_id_t *config,
                                         sdk_user_data_t *user_data, void *data);
typedef void (*sdk_counting_record_fn)(sdk_counting_data_t dispatch, sdk_counter_record_t *records, size_t count,
                                       sdk_user_data_t user_data, void *data);
typedef sdk_status_t (*sdk_configure_callback_dispatch_counting_service_fn)(sdk_context_id_t context,
                                                                            sdk_counting_dispatch_fn on_dispatch,
                                                                            void *dispatch_data,
                                                                            sdk_counting_record_fn on_record,
                                                                            void *record_data);

/* ---- HSA system events, from the HSA runtime and not the SDK ---- */

typedef enum {
    SDK_HSA_SUCCESS = 0,
    SDK_HSA_ERROR = 0x1000,
    SDK_HSA_NOT_INITIALIZED = 0x100b,
} sdk_hsa_status_t;

typedef enum {
    SDK_HSA_EVENT_MEMORY_FAULT = 0,
    SDK_HSA_EVENT_HW_EXCEPTION = 1,
    SDK_HSA_EVENT_MEMORY_ERROR = 2,
} sdk_hsa_event_type_t;

typedef enum {
    SDK_HSA_FAULT_PAGE_NOT_PRESENT = 1 << 0,
    SDK_HSA_FAULT_READ_ONLY = 1 << 1,
    SDK_HSA_FAULT_NO_EXECUTE = 1 << 2,
    SDK_HSA_FAULT_HOST_ONLY = 1 << 3,
    SDK_HSA_FAULT_DRAM_ECC = 1 << 4,
    SDK_HSA_FAULT_IMPRECISE = 1 << 5,
    SDK_HSA_FAULT_SRAM_ECC = 1 << 6,
    SDK_HSA_FAULT_HANG = 1u << 31,
} sdk_hsa_fault_reason_t;

/** `hsa_agent` is HSA's handle, as in `sdk_code_object_data_t`. In a hardware exception, the upper half of
 * `virtual_address` is the cause (1 hang, 2 ECC) and `reason` is unset. */
typedef struct {
    sdk_hsa_event_type_t event_type;
    uint64_t hsa_agent;
    uint64_t virtual_address;
    uint32_t reason;
} sdk_hsa_event_t;

/** Success claims the event. An error leaves it to HIP and HSA. */
typedef sdk_hsa_status_t (*sdk_hsa_event_handler_fn)(const sdk_hsa_event_t *event, void *data);
/** `hsa_amd_register_system_event_handler` */
typedef sdk_hsa_status_t (*sdk_hsa_register_system_event_handler_fn)(sdk_hsa_event_handler_fn handler, void *data);

#endif
