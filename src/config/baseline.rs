//! The baseline file: what each region launched, by GPU architecture.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::Serialize;

use super::value::{Document, Parsed, Value, find};
use super::{ConfigError, file, read_text, variable_name};
use crate::report::store::write_atomically;
use crate::report::{Baseline, LaunchSet};

const FORMAT: u64 = 1;
/// Room for many regions of kernels whose names run to kilobytes.
const MAX_BYTES: usize = 16 << 20;
const HEADER: &str =
    "# Recorded by rocprof-guard. Each [[launches.ARCH.REGION]] is one accepted entry of a region.\n";

#[derive(Serialize)]
struct Stored {
    format: u64,
    launches: Baseline,
}

/// Replaces the architectures that `recorded` has, and keeps the file's others.
pub fn save_baseline(path: &Path, recorded: &Baseline) -> io::Result<()> {
    let mut launches = read(path).map_err(io::Error::other)?.unwrap_or_default();
    launches.extend(recorded.clone());
    // The order in which shapes were seen varies by run, and must not show in a diff.
    for shapes in launches.values_mut().flat_map(|regions| regions.values_mut()) {
        shapes.sort();
        shapes.dedup();
    }
    let body = toml::to_string(&Stored { format: FORMAT, launches }).map_err(io::Error::other)?;
    let text = format!("{HEADER}{body}");
    if text.len() > MAX_BYTES {
        return Err(io::Error::other(format!("{}: {}", path.display(), file::too_large(MAX_BYTES))));
    }
    // Through a symbolic link, not over it.
    write_atomically(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), text.as_bytes())
}

/// `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Parsed<Option<Baseline>> {
    let origin = path.to_string_lossy();
    match read_text(path, MAX_BYTES) {
        Ok(text) if text.trim().is_empty() => Ok(None),
        Ok(text) => parse(&Document::parse(&text, &origin)?.root()).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(ConfigError::new(origin, format!("cannot read the baseline: {error}"))),
    }
}

pub(crate) fn how_to_record(path: &Path) -> String {
    let variable = variable_name("record_baseline");
    format!("there is no baseline at {}; run once with {variable}=1 to record it", path.display())
}

fn parse(root: &Value) -> Parsed<Baseline> {
    const KEYS: &[&str] = &["format", "launches"];
    let entries = root.entries()?;
    let format = find(&entries, "format").ok_or_else(|| root.error("not a baseline: it has no `format`"))?;
    format.check_format(FORMAT)?;
    if let Some((key, value)) = entries.iter().find(|(key, _)| !KEYS.contains(key)) {
        return Err(value.unknown_key(key, KEYS));
    }
    let launches =
        find(&entries, "launches").ok_or_else(|| root.error("not a baseline: it has no `launches`"))?;
    map(launches, |regions| map(regions, |shapes| shapes.list(shape)))
}

fn shape(table: &Value) -> Parsed<LaunchSet> {
    let mut shape = map(table, |launches| launches.count())?;
    // A count edited down to 0 means the same as a deleted line.
    shape.retain(|_, launches| *launches > 0);
    Ok(shape)
}

fn map<T>(table: &Value, read: impl Fn(&Value) -> Parsed<T>) -> Parsed<BTreeMap<String, T>> {
    table.entries()?.iter().map(|(key, value)| Ok(((*key).to_owned(), read(value)?))).collect()
}
