//! Finds the files under the user's paths, tells their formats by content, and groups them into runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::csv::{self, Kind, Sheet, Table};
use super::error::{InputError, Result};
use super::input::{Input, Progress};
use super::{json, rocpd};
use crate::formats::export::notes::FILE_SUFFIX as NOTES_SUFFIX;

/// What rocprofv3 puts after a run's prefix, longest first where one ends another.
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
    "results",
    "guard_notes",
];
/// Other files in a folder are not opened.
const EXTENSIONS: &[&str] = &["csv", "tsv", "txt", "json", "db", "rpd", "rocpd", "sqlite", "sqlite3"];

/// One run in one format. A JSON file or a database can hold several processes.
#[derive(Debug)]
pub enum Form {
    Csv(csv::Set),
    Json(Input),
    Rocpd(Input),
}

impl Form {
    pub fn inputs(&self) -> Vec<&Input> {
        match self {
            Self::Csv(set) => set.inputs().collect(),
            Self::Json(input) | Self::Rocpd(input) => vec![input],
        }
    }
}

/// A folder and a prefix in it.
pub type Stem = (PathBuf, String);

#[derive(Debug, Default)]
pub struct Found {
    pub forms: Vec<(Stem, Form)>,
    pub problems: Vec<InputError>,
}

enum Content {
    Sheet(Sheet),
    Whole(Form),
    Notes(Input),
}

/// Fails only if a path does not exist. Files that cannot be read are among the problems.
pub fn discover(paths: &[PathBuf]) -> Result<Found> {
    let mut search = Search::default();
    for path in paths {
        let metadata = path.metadata().map_err(|error| InputError::from(error).in_file(path))?;
        if metadata.is_dir() { search.folder(path) } else { search.file(path, true) }
    }
    let Search { mut found, groups, .. } = search;
    for (stem, group) in groups {
        let sets = group.into_sets(&stem, &mut found.problems);
        found.forms.extend(sets.into_iter().map(|set| (stem.clone(), Form::Csv(set))));
    }
    found.forms.sort_by(|(one, _), (other, _)| one.cmp(other));
    if found.forms.is_empty() && found.problems.is_empty() {
        let cause =
            "no kernel trace, counters or calls were found, as rocprofv3's CSV, results JSON or rocpd";
        found.problems.extend(paths.first().map(|path| InputError::new(cause).in_file(path)));
    }
    Ok(found)
}

#[derive(Default)]
struct Search {
    found: Found,
    groups: BTreeMap<Stem, Group>,
    /// Links, and paths that were given twice, lead to the same place again.
    seen: BTreeSet<PathBuf>,
}

impl Search {
    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    fn folder(&mut self, folder: &Path) {
        if !self.is_new(folder) {
            return;
        }
        let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let paths: BTreeSet<PathBuf> = entries.unwrap_or_else(|error| {
            self.found.problems.push(InputError::from(error).in_file(folder));
            BTreeSet::new()
        });
        for path in paths.iter().filter(|path| !file_name(path).starts_with('.')) {
            if path.is_dir() {
                self.folder(path);
            } else if (path.is_file() || !path.exists())
                && EXTENSIONS.contains(&Name::of(path).extension.as_str())
            {
                self.file(path, false);
            }
        }
    }

    fn file(&mut self, path: &Path, was_named: bool) {
        if !self.is_new(path) {
            return;
        }
        let name = Name::of(path);
        // Folders hold all sorts of things, and only a file with one of rocprofv3's names has to be readable.
        let must_be_read =
            was_named || name.kind.is_some_and(|kind| kind != "results" || !name.prefix.is_empty());
        let stem = (path.parent().map(Path::to_owned).unwrap_or_default(), name.prefix);
        match identify(path, must_be_read, was_named || name.kind != Some("results")) {
            Ok(None) => {}
            Ok(Some(Content::Whole(form))) => self.found.forms.push((stem, form)),
            Ok(Some(Content::Sheet(sheet))) => self.groups.entry(stem).or_default().add(sheet),
            Ok(Some(Content::Notes(input))) => self.groups.entry(stem).or_default().notes = Some(input),
            Err(error) => {
                if name.extension != "json" && name.kind != Some("results") {
                    self.groups.entry(stem).or_default().is_broken = true;
                }
                self.found.problems.push(error.in_file(path));
            }
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A file's name, as `<prefix>_<kind>.<extension>[.gz]`.
struct Name {
    prefix: String,
    kind: Option<&'static str>,
    extension: String,
}

impl Name {
    fn of(path: &Path) -> Self {
        let name = file_name(path);
        let lower = name.to_ascii_lowercase();
        let lower = lower.strip_suffix(".gz").unwrap_or(&lower);
        let (stem, extension) = lower.rsplit_once('.').unwrap_or((lower, ""));
        let kind = KINDS.iter().copied().find(|kind| stem.ends_with(kind));
        let prefix = &name[..stem.len() - kind.map_or(0, str::len)];
        Self {
            prefix: prefix.strip_suffix('_').unwrap_or(prefix).to_owned(),
            kind,
            extension: extension.to_owned(),
        }
    }
}

/// `None` for a file that is none of rocprofv3's, unless it `must_be_known`.
fn identify(path: &Path, must_be_read: bool, must_be_known: bool) -> Result<Option<Content>> {
    let unknown =
        |cause: &str| if must_be_read && must_be_known { Err(InputError::new(cause)) } else { Ok(None) };
    let progress = Progress::silent();
    let (input, window) = match Input::new(path).and_then(|input| Ok((input.clone(), input.open(&progress)?)))
    {
        Ok(opened) => opened,
        Err(error) => return if must_be_read { Err(error) } else { Ok(None) },
    };
    let head = window.rest().trim_ascii_start();
    if head.is_empty() && window.is_last() {
        return if must_be_read { Err(InputError::new("the file is empty")) } else { Ok(None) };
    }
    if file_name(path).trim_end_matches(".gz").ends_with(NOTES_SUFFIX) {
        return Ok(Some(Content::Notes(input)));
    }
    if head.starts_with(rocpd::MAGIC) {
        let input = input.uncompressed()?;
        return match rocpd::is_rocpd(&input) {
            Ok(true) => Ok(Some(Content::Whole(Form::Rocpd(input)))),
            Err(error) if must_be_read => Err(error),
            _ => unknown("this SQLite database has no rocpd tables"),
        };
    }
    let is_json = matches!(head, [b'{' | b'[', ..]);
    let opening = format!("{{\"{}\"", json::TOP_KEY);
    let has_key = memchr::memmem::find(head, &opening.as_bytes()[1..]).is_some();
    if is_json && (has_key || opening.as_bytes().starts_with(head)) {
        return Ok(Some(Content::Whole(Form::Json(input))));
    }
    match Table::new(window) {
        Ok(Some(table)) => Ok(Some(Content::Sheet(Sheet::survey(input, table)?))),
        // Its reader can say what stands before the JSON.
        _ if has_key && must_be_read => Ok(Some(Content::Whole(Form::Json(input)))),
        _ if is_json => {
            unknown("this JSON is not a results file of rocprofv3: it has no \"rocprofiler-sdk-tool\"")
        }
        Err(error) if must_be_read => Err(error),
        _ => unknown("it has no header of a rocprofv3 table, with names such as Agent_Id and Kernel_Name"),
    }
}

/// The CSV files of one prefix.
#[derive(Default)]
struct Group {
    agents: Option<Sheet>,
    sheets: Vec<Sheet>,
    notes: Option<Input>,
    /// Without one of its files, a run would seem to have lost what that file holds.
    is_broken: bool,
}

impl Group {
    fn add(&mut self, sheet: Sheet) {
        match sheet.kind {
            Kind::Unused => {}
            Kind::Agents => self.agents = Some(sheet),
            _ => self.sheets.push(sheet),
        }
    }

    fn into_sets(mut self, stem: &Stem, problems: &mut Vec<InputError>) -> Vec<csv::Set> {
        if self.is_broken || (self.sheets.is_empty() && self.notes.is_none()) {
            return Vec::new();
        }
        self.add_companions(stem);
        let (empty, sheets): (Vec<_>, Vec<_>) = self.sheets.into_iter().partition(|sheet| sheet.is_empty);
        let mut runs = csv::part(sheets);
        if self.notes.is_some() {
            // The guard wrote them all, even where a fault in the run makes them disagree.
            runs = vec![runs.concat()];
            runs[0].sort_by_key(|sheet| sheet.kind);
        } else if runs.is_empty() {
            let has_no_rows = |sheet: &Sheet| {
                InputError::new("the file has a header and no rows").in_file(&sheet.input.path)
            };
            problems.extend(empty.iter().map(has_no_rows));
        }
        let set = |run| csv::Set {
            sheets: self.agents.iter().cloned().chain(run).collect(),
            notes: self.notes.clone(),
        };
        runs.into_iter().map(set).collect()
    }

    /// Takes the agent table and the notes from beside the files, if the user named only the latter.
    fn add_companions(&mut self, (folder, prefix): &Stem) {
        let beside = |name: &str| {
            let name = if prefix.is_empty() { name.to_owned() } else { format!("{prefix}_{name}") };
            [folder.join(&name), folder.join(name + ".gz")].into_iter().find(|path| path.is_file())
        };
        let content = |name| identify(&beside(name)?, false, false).ok().flatten();
        if self.agents.is_none()
            && let Some(Content::Sheet(sheet)) = content("agent_info.csv")
        {
            self.agents = Some(sheet).filter(|sheet| sheet.kind == Kind::Agents);
        }
        // Notes speak of all the run's dispatch rows.
        let is_left_out =
            |(kind, name)| self.sheets.iter().all(|sheet| sheet.kind != kind) && beside(name).is_some();
        if [(Kind::Kernels, "kernel_trace.csv"), (Kind::Counters, "counter_collection.csv")]
            .into_iter()
            .any(is_left_out)
        {
            self.notes = None;
        } else if let (None, Some(Content::Notes(notes))) = (&self.notes, content(&NOTES_SUFFIX[1..])) {
            self.notes = Some(notes);
        }
    }
}
