//! The names that contracts give their regions, any of which may be a Python function's.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Guard;
use crate::event::Name;
use crate::sorted::sorted_by_key;

pub struct FunctionName {
    pub name: Name,
    is_range: AtomicBool,
}

impl FunctionName {
    /// Whether the program has opened a range of this name. A function of the same name is then no region.
    pub fn is_range(&self) -> bool {
        self.is_range.load(Relaxed)
    }
}

/// Empty except under `run`. A regex that was written for ranges could match any library's functions, so it is left out.
pub fn function_names(guard: &Guard) -> &'static [FunctionName] {
    static NAMES: OnceLock<Vec<FunctionName>> = OnceLock::new();
    NAMES.get_or_init(|| {
        let setup = guard.setup();
        let contracts = setup.layers[0].contracts.iter().filter(|_| setup.settings.supervised);
        let patterns = contracts.filter_map(|contract| contract.region.as_ref()).filter(|it| !it.is_regex());
        let mut names = sorted_by_key(patterns.map(|pattern| pattern.as_str()), |&name| name);
        names.dedup();
        names
            .into_iter()
            .map(|name| FunctionName { name: Name::lasting(name), is_range: false.into() })
            .collect()
    })
}

pub fn note_range(name: &str) {
    let names = super::guard().map_or(&[][..], function_names);
    if let Some(known) = names.iter().find(|known| known.name.as_str() == name) {
        known.is_range.store(true, Relaxed);
    }
}
