//! The files that the user names, which can also be links, pipes and open descriptors.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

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

/// Whether the path leads to a stored file that has `signature` near its start, and so is one that the guard wrote.
pub fn is_signed(path: &Path, signature: &str) -> bool {
    let mut head = Vec::new();
    is_stored(path)
        && File::open(path).and_then(|file| file.take(4096).read_to_end(&mut head)).is_ok()
        && memchr::memmem::find(&head, signature.as_bytes()).is_some()
}

/// Adds `.earlier` to the name until it is free. A link is renamed, and its target is left alone.
pub fn rename_as_earlier(path: &Path) -> io::Result<PathBuf> {
    let mut name = path.as_os_str().to_owned();
    while Path::new(&name).symlink_metadata().is_ok() {
        name.push(".earlier");
    }
    fs::rename(path, &name).map(|()| name.into())
}

/// Frees a name that something of the user's has.
pub fn move_aside(path: &Path) -> Result<(), Failure> {
    let what = format!("{} is in the way, and cannot be moved", path.display());
    let moved = rename_as_earlier(path).context(what)?;
    console::note(printable(&format!("{} was in the way; it is now {}", path.display(), moved.display())));
    Ok(())
}

/// A plain file is written atomically. A link, a pipe or a device stays what it is. Only content that has
/// `signature` is replaced.
pub fn write(path: &Path, content: &[u8], signature: &str) -> Result<(), Failure> {
    let what = format!("{}: cannot write", path.display());
    if is_stored(path) && !is_signed(path, signature) && path.metadata().is_ok_and(|file| file.len() > 0) {
        move_aside(path)?;
    }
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
pub fn remove_stale(path: &Path) {
    if is_stored(path) && path.canonicalize().and_then(fs::remove_file).is_err() {
        warn_of_stale(path);
    }
}

pub fn warn_of_stale(path: &Path) {
    console::note(printable(&format!("warning: {} is from an earlier run", path.display())));
}
