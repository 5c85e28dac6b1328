//! Text that events share.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

/// PyTorch runs the backward pass on threads called `pt_autograd_0`, `pt_autograd_1` and so on.
pub const AUTOGRAD_PREFIX: &str = "pt_autograd";

/// A range or thread name. Cloning it copies no text, and hashing it reads none.
///
/// There is no table of all names: the text is freed with its last clone, so a bounded cache of names
/// bounds their memory.
#[derive(Clone, Debug)]
pub struct Name {
    text: Arc<str>,
    digest: u64,
}

impl Name {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), digest: FxBuildHasher.hash_one(text) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.text, &other.text) || (self.digest == other.digest && self.text == other.text)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.text.fmt(out)
    }
}
