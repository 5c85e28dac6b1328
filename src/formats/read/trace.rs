//! One process's rows, as the readers of all formats collect them.

use super::calls::Call;
use super::error::Result;
use super::kernels::Kernels;
use super::limits::{self, MAX_AGENTS, MAX_COUNTERS, MAX_SHORT_NAME_BYTES};
use super::record::{CallRow, CopyRow, Counted, CounterIndex, DispatchRow, RangeKind};
use super::sort::Sorter;
use crate::event::Agent;
use crate::formats::export::notes::Notes;
use crate::report::Process;

#[derive(Default)]
pub struct Trace {
    pub process: Process,
    /// Present in the guard's own exports.
    pub notes: Option<Notes>,
    pub agents: Vec<Agent>,
    pub kernels: Kernels,
    /// Names, by [`CounterIndex`].
    pub counters: Vec<String>,
    /// What each [`Call::Numbered`] stands for.
    pub operations: Vec<(Call, RangeKind)>,
    pub lacks: Lacks,
    /// Whether the counters were streamed: a dispatch then has any number of samples of each, which add up.
    pub is_streamed: bool,
    /// With no kernel trace, rocpd fills its table of dispatches from the counter records.
    pub may_lack_kernel_trace: bool,
    /// Keyed by dispatch id, then [`TRACED`] or [`COUNTED`].
    pub by_dispatch: Sorter,
    /// Keyed by correlation id, then [`LABEL`], [`CALL`], [`COPY`] or [`WORK`].
    pub by_correlation: Sorter,
}

/// The columns that older or trimmed files do without.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lacks {
    pub dispatch_ids: bool,
    pub times: bool,
    pub scratch_sizes: bool,
}

pub const TRACED: u64 = 0;
pub const COUNTED: u64 = 1;

pub const LABEL: u64 = 0;
pub const CALL: u64 = 1;
pub const COPY: u64 = 2;
pub const WORK: u64 = 3;

/// Takes each process of a file as soon as it is read, so that only one is held at a time.
pub type TraceSink<'a> = &'a mut dyn FnMut(Trace) -> Result<()>;

impl Trace {
    pub fn add_agent(&mut self, agent: Agent) -> Result<()> {
        limits::check(agent.name.len(), MAX_SHORT_NAME_BYTES, "bytes in an agent's name")?;
        self.agents.push(agent);
        limits::check(self.agents.len(), MAX_AGENTS, "agents")
    }

    pub fn add_counter(&mut self, name: String) -> Result<CounterIndex> {
        limits::check(name.len(), MAX_SHORT_NAME_BYTES, "bytes in a counter's name")?;
        self.counters.push(name);
        limits::check(self.counters.len(), MAX_COUNTERS, "counters")?;
        Ok((self.counters.len() - 1) as CounterIndex)
    }

    pub fn add_dispatch(&mut self, row: &DispatchRow) -> Result<()> {
        self.by_dispatch.push((row.dispatch.id.0, TRACED), row)
    }

    pub fn add_counted(&mut self, part: &Counted) -> Result<()> {
        self.by_dispatch.push((part.row.dispatch.id.0, COUNTED), part)
    }

    pub fn add_call(&mut self, row: &CallRow) -> Result<()> {
        self.by_correlation.push((row.correlation, CALL), row)
    }

    /// Adds a range's name, where the format keeps it apart from the range.
    pub fn add_label(&mut self, correlation: u64, text: String) -> Result<()> {
        self.by_correlation.push((correlation, LABEL), &text)
    }

    pub fn add_copy(&mut self, row: &CopyRow) -> Result<()> {
        self.by_correlation.push((row.correlation, COPY), row)
    }
}

/// A size that does not fit its field, as the product of a huge grid's sides may not, is unknown: 0.
pub fn sides<T: TryFrom<u64> + Default + Copy>(sides: [u64; 3]) -> [T; 3] {
    match sides.map(T::try_from) {
        [Ok(x), Ok(y), Ok(z)] => [x, y, z],
        _ => [T::default(); 3],
    }
}

/// For sizes and ids that are 32 bits wide wherever they come from.
pub fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
