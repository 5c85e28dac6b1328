//! Tells from the first rows of CSV files which of them come from one run.
//!
//! A shared prefix is not enough: running rocprofv3 again with other options leaves the earlier run's files
//! beside the new ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use super::header::{Column, Kind};
use super::rows::thread;
use super::table::{Row, Table};
use crate::event::{Span, ThreadId};
use crate::formats::read::error::{InputError, Result};
use crate::formats::read::input::Input;

const SAMPLE_ROWS: usize = 32;

/// Names a process. Where a file has a `Guid`, processes on different machines can share a pid.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub guid: Vec<u8>,
    pub pid: Option<u64>,
}

impl Owner {
    pub fn of(row: &Row) -> Result<Self> {
        Ok(Self {
            guid: row.raw(Column::Guid).trim_ascii().iter().copied().take(64).collect(),
            pid: pid(row)?,
        })
    }

    #[inline]
    pub fn owns(&self, row: &Row) -> Result<bool> {
        let guid = row.raw(Column::Guid).trim_ascii();
        Ok(self.is_same(&guid[..guid.len().min(64)], pid(row)?).unwrap_or(true))
    }

    /// `None` if the two have no column in common.
    #[inline]
    fn is_same(&self, guid: &[u8], pid: Option<u64>) -> Option<bool> {
        if !self.guid.is_empty() && !guid.is_empty() {
            return Some(self.guid == guid);
        }
        Some(self.pid? == pid?)
    }
}

#[inline]
fn pid(row: &Row) -> Result<Option<u64>> {
    row.header.has(Column::ProcessId).then(|| row.whole(Column::ProcessId)).transpose()
}

/// A CSV file, and what its first rows say.
#[derive(Clone, Debug)]
pub struct Sheet {
    pub input: Input,
    pub kind: Kind,
    pub owner: Owner,
    pub is_streamed: bool,
    has_dispatch_ids: bool,
    /// With its correlation id.
    first_start: (u64, u64),
    threads: BTreeSet<ThreadId>,
    spans: BTreeMap<u64, Span>,
}

impl Sheet {
    pub fn survey(input: Input, table: Table) -> Result<Self> {
        let (kind, has_dispatch_ids) = (table.header.kind, table.header.has(Column::DispatchId));
        let (owner, first_start, threads, spans) = Default::default();
        let is_streamed = table.header.is_streamed();
        let mut sheet =
            Self { input, kind, owner, is_streamed, has_dispatch_ids, first_start, threads, spans };
        if kind == Kind::Unused {
            return Ok(sheet);
        }
        let mut rows = 0;
        table.for_each(|row| {
            sheet.sample(row, rows == 0)?;
            rows += 1;
            Ok(if rows < SAMPLE_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        // rocprofv3 writes no file for a kind that has no rows, so these were lost.
        if rows == 0 { Err(InputError::new("the file has a header and no rows")) } else { Ok(sheet) }
    }

    fn sample(&mut self, row: &Row, is_first: bool) -> Result<()> {
        if is_first {
            self.owner = Owner::of(row)?;
            self.first_start = (row.span()?.start, row.whole(Column::CorrelationId)?);
        }
        if row.header.has(Column::ThreadId) {
            self.threads.insert(thread(row)?);
        }
        if self.has_dispatch_ids && row.header.has_times() && self.owner.owns(row)? {
            self.spans.insert(row.whole(Column::DispatchId)?, row.span()?);
        }
        Ok(())
    }

    /// Whether both come from one run, if their first rows tell.
    fn is_same_run(&self, other: &Self) -> Option<bool> {
        let kinds = [self.kind, other.kind];
        // Calls come in several tables, but a second copy of one begins with the same row.
        if self.kind == other.kind && (self.kind != Kind::Calls || self.first_start == other.first_start) {
            return Some(false);
        }
        // Without ids, as in ROCm 6.2, a kernel's row cannot be paired with its counters.
        if kinds.contains(&Kind::Kernels) && kinds.contains(&Kind::Counters) {
            if !(self.has_dispatch_ids && other.has_dispatch_ids) {
                return Some(false);
            }
            let mut shared =
                self.spans.iter().filter_map(|(id, span)| Some((span, other.spans.get(id)?))).peekable();
            if shared.peek().is_some() {
                return Some(
                    shared.any(|(one, other)| {
                        one == other || (one.start <= other.end && other.start <= one.end)
                    }),
                );
            }
        }
        let shares_thread = || (!self.threads.is_disjoint(&other.threads)).then_some(true);
        self.owner.is_same(&other.owner.guid, other.owner.pid).or_else(shares_thread)
    }
}

/// Splits the files of one prefix into runs. Files stay together unless their contents conflict.
pub fn split_into_runs(mut sheets: Vec<Sheet>) -> Vec<Vec<Sheet>> {
    sheets.sort_by_key(|sheet| sheet.kind);
    let mut runs: Vec<Vec<Sheet>> = Vec::new();
    for sheet in sheets {
        let support = |run: &[Sheet]| {
            let votes: Vec<bool> = run.iter().filter_map(|member| member.is_same_run(&sheet)).collect();
            (!votes.contains(&false)).then_some(votes.len())
        };
        let best = runs
            .iter_mut()
            .rev()
            .filter_map(|run| Some((support(run)?, run)))
            .max_by_key(|(votes, _)| *votes);
        match best {
            Some((_, run)) => run.push(sheet),
            None => runs.push(vec![sheet]),
        }
    }
    // A job can have thousands of files, and their samples are no longer needed.
    runs.iter_mut().flatten().for_each(|sheet| sheet.spans.clear());
    runs
}
