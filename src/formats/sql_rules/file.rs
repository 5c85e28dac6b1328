//! What a rule file says.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::formats::read::InputError;

type OtherKeys = BTreeMap<String, IgnoredAny>;

/// The keys whose absence is no error, so that a misspelling of one would weaken a rule unseen.
const OPTIONAL_KEYS: [&str; 4] = ["required_columns", "min_rows", "validation_queries", "comparison"];

#[derive(Deserialize)]
struct Document {
    required_tables: Vec<TableRule>,
}

#[derive(Debug, Deserialize)]
pub struct TableRule {
    pub name: Option<String>,
    pub name_prefix: Option<String>,
    #[serde(default)]
    pub required_columns: Vec<String>,
    pub min_rows: Option<u64>,
    #[serde(default)]
    pub validation_queries: Vec<QueryRule>,
    #[serde(flatten)]
    others: OtherKeys,
}

#[derive(Debug, Deserialize)]
pub struct QueryRule {
    pub description: Option<String>,
    pub query: String,
    pub expected_result: Value,
    pub error_message: Option<String>,
    #[serde(default)]
    pub comparison: Comparison,
    /// A metric that only some GPUs have.
    pub requires: Option<String>,
    #[serde(flatten)]
    others: OtherKeys,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    #[default]
    Equals,
    NotEquals,
    GreaterThan,
    LessThan,
    GreaterThanOrEqual,
    LessThanOrEqual,
}

impl Comparison {
    /// `order` is `None` for values that cannot be compared, such as text and a number.
    pub fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equals => order.is_some_and(Ordering::is_eq),
            Self::NotEquals => order.is_none_or(Ordering::is_ne),
            Self::GreaterThan => order.is_some_and(Ordering::is_gt),
            Self::LessThan => order.is_some_and(Ordering::is_lt),
            Self::GreaterThanOrEqual => order.is_some_and(Ordering::is_ge),
            Self::LessThanOrEqual => order.is_some_and(Ordering::is_le),
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Equals => "",
            Self::NotEquals => "other than ",
            Self::GreaterThan => "more than ",
            Self::LessThan => "less than ",
            Self::GreaterThanOrEqual => "at least ",
            Self::LessThanOrEqual => "at most ",
        }
    }
}

pub fn parse(text: &str) -> Result<Vec<TableRule>, InputError> {
    let Document { required_tables: tables } = serde_json::from_str(text)
        .map_err(|error| InputError::from_json(&error).on_line(error.line() as u64))?;
    if tables.is_empty() {
        return Err(InputError::new("required_tables is empty, so there is nothing to check"));
    }
    match tables.iter().enumerate().find_map(|(place, table)| Some((place, table.fault()?))) {
        Some((place, fault)) => Err(InputError::new(format!("required_tables[{place}] {fault}"))),
        None => Ok(tables),
    }
}

impl TableRule {
    /// AMD's own files have keys that nothing reads, so only those that are nearly known ones are refused.
    fn fault(&self) -> Option<String> {
        if self.name.is_some() == self.name_prefix.is_some() {
            return Some("needs either name or name_prefix".to_owned());
        }
        let of_queries = self.validation_queries.iter().flat_map(|query| query.others.keys());
        self.others.keys().chain(of_queries).find_map(|key| {
            let meant = crate::config::nearest(key, OPTIONAL_KEYS)?;
            Some(match meant == key {
                true => format!("has `{key}` at the wrong level"),
                false => format!("has the unknown key `{key}`; did you mean `{meant}`?"),
            })
        })
    }
}
