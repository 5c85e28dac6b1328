//! The parts of a results JSON that records refer to.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::super::Run;
use super::super::catalog::{Catalog, Kernel, property, property_names};
use super::super::notes::Notes;
use super::super::record::{Kind, Operation};
use crate::event::{Agent, CodeObject, KernelId};

/// The SDK numbers kernels and operations densely. Past this an id is corrupt, and gets no run of placeholders.
const MAX_POSITION: u64 = 1 << 22;

/// The names of the kinds and operations that occurred. Scripts look them up by position.
#[derive(Default)]
pub struct Kinds(BTreeMap<u32, (&'static str, Vec<&'static str>)>);

impl Kinds {
    pub fn add(&mut self, kind: Kind, operation: Operation) {
        let (_, operations) = self.0.entry(kind.number).or_insert((kind.name, Vec::new()));
        if u64::from(operation.number) < MAX_POSITION {
            let position = operation.number as usize;
            operations.resize(operations.len().max(position + 1), "");
            operations[position] = operation.name;
        }
    }

    pub fn list(&self) -> impl Iterator<Item = Value> {
        let last = self.0.keys().next_back().copied().unwrap_or(0);
        (0..=last).map(|number| match self.0.get(&number) {
            Some((name, operations)) => json!({"kind": name, "operations": operations}),
            None => json!({"kind": "NONE", "operations": []}),
        })
    }
}

pub(in super::super) fn metadata(run: &Run) -> impl Serialize {
    #[derive(Serialize)]
    struct Metadata<'a> {
        node: Value,
        pid: u32,
        init_time: u64,
        fini_time: u64,
        command: [&'a str; 1],
        config: Value,
        rocprof_guard: &'a Notes,
    }
    let Catalog { process, times, .. } = run.catalog;
    Metadata {
        node: json!({"hostname": process.host, "machine_id": "", "system_name": "Linux"}),
        pid: process.pid,
        init_time: times.start,
        fini_time: times.end,
        command: [&process.program],
        config: json!({}),
        rocprof_guard: run.notes,
    }
}

pub fn agent(agent: &Agent) -> Value {
    let mut fields = json!({
        "size": 312,
        "id": {"handle": agent.id.0},
        "type": if agent.is_gpu { 2 } else { 1 },
        "name": agent.name,
        "vendor_name": agent.vendor,
        "product_name": agent.product,
        "model_name": agent.model,
        "node_id": agent.node,
        "logical_node_id": agent.logical_node,
        "logical_node_type_id": agent.index,
        "gpu_index": if agent.is_gpu { i64::from(agent.index) } else { -1 },
    });
    for name in property_names().map(str::to_lowercase) {
        let value = property(agent, &name).into();
        match (name.as_str(), name.split_once("_dim_")) {
            ("fw_version", _) => fields[&name]["uCode"] = value,
            ("sdma_fw_version", _) => fields[&name]["uCodeSDMA"] = value,
            (_, Some((limit, axis))) => fields[format!("{limit}_dim")][axis] = value,
            _ => fields[&name] = value,
        }
    }
    fields
}

pub fn counters(catalog: &Catalog) -> impl Iterator<Item = Value> {
    catalog.counters().into_iter().map(|(agent, counter)| {
        json!({
            "agent_id": {"handle": agent.0},
            "id": {"handle": counter.id.0},
            "is_constant": 0,
            "is_derived": u8::from(!counter.expression.is_empty()),
            "name": counter.name,
            "description": counter.description,
            "block": counter.block,
            "expression": counter.expression,
            "dimensions": [],
            "instances": [],
        })
    })
}

pub fn code_object(object: &CodeObject) -> Value {
    json!({
        "size": 88,
        "code_object_id": object.id,
        "agent_id": {"handle": object.agent.0},
        "uri": object.uri,
        "load_base": object.load_base,
        "load_size": object.load_size,
    })
}

/// A kernel's position in the list is its id, with placeholders for the ids that were never used.
pub fn kernel_symbols(catalog: &Catalog) -> impl Iterator<Item = Value> {
    let last = catalog.kernels.range(..KernelId(MAX_POSITION)).next_back().map_or(0, |(id, _)| id.0);
    let by_position = (0..=last).map(|id| catalog.kernel(KernelId(id)));
    by_position
        .chain(catalog.kernels.range(KernelId(MAX_POSITION)..).map(|(_, kernel)| kernel))
        .map(kernel_symbol)
}

pub fn kernel_symbol(kernel: &Kernel) -> Value {
    let symbol = &kernel.symbol;
    let is_placeholder = symbol.name.is_empty();
    let [name, short_name] = if is_placeholder { ["0"; 2] } else { [kernel.name(), kernel.short_name()] };
    json!({
        "size": if is_placeholder { 0 } else { 88 },
        "kernel_id": symbol.id.0,
        "code_object_id": symbol.code_object,
        "kernel_name": symbol.name,
        "kernel_object": symbol.kernel_object,
        "kernarg_segment_size": symbol.kernarg_bytes,
        "kernarg_segment_alignment": symbol.kernarg_alignment,
        "group_segment_size": symbol.lds_bytes,
        "private_segment_size": symbol.scratch_bytes,
        "sgpr_count": symbol.sgprs,
        "arch_vgpr_count": symbol.vgprs,
        "accum_vgpr_count": symbol.accum_vgprs,
        "formatted_kernel_name": name,
        "demangled_kernel_name": name,
        "truncated_kernel_name": short_name,
    })
}
