//! The folder that a supervised job writes to. Only this run's reports are ever at its top.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use rocprof_guard::formats::export::{pid_of_export, pid_of_partial};
use rocprof_guard::job::{self, SUMMARY_FILE, Summary, TASK_PREFIX};
use rocprof_guard::report::Finding;
use rocprof_guard::report::store::read_report;
use rocprof_guard::report::text::{PREFIX, printable};
use rocprof_guard::rules;

use crate::failure::{Context, Failure};
use crate::scratch::Scratch;
use crate::{console, procfs, user_files};

const ATTEMPT_PREFIX: &str = "attempt-";
const TAKEN_NAME_SUFFIX: char = '_';
const EARLIER_RUNS: &str = "earlier-runs";

/// One of several copies of `run` that make up a job.
#[derive(Clone, Copy)]
pub struct Task {
    pub number: u32,
    pub count: Option<u32>,
}

pub struct Output {
    dir: PathBuf,
    /// False for a temporary folder.
    is_kept: bool,
    _lock: Option<Flock<File>>,
}

impl Output {
    /// Takes the folder over and leaves `pending` as its summary, in case this process is killed. If it cannot
    /// be written to, the job runs all the same, with a temporary one.
    pub fn open(
        wanted: Option<&Path>,
        task: Option<Task>,
        pending: &Summary,
        scratch: &Scratch,
    ) -> Result<Self, Failure> {
        if let Some(dir) = wanted {
            match Self::take_over(dir, task, pending) {
                Ok(output) => return Ok(output),
                Err(error) => console::note(printable(&format!(
                    "warning: cannot write to {}, so no report will be kept: {error}",
                    dir.display()
                ))),
            }
            let earlier = folder_of(dir, task).join(SUMMARY_FILE);
            if earlier.exists() {
                user_files::warn_of_stale(&earlier);
            }
        }
        let dir = scratch.path()?.join("reports");
        fs::create_dir(&dir).context(format_args!("cannot make {}", dir.display()))?;
        // It shows a process that must write its report that this is the folder that `run` reads.
        let _ = pending.write(&dir);
        Ok(Self { dir, is_kept: false, _lock: None })
    }

    fn take_over(root: &Path, task: Option<Task>, pending: &Summary) -> io::Result<Self> {
        let mut dir = folder_of(root, task);
        fs::create_dir_all(&dir)?;
        let lock =
            Flock::lock(File::open(&dir)?, FlockArg::LockExclusiveNonblock).map_err(|(_, error)| error);
        // Some cluster file systems cannot lock, which is no reason to stop.
        if matches!(lock, Err(Errno::EWOULDBLOCK)) {
            dir = new_numbered(&dir, "concurrent-")?;
            let message =
                format!("another run is using the output folder, so this one uses {}", dir.display());
            console::note(printable(&message));
        }
        if let Some(Task { number: 0, count }) = task {
            set_aside(root, count.unwrap_or(u32::MAX))?;
        }
        set_aside(&dir, 0)?;
        pending.write(&dir)?;
        Ok(Self { dir, is_kept: true, _lock: lock.ok() })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// The folder, if it outlives this process.
    pub fn kept(&self) -> Option<&Path> {
        self.is_kept.then_some(&self.dir)
    }

    pub fn read(&self) -> job::Folder {
        job::read_folder(&self.dir).unwrap_or_else(|error| {
            let message = format!("cannot read the output folder {}: {error}", self.dir.display());
            job::Folder { problems: vec![Finding::new(rules::BAD_INPUT, message)], ..job::Folder::default() }
        })
    }

    /// Removes the unfinished exports of this job's processes that have died, and returns a line on each.
    pub fn remove_torn_exports(&self) -> Vec<String> {
        let pids = pids_of(&job::report_paths(&self.dir).unwrap_or_default());
        let remove = |path: PathBuf| {
            let pid = pid_of_partial(path.file_name()?.to_str()?)?;
            let is_removed =
                pids.contains(&pid) && !procfs::is_alive(pid) && fs::remove_dir_all(path).is_ok();
            is_removed
                .then(|| format!("{PREFIX} warning: no export from pid {pid}, which was killed or crashed"))
        };
        job::entries(&self.dir, |_| true).unwrap_or_default().into_iter().filter_map(remove).collect()
    }

    /// Moves an attempt's files to a folder of their own, and returns its name if it is kept.
    pub fn archive(&self, number: u64, summary: &Summary) -> io::Result<Option<String>> {
        if !self.is_kept {
            return self.discard().map(|()| None);
        }
        let mut name = format!("{ATTEMPT_PREFIX}{number}");
        // The guard's own were set aside, so one that is there is the user's.
        while self.dir.join(&name).symlink_metadata().is_ok() {
            name.push(TAKEN_NAME_SUFFIX);
        }
        let folder = self.dir.join(&name);
        fs::create_dir_all(&folder)?;
        move_all(&files_of_processes(&self.dir)?, &folder)?;
        summary.write(&folder)?;
        Ok(Some(name))
    }

    /// Removes the reports of an attempt that nobody will look at. Those made under no `run` are somebody else's.
    pub fn discard(&self) -> io::Result<()> {
        let is_foreign = |path: &Path| read_report(path).is_ok_and(|report| report.process.job.is_none());
        let paths = job::report_paths(&self.dir).unwrap_or_default();
        paths.iter().filter(|path| !is_foreign(path)).try_for_each(fs::remove_file)
    }
}

fn folder_of(root: &Path, task: Option<Task>) -> PathBuf {
    task.map_or_else(|| root.to_owned(), |task| root.join(format!("{TASK_PREFIX}{}", task.number)))
}

/// Programs write files of that name too.
pub fn move_foreign_summary_aside(dir: &Path) -> io::Result<()> {
    if !Summary::read(dir).is_err_and(|error| error.kind() == ErrorKind::InvalidData) {
        return Ok(());
    }
    let folder = new_numbered(&dir.join(EARLIER_RUNS), "")?;
    move_all(&[dir.join(SUMMARY_FILE)], &folder)?;
    console::note(printable(&format!(
        "moved a {SUMMARY_FILE} that is not the guard's to {}",
        folder.display()
    )));
    Ok(())
}

/// Moves what earlier runs left to `earlier-runs/<N>`, with the folders of tasks from `first_task` on.
fn set_aside(dir: &Path, first_task: u32) -> io::Result<()> {
    let is_stale = |name: &str| {
        let number =
            |prefix| name.strip_prefix(prefix)?.trim_end_matches(TAKEN_NAME_SUFFIX).parse::<u32>().ok();
        let is_attempt = number(ATTEMPT_PREFIX).is_some() && Summary::read(&dir.join(name)).is_ok();
        name == SUMMARY_FILE
            || is_attempt
            || number(TASK_PREFIX).is_some_and(|task| task >= first_task && has_run(&dir.join(name)))
    };
    let mut stale = job::entries(dir, is_stale)?;
    stale.extend(files_of_processes(dir)?);
    if stale.is_empty() {
        return Ok(());
    }
    match new_numbered(&dir.join(EARLIER_RUNS), "") {
        Ok(folder) => move_all(&stale, &folder),
        // A full disk has no room for a folder, but mostly has for a longer name.
        Err(_) => stale.iter().try_for_each(|path| user_files::rename_as_earlier(path).map(drop)),
    }
}

/// Tells a task's folder from one of the user's with the same name.
fn has_run(dir: &Path) -> bool {
    Summary::read(dir).is_ok() || job::report_paths(dir).is_ok_and(|reports| !reports.is_empty())
}

/// The reports, and the exports of the same processes.
fn files_of_processes(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = job::report_paths(dir)?;
    let pids = pids_of(&files);
    files.extend(job::entries(dir, |name| pid_of_export(name).is_some_and(|pid| pids.contains(&pid)))?);
    Ok(files)
}

/// A report is `<host>-<pid>.guard.json`, with `.2` after the pid if an earlier process had it.
fn pids_of(reports: &[PathBuf]) -> HashSet<u32> {
    let pid =
        |path: &PathBuf| path.file_name()?.to_str()?.rsplit_once('-')?.1.split('.').next()?.parse().ok();
    reports.iter().filter_map(pid).collect()
}

fn move_all(paths: &[PathBuf], folder: &Path) -> io::Result<()> {
    paths.iter().try_for_each(|path| fs::rename(path, folder.join(path.file_name().unwrap_or_default())))
}

/// Makes `<prefix><N>`, with N above any that is there.
fn new_numbered(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let number = |path: &PathBuf| path.file_name()?.to_str()?.strip_prefix(prefix)?.parse::<u32>().ok();
    let mut next = u64::from(job::entries(parent, |_| true)?.iter().filter_map(number).max().unwrap_or(0));
    loop {
        next += 1;
        let folder = parent.join(format!("{prefix}{next}"));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => return result.map(|()| folder),
        }
    }
}
