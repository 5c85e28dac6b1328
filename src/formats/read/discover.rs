//! Finds the files under the user's paths, tells their formats by content, and groups them into runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::csv::{self, Kind, Sheet, Table};
use super::error::{InputError, Result};
use super::input::{Input, Progress};
use super::name::{Claim, FileName, unpacked};
use super::{json, rocpd, sqlite};
use crate::formats::export::notes::FILE_SUFFIX as NOTES_SUFFIX;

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
    let Search { mut found, groups, unreadable, .. } = search;
    for (stem, group) in groups {
        let sets = group.into_sets(&stem);
        found.forms.extend(sets.into_iter().map(|set| (stem.clone(), Form::Csv(set))));
    }
    found.forms.sort_by(|(one, _), (other, _)| one.cmp(other));
    if found.forms.is_empty() && found.problems.is_empty() {
        let cause =
            "no kernel trace, counters or calls were found, as rocprofv3's CSV, results JSON or rocpd";
        found.problems.extend(paths.first().map(|path| InputError::new(cause).in_file(path)));
        found.problems.extend(unreadable);
    }
    Ok(found)
}

#[derive(Default)]
struct Search {
    found: Found,
    groups: BTreeMap<Stem, Group>,
    /// The first file that could not be read and has no name of rocprofv3's. It matters if there is nothing else.
    unreadable: Option<InputError>,
    /// Links, and paths that were given twice, lead to the same place again.
    seen: BTreeSet<PathBuf>,
    /// How each folder was first spelt, by its real path.
    spellings: BTreeMap<PathBuf, PathBuf>,
}

impl Search {
    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    fn folder_of(&mut self, file: &Path) -> PathBuf {
        let folder = file.parent().map(Path::to_owned).unwrap_or_default();
        let real = folder.join(".").canonicalize().unwrap_or_else(|_| folder.clone());
        self.spellings.entry(real).or_insert(folder).clone()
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
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
        for path in paths.iter().filter(|path| !is_hidden(path)) {
            if path.is_dir() {
                self.folder(path);
            } else if (path.is_file() || !path.exists())
                && FileName::of(path).is_data
                && !unpacked(path).is_some_and(|plain| paths.contains(&plain))
            {
                self.file(path, false);
            }
        }
    }

    fn file(&mut self, path: &Path, was_named: bool) {
        if !self.is_new(path) {
            return;
        }
        let name = FileName::of(path);
        let stem = (self.folder_of(path), name.prefix.clone());
        match identify(path, if was_named { Claim::Certain } else { name.claim }) {
            Ok(None) => {}
            Ok(Some(Content::Whole(form))) => self.found.forms.push((stem, form)),
            Ok(Some(Content::Sheet(sheet))) => {
                // Streamed counters are in `<prefix>_spm_counter_collection.csv`.
                let prefix = stem.1.strip_suffix("_spm").filter(|_| sheet.is_streamed).unwrap_or(&stem.1);
                self.groups.entry((stem.0, prefix.to_owned())).or_default().add(sheet);
            }
            Ok(Some(Content::Notes(input))) => self.groups.entry(stem).or_default().notes = Some(input),
            Err(error) if !was_named && name.claim == Claim::None => {
                self.unreadable.get_or_insert(error.in_file(path));
            }
            Err(error) => {
                if name.is_table {
                    self.groups.entry(stem).or_default().is_broken = true;
                }
                self.found.problems.push(error.in_file(path));
            }
        }
    }
}

/// `None` for a file that is none of rocprofv3's, and has no claim to be.
fn identify(path: &Path, claim: Claim) -> Result<Option<Content>> {
    let (name, must_be_read) = (FileName::of(path), claim != Claim::None);
    let unknown = |cause: &str| if claim == Claim::Certain { Err(InputError::new(cause)) } else { Ok(None) };
    let progress = Progress::silent();
    let input = Input::new(path)?;
    let buffer = input.open(&progress)?;
    let head = buffer.rest().trim_ascii_start();
    if head.is_empty() && buffer.is_last() {
        return if must_be_read { Err(InputError::new("the file is empty")) } else { Ok(None) };
    }
    if name.is_notes {
        return Ok(Some(Content::Notes(input)));
    }
    if head.starts_with(sqlite::MAGIC) {
        let input = input.uncompressed()?;
        return match rocpd::is_rocpd(&input)? {
            true => Ok(Some(Content::Whole(Form::Rocpd(input)))),
            false => unknown("this SQLite database has no rocpd tables"),
        };
    }
    if head.iter().take(16).any(|&byte| byte == 0) {
        return Err(InputError::new(
            "it is not UTF-8, nor UTF-16 with a byte order mark, nor an SQLite database; if it is text, save it as UTF-8",
        ));
    }
    let is_json = matches!(head, [b'{' | b'[', ..]);
    let opening = format!("{{\"{}\"", json::TOP_KEY);
    let has_key = memchr::memmem::find(head, &opening.as_bytes()[1..]).is_some();
    if is_json && (has_key || opening.as_bytes().starts_with(head)) {
        return Ok(Some(Content::Whole(Form::Json(input))));
    }
    match Table::new(buffer) {
        Ok(Some(table)) if table.header.kind == Kind::Unused && name.claim == Claim::Certain => {
            unknown("its header lacks the columns that a table of this name has")
        }
        Ok(Some(table)) => Ok(Some(Content::Sheet(Sheet::survey(input, table)?))),
        // Its reader can say what stands before the JSON.
        _ if has_key && must_be_read => Ok(Some(Content::Whole(Form::Json(input)))),
        _ if is_json => {
            unknown("this JSON is not a results file of rocprofv3: it has no \"rocprofiler-sdk-tool\"")
        }
        Err(error) => Err(error),
        _ if must_be_read && !name.is_table => {
            Err(InputError::new("it is neither JSON nor an SQLite database"))
        }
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

    fn into_sets(mut self, stem: &Stem) -> Vec<csv::Set> {
        if self.is_broken || (self.sheets.is_empty() && self.notes.is_none()) {
            return Vec::new();
        }
        self.add_companions(stem);
        let mut runs = csv::split_into_runs(self.sheets);
        if self.notes.is_some() {
            // The guard wrote them all, even where a fault in the run makes them disagree.
            runs = vec![runs.concat()];
            runs[0].sort_by_key(|sheet| sheet.kind);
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
        let content = |name| identify(&beside(name)?, Claim::None).ok().flatten();
        if self.agents.is_none()
            && let Some(Content::Sheet(sheet)) = content("agent_info.csv")
        {
            self.agents = Some(sheet).filter(|sheet| sheet.kind == Kind::Agents);
        }
        // The notes hold only for all of the run's dispatch rows together.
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
