//! Reads the top-level keys, which a file, a variable and a flag can each give.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::spelling::Spelling;
use crate::config::value::{Parsed, Value};
use crate::config::{Export, Gate, Settings};
use crate::report::channel::Ticket;
use crate::report::{RuleId, Severity};
use crate::rules;

type Setter = fn(&mut Settings, &Value) -> Parsed<()>;

/// Pairs each field's name with a function that reads it, or resets it if the value is blank.
macro_rules! setters {
    ($($key:ident: $read:expr,)*) => {
        const SETTERS: &[(&str, Setter)] = &[$((stringify!($key), |settings, value| {
            let read: fn(&Value) -> Parsed<_> = $read;
            settings.$key = if value.is_blank() { Settings::default().$key } else { read(value)? };
            Ok(())
        }),)*];

        /// Each key with the text that sets it to its present value.
        pub(super) fn spell_out(settings: &Settings) -> Vec<(&'static str, OsString)> {
            vec![$((stringify!($key), settings.$key.spelling()),)*]
        }
    };
}

setters! {
    counters: counter_names,
    positive_counters: counter_names,
    start_paused: boolean,
    gate: |value| value.choice("gate", &Gate::ALL.map(|gate| (gate.name(), gate))),
    nested_pauses: boolean,
    hang_timeout: |value| value.duration().map(Some),
    hang_signal: |value| signal(value).map(Some),
    output: path,
    export: exports,
    account: boolean,
    require_gpu_work: boolean,
    halt_on_error: boolean,
    strict: boolean,
    red_zones: boolean,
    trace_dispatches: boolean,
    trace_copies: boolean,
    trace_hip: boolean,
    trace_hsa: boolean,
    kernel_replay: boolean,
    jitter: boolean,
    jitter_seed: |value| value.count().map(Some),
    baseline: path,
    record_baseline: boolean,
    supervised: |value| Ok(value.text().ok().and_then(Ticket::parse).is_some() || value.boolean()?),
}

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    SETTERS.iter().map(|&(key, _)| key)
}

pub(super) fn setter(key: &str) -> Option<Setter> {
    SETTERS.iter().find(|(name, _)| *name == key).map(|&(_, setter)| setter)
}

fn boolean(value: &Value) -> Parsed<bool> {
    value.boolean()
}

fn path(value: &Value) -> Parsed<Option<PathBuf>> {
    Ok(Some(value.text()?.into()))
}

fn counter_names(value: &Value) -> Parsed<Vec<String>> {
    // Far more than a GPU can collect. Each name is compared with every other, and with every bound.
    const MAX_COUNTERS: usize = 1024;
    if value.items().len() > MAX_COUNTERS {
        return Err(value.error(format!("over the limit of {MAX_COUNTERS} counters")));
    }
    let names = value.list(|item| match item.text()?.trim() {
        name if name.contains([',', ' ']) => {
            Err(item.error(format!("`{name}` is not one counter name; give each as an item of the list")))
        }
        name => Ok(name.to_owned()),
    });
    names.map(without_repeats)
}

fn exports(value: &Value) -> Parsed<Vec<Export>> {
    let formats = Export::ALL.map(|format| (format.name(), format));
    value.list(|item| item.choice("format", &formats)).map(without_repeats)
}

fn without_repeats<T: PartialEq>(items: Vec<T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for item in items {
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    distinct
}

fn signal(value: &Value) -> Parsed<i32> {
    const SIGNALS: &[(&str, i32)] = &[
        ("QUIT", libc::SIGQUIT),
        ("ABRT", libc::SIGABRT),
        ("TRAP", libc::SIGTRAP),
        ("USR1", libc::SIGUSR1),
        ("USR2", libc::SIGUSR2),
        ("INT", libc::SIGINT),
        ("TERM", libc::SIGTERM),
        ("HUP", libc::SIGHUP),
        ("ALRM", libc::SIGALRM),
        ("STOP", libc::SIGSTOP),
    ];
    match value.count() {
        Ok(number @ 1..=64) => Ok(number as i32),
        Ok(_) => Err(value.error("signal numbers run from 1 to 64")),
        Err(_) => {
            let name = value.text()?.trim().to_uppercase();
            value.choice_of(name.strip_prefix("SIG").unwrap_or(&name), "signal", SIGNALS)
        }
    }
}

/// Adds the entries of a `[severity]` table.
pub(super) fn severities(table: &Value, severities: &mut BTreeMap<RuleId, Severity>) -> Parsed<()> {
    let levels = [Severity::Error, Severity::Inconclusive, Severity::Warning, Severity::Off];
    if table.is_blank() {
        severities.clear();
    }
    for (id, value) in table.entries()? {
        refuse_misplaced_setting(id, &value)?;
        let rule = adjustable_rule(id, &value)?;
        severities.insert(rule, value.choice("severity", &levels.map(|level| (level.name(), level)))?);
    }
    Ok(())
}

pub(super) fn adjustable_rule(id: &str, value: &Value) -> Parsed<RuleId> {
    let rules: Vec<_> = rules::all().map(|rule| (rule.id.as_str(), rule)).collect();
    match value.choice_of(id, "rule", &rules)? {
        rule if rule.is_adjustable => Ok(rule.id),
        rule => Err(value.error(format!(
            "`{}` cannot be changed or suppressed: it says that the run went wrong or left no evidence",
            rule.id
        ))),
    }
}

/// In TOML a key added at the end of a file joins the last table, which is rarely what was meant.
pub(super) fn refuse_misplaced_setting(key: &str, value: &Value) -> Parsed<()> {
    match setter(key) {
        Some(_) => Err(value.error(format!("`{key}` is a top-level key; move it above the first table"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_setting_is_in_the_manual() {
        let manual = include_str!("../../docs/configuration.md");
        super::keys().for_each(|key| assert!(manual.contains(&format!("\n| `{key}` |")), "{key}"));
    }
}
