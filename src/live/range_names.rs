//! A thread's bounded cache of range names, so that sending one copies no text.

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::event::Name;

/// When the cache has cost this much it starts again, so names such as `step 123456` do not pile up.
const CACHE_BYTES: usize = 128 << 10;
const BYTES_PER_ENTRY: usize = 128;

/// The first names of a process, if short, are kept for good. Those are cheaper to send.
const LASTING_NAMES: usize = 1024;
const LONGEST_LASTING_NAME: usize = 256;

fn name_of(text: &str) -> Name {
    static LASTING: Mutex<FxHashSet<&'static str>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
    // It never waits: a forked child can inherit the lock as taken.
    let lasting = LASTING.try_lock().and_then(|mut names| {
        if names.len() < LASTING_NAMES && text.len() <= LONGEST_LASTING_NAME && !names.contains(text) {
            names.insert(Box::leak(text.into()));
        }
        names.get(text).copied()
    });
    lasting.map_or_else(|| Name::new(text), Name::lasting)
}

#[derive(Default)]
pub struct RangeNames {
    names: FxHashMap<Box<[u8]>, Name>,
    cached_bytes: usize,
}

impl RangeNames {
    /// It allocates only for a name that is not cached.
    #[inline]
    pub fn get(&mut self, text: &[u8]) -> Name {
        self.names.get(text).cloned().unwrap_or_else(|| self.learn(text))
    }

    #[cold]
    fn learn(&mut self, text: &[u8]) -> Name {
        if self.cached_bytes > CACHE_BYTES {
            self.names.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += 2 * text.len() + BYTES_PER_ENTRY;
        let name = name_of(&String::from_utf8_lossy(text));
        super::note_range(name.as_str());
        self.names.insert(text.into(), name.clone());
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_many_names_last_and_all_equal_their_counted_twins() {
        let texts = (0..3 * LASTING_NAMES).map(|step| format!("step {step}"));
        let lasts = |text: &String| {
            let (first, second) = (name_of(text), name_of(text));
            assert!(FxHashSet::from_iter([Name::new(text)]).contains(&first));
            std::ptr::eq(first.as_str(), second.as_str())
        };
        assert!(!lasts(&"long".repeat(LONGEST_LASTING_NAME)));
        assert_eq!(texts.filter(lasts).count(), LASTING_NAMES);
    }
}
