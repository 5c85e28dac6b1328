//! The agent table, and the three ways in which other tables point into it.

use super::header::Column;
use super::table::Row;
use crate::event::{Agent, AgentId};
use crate::formats::read::error::Result;
use crate::formats::read::input::utf8;
use crate::formats::read::trace::{Trace, narrow};

/// No agent is given this id, so the checker reports a dispatch that has it.
const UNLISTED: AgentId = AgentId(u64::MAX);

pub fn read_agent(row: &Row, trace: &mut Trace) -> Result<()> {
    let is_gpu = row.text(Column::AgentType).eq_ignore_ascii_case(b"GPU");
    let node = narrow(row.whole(Column::NodeId)?);
    let has_logical = row.header.has(Column::LogicalNodeId);
    trace.add_agent(Agent {
        id: AgentId(trace.agents.len() as u64 + 1),
        is_gpu,
        index: trace.agents.iter().filter(|agent| agent.is_gpu == is_gpu).count() as u32,
        node,
        logical_node: if has_logical { narrow(row.whole(Column::LogicalNodeId)?) } else { node },
        name: utf8(&row.text(Column::Name))?.to_lowercase(),
        ..Agent::default()
    })
}

/// Reads `Agent_Id` cells.
pub struct AgentCells {
    /// Without an agent table, each agent that a dispatch names is taken to be a GPU.
    has_table: bool,
    last: Option<(Vec<u8>, AgentId)>,
}

impl AgentCells {
    pub fn new(trace: &Trace) -> Self {
        Self { has_table: !trace.agents.is_empty(), last: None }
    }

    #[inline]
    pub fn read(&mut self, row: &Row, trace: &mut Trace) -> Result<AgentId> {
        let cell = row.raw(Column::AgentId);
        match &self.last {
            Some((text, id)) if text == cell => Ok(*id),
            _ => {
                let id = self.look_up(row, cell.trim_ascii(), trace)?;
                self.last = Some((cell.to_vec(), id));
                Ok(id)
            }
        }
    }

    fn look_up(&self, row: &Row, cell: &[u8], trace: &mut Trace) -> Result<AgentId> {
        let (word, number) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let number = narrow(row.whole_in(Column::AgentId, number.trim_ascii())?);
        let gpu =
            |key: fn(&Agent) -> u32| trace.agents.iter().find(|agent| agent.is_gpu && key(agent) == number);
        let is_by_type = word.eq_ignore_ascii_case(b"GPU");
        let found = match word.to_ascii_lowercase().as_slice() {
            b"gpu" => gpu(|agent| agent.index),
            b"cpu" => return Ok(UNLISTED),
            // The file does not say whether it counts logical nodes, as it does by default, or nodes.
            b"agent" => gpu(|agent| agent.logical_node).or(gpu(|agent| agent.node)),
            b"" => gpu(|agent| agent.node).or(gpu(|agent| agent.logical_node)),
            _ => return Err(row.error(Column::AgentId, "is not a number, \"Agent N\" or \"GPU N\"")),
        };
        if found.is_some() || self.has_table {
            return Ok(found.map_or(UNLISTED, |agent| agent.id));
        }
        let known = trace.agents.len() as u32;
        let (id, index) = (AgentId(u64::from(known) + 1), if is_by_type { number } else { known });
        trace.add_agent(Agent {
            id,
            is_gpu: true,
            index,
            node: number,
            logical_node: number,
            ..Agent::default()
        })?;
        Ok(id)
    }
}
