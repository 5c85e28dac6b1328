//! Writes settings back out as variables, to hand them to another process.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use super::read_settings;
use crate::config::{Export, Gate, Rules, variable_name};

impl Rules {
    /// A variable for every setting and for the severities, so that each replaces any that was set earlier.
    /// Contracts and suppressions travel only in the rules file.
    pub fn variables(&self) -> Vec<(String, OsString)> {
        let severities = self.severities.iter().map(|(rule, level)| format!("{rule}={}", level.name()));
        let mut keys = read_settings::spell_out(&self.settings);
        keys.push(("severity", severities.collect::<Vec<_>>().spelling()));
        keys.into_iter().map(|(key, text)| (variable_name(key), text)).collect()
    }
}

/// The text that a variable holds for a value.
pub(super) trait Spelling {
    fn spelling(&self) -> OsString;
}

macro_rules! spellings {
    ($($kind:ty: $spell:expr,)*) => {$(
        impl Spelling for $kind {
            fn spelling(&self) -> OsString {
                $spell(self).into()
            }
        }
    )*};
}

spellings! {
    bool: bool::to_string,
    i32: i32::to_string,
    u64: u64::to_string,
    String: String::clone,
    PathBuf: PathBuf::clone,
    Duration: |time: &Duration| format!("{}ns", time.as_nanos()),
    Gate: |gate: &Gate| gate.name(),
    Export: |format: &Export| format.name(),
}

impl<T: Spelling> Spelling for Option<T> {
    fn spelling(&self) -> OsString {
        self.as_ref().map(T::spelling).unwrap_or_default()
    }
}

impl<T: Spelling> Spelling for Vec<T> {
    fn spelling(&self) -> OsString {
        self.iter().map(T::spelling).collect::<Vec<_>>().join(OsStr::new(","))
    }
}
