//! The `info` tables, which are filled at the end of the run.

use std::io::Result;

use super::super::catalog::{Catalog, UNKNOWN_NODE, property};
use super::super::json::tables;
use super::sql::{Bits, NODE, Sql};
use crate::event::AgentId;

/// The row id of an agent is its node.
pub fn agent_row(catalog: &Catalog, agent: AgentId) -> u32 {
    catalog.agent(agent).map_or(UNKNOWN_NODE, |agent| agent.node)
}

pub fn write(sql: &mut Sql, catalog: &Catalog) -> Result<()> {
    let Catalog { process, times, .. } = catalog;
    let (start, end) = (Bits(times.start), Bits(times.end));
    sql.insert(
        "info_node (id, hash, machine_id, system_name, hostname)",
        &[&NODE, &0, &"", &"Linux", &process.host],
    )?;
    // No arguments and no environment: they can hold secrets.
    sql.insert(
        "info_process (id, init, fini, start, end, command)",
        &[&process.pid, &start, &end, &start, &end, &process.program],
    )?;
    write_agents(sql, catalog)?;
    write_counters(sql, catalog)?;
    write_code(sql, catalog)
}

#[rustfmt::skip]
fn write_agents(sql: &mut Sql, catalog: &Catalog) -> Result<()> {
    for agent in &catalog.agents {
        let kind = if agent.is_gpu { "GPU" } else { "CPU" };
        sql.insert(
            "info_agent (id, type, absolute_index, logical_index, type_index, uuid, \
                name, model_name, vendor_name, product_name, user_name, extdata)",
            &[
                &agent.node, &kind, &agent.node, &agent.logical_node, &agent.index, &Bits(property(agent, "device_id")),
                &agent.name, &agent.model, &agent.vendor, &agent.product, &agent.product,
                &tables::agent(agent).to_string(),
            ],
        )?;
    }
    Ok(())
}

#[rustfmt::skip]
fn write_counters(sql: &mut Sql, catalog: &Catalog) -> Result<()> {
    for (agent, counter) in catalog.counters() {
        sql.insert(
            "info_pmc (id, agent_id, name, symbol, description, block, expression, is_derived)",
            &[
                &Bits(counter.id.0), &agent_row(catalog, agent), &counter.name, &counter.name,
                &counter.description, &counter.block, &counter.expression, &!counter.expression.is_empty(),
            ],
        )?;
    }
    Ok(())
}

#[rustfmt::skip]
fn write_code(sql: &mut Sql, catalog: &Catalog) -> Result<()> {
    for object in catalog.code_objects.values() {
        sql.insert(
            "info_code_object (id, agent_id, uri, load_base, load_size, extdata)",
            &[
                &Bits(object.id), &agent_row(catalog, object.agent), &object.uri, &Bits(object.load_base),
                &Bits(object.load_size), &tables::code_object(object).to_string(),
            ],
        )?;
    }
    for kernel in catalog.kernels.values() {
        let symbol = &kernel.symbol;
        sql.insert(
            "info_kernel_symbol (id, code_object_id, kernel_name, display_name, kernel_object, kernarg_segment_size, \
                kernarg_segment_alignment, group_segment_size, private_segment_size, sgpr_count, arch_vgpr_count, \
                accum_vgpr_count, extdata)",
            &[
                &Bits(symbol.id.0), &Bits(symbol.code_object), &symbol.name, &kernel.name(),
                &Bits(symbol.kernel_object), &symbol.kernarg_bytes, &symbol.kernarg_alignment, &symbol.lds_bytes,
                &symbol.scratch_bytes, &symbol.sgprs, &symbol.vgprs, &symbol.accum_vgprs,
                &tables::kernel_symbol(kernel).to_string(),
            ],
        )?;
    }
    Ok(())
}
