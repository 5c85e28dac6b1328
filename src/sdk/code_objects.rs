//! Code objects and their kernels.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::bindings::*;
use super::tracer::Sdk;
use super::{callback, hip, runtimes};
use crate::event::{AgentId, CodeObject, Event, KernelId, KernelSymbol};
use crate::live::{self, ffi};

/// `ROCPROFILER_CODE_OBJECT_STORAGE_TYPE_MEMORY`.
const STORAGE_MEMORY: u32 = 2;

/// HSA's handle of each GPU, and the SDK's. A fault names the first, and only a code object links the two.
static AGENTS: [[AtomicU64; 2]; 128] = [const { [const { AtomicU64::new(0) }; 2] }; 128];

pub fn agent_of(hsa_agent: u64) -> Option<AgentId> {
    let pair = AGENTS.iter().find(|[hsa, _]| hsa_agent != 0 && hsa.load(SeqCst) == hsa_agent);
    pair.map(|[_, sdk]| AgentId(sdk.load(SeqCst)))
}

fn remember_agent(hsa_agent: u64, agent: sdk_agent_id_t) {
    let claim = |hsa: &AtomicU64| {
        hsa.compare_exchange(0, hsa_agent, SeqCst, SeqCst).err().is_none_or(|h| h == hsa_agent)
    };
    if let Some([_, sdk]) = AGENTS.iter().find(|[hsa, _]| claim(hsa)) {
        sdk.store(agent, SeqCst);
    }
}

callback!(on_load, loaded);

fn loaded(sdk: &Sdk, record: &sdk_record_t, _: &mut u64) {
    match (record.operation, record.phase) {
        (SDK_OP_CODE_OBJECT_LOAD, phase) => {
            // SAFETY: a load and an unload both carry the code object's data.
            let Some(object) = (unsafe { record.payload::<sdk_code_object_data_t>() }) else { return };
            if phase == SDK_PHASE_LOAD {
                load(sdk, object);
                return;
            }
            hip::remove_code(object.code_object_id);
            if let Some(guard) = live::guard() {
                guard.send(Event::CodeUnloaded { load_base: object.load_base });
            }
        }
        // A kernel's name is kept after it is unloaded, which comes before the report.
        (SDK_OP_CODE_OBJECT_KERNEL_SYMBOL, SDK_PHASE_LOAD) => {
            // SAFETY: this operation carries a kernel symbol's data.
            if let Some(symbol) = unsafe { record.payload() } {
                live::announce(Event::Kernel(Box::new(kernel(symbol))));
            }
        }
        _ => {}
    }
}

fn load(sdk: &Sdk, data: &sdk_code_object_data_t) {
    runtimes::code_loaded(sdk);
    remember_agent(data.hsa_agent, data.agent_id);
    // HIP loads all code from memory, that of files too.
    if data.storage_type == STORAGE_MEMORY {
        hip::add_code(
            data.code_object_id,
            hip::InMemory { address: data.memory_base, size: data.memory_size },
        );
    }
    let Some(guard) = live::guard() else { return };
    let object = Box::new(CodeObject {
        id: data.code_object_id,
        agent: AgentId(data.agent_id),
        // SAFETY: the SDK gives null or a C string, which lasts for the callback.
        uri: unsafe { ffi::string(data.uri) },
        load_base: data.load_base,
        load_size: data.load_size,
    });
    guard.on_thread(|caller| {
        caller.send(Event::CodeLoaded { thread: caller.thread(), stack: hip::stack_of_call(caller), object })
    });
}

fn kernel(data: &sdk_kernel_symbol_data_t) -> KernelSymbol {
    KernelSymbol {
        id: KernelId(data.kernel_id),
        code_object: data.code_object_id,
        // SAFETY: the SDK gives null or a C string, which lasts for the callback.
        name: unsafe { ffi::string(data.kernel_name) },
        kernel_object: data.kernel_object,
        kernarg_bytes: data.kernarg_segment_size,
        kernarg_alignment: data.kernarg_segment_alignment,
        lds_bytes: data.group_segment_size,
        scratch_bytes: data.private_segment_size,
        sgprs: data.sgpr_count,
        vgprs: data.arch_vgpr_count,
        accum_vgprs: data.accum_vgpr_count,
    }
}
