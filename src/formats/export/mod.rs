//! Writes a run in the formats of rocprofv3 and rocprofiler-systems.
//!
//! Records go to disk as they happen, so memory depends on what is in flight and not on the length of the run.
//! A file gets its name only once it is whole, and never replaces another.

mod assemble;
mod catalog;
mod csv;
mod json;
pub mod notes;
mod perfetto;
mod record;
mod rocpd;
mod staging;
mod timemory;

use std::io;
use std::path::PathBuf;

use self::assemble::Assembler;
use self::catalog::Catalog;
pub use self::csv::unguard;
use self::notes::{NoteTaker, Notes};
use self::record::Record;
pub(crate) use self::rocpd::{after_fork, before_fork};
use self::staging::Staging;
pub use self::staging::{pid_of_export, pid_of_partial};
use crate::config::{Export, Settings};
use crate::event::{Event, Source};
use crate::report::{Process, Report};
use crate::sorted::sorted_by_key;

/// One format.
trait Writer: Send {
    fn write(&mut self, record: &Record, catalog: &Catalog, staging: &Staging) -> io::Result<()>;
    fn finish(self: Box<Self>, run: &Run, staging: &Staging) -> io::Result<()>;
}

/// What is known once the run is over.
struct Run<'a> {
    catalog: &'a Catalog,
    report: &'a Report,
    notes: &'a Notes,
}

/// Turns the events of one process into the files that `export` asks for.
pub struct Exporter {
    catalog: Catalog,
    assembler: Assembler,
    notes: NoteTaker,
    output: Output,
}

struct Output {
    folder: PathBuf,
    formats: Vec<Export>,
    /// Whether a record showed more than a runtime that starts up.
    has_work: bool,
    state: State,
}

enum State {
    Untouched,
    Writing(Files),
    Failed(io::Error),
}

struct Files {
    // Declared first, so that they close before their folder goes.
    writers: Vec<Box<dyn Writer>>,
    staging: Staging,
}

impl Exporter {
    pub fn is_wanted(settings: &Settings) -> bool {
        !settings.export.is_empty()
    }

    /// Touches no file: the first record does.
    pub fn new(settings: &Settings, process: &Process) -> io::Result<Self> {
        let needs_folder =
            || io::Error::new(io::ErrorKind::InvalidInput, "`export` needs an `output` folder");
        let folder = settings.output.as_deref().ok_or_else(needs_folder)?;
        let mut formats = sorted_by_key(settings.export.clone(), |&format| format as u8);
        formats.dedup();
        if formats.contains(&Export::Rocpd) {
            // Here, and not on the checker thread. A failure is reported when the database is created.
            let _ = crate::sqlite::load();
        }
        Ok(Self {
            catalog: Catalog::new(process.clone()),
            assembler: Assembler::default(),
            notes: NoteTaker::new(settings.trace_hip),
            // The program may change its directory later.
            output: Output {
                folder: std::path::absolute(folder)?,
                formats,
                has_work: false,
                state: State::Untouched,
            },
        })
    }

    /// Says that the run was not watched from its start, so that `check` expects no dispatch 1.
    pub fn set_source(&mut self, source: Source) {
        self.notes.set_source(source);
    }

    /// After an error it removes what it wrote and does nothing more; [`Self::finish`] returns that error.
    pub fn feed(&mut self, event: &Event) {
        if matches!(self.output.state, State::Failed(_)) {
            return;
        }
        self.catalog.learn(event);
        self.notes.observe(event, &self.catalog);
        self.assembler.feed(event, &mut |record| self.output.write(record, &self.catalog));
    }

    /// Completes the files and gives them their names. A process that did no work leaves none.
    pub fn finish(self, report: &Report) -> io::Result<()> {
        let folder = self.output.folder.display().to_string();
        self.complete(report).map_err(|error| io::Error::new(error.kind(), format!("{folder}: {error}")))
    }

    fn complete(mut self, report: &Report) -> io::Result<()> {
        self.catalog.extend_to_end_of(report);
        self.assembler.close(self.catalog.times.end, &mut |record| self.output.write(record, &self.catalog));
        if !report.call_tree.is_empty() {
            self.output.has_work = true;
            self.output.start(&self.catalog);
        }
        match self.output.state {
            State::Failed(error) => Err(error),
            State::Writing(Files { writers, staging }) if self.output.has_work || report.did_work => {
                let notes = self.notes.finish(&self.catalog, report);
                let run = Run { catalog: &self.catalog, report, notes: &notes };
                writers.into_iter().try_for_each(|writer| writer.finish(&run, &staging))?;
                staging.publish()
            }
            _ => Ok(()),
        }
    }
}

impl Output {
    fn start(&mut self, catalog: &Catalog) {
        if matches!(self.state, State::Untouched) {
            self.state = self.open(catalog).map_or_else(State::Failed, State::Writing);
        }
    }

    fn open(&self, catalog: &Catalog) -> io::Result<Files> {
        let staging = Staging::claim(&self.folder, catalog.process.pid)?;
        let open = |format: &Export| -> io::Result<Box<dyn Writer>> {
            Ok(match format {
                Export::Csv => Box::new(csv::Tables::default()),
                Export::Json => Box::new(json::Results::new(&staging)?),
                Export::Rocpd => Box::new(rocpd::BetweenForks::new(catalog, &staging)?),
                Export::Perfetto => Box::new(perfetto::Trace::new(catalog, &staging)?),
                Export::Timemory => Box::new(timemory::TripCounts),
            })
        };
        Ok(Files { writers: self.formats.iter().map(open).collect::<io::Result<_>>()?, staging })
    }

    fn write(&mut self, record: &Record, catalog: &Catalog) {
        self.has_work |= record.is_work();
        self.start(catalog);
        if let State::Writing(Files { writers, staging }) = &mut self.state
            && let Err(error) =
                writers.iter_mut().try_for_each(|writer| writer.write(record, catalog, staging))
        {
            self.state = State::Failed(error);
        }
    }
}
