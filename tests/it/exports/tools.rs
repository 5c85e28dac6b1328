//! The programs that read exports in these tests.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;

use crate::support::{Ran, skip};

/// Whether the command succeeds. If not the test is to be skipped, except in CI, which installs what it needs.
pub fn is_installed(what: &str, command: &mut Command) -> bool {
    let is_there = command.output().is_ok_and(|output| output.status.success());
    if !is_there {
        assert!(env::var_os("CI").is_none(), "CI must install {what}");
        skip(&format!("it needs {what}"));
    }
    is_there
}

pub fn has_python_packages(packages: &[&str]) -> bool {
    let probe = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))";
    is_installed(
        &format!("python3 with {}", packages.join(" and ")),
        python().args(["-c", probe]).args(packages),
    )
}

pub fn python() -> Command {
    let mut python = Command::new("python3");
    python.env("PYTHONDONTWRITEBYTECODE", "1");
    python
}

#[track_caller]
pub fn succeeds(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    output
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// A row of a CSV file, as its columns' names and cells.
pub struct Row(pub Vec<(String, String)>);

impl Row {
    pub fn text(&self, column: &str) -> &str {
        &self.0.iter().find(|(name, _)| name == column).unwrap_or_else(|| panic!("no column {column}")).1
    }

    pub fn number(&self, column: &str) -> u64 {
        self.text(column).parse().unwrap()
    }
}

pub fn read_csv(path: &Path) -> Vec<Row> {
    let mut reader =
        csv::Reader::from_path(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let header = reader.headers().unwrap().clone();
    let row = |cells: csv::StringRecord| {
        Row(header.iter().zip(&cells).map(|(a, b)| (a.into(), b.into())).collect())
    };
    reader.records().map(|cells| row(cells.unwrap())).collect()
}

/// Each row of a query, with `|` between its cells.
pub fn query(database: &Path, sql: &str) -> Vec<String> {
    use rusqlite::types::Value;
    let connection =
        rusqlite::Connection::open_with_flags(database, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let mut statement = connection.prepare(sql).unwrap();
    let columns = statement.column_count();
    let cell = |value| match value {
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => number.to_string(),
        Value::Text(text) => text,
        Value::Null | Value::Blob(_) => "NULL".to_owned(),
    };
    let rows = statement
        .query_map([], |row| Ok((0..columns).map(|it| cell(row.get_unwrap(it))).collect::<Vec<_>>()));
    rows.unwrap().map(|cells| cells.unwrap().join("|")).collect()
}

pub fn file_names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The one file in a run's output folder whose name ends so.
#[track_caller]
pub fn export_of(ran: &Ran, suffix: &str) -> PathBuf {
    let mut paths = ran.outputs(suffix);
    assert_eq!(paths.len(), 1, "{suffix}: {:?}{ran}", file_names(&ran.path("out")));
    paths.remove(0)
}
