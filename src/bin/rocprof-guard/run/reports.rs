//! The reports of one attempt: those that were sent, and those that its processes could only write.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use rocprof_guard::job::{self, Folder};
use rocprof_guard::report::store::{ReportFile, SUFFIX, read_report};
use rocprof_guard::report::text::{printable, quantity};
use rocprof_guard::report::{Finding, Report};
use rocprof_guard::rules;

use crate::console;
use crate::output::Output;

pub struct Reports<'a> {
    job: String,
    output: &'a Output,
    /// The last report that each process sent, by its pid and start, and the copy in the output folder.
    sent: BTreeMap<(u32, Option<u64>), (Report, ReportFile)>,
    /// Tells of files that leave the folder, where the system has a watch to spare.
    removals: Option<Inotify>,
    removed: BTreeSet<PathBuf>,
}

impl<'a> Reports<'a> {
    pub fn new(job: &str, output: &'a Output) -> Self {
        let leaving = AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVED_FROM;
        let removals = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok();
        let removals = removals.filter(|inotify| inotify.add_watch(output.path(), leaving).is_ok());
        Self { job: job.to_owned(), output, sent: BTreeMap::new(), removals, removed: BTreeSet::new() }
    }

    /// The folder is kept up to date in case `run` is killed. The verdict does not depend on it.
    pub fn add(&mut self, report: Report) {
        let (last, file) = self.sent.entry((report.process.pid, report.process.started_ns)).or_default();
        *last = report;
        if let Some(dir) = self.output.kept() {
            // `store` tries again, and says what is wrong.
            let _ = file.write(dir, last);
        }
        // Each write renames a draft, and the kernel queues only so many events.
        self.note_removals();
    }

    fn note_removals(&mut self) {
        let events = std::iter::from_fn(|| self.removals.as_ref()?.read_events().ok()).flatten();
        let names =
            events.filter_map(|event| event.name).filter(|name| name.to_string_lossy().ends_with(SUFFIX));
        self.removed.extend(names.map(|name| self.output.path().join(name)));
    }

    /// A report that was only written, and that the job then removed, may have held a failure.
    pub fn lost(&mut self) -> Option<Finding> {
        self.note_removals();
        if let Some(removals) = self.removals.take() {
            let _ = close_in_background(removals.into());
        }
        let is_copy = |path: &PathBuf| self.sent.values().any(|(_, file)| file.path() == Some(path));
        let path = self.removed.iter().find(|path| !path.exists() && !is_copy(path))?;
        let finding =
            Finding::new(rules::INCOMPLETE, format!("{} was removed before it was read", path.display()));
        Some(finding.help("a process that cannot reach `run` needs a folder that the command does not clean"))
    }

    /// Writes the reports that the job removed or changed, or that could not be written before.
    pub fn store(&mut self) {
        let Some(dir) = self.output.kept() else { return };
        let mut failure = None;
        for (report, file) in self.sent.values_mut() {
            if file.path().is_none_or(|path| read_report(path).ok().as_ref() != Some(report))
                && let Err(error) = file.write(dir, report)
            {
                failure = Some(error);
                // `merge` would take an earlier snapshot for the final report. An empty file shows the gap.
                let _ =
                    file.path().map(|path| fs::remove_file(path).and_then(|()| fs::File::create_new(path)));
            }
        }
        if let Some(error) = failure {
            console::note(format_args!("warning: not every report is kept: {error}"));
        }
    }

    /// What the attempt's processes have reported. Other files in the folder do not count.
    pub fn gather(&self) -> Gathered {
        let copies: Vec<&Path> = self.sent.values().filter_map(|(_, file)| file.path()).collect();
        // With no folder there are no such files. `rank-missing` reports the ranks that wrote them.
        let Folder { reports, problems } =
            job::read_folder_without(self.output.path(), &copies).unwrap_or_default();
        let foreign = reports.iter().filter(|report| report.process.job.is_none()).count() as u64;
        let written = reports.into_iter().filter(|report| report.process.job.as_ref() == Some(&self.job));
        let sent = self.sent.values().map(|(report, _)| report.clone());
        let reports = job::latest_of_each_process(sent.chain(written).collect());
        Gathered { folder: Folder { reports, problems }, foreign }
    }
}

/// The last close of an inotify descriptor takes about 10 ms, and holds up the process's exit even on another thread.
/// Sent over a socket together with that socket, it is closed by the kernel's collector of such cycles instead.
fn close_in_background(descriptor: OwnedFd) -> io::Result<()> {
    let (sender, receiver) = UnixDatagram::pair()?;
    let descriptors = [descriptor.as_raw_fd(), receiver.as_raw_fd()];
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(sender.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
    // Before the sockets, so that theirs is the last reference.
    drop(descriptor);
    Ok(())
}

pub struct Gathered {
    pub folder: Folder,
    /// Reports from processes that were under no `run`.
    foreign: u64,
}

impl Gathered {
    /// They can be of the job after all, if its launcher dropped the variable.
    pub fn warn_of_foreign(&self, dir: &Path) {
        if self.foreign > 0 {
            console::note(printable(&format!(
                "warning: left out {} in {}: only a process that has this run's ROCPROF_GUARD_SUPERVISED counts",
                quantity(self.foreign, "report"),
                dir.display()
            )));
        }
    }
}
