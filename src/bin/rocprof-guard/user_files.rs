//! The files that the user names, which can also be links, pipes and open descriptors.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rocprof_guard::report::store::write_atomically;
use rocprof_guard::report::text::printable;

use crate::console;
use crate::failure::{Context, Failure};

/// Such a path means something else in each process.
pub fn is_descriptor(path: &Path) -> bool {
    ["/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/proc/self"]
        .iter()
        .any(|it| path.starts_with(it))
}

/// Whether the path leads to a file on disk that a write would replace.
pub fn is_stored(path: &Path) -> bool {
    path.is_file() && !is_descriptor(path)
}

/// A plain file is written atomically. A link, a pipe or a device stays what it is.
pub fn write(path: &Path, content: &[u8]) -> Result<(), Failure> {
    let what = format!("{}: cannot write", path.display());
    if is_stored(path) {
        return Ok(write_atomically(&path.canonicalize().context(&what)?, content)?);
    }
    if path == Path::new("/dev/stdout") {
        return console::print_line(content.trim_ascii_end());
    }
    if path.symlink_metadata().is_err() {
        return Ok(write_atomically(path, content)?);
    }
    // A descriptor may lead to the job's log.
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .and_then(|mut file| file.write_all(content))
        .context(what)
}

/// Removes an earlier result that could not be replaced, as it would be taken for this run's.
pub fn withdraw(path: &Path) {
    if is_stored(path) && path.canonicalize().and_then(fs::remove_file).is_err() {
        warn_of_stale(path);
    }
}

pub fn warn_of_stale(path: &Path) {
    console::note(printable(&format!("warning: {} is from an earlier run", path.display())));
}
