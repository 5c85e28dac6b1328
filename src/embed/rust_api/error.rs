//! Errors, as Rust programs get them.

use std::fmt::{self, Display};

use super::read_text;
use crate::embed::c_api::{self, Status};

/// Why the guard could not do what was asked. It prints as a sentence that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// Bad rules, or a bad contract. The text names the line and the key.
    Invalid(String),
    /// The guard does not see the GPU.
    NotActive(String),
    /// A fault in the guard itself.
    Internal(String),
}

impl Error {
    /// Call it on the thread that got `status`, before that makes another call.
    pub(super) fn check(status: Status) -> Result<(), Self> {
        let kind = match status {
            Status::OK => return Ok(()),
            Status::INVALID => Self::Invalid,
            Status::NOT_ACTIVE => Self::NotActive,
            _ => Self::Internal,
        };
        Err(kind(last_error()))
    }
}

pub(super) fn last_error() -> String {
    // SAFETY: the text lasts until this thread's next call.
    unsafe { read_text(c_api::rocprof_guard_last_error()) }.unwrap_or_default()
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Invalid(text) | Self::NotActive(text) | Self::Internal(text)) = self;
        out.write_str(text)
    }
}

impl std::error::Error for Error {}
