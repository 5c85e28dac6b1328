//! Keeps a process to one guard when it holds several copies of this code.
//!
//! A Rust program has a copy in its executable, and `rocprof-guard run` lists another. A C program can link to
//! one file while `ROCP_TOOL_LIBRARIES` names a second. Every copy elects the same one by the same rule. The others
//! decline the SDK, and pass each call of the C API on to it.

use std::env;
use std::path::Path;
use std::sync::OnceLock;

use super::loader::{Address, Object, Origin};

/// Every release exports this.
const MARK: &str = "rocprof_guard_version";

/// Whether this copy is the one that guards the process.
pub fn is_elected() -> bool {
    elected_other().is_none()
}

/// The copy that guards the process, unless it is this one.
#[inline]
pub fn elected_other() -> Option<&'static Object> {
    static ELECTED: OnceLock<Option<Object>> = OnceLock::new();
    let elected = ELECTED.get().unwrap_or_else(|| {
        // Outside the cell's lock: the SDK asks from a library's constructor, which holds the loader's.
        let found = elect().filter(|copy| !is_own(copy));
        ELECTED.get_or_init(|| found)
    });
    elected.as_ref()
}

/// The first copy in the global scope, which a linked program's calls reach, or else the first listed for the SDK.
fn elect() -> Option<Object> {
    let listed = env::var_os("ROCP_TOOL_LIBRARIES").unwrap_or_default();
    let listed = env::split_paths(&listed).filter(|path| is_named_as_ours(path));
    let mut copies =
        std::iter::once(Object::global_scope()).chain(listed.filter_map(|path| Object::load(&path)));
    copies.find(|copy| mark(copy).is_some())
}

fn is_named_as_ours(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"librocprof_guard"))
}

fn mark(copy: &Object) -> Option<Address> {
    copy.symbol(MARK)
}

fn is_own(copy: &Object) -> bool {
    mark(copy).and_then(Origin::of).is_none_or(|origin| origin.is_own())
}
