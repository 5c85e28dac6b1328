//! Puts a rules file, variables and flags together, and checks that they agree.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::environment::{Environment, Override};
use super::read_contract::{self, Covers};
use super::read_settings;
use crate::config::value::{Document, Parsed, Value, find};
use crate::config::{ConfigError, Contract, Rules, baseline, file, nearest, read_text};
use crate::event::Evidence;
use crate::rules;

/// The newest format of rules file that this release reads.
const FORMAT: u64 = 1;
const MAX_BYTES: usize = 1 << 20;

/// What the rules will be applied to.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    /// A running program, of which the guard sees only what the settings ask for.
    Program,
    /// Another tool's files, which hold what they hold.
    Files,
}

impl Rules {
    /// Reads `file`, or else the one that `ROCPROF_GUARD_RULES` names. `flags` are keys and their values, which
    /// beat variables, which beat the file. All paths in the result are absolute.
    pub fn load(file: Option<&Path>, flags: &[(&str, String)]) -> Result<Self, ConfigError> {
        load(file, flags, Subject::Program)
    }

    /// As [`Rules::load`], for judging files: a rule may name a counter that `counters` does not.
    pub fn load_for_files(file: Option<&Path>, flags: &[(&str, String)]) -> Result<Self, ConfigError> {
        load(file, flags, Subject::Files)
    }

    /// Reads the text of a rules file, and no variable. Errors and findings call it `origin`.
    pub fn parse(text: &str, origin: &str) -> Result<Self, ConfigError> {
        assemble(&document(text, origin)?, &[], &Folders::default(), Subject::Program)
    }
}

impl Contract {
    /// Reads the body of one `[[contract]]`, to be opened around a block of code.
    pub fn parse(text: &str, origin: &str) -> Result<Self, ConfigError> {
        read_contract::contract(&document(text, origin)?.root(), Covers::Block)
    }
}

fn document<'a>(text: &'a str, origin: &'a str) -> Parsed<Document<'a>> {
    if text.len() > MAX_BYTES {
        return Err(ConfigError::new(origin, file::too_large(MAX_BYTES)));
    }
    Document::parse(text, origin)
}

/// What relative paths start from. An empty path is the current folder.
#[derive(Default)]
struct Folders {
    working: PathBuf,
    of_rules_file: PathBuf,
}

fn load(file: Option<&Path>, flags: &[(&str, String)], subject: Subject) -> Parsed<Rules> {
    let Environment { rules_file, shell_folder, mut overrides } = Environment::read(std::env::vars_os())?;
    overrides.extend(flags.iter().map(|(key, text)| Override {
        key: (*key).to_owned(),
        name: format!("--{}", key.replace('_', "-")),
        text: text.clone(),
    }));
    let Some(given) = file.or(rules_file.as_deref()) else {
        return assemble(&document("", "")?, &overrides, &Folders::default(), subject);
    };
    // The SDK loads the guard when HIP starts, and the program may have changed folder by then.
    let has_moved = |folder: &PathBuf| file.is_none() && !given.exists() && folder.join(given).exists();
    let working = shell_folder.filter(has_moved).unwrap_or_default();
    let path = working.join(given);
    let origin = given.to_string_lossy();
    let text = read_text(&path, MAX_BYTES)
        .map_err(|error| ConfigError::new(&*origin, format!("cannot read the rules file: {error}")))?;
    let folders = Folders { working, of_rules_file: path.parent().map(Path::to_owned).unwrap_or_default() };
    let mut rules = assemble(&document(&text, &origin)?, &overrides, &folders, subject)?;
    drop_folder_from_locations(&mut rules, &origin);
    Ok(rules)
}

/// Reports are merged by location, and each rank may reach the file by another path.
fn drop_folder_from_locations(rules: &mut Rules, origin: &str) {
    let folder_length = origin.rfind('/').map_or(0, |slash| slash + 1);
    for location in locations(rules) {
        location.drain(..folder_length);
    }
}

fn locations(rules: &mut Rules) -> impl Iterator<Item = &mut String> {
    let of_contracts = rules.contracts.iter_mut().map(|contract| &mut contract.location);
    of_contracts.chain(rules.suppressions.iter_mut().map(|suppression| &mut suppression.location))
}

/// A location identifies its contract, but inline tables can share a line.
fn number_shared_locations(rules: &mut Rules) {
    let mut seen = HashMap::new();
    for location in locations(rules) {
        let count = seen.entry(location.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            *location = format!("{location}#{count}");
        }
    }
}

fn assemble(
    document: &Document,
    overrides: &[Override],
    folders: &Folders,
    subject: Subject,
) -> Parsed<Rules> {
    let mut entries = document.root().entries()?;
    entries.extend(overrides.iter().map(|each| (each.key.as_str(), Value::bare(&each.name, &each.text))));
    for (_, format) in entries.iter().filter(|(key, value)| *key == "format" && !value.is_blank()) {
        format.check_format(FORMAT)?;
    }
    let mut rules = Rules::default();
    for (key, value) in &entries {
        read_key(&mut rules, key, value)?;
    }
    // Whoever gives the rule a severity wants it examined.
    if find(&entries, "trace_copies").is_none_or(Value::is_blank) {
        let mut weighed =
            rules::all().filter(|rule| rules.severities.contains_key(&rule.id) && rules.is_on(rule.id));
        rules.settings.trace_copies = weighed.any(|rule| rule.needs.contains(&Evidence::Copies));
    }
    let blame = |key, message: String| match find(&entries, key) {
        Some(value) => value.error(message),
        None => document.root().error(message),
    };
    if let Some((key, message)) = conflict(&rules, subject) {
        return Err(blame(key, message));
    }
    rules.contracts.iter().try_for_each(|contract| check_needs(contract, &rules, subject))?;
    number_shared_locations(&mut rules);

    let is_overridden = overrides.iter().any(|each| each.key == "baseline");
    let baseline_folder = if is_overridden { &folders.working } else { &folders.of_rules_file };
    let settings = &mut rules.settings;
    make_absolute(&mut settings.output, &folders.working).map_err(|message| blame("output", message))?;
    make_absolute(&mut settings.baseline, baseline_folder).map_err(|message| blame("baseline", message))?;
    if let Some(path) = &settings.baseline {
        // Read even when recording, so that a file which could not be saved over stops the run now.
        let stored = baseline::read(path)?;
        if !settings.record_baseline {
            rules.baseline = Some(stored.ok_or_else(|| blame("baseline", baseline::how_to_record(path)))?);
        }
    }
    Ok(rules)
}

fn read_key(rules: &mut Rules, key: &str, value: &Value) -> Parsed<()> {
    match key {
        "format" => {}
        "contract" => {
            rules.contracts = value.list(|table| read_contract::contract(table, Covers::Process))?
        }
        "suppress" => rules.suppressions = value.list(read_contract::suppression)?,
        "severity" => read_settings::severities(value, &mut rules.severities)?,
        _ => match read_settings::setter(key) {
            Some(set) => set(&mut rules.settings, value)?,
            None if read_contract::is_key(key) => {
                return Err(value.error("this key belongs to a contract; put `[[contract]]` above it"));
            }
            None => {
                let others = ["format", "contract", "suppress", "severity"];
                return Err(value.unknown_key(key, &read_settings::keys().chain(others).collect::<Vec<_>>()));
            }
        },
    }
    Ok(())
}

/// The path must mean the same after the program changes folder.
fn make_absolute(path: &mut Option<PathBuf>, folder: &Path) -> Result<(), String> {
    let Some(path) = path else { return Ok(()) };
    *path = std::path::absolute(folder.join(&path))
        .map_err(|error| format!("cannot tell where {} is: {error}", path.display()))?;
    Ok(())
}

/// A setting that the others leave without effect, and why.
fn conflict(rules: &Rules, subject: Subject) -> Option<(&'static str, String)> {
    let settings = &rules.settings;
    if settings.record_baseline && settings.baseline.is_none() {
        Some(("record_baseline", "needs `baseline`, the file to write".into()))
    } else if subject == Subject::Files {
        None
    } else if !settings.export.is_empty() && settings.output.is_none() {
        Some(("export", "needs `output`, the folder to write to".into()))
    } else if !settings.trace_dispatches && !settings.counters.is_empty() {
        Some(("counters", "cannot be collected with `trace_dispatches = false`".into()))
    } else {
        let message = settings.positive_counters.iter().find_map(|name| uncollected(name, rules))?;
        Some(("positive_counters", message))
    }
}

/// Refuses a contract whose evidence the settings would never gather.
fn check_needs(contract: &Contract, rules: &Rules, subject: Subject) -> Parsed<()> {
    let refuse =
        |key, message: &str| Err(ConfigError::new(&contract.location, format!("contract.{key}: {message}")));
    if contract.baseline && rules.settings.baseline.is_none() {
        return refuse("baseline", "needs the top-level `baseline`, which names the file");
    }
    let mut by_counter = contract.counters.chunk_by(|one, next| one.counter == next.counter);
    match by_counter.find_map(|bounds| uncollected(&bounds[0].counter, rules)) {
        Some(message) if subject == Subject::Program => refuse("counters", &message),
        _ => Ok(()),
    }
}

fn uncollected(counter: &str, rules: &Rules) -> Option<String> {
    let collected = &rules.settings.counters;
    if collected.iter().any(|name| name == counter) {
        return None;
    }
    let guess = nearest(counter, collected).map(|name| format!(", or did you mean `{name}`?"));
    Some(format!(
        "`{counter}` is not collected; add it to the top-level `counters`{}",
        guess.unwrap_or_default()
    ))
}
