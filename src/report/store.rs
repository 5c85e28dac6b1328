//! Reports on disk. A reader sees a whole file or none, whenever the writer is killed.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::text::printable;
use super::{FORMAT, Process, Report};

/// How the name of each process's report ends.
pub const SUFFIX: &str = ".guard.json";

/// The verdict on a whole job.
pub const SUMMARY_FILE: &str = "summary.json";

/// `<host>-<pid>.guard.json`.
pub fn file_name(process: &Process) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let host = process.host.trim_start_matches('.').replace(|c| !is_plain(c), "_");
    format!("{}-{}{SUFFIX}", if host.is_empty() { "unknown" } else { &host }, process.pid)
}

/// Writes the report into `folder`, over any earlier one of the same process, and returns its path.
pub fn write_report(folder: &Path, report: &Report) -> io::Result<PathBuf> {
    let path = folder.join(file_name(&report.process));
    write_atomically(&path, &to_json(report)?)?;
    Ok(path)
}

fn to_json(report: &Report) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec_pretty(report)?, b"\n".into()].concat())
}

/// The file of one process of a job. It never replaces that of another process with the same host and pid.
#[derive(Default)]
pub struct ReportFile(Option<PathBuf>);

impl ReportFile {
    pub fn path(&self) -> Option<&Path> {
        self.0.as_deref()
    }

    pub fn write(&mut self, folder: &Path, report: &Report) -> io::Result<()> {
        let json = to_json(report)?;
        if let Some(path) = &self.0 {
            return write_atomically(path, &json);
        }
        fs::create_dir_all(folder)?;
        let mut draft =
            tempfile::Builder::new().prefix(".rocprof-guard-").tempfile_in(folder)?.into_temp_path();
        // On a full disk the draft stays empty, and still shows the job that a report is missing.
        let written = write_atomically(&draft, &json);
        let name = file_name(&report.process);
        let (mut path, mut number) = (folder.join(&name), 1);
        while let Err(refusal) = draft.persist_noclobber(&path) {
            if refusal.error.kind() != ErrorKind::AlreadyExists {
                return Err(refusal.error);
            }
            (draft, number) = (refusal.path, number + 1);
            path = folder.join(format!("{}.{number}{SUFFIX}", name.trim_end_matches(SUFFIX)));
        }
        self.0 = Some(path);
        written
    }
}

/// Creates the file's folder if need be. On an error, which names the file, its old content stays.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, content).map_err(|error| about(path, error.kind(), format!("cannot write: {error}")))
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let (mut draft, finished) = private_draft(folder)?;
    // No fsync: the rename is enough against a killed process, and a sync can take longer than the program.
    draft.as_file_mut().write_all(content)?;
    _ = draft.as_file().set_permissions(finished);
    draft.persist(path)?;
    Ok(())
}

/// An empty file that only its owner can open, and the permissions that any new file in `folder` gets. The
/// finished file takes those, because CI often collects reports as another user.
fn private_draft(folder: &Path) -> io::Result<(NamedTempFile, Permissions)> {
    // A process cannot read its umask without changing it, so the new file shows it.
    let draft = tempfile::Builder::new()
        .prefix(".rocprof-guard-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    let usual = draft.as_file().metadata()?.permissions();
    // Some file systems have no permissions to change.
    _ = draft.as_file().set_permissions(Permissions::from_mode(0o600));
    Ok((draft, usual))
}

/// An error names the file and the cause.
pub fn read_report(path: &Path) -> io::Result<Report> {
    // A merge reads thousands, so a sound report takes one pass.
    read(path, |json| match serde_json::from_slice::<Report>(json) {
        Ok(report) if (1..=FORMAT).contains(&report.format) => Ok(report),
        _ => parse(json),
    })
}

/// Reads a report or a summary, if its `format` is one that this release knows.
pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    read(path, parse)
}

fn read<T>(path: &Path, parse: fn(&[u8]) -> Result<T, String>) -> io::Result<T> {
    let bytes = fs::read(path).map_err(|error| about(path, error.kind(), format!("cannot read: {error}")))?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    parse(json).map_err(|cause| about(path, ErrorKind::InvalidData, cause))
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    let describe = |error: serde_json::Error| match error.is_eof() {
        true if json.trim_ascii().is_empty() => "the file is empty".to_owned(),
        true => format!("the file is cut short at line {}", error.line()),
        false => format!("not a rocprof-guard report: {error}"),
    };
    // The format comes first, since a newer one explains any other fault.
    match serde_json::from_slice::<Version>(json).map_err(describe)?.format {
        0 => Err("not a rocprof-guard report: formats start at 1".to_owned()),
        format if format > u64::from(FORMAT) => Err(format!(
            "this is format {format}, and this rocprof-guard reads up to format {FORMAT}; upgrade it"
        )),
        _ => serde_json::from_slice(json).map_err(describe),
    }
}

fn about(path: &Path, kind: ErrorKind, cause: String) -> io::Error {
    io::Error::new(kind, printable(&format!("{}: {cause}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_is_private_and_the_finished_file_is_like_any_other() {
        let folder = tempfile::tempdir().unwrap();
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode(private_draft(folder.path()).unwrap().0.path()), 0o600);

        let (plain, finished) = (folder.path().join("plain"), folder.path().join("finished"));
        fs::write(&plain, "").unwrap();
        write_atomically(&finished, b"").unwrap();
        assert_eq!(mode(&finished), mode(&plain));
    }
}
