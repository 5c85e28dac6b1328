//! Reads the reports that a job left in a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io, panic, thread};

use crate::report::store::{SUFFIX, read_report};
use crate::report::{Finding, Report};
use crate::rules;

/// When a launcher starts `run` itself many times, each copy works in `<output>/task-<N>`.
pub const TASK_PREFIX: &str = "task-";

/// Fewer reports than this are not worth a thread.
const REPORTS_PER_THREAD: usize = 64;

#[derive(Debug, Default)]
pub struct Folder {
    pub reports: Vec<Report>,
    /// A `bad-input` for each report that could not be read, since it may have held a failure.
    pub problems: Vec<Finding>,
}

/// The reports in a folder and in its `task-<N>` folders. Earlier runs and attempts are left out.
pub fn read_folder(dir: &Path) -> io::Result<Folder> {
    read_folder_without(dir, &[])
}

pub fn read_folder_without(dir: &Path, known: &[&Path]) -> io::Result<Folder> {
    let known: HashSet<_> = known.iter().collect();
    let mut paths = Vec::new();
    for folder in job_folders(dir)? {
        paths.extend(report_paths(&folder)?);
    }
    paths.retain(|path| !known.contains(&path.as_path()));
    let mut folder = Folder::default();
    for result in read_all(&paths) {
        match result {
            Ok(report) => folder.reports.push(report),
            Err(cause) => folder.problems.push(
                Finding::new(rules::BAD_INPUT, cause.to_string())
                    .help("copy it again from the machine that wrote it, or move it out of the folder"),
            ),
        }
    }
    Ok(folder)
}

/// The folder itself, then those of its tasks.
pub fn job_folders(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let tasks = entries(dir, is_task)?.into_iter().filter(|path| path.is_dir());
    Ok([dir.to_owned()].into_iter().chain(tasks).collect())
}

/// The report files directly in a folder, in order of name.
pub fn report_paths(dir: &Path) -> io::Result<Vec<PathBuf>> {
    // Dot files are writes in progress, or the `._name` files that macOS adds to archives.
    entries(dir, |name| name.ends_with(SUFFIX) && !name.starts_with('.'))
}

fn is_task(name: &str) -> bool {
    name.strip_prefix(TASK_PREFIX).is_some_and(|number| number.parse::<u32>().is_ok())
}

/// The entries of a folder whose names are wanted, in order of name.
pub fn entries(dir: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if wanted(&entry.file_name().to_string_lossy()) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn read_all(paths: &[PathBuf]) -> Vec<io::Result<Report>> {
    let read = |paths: &[PathBuf]| -> Vec<_> { paths.iter().map(|path| read_report(path)).collect() };
    if paths.len() <= REPORTS_PER_THREAD {
        return read(paths);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = paths.len().div_ceil(cores).max(REPORTS_PER_THREAD);
    thread::scope(|scope| {
        let readers: Vec<_> = paths.chunks(share).map(|part| scope.spawn(move || read(part))).collect();
        let results = readers.into_iter().map(|reader| reader.join());
        results.flat_map(|result| result.unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}
