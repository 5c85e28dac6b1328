//! The database's schema, and inserting into it.

use std::hash::{BuildHasher, RandomState};
use std::io::{Error, Result};
use std::path::Path;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use crate::sqlite::{Connection, ToSql, Value};

/// The row id of the one node.
pub const NODE: i64 = 1;

/// Strings past this many are looked up in the database, which keeps memory flat.
const MAX_CACHED_STRINGS: usize = 4096;

/// A `u64` stored by its bits, since SQLite's integers are signed.
pub struct Bits(pub u64);

impl ToSql for Bits {
    fn to_sql(&self) -> Value<'_> {
        Value::Integer(self.0.cast_signed())
    }
}

/// One open transaction on a new database.
pub struct Sql {
    connection: Connection,
    suffix: String,
    strings: FxHashMap<String, i64>,
}

impl Sql {
    pub fn create(path: &Path, pid: u32) -> Result<Self> {
        let mut connection = Connection::create(path)?;
        // The file has no name that anyone reads until it is whole, so it needs no journal.
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
        let guid = new_guid();
        let suffix = format!("_{}", guid.replace('-', "_"));
        let owner = format!("nid INTEGER NOT NULL DEFAULT {NODE}, pid INTEGER NOT NULL DEFAULT {pid}");
        let tables = include_str!("tables.sql")
            .replace("{row}", "id INTEGER PRIMARY KEY, guid TEXT NOT NULL DEFAULT '{guid}'")
            .replace("{owner}", &owner)
            .replace("{extdata}", "extdata JSONB NOT NULL DEFAULT '{}'")
            .replace("{suffix}", &suffix)
            .replace("{guid}", &guid);
        connection.execute_batch(&tables)?;
        for (table, _) in
            tables.lines().filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split_once(&suffix))
        {
            connection.execute_batch(&format!("CREATE VIEW {table} AS SELECT * FROM {table}{suffix}"))?;
        }
        connection.execute_batch(include_str!("views.sql"))?;
        Ok(Self { connection, suffix, strings: FxHashMap::default() })
    }

    /// Adds a row to `table (column, ...)`. False if the table had its id already.
    pub fn insert(&mut self, target: &'static str, values: &[&dyn ToSql]) -> Result<bool> {
        let statement = || {
            let target = target.replacen(' ', &format!("{} ", self.suffix), 1);
            format!(
                "INSERT INTO rocpd_{target} VALUES ({}) ON CONFLICT DO NOTHING",
                vec!["?"; values.len()].join(",")
            )
        };
        self.connection.run(target, statement, values)?;
        Ok(self.connection.has_changed())
    }

    /// The first cell of a query's first row.
    pub fn find(&mut self, query: &'static str, key: &dyn ToSql) -> Result<Option<i64>> {
        self.connection.run(query, || query.to_owned(), &[key])
    }

    /// The id of this text in the string table.
    pub fn string(&mut self, text: &str) -> Result<i64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        self.insert("string (string)", &[&text])?;
        let id = self.find("SELECT id FROM rocpd_string WHERE string = ?", &text)?;
        let id = id.ok_or_else(|| Error::other("a string that was inserted is missing"))?;
        if self.strings.len() == MAX_CACHED_STRINGS {
            self.strings.clear();
        }
        self.strings.insert(text.to_owned(), id);
        Ok(id)
    }

    pub fn commit(mut self) -> Result<()> {
        self.connection.execute_batch("COMMIT")
    }
}

/// A version 7 UUID: the time, then random bits.
fn new_guid() -> String {
    let milliseconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() & 0xffff_ffff_ffff;
    // A forked child has its parent's hash keys.
    let random = RandomState::new().hash_one((std::process::id(), SystemTime::now()));
    let time = format!("{:08x}-{:04x}", milliseconds >> 16, milliseconds & 0xffff);
    format!("{time}-7{:03x}-8{:03x}-00{:010x}", random >> 52, random >> 40 & 0xfff, random & 0xff_ffff_ffff)
}
