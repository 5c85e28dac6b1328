//! Keeps `fork` out of SQLite. It has locks for the whole process, and a child that inherits one held would wait
//! for ever as soon as it exports.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use super::super::catalog::Catalog;
use super::super::record::Record;
use super::super::staging::Staging;
use super::super::{Run, Writer};
use super::Database;

/// A fork goes ahead after this long, since the writer may be stuck on a disk, or be the forking thread itself.
const FORK_PATIENCE: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_micros(50);

/// The pid of the process that is in SQLite or is forking, or 0.
static HOLDER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static HOLDS_FOR_FORK: Cell<bool> = const { Cell::new(false) };
}

/// A database that is opened, written and closed only between forks.
pub struct BetweenForks(Option<Database>);

impl BetweenForks {
    pub fn new(catalog: &Catalog, staging: &Staging) -> io::Result<Self> {
        between_forks(|| Database::new(catalog, staging)).map(|database| Self(Some(database)))
    }
}

impl Writer for BetweenForks {
    fn write(&mut self, record: &Record, catalog: &Catalog, _: &Staging) -> io::Result<()> {
        between_forks(|| self.0.iter_mut().try_for_each(|database| database.write(record, catalog)))
    }

    fn finish(mut self: Box<Self>, run: &Run, _: &Staging) -> io::Result<()> {
        between_forks(|| self.0.take().map_or(Ok(()), |database| database.finish(run)))
    }
}

impl Drop for BetweenForks {
    fn drop(&mut self) {
        // It fails only where no database can have been opened.
        let _ = between_forks(|| {
            self.0 = None;
            Ok(())
        });
    }
}

fn between_forks<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    struct Hold;
    impl Drop for Hold {
        fn drop(&mut self) {
            HOLDER.store(0, SeqCst);
        }
    }
    if !hold(|| true) {
        return Err(io::Error::other("the process was forked while its parent wrote a rocpd database"));
    }
    let _hold = Hold;
    work()
}

/// Fails at once if the holder is an ancestor, which will never let go here.
fn hold(can_wait: impl Fn() -> bool) -> bool {
    let pid = process::id();
    loop {
        match HOLDER.compare_exchange(0, pid, SeqCst, SeqCst) {
            Ok(_) => return true,
            Err(holder) if holder == pid && can_wait() => thread::sleep(NAP),
            Err(_) => return false,
        }
    }
}

pub extern "C" fn before_fork() {
    let start = Instant::now();
    HOLDS_FOR_FORK.set(hold(|| start.elapsed() < FORK_PATIENCE));
}

/// For both the parent and the child.
pub extern "C" fn after_fork() {
    if HOLDS_FOR_FORK.take() {
        HOLDER.store(0, SeqCst);
    }
}
