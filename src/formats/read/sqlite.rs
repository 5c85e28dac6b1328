//! Opens other people's SQLite files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};

use super::error::Result;
use super::limits::MAX_NOTES_BYTES;

pub const MAGIC: &[u8] = b"SQLite format 3\0";

/// Opens a database so that nothing in it, and no query, can change any file.
pub fn open(path: &Path) -> Result<Connection> {
    let flags =
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(address(&path.canonicalize()?), flags)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_NOTES_BYTES as i32)?;
    database.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    database.execute_batch("PRAGMA query_only = 1; PRAGMA cell_size_check = 1; PRAGMA cache_size = -8192")?;
    Ok(database)
}

/// With no log beside it, a database is whole. SQLite is told so, or it would take locks, which the file systems
/// of clusters often lack, and make a log in a folder that may be read-only.
fn address(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let has_log = |ending: &str| Path::new(OsStr::from_bytes(&[bytes, ending.as_bytes()].concat())).exists();
    let escaped: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
    format!("file:{escaped}?immutable={}", !has_log("-wal") && !has_log("-journal"))
}

/// A name for use in SQL.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
