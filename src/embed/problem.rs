//! Why a call of the embedding API did not do what it was asked.

use crate::config::ConfigError;
use crate::report::Finding;
use crate::rules;

#[derive(Clone, Debug)]
pub enum Problem {
    Invalid(String),
    NotActive(String),
    Internal(String),
}

pub type Result<T = ()> = std::result::Result<T, Problem>;

impl Problem {
    pub fn not_active(reason: &str) -> Self {
        Self::NotActive(format!("the guard is not active: {reason}"))
    }

    pub fn message(&self) -> &str {
        let (Self::Invalid(message) | Self::NotActive(message) | Self::Internal(message)) = self;
        message
    }

    /// Stands in for the verdict that could not be reached. Users cannot turn these rules off.
    pub fn to_finding(&self) -> Finding {
        let rule = match self {
            Self::Invalid(_) => rules::BAD_INPUT,
            Self::NotActive(_) => rules::NOT_LOADED,
            Self::Internal(_) => rules::GUARD_FAILED,
        };
        Finding::new(rule, self.message())
    }
}

impl From<ConfigError> for Problem {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error.to_string())
    }
}
