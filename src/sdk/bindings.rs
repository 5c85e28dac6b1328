//! Generated from `abi.h` by `cargo check --features regenerate-bindings`. Do not edit.
#![allow(dead_code, missing_docs, non_camel_case_types)]

pub const SDK_OP_DISPATCH_ENQUEUE: i32 = 1;
pub const SDK_OP_DISPATCH_COMPLETE: i32 = 2;
pub const SDK_OP_CODE_OBJECT_LOAD: i32 = 1;
pub const SDK_OP_CODE_OBJECT_KERNEL_SYMBOL: i32 = 2;
pub const SDK_OP_MARKER_MARK: i32 = 0;
pub const SDK_OP_MARKER_PUSH: i32 = 1;
pub const SDK_OP_MARKER_POP: i32 = 2;
pub const SDK_OP_MARKER_START: i32 = 3;
pub const SDK_OP_MARKER_STOP: i32 = 4;
pub const SDK_OP_CONTROL_PAUSE: i32 = 0;
pub const SDK_OP_CONTROL_RESUME: i32 = 1;
pub const SDK_OP_NAME_OS_THREAD: i32 = 0;
pub const SDK_OP_COPY_HOST_TO_HOST: i32 = 1;
pub const SDK_OP_COPY_HOST_TO_DEVICE: i32 = 2;
pub const SDK_OP_COPY_DEVICE_TO_HOST: i32 = 3;
pub const SDK_OP_COPY_DEVICE_TO_DEVICE: i32 = 4;
pub const SDK_OP_RUNTIME_HSA: i32 = 1;
pub const SDK_OP_RUNTIME_HIP: i32 = 2;
pub const SDK_OP_RUNTIME_MARKER: i32 = 3;
pub const SDK_HIP_RETVAL_SIZE: i32 = 24;
pub const SDK_STATUS_SUCCESS: sdk_status_t = 0;
pub const SDK_STATUS_ERROR: sdk_status_t = 1;
pub const SDK_STATUS_CONTEXT_NOT_FOUND: sdk_status_t = 2;
pub const SDK_STATUS_KIND_NOT_FOUND: sdk_status_t = 4;
pub const SDK_STATUS_OPERATION_NOT_FOUND: sdk_status_t = 5;
pub const SDK_STATUS_AGENT_NOT_FOUND: sdk_status_t = 7;
pub const SDK_STATUS_COUNTER_NOT_FOUND: sdk_status_t = 8;
pub const SDK_STATUS_CONTEXT_CONFLICT: sdk_status_t = 12;
pub const SDK_STATUS_CONTEXT_ID_NOT_ZERO: sdk_status_t = 13;
pub const SDK_STATUS_SERVICE_ALREADY_CONFIGURED: sdk_status_t = 15;
pub const SDK_STATUS_CONFIGURATION_LOCKED: sdk_status_t = 16;
pub const SDK_STATUS_INCOMPATIBLE_ABI: sdk_status_t = 18;
pub const SDK_STATUS_INVALID_ARGUMENT: sdk_status_t = 19;
pub const SDK_STATUS_EXCEEDS_HW_LIMIT: sdk_status_t = 38;
pub type sdk_status_t = ::core::ffi::c_uint;
pub type sdk_context_id_t = u64;
pub type sdk_agent_id_t = u64;
pub type sdk_counter_id_t = u64;
pub type sdk_counter_config_id_t = u64;
#[doc = " Eight bytes that the SDK carries for the tool from one callback of an operation to the next."]
pub type sdk_user_data_t = u64;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_dim3_t {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}
#[doc = " SDK 0.x has another layout: check the version before writing `name`."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_client_id_t {
    pub size: usize,
    pub name: *const ::core::ffi::c_char,
    pub handle: u32,
}
pub type sdk_client_finalize_fn = ::core::option::Option<unsafe extern "C" fn(client: sdk_client_id_t)>;
#[doc = " What `rocprofiler_configure` returns. The SDK ignores the result of `initialize`."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_configure_result_t {
    pub size: usize,
    pub initialize: ::core::option::Option<
        unsafe extern "C" fn(
            finalize: sdk_client_finalize_fn,
            tool_data: *mut ::core::ffi::c_void,
        ) -> ::core::ffi::c_int,
    >,
    pub finalize: ::core::option::Option<unsafe extern "C" fn(tool_data: *mut ::core::ffi::c_void)>,
    pub tool_data: *mut ::core::ffi::c_void,
}
#[doc = " What `rocprofiler_configure_attach` returns (SDK 1.1). `attach` must start the contexts; `detach` is null."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_configure_attach_result_t {
    pub size: usize,
    pub attach: ::core::option::Option<
        unsafe extern "C" fn(
            detach: sdk_client_finalize_fn,
            contexts: *mut sdk_context_id_t,
            count: u64,
            tool_data: *mut ::core::ffi::c_void,
        ) -> ::core::ffi::c_int,
    >,
    pub detach: ::core::option::Option<unsafe extern "C" fn(tool_data: *mut ::core::ffi::c_void)>,
    pub tool_data: *mut ::core::ffi::c_void,
}
#[doc = " `version` is 10000 * major + 100 * minor + patch."]
pub type sdk_configure_fn = ::core::option::Option<
    unsafe extern "C" fn(
        version: u32,
        version_text: *const ::core::ffi::c_char,
        priority: u32,
        client: *mut sdk_client_id_t,
    ) -> *mut sdk_configure_result_t,
>;
pub type sdk_configure_attach_fn = ::core::option::Option<
    unsafe extern "C" fn(
        version: u32,
        version_text: *const ::core::ffi::c_char,
        priority: u32,
        client: *mut sdk_client_id_t,
    ) -> *mut sdk_configure_attach_result_t,
>;
pub type sdk_force_configure_fn =
    ::core::option::Option<unsafe extern "C" fn(configure: sdk_configure_fn) -> sdk_status_t>;
#[doc = " `state` becomes 0 before, -1 during and 1 after."]
pub type sdk_is_initialized_fn =
    ::core::option::Option<unsafe extern "C" fn(state: *mut ::core::ffi::c_int) -> sdk_status_t>;
pub type sdk_is_finalized_fn =
    ::core::option::Option<unsafe extern "C" fn(state: *mut ::core::ffi::c_int) -> sdk_status_t>;
pub type sdk_get_status_string_fn =
    ::core::option::Option<unsafe extern "C" fn(status: sdk_status_t) -> *const ::core::ffi::c_char>;
#[doc = " `*context` must be 0 on entry."]
pub type sdk_create_context_fn =
    ::core::option::Option<unsafe extern "C" fn(context: *mut sdk_context_id_t) -> sdk_status_t>;
pub type sdk_start_context_fn =
    ::core::option::Option<unsafe extern "C" fn(context: sdk_context_id_t) -> sdk_status_t>;
pub type sdk_stop_context_fn =
    ::core::option::Option<unsafe extern "C" fn(context: sdk_context_id_t) -> sdk_status_t>;
pub type sdk_context_is_active_fn = ::core::option::Option<
    unsafe extern "C" fn(context: sdk_context_id_t, active: *mut ::core::ffi::c_int) -> sdk_status_t,
>;
pub const SDK_TABLE_HSA: sdk_table_t = 1;
pub const SDK_TABLE_HIP_RUNTIME: sdk_table_t = 2;
pub const SDK_TABLE_HIP_COMPILER: sdk_table_t = 4;
pub const SDK_TABLE_MARKER_CORE: sdk_table_t = 8;
pub type sdk_table_t = ::core::ffi::c_uint;
#[doc = " Each table starts with its size in bytes. The tool may change its functions."]
pub type sdk_table_callback_fn = ::core::option::Option<
    unsafe extern "C" fn(
        kind: sdk_table_t,
        version: u64,
        instance: u64,
        tables: *mut *mut ::core::ffi::c_void,
        count: u64,
        data: *mut ::core::ffi::c_void,
    ),
>;
pub type sdk_at_intercept_table_registration_fn = ::core::option::Option<
    unsafe extern "C" fn(
        callback: sdk_table_callback_fn,
        kinds: ::core::ffi::c_int,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
pub const SDK_KIND_HSA_CORE_API: sdk_kind_t = 1;
pub const SDK_KIND_HSA_AMD_EXT_API: sdk_kind_t = 2;
pub const SDK_KIND_HSA_IMAGE_EXT_API: sdk_kind_t = 3;
pub const SDK_KIND_HSA_FINALIZE_EXT_API: sdk_kind_t = 4;
pub const SDK_KIND_HIP_RUNTIME_API: sdk_kind_t = 5;
pub const SDK_KIND_HIP_COMPILER_API: sdk_kind_t = 6;
pub const SDK_KIND_MARKER_CORE_API: sdk_kind_t = 7;
pub const SDK_KIND_MARKER_CONTROL_API: sdk_kind_t = 8;
pub const SDK_KIND_MARKER_NAME_API: sdk_kind_t = 9;
pub const SDK_KIND_CODE_OBJECT: sdk_kind_t = 10;
pub const SDK_KIND_KERNEL_DISPATCH: sdk_kind_t = 12;
pub const SDK_KIND_MEMORY_COPY: sdk_kind_t = 13;
pub const SDK_KIND_MEMORY_ALLOCATION: sdk_kind_t = 16;
pub const SDK_KIND_RUNTIME_INITIALIZATION: sdk_kind_t = 17;
pub const SDK_KIND_HIP_STREAM: sdk_kind_t = 20;
pub type sdk_kind_t = ::core::ffi::c_uint;
pub const SDK_PHASE_NONE: sdk_phase_t = 0;
pub const SDK_PHASE_ENTER: sdk_phase_t = 1;
pub const SDK_PHASE_EXIT: sdk_phase_t = 2;
pub const SDK_PHASE_LOAD: sdk_phase_t = 1;
pub const SDK_PHASE_UNLOAD: sdk_phase_t = 2;
pub type sdk_phase_t = ::core::ffi::c_uint;
#[doc = " Numbered within each kind. HIP and HSA numbers are looked up by name."]
pub type sdk_operation_t = i32;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_correlation_id_t {
    pub internal: u64,
    pub external: sdk_user_data_t,
    pub ancestor: u64,
}
#[doc = " `payload` lasts only for the call, and its type follows from `kind` and `operation`."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_record_t {
    pub context_id: sdk_context_id_t,
    pub thread_id: u64,
    pub correlation_id: sdk_correlation_id_t,
    pub kind: sdk_kind_t,
    pub operation: sdk_operation_t,
    pub phase: sdk_phase_t,
    pub payload: *mut ::core::ffi::c_void,
}
pub type sdk_tracing_callback_fn = ::core::option::Option<
    unsafe extern "C" fn(
        record: sdk_record_t,
        user_data: *mut sdk_user_data_t,
        data: *mut ::core::ffi::c_void,
    ),
>;
#[doc = " No operations means all of them."]
pub type sdk_configure_callback_tracing_service_fn = ::core::option::Option<
    unsafe extern "C" fn(
        context: sdk_context_id_t,
        kind: sdk_kind_t,
        operations: *const sdk_operation_t,
        count: usize,
        callback: sdk_tracing_callback_fn,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
#[doc = " `length` may be null. The name lives as long as the SDK."]
pub type sdk_query_callback_tracing_kind_operation_name_fn = ::core::option::Option<
    unsafe extern "C" fn(
        kind: sdk_kind_t,
        operation: sdk_operation_t,
        name: *mut *const ::core::ffi::c_char,
        length: *mut u64,
    ) -> sdk_status_t,
>;
#[doc = " Returns 0 to go on."]
pub type sdk_operation_visitor_fn = ::core::option::Option<
    unsafe extern "C" fn(
        kind: sdk_kind_t,
        operation: sdk_operation_t,
        data: *mut ::core::ffi::c_void,
    ) -> ::core::ffi::c_int,
>;
pub type sdk_iterate_callback_tracing_kind_operations_fn = ::core::option::Option<
    unsafe extern "C" fn(
        kind: sdk_kind_t,
        visit: sdk_operation_visitor_fn,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
#[doc = " `grid_size` is in work-items."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_dispatch_info_t {
    pub size: u64,
    pub agent_id: sdk_agent_id_t,
    pub queue_id: u64,
    pub kernel_id: u64,
    pub dispatch_id: u64,
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub workgroup_size: sdk_dim3_t,
    pub grid_size: sdk_dim3_t,
    pub reserved: [u8; 56usize],
}
#[doc = " Times are nanoseconds on CLOCK_BOOTTIME, and 0 at enqueue."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_dispatch_data_t {
    pub size: u64,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub dispatch_info: sdk_dispatch_info_t,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_code_object_data_t {
    pub size: u64,
    pub code_object_id: u64,
    pub agent_id: sdk_agent_id_t,
    pub hsa_agent: u64,
    pub uri: *const ::core::ffi::c_char,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
    pub storage_type: u32,
    pub memory_base: u64,
    pub memory_size: u64,
}
#[doc = " `kernel_name` is mangled, ends in \".kd\", and may be null."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_kernel_symbol_data_t {
    pub size: u64,
    pub kernel_id: u64,
    pub code_object_id: u64,
    pub kernel_name: *const ::core::ffi::c_char,
    pub kernel_object: u64,
    pub kernarg_segment_size: u32,
    pub kernarg_segment_alignment: u32,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub sgpr_count: u32,
    pub arch_vgpr_count: u32,
    pub accum_vgpr_count: u32,
    pub kernel_code_entry_byte_offset: i64,
    pub kernel_address: u64,
}
#[doc = " `args[0]` is the text (which may be null), range id or thread id. Push and pop set only half of `retval`."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_marker_data_t {
    pub size: u64,
    pub args: [u64; 2usize],
    pub retval: u64,
}
#[doc = " `args` is the call's parameters, laid out as a C struct of them. It is as large as the longest list of any\n call, so it can grow with HIP: find the result `SDK_HIP_RETVAL_SIZE` bytes before `size`, not by the field."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_hip_data_t {
    pub size: u64,
    pub args: [u64; 11usize],
    pub retval: [u64; 3usize],
}
#[doc = " As for HIP, the result is the last field whatever the `size`."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_hsa_data_t {
    pub size: u64,
    pub args: [u64; 24usize],
    pub retval: u64,
}
#[doc = " The exit phase is the copy's completion, and only it has times."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_copy_data_t {
    pub size: u64,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub dst_agent_id: sdk_agent_id_t,
    pub src_agent_id: sdk_agent_id_t,
    pub bytes: u64,
    pub dst_address: u64,
    pub src_address: u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_runtime_data_t {
    pub size: u64,
    pub version: u64,
    pub instance: u64,
}
pub const SDK_AGENT_CPU: sdk_agent_type_t = 1;
pub const SDK_AGENT_GPU: sdk_agent_type_t = 2;
pub type sdk_agent_type_t = ::core::ffi::c_uint;
pub const SDK_AGENT_INFO_VERSION_0: _bindgen_ty_1 = 1;
pub const SDK_COUNTER_INFO_VERSION_0: _bindgen_ty_1 = 1;
pub type _bindgen_ty_1 = ::core::ffi::c_uint;
#[doc = " The 296 bytes that every SDK has. Passing a larger size to an older SDK is an error."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_agent_t {
    pub size: u64,
    pub id: sdk_agent_id_t,
    pub agent_type: sdk_agent_type_t,
    pub cpu_cores_count: u32,
    pub simd_count: u32,
    pub mem_banks_count: u32,
    pub caches_count: u32,
    pub io_links_count: u32,
    pub cpu_core_id_base: u32,
    pub simd_id_base: u32,
    pub max_waves_per_simd: u32,
    pub lds_size_in_kb: u32,
    pub gds_size_in_kb: u32,
    pub num_gws: u32,
    pub wave_front_size: u32,
    pub num_xcc: u32,
    pub cu_count: u32,
    pub array_count: u32,
    pub num_shader_banks: u32,
    pub simd_arrays_per_engine: u32,
    pub cu_per_simd_array: u32,
    pub simd_per_cu: u32,
    pub max_slots_scratch_cu: u32,
    pub gfx_target_version: u32,
    pub vendor_id: u16,
    pub device_id: u16,
    pub location_id: u32,
    pub domain: u32,
    pub drm_render_minor: u32,
    pub num_sdma_engines: u32,
    pub num_sdma_xgmi_engines: u32,
    pub num_sdma_queues_per_engine: u32,
    pub num_cp_queues: u32,
    pub max_engine_clk_ccompute: u32,
    pub max_engine_clk_fcompute: u32,
    #[doc = " Bits 0-9 are the microcode's version."]
    pub sdma_fw_version: u32,
    #[doc = " Bits 0-9 are the microcode's version; then come major (6 bits), minor (8) and stepping (8)."]
    pub fw_version: u32,
    pub capability: u32,
    pub cu_per_engine: u32,
    pub max_waves_per_cu: u32,
    pub family_id: u32,
    pub workgroup_max_size: u32,
    pub grid_max_size: u32,
    pub local_mem_size: u64,
    pub hive_id: u64,
    pub gpu_id: u64,
    pub workgroup_max_dim: sdk_dim3_t,
    pub grid_max_dim: sdk_dim3_t,
    pub mem_banks: *const ::core::ffi::c_void,
    pub caches: *const ::core::ffi::c_void,
    pub io_links: *const ::core::ffi::c_void,
    pub name: *const ::core::ffi::c_char,
    pub vendor_name: *const ::core::ffi::c_char,
    pub product_name: *const ::core::ffi::c_char,
    pub model_name: *const ::core::ffi::c_char,
    pub node_id: u32,
    pub logical_node_id: i32,
    pub logical_node_type_id: i32,
    #[doc = " Bit 0: HSA can use this agent. Bit 1: HIP can."]
    pub runtime_visibility: u32,
}
pub type sdk_agents_visitor_fn = ::core::option::Option<
    unsafe extern "C" fn(
        version: u32,
        agents: *mut *const sdk_agent_t,
        count: usize,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
pub type sdk_query_available_agents_fn = ::core::option::Option<
    unsafe extern "C" fn(
        version: u32,
        visit: sdk_agents_visitor_fn,
        agent_size: usize,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_counter_info_t {
    pub id: sdk_counter_id_t,
    pub name: *const ::core::ffi::c_char,
    pub description: *const ::core::ffi::c_char,
    pub block: *const ::core::ffi::c_char,
    pub expression: *const ::core::ffi::c_char,
    #[doc = " Bit 0: constant. Bit 1: derived."]
    pub flags: u8,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_async_correlation_id_t {
    pub internal: u64,
    pub external: sdk_user_data_t,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_counting_data_t {
    pub size: u64,
    pub correlation_id: sdk_async_correlation_id_t,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    pub dispatch_info: sdk_dispatch_info_t,
}
#[doc = " One hardware instance of one counter. Only `rocprofiler_query_record_counter_id` can decode `id`."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_counter_record_t {
    pub id: u64,
    pub counter_value: f64,
    pub dispatch_id: u64,
    pub user_data: sdk_user_data_t,
    pub agent_id: sdk_agent_id_t,
}
pub type sdk_counters_visitor_fn = ::core::option::Option<
    unsafe extern "C" fn(
        agent: sdk_agent_id_t,
        counters: *mut sdk_counter_id_t,
        count: usize,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
pub type sdk_iterate_agent_supported_counters_fn = ::core::option::Option<
    unsafe extern "C" fn(
        agent: sdk_agent_id_t,
        visit: sdk_counters_visitor_fn,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
pub type sdk_query_counter_info_fn = ::core::option::Option<
    unsafe extern "C" fn(
        counter: sdk_counter_id_t,
        version: u32,
        info: *mut sdk_counter_info_t,
    ) -> sdk_status_t,
>;
pub type sdk_query_record_counter_id_fn = ::core::option::Option<
    unsafe extern "C" fn(record_id: u64, counter: *mut sdk_counter_id_t) -> sdk_status_t,
>;
#[doc = " `*config` must be 0 on entry, or that older configuration is merged in."]
pub type sdk_create_counter_config_fn = ::core::option::Option<
    unsafe extern "C" fn(
        agent: sdk_agent_id_t,
        counters: *mut sdk_counter_id_t,
        count: usize,
        config: *mut sdk_counter_config_id_t,
    ) -> sdk_status_t,
>;
#[doc = " Leaving `*config` at 0 declines the dispatch."]
pub type sdk_counting_dispatch_fn = ::core::option::Option<
    unsafe extern "C" fn(
        dispatch: sdk_counting_data_t,
        config: *mut sdk_counter_config_id_t,
        user_data: *mut sdk_user_data_t,
        data: *mut ::core::ffi::c_void,
    ),
>;
pub type sdk_counting_record_fn = ::core::option::Option<
    unsafe extern "C" fn(
        dispatch: sdk_counting_data_t,
        records: *mut sdk_counter_record_t,
        count: usize,
        user_data: sdk_user_data_t,
        data: *mut ::core::ffi::c_void,
    ),
>;
pub type sdk_configure_callback_dispatch_counting_service_fn = ::core::option::Option<
    unsafe extern "C" fn(
        context: sdk_context_id_t,
        on_dispatch: sdk_counting_dispatch_fn,
        dispatch_data: *mut ::core::ffi::c_void,
        on_record: sdk_counting_record_fn,
        record_data: *mut ::core::ffi::c_void,
    ) -> sdk_status_t,
>;
pub const SDK_HSA_SUCCESS: sdk_hsa_status_t = 0;
pub const SDK_HSA_ERROR: sdk_hsa_status_t = 4096;
pub const SDK_HSA_NOT_INITIALIZED: sdk_hsa_status_t = 4107;
pub type sdk_hsa_status_t = ::core::ffi::c_uint;
pub const SDK_HSA_EVENT_MEMORY_FAULT: sdk_hsa_event_type_t = 0;
pub const SDK_HSA_EVENT_HW_EXCEPTION: sdk_hsa_event_type_t = 1;
pub const SDK_HSA_EVENT_MEMORY_ERROR: sdk_hsa_event_type_t = 2;
pub type sdk_hsa_event_type_t = ::core::ffi::c_uint;
pub const SDK_HSA_FAULT_PAGE_NOT_PRESENT: sdk_hsa_fault_reason_t = 1;
pub const SDK_HSA_FAULT_READ_ONLY: sdk_hsa_fault_reason_t = 2;
pub const SDK_HSA_FAULT_NO_EXECUTE: sdk_hsa_fault_reason_t = 4;
pub const SDK_HSA_FAULT_HOST_ONLY: sdk_hsa_fault_reason_t = 8;
pub const SDK_HSA_FAULT_DRAM_ECC: sdk_hsa_fault_reason_t = 16;
pub const SDK_HSA_FAULT_IMPRECISE: sdk_hsa_fault_reason_t = 32;
pub const SDK_HSA_FAULT_SRAM_ECC: sdk_hsa_fault_reason_t = 64;
pub const SDK_HSA_FAULT_HANG: sdk_hsa_fault_reason_t = 2147483648;
pub type sdk_hsa_fault_reason_t = ::core::ffi::c_uint;
#[doc = " `hsa_agent` is HSA's handle, as in `sdk_code_object_data_t`. In a hardware exception, the upper half of\n `virtual_address` is the cause (1 hang, 2 ECC) and `reason` is unset."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct sdk_hsa_event_t {
    pub event_type: sdk_hsa_event_type_t,
    pub hsa_agent: u64,
    pub virtual_address: u64,
    pub reason: u32,
}
#[doc = " Success claims the event. An error leaves it to HIP and HSA."]
pub type sdk_hsa_event_handler_fn = ::core::option::Option<
    unsafe extern "C" fn(event: *const sdk_hsa_event_t, data: *mut ::core::ffi::c_void) -> sdk_hsa_status_t,
>;
#[doc = " `hsa_amd_register_system_event_handler`"]
pub type sdk_hsa_register_system_event_handler_fn = ::core::option::Option<
    unsafe extern "C" fn(
        handler: sdk_hsa_event_handler_fn,
        data: *mut ::core::ffi::c_void,
    ) -> sdk_hsa_status_t,
>;
