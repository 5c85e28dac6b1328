//! The `ROCPROF_GUARD_*` variables.

use std::ffi::OsString;
use std::path::PathBuf;

use super::read_settings;
use crate::config::value::Parsed;
use crate::config::{ConfigError, VARIABLE_PREFIX as PREFIX, nearest, variable_name};

/// A key that was set outside the rules file.
pub(super) struct Override {
    pub key: String,
    /// The variable or flag, for errors.
    pub name: String,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Environment {
    pub rules_file: Option<PathBuf>,
    /// `PWD`: where the shell was when it started the program.
    pub shell_folder: Option<PathBuf>,
    pub overrides: Vec<Override>,
}

impl Environment {
    pub fn read(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Parsed<Self> {
        let mut environment = Self::default();
        for (name, value) in variables {
            let name = name.to_string_lossy();
            if name == "PWD" {
                environment.shell_folder = Some(value.into());
            } else if name.starts_with(PREFIX) {
                environment.add(&name, value)?;
            }
        }
        Ok(environment)
    }

    fn add(&mut self, name: &str, value: OsString) -> Parsed<()> {
        let known: Vec<_> = read_settings::keys().chain(["rules", "severity", "format"]).collect();
        match known.iter().copied().find(|key| variable_name(key) == name) {
            Some("rules") => self.rules_file = (!value.is_empty()).then(|| value.into()),
            Some(key) => {
                let text = value.into_string().map_err(|_| ConfigError::new(name, "not valid UTF-8"))?;
                self.overrides.push(Override { key: key.to_owned(), name: name.to_owned(), text });
            }
            None => {
                // Without the prefix, which would make every name look close.
                let advice = match nearest(&name[PREFIX.len()..], &known) {
                    Some(key) => format!("did you mean {}?", variable_name(key)),
                    None => format!("{PREFIX} is followed by one of {}", known.join(", ").to_uppercase()),
                };
                return Err(ConfigError::new(name, format!("unknown variable; {advice}")));
            }
        }
        Ok(())
    }
}
