//! Text that events share.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

/// PyTorch runs the backward pass on threads called `pt_autograd_0`, `pt_autograd_1` and so on.
pub const AUTOGRAD_PREFIX: &str = "pt_autograd";

/// A range or thread name. Cloning it copies no text, and hashing it reads none.
///
/// There is no table of all names: counted text is freed with its last clone, so a bounded cache of names
/// bounds their memory.
#[derive(Clone, Debug)]
pub struct Name {
    text: Text,
    digest: u64,
}

#[derive(Clone, Debug)]
enum Text {
    Lasting(&'static str),
    Counted(Arc<str>),
}

impl Name {
    pub fn new(text: &str) -> Self {
        Self { text: Text::Counted(text.into()), digest: FxBuildHasher.hash_one(text) }
    }

    /// Its clones share no count, whose cache line would go back and forth between the program and the checker.
    pub fn lasting(text: &'static str) -> Self {
        Self { text: Text::Lasting(text), digest: FxBuildHasher.hash_one(text) }
    }

    /// An equal name that shares no count with this one.
    pub fn unshared(&self) -> Self {
        match &self.text {
            Text::Lasting(_) => self.clone(),
            Text::Counted(text) => Self::new(text),
        }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.text {
            Text::Lasting(text) => text,
            Text::Counted(text) => text,
        }
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        let (own, others) = (self.as_str(), other.as_str());
        std::ptr::eq(own, others) || (self.digest == other.digest && own == others)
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
        self.as_str().fmt(out)
    }
}
