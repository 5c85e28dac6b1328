//! The machine's CPUs and GPUs.

use std::ffi::c_void;
use std::slice;

use super::bindings::*;
use super::library::Library;
use crate::event::{Agent, AgentId, Event};
use crate::live::{self, ffi};

const VISIBLE_TO_HSA: u32 = 1;
const MICROCODE_BITS: u32 = 0x3ff;

/// Tells the checker of all agents, and returns the GPUs that the program can use.
pub fn announce(library: &Library) -> Vec<Agent> {
    struct Found {
        agent: Agent,
        is_visible: bool,
    }
    unsafe extern "C" fn collect(
        _: u32,
        agents: *mut *const sdk_agent_t,
        count: usize,
        all: *mut c_void,
    ) -> sdk_status_t {
        ffi::shield(SDK_STATUS_ERROR, || {
            if count > 0 {
                // SAFETY: the SDK passes `count` agents, and `all` is the vector below.
                unsafe {
                    let agents = slice::from_raw_parts(agents, count).iter().map(|&agent| &*agent);
                    let found = agents.map(|agent| Found {
                        agent: convert(agent),
                        is_visible: agent.runtime_visibility & VISIBLE_TO_HSA != 0,
                    });
                    (*all.cast::<Vec<Found>>()).extend(found);
                }
            }
            SDK_STATUS_SUCCESS
        })
    }
    let (mut all, query) = (Vec::<Found>::new(), library.query_available_agents);
    // SAFETY: the visitor runs only during the call.
    let status = unsafe {
        query(SDK_AGENT_INFO_VERSION_0, Some(collect), size_of::<sdk_agent_t>(), (&raw mut all).cast())
    };
    if let (Err(reason), Some(guard)) = (library.check(status), live::guard()) {
        guard.fail(format!("rocprofiler-sdk did not list the GPUs: {reason}"));
    }
    for found in &all {
        live::announce(Event::Agent(Box::new(found.agent.clone())));
    }
    all.retain(|found| found.agent.is_gpu);
    let knows_visibility = all.iter().any(|gpu| gpu.is_visible);
    all.into_iter().filter(|gpu| gpu.is_visible || !knows_visibility).map(|gpu| gpu.agent).collect()
}

fn convert(agent: &sdk_agent_t) -> Agent {
    macro_rules! columns {
        ($($field:ident)*) => { vec![$((stringify!($field), u64::from(agent.$field))),*] };
    }
    let mut properties = columns!(cpu_cores_count simd_count mem_banks_count caches_count io_links_count
        cpu_core_id_base simd_id_base max_waves_per_simd lds_size_in_kb gds_size_in_kb num_gws wave_front_size num_xcc
        cu_count array_count num_shader_banks simd_arrays_per_engine cu_per_simd_array simd_per_cu max_slots_scratch_cu
        gfx_target_version vendor_id device_id location_id domain drm_render_minor num_sdma_engines
        num_sdma_xgmi_engines num_sdma_queues_per_engine num_cp_queues max_engine_clk_ccompute max_engine_clk_fcompute
        capability cu_per_engine max_waves_per_cu family_id workgroup_max_size grid_max_size local_mem_size hive_id
        gpu_id);
    let derived = [
        ("sdma_fw_version", agent.sdma_fw_version & MICROCODE_BITS),
        ("fw_version", agent.fw_version & MICROCODE_BITS),
        ("workgroup_max_dim_x", agent.workgroup_max_dim.x),
        ("workgroup_max_dim_y", agent.workgroup_max_dim.y),
        ("workgroup_max_dim_z", agent.workgroup_max_dim.z),
        ("grid_max_dim_x", agent.grid_max_dim.x),
        ("grid_max_dim_y", agent.grid_max_dim.y),
        ("grid_max_dim_z", agent.grid_max_dim.z),
    ];
    properties.extend(derived.map(|(name, value)| (name, u64::from(value))));
    let [name, vendor, product, model] =
        [agent.name, agent.vendor_name, agent.product_name, agent.model_name]
            // SAFETY: each is null or a C string.
            .map(|text| unsafe { ffi::string(text) });
    Agent {
        id: AgentId(agent.id),
        is_gpu: agent.agent_type == SDK_AGENT_GPU,
        index: agent.logical_node_type_id.max(0) as u32,
        node: agent.node_id,
        logical_node: agent.logical_node_id.max(0) as u32,
        name,
        vendor,
        product,
        model,
        properties,
    }
}
