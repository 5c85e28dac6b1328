//! rocprofv3's CSV files, as it writes them and as people save them.

mod agents;
mod header;
mod number;
mod rows;
mod split;
mod survey;
mod table;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

pub use header::Kind;
use rows::RowReader;
use survey::Owner;
pub use survey::{Sheet, split_into_runs};
pub use table::Table;

use super::error::{InputError, Result};
use super::input::{Input, Progress};
use super::limits::{self, MAX_PROCESSES_IN_FILE};
use super::notes;
use super::trace::{Trace, TraceSink, narrow};

/// The CSV files of one run, in the order of their kinds.
#[derive(Debug)]
pub struct Set {
    pub sheets: Vec<Sheet>,
    pub notes: Option<Input>,
}

impl Set {
    /// The first names the run, so tables of dispatches come before the others.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        let mut sheets: Vec<_> = self.sheets.iter().collect();
        sheets.sort_by_key(|sheet| {
            (sheet.kind == Kind::Agents, !matches!(sheet.kind, Kind::Counters | Kind::Kernels))
        });
        sheets.into_iter().map(|sheet| &sheet.input).chain(&self.notes)
    }

    /// Files that were converted from merged databases, or joined by hand, hold several processes. They are
    /// read once for each, which keeps memory flat.
    pub fn read(&self, progress: &Progress, sink: TraceSink) -> Result<()> {
        let owners = || self.sheets.iter().map(|sheet| &sheet.owner);
        let first = Owner {
            guid: owners().map(|owner| &owner.guid).max().cloned().unwrap_or_default(),
            pid: owners().find_map(|owner| owner.pid),
        };
        let mut others = BTreeSet::new();
        let trace = self.read_process(&first, progress, &mut others)?;
        let is_nameless = |sheet: &&Sheet| sheet.kind == Kind::Kernels && sheet.owner == Owner::default();
        if !others.is_empty()
            && let Some(sheet) = self.sheets.iter().find(is_nameless)
        {
            let cause = "the files beside it hold several processes, and it has no Process_Id or Guid column";
            return Err(InputError::new(cause).in_file(&sheet.input.path));
        }
        sink(trace)?;
        let mut done = BTreeSet::new();
        for owner in others {
            // Files with and without a Process_Id column give one Guid twice.
            if owner.guid.is_empty() || done.insert(owner.guid.clone()) {
                sink(self.read_process(&owner, &Progress::silent(), &mut BTreeSet::new())?)?;
            }
        }
        Ok(())
    }

    fn read_process(
        &self,
        owner: &Owner,
        progress: &Progress,
        others: &mut BTreeSet<Owner>,
    ) -> Result<Trace> {
        let mut trace = Trace::default();
        trace.process.pid = owner.pid.map_or(0, narrow);
        trace.notes = self.notes.as_ref().map(notes::read_file).transpose()?;
        let mut reader = RowReader::new(trace);
        for Sheet { input, .. } in &self.sheets {
            read_file(input, progress, owner, others, &mut reader)
                .map_err(|error| error.in_file(&input.path))?;
        }
        reader.finish()
    }
}

fn read_file(
    input: &Input,
    progress: &Progress,
    owner: &Owner,
    others: &mut BTreeSet<Owner>,
    reader: &mut RowReader,
) -> Result<()> {
    let table =
        Table::new(input.open(progress)?)?.ok_or_else(|| InputError::new("it changed while it was read"))?;
    reader.begin_file(&table.header);
    table.for_each(|row| {
        if owner.owns(row)? {
            reader.read(row)?;
        } else if row.header.kind != Kind::Agents {
            others.insert(Owner::of(row)?);
            limits::check(others.len() + 1, MAX_PROCESSES_IN_FILE, "processes in one file")?;
        }
        Ok(ControlFlow::Continue(()))
    })
}
