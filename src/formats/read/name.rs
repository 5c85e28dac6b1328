//! What a file's name says. Its content decides how it is read, but its name whether it has to be.

use std::path::{Path, PathBuf};

/// What rocprofv3 puts after a run's prefix in the name of a table or of notes, longest first where one ends another.
const KINDS: &[&str] = &[
    "counter_collection_trace",
    "counter_collection",
    "kernel_trace",
    "memory_copy_trace",
    "hip_api_trace",
    "hsa_api_trace",
    "marker_api_trace",
    "rccl_api_trace",
    "rocdecode_api_trace",
    "rocjpeg_api_trace",
    "regions_trace",
    "agent_info",
    "guard_notes",
];
const DATABASES: &[&str] = &["db", "rpd", "rocpd", "sqlite", "sqlite3"];
const TEXTS: &[&str] = &["csv", "tsv", "txt", "json"];
/// Only gzip can be read. The others are known so that a run in one of them is not passed over.
const COMPRESSIONS: &[&str] = &["gz", "xz", "zst", "bz2"];

/// How sure it is that a file is meant to be checked. Folders hold all sorts of things.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    None,
    /// Other programs write a `<prefix>_results.json` too, so it may be sound and still none of rocprofv3's.
    Results,
    Certain,
}

/// A file's name, as `<prefix>_<kind>.<extension>[.gz]`.
pub struct FileName {
    pub prefix: String,
    pub claim: Claim,
    /// Whether a file of this name is worth opening.
    pub is_data: bool,
    /// Whether a run's CSV files are incomplete without it.
    pub is_table: bool,
    pub is_notes: bool,
}

impl FileName {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let lower = name.to_ascii_lowercase();
        let plain = match lower.rsplit_once('.') {
            Some((plain, ending)) if COMPRESSIONS.contains(&ending) => plain,
            _ => &lower,
        };
        let (stem, extension) = plain.rsplit_once('.').unwrap_or((plain, ""));
        let is_whole_run = extension == "json" || DATABASES.contains(&extension);
        let kind =
            KINDS.iter().copied().chain(is_whole_run.then_some("results")).find(|it| stem.ends_with(it));
        let prefix = &name[..stem.len() - kind.map_or(0, str::len)];
        let prefix = prefix.strip_suffix('_').unwrap_or(prefix).to_owned();
        let claim = match kind {
            Some("results") if !prefix.is_empty() => Claim::Results,
            Some("results") | None => Claim::None,
            Some(_) => Claim::Certain,
        };
        let is_notes = kind == Some("guard_notes") && extension == "json";
        let is_data = is_whole_run || TEXTS.contains(&extension);
        Self { prefix, claim, is_data, is_table: !is_whole_run, is_notes }
    }
}

/// Where a file that cannot be read would lie once unpacked.
pub fn unpacked(path: &Path) -> Option<PathBuf> {
    let ending = path.extension()?.to_str()?;
    COMPRESSIONS[1..].contains(&ending).then(|| path.with_extension(""))
}
