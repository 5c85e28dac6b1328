//! Runs rules against one database.
//!
//! A rule file is a set of queries, often someone else's. They can only read, and are bounded in work, in the
//! size of each value, and in what they can reach.

use std::cmp::Ordering;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::file::{QueryRule, TableRule};
use crate::formats::read::{InputError, sqlite};
use crate::report::{Finding, Severity};
use crate::rules;

const MAX_VALUE_BYTES: i32 = 4 << 20;
/// A query's budget, in steps of SQLite's engine. Unlike a time limit, it gives one verdict on any machine.
const BASE_STEPS: u64 = 50_000_000;
/// A scan through rocpd's views takes about one step for each byte of the database.
const STEPS_PER_BYTE: u64 = 100;
const STEPS_PER_CALL: i32 = 10_000;

/// What a rule file found in one database.
#[derive(Debug, Default)]
pub struct SqlOutcome {
    /// Tables and queries.
    pub examined: u64,
    pub findings: Vec<Finding>,
}

pub struct Session {
    database: Connection,
    /// Tables and views.
    names: Vec<String>,
    steps: u64,
}

impl Session {
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let database = sqlite::open(path)?;
        let names = database
            .prepare("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        database.authorizer(Some(|context: AuthContext| match context.action {
            AuthAction::Select
            | AuthAction::Read { .. }
            | AuthAction::Function { .. }
            | AuthAction::Recursive => Authorization::Allow,
            // For `SELECT ... FROM pragma_table_info(...)`.
            AuthAction::Pragma { pragma_name: "table_info" | "table_xinfo", .. } => Authorization::Allow,
            _ => Authorization::Deny,
        }))?;
        Ok(Self { database, names, steps: BASE_STEPS + STEPS_PER_BYTE * path.metadata()?.len() })
    }

    pub fn check(&self, rule: &TableRule, outcome: &mut SqlOutcome) {
        let is_prefix = rule.name.is_none();
        let wanted = rule.name.as_deref().or(rule.name_prefix.as_deref()).unwrap_or_default();
        let matches = |name: &&String| if is_prefix { name.starts_with(wanted) } else { *name == wanted };
        let mut tables = self.names.iter().filter(matches).peekable();
        if tables.peek().is_none() {
            let how = if is_prefix { "whose name starts with" } else { "named" };
            outcome.examined += 1;
            outcome
                .findings
                .push(Finding::new(rules::SQL_RULE, format!("there is no table or view {how} {wanted}")));
        }
        for table in tables {
            outcome.examined += 1;
            if let Err(finding) = self.check_table(rule, table) {
                outcome.findings.push(*finding);
                continue;
            }
            outcome.examined += rule.validation_queries.len() as u64;
            outcome
                .findings
                .extend(rule.validation_queries.iter().filter_map(|query| self.check_query(query, table)));
        }
    }

    fn check_table(&self, rule: &TableRule, table: &str) -> Result<(), Box<Finding>> {
        let broken = |message| Box::new(Finding::new(rules::SQL_RULE, message));
        let failed = |error| Box::new(failure(&format!("{table} cannot be read"), &error));
        let all_rows = format!("SELECT * FROM {}", sqlite::quoted(table));
        let statement = self.database.prepare(&all_rows).map_err(failed)?;
        let has = |column: &String| statement.column_index(column).is_ok();
        let missing: Vec<&str> =
            rule.required_columns.iter().filter(|column| !has(column)).map(String::as_str).collect();
        if !missing.is_empty() {
            return Err(broken(format!("{table} lacks the columns {}", missing.join(", "))));
        }
        let needed = rule.min_rows.unwrap_or(1).min(i64::MAX as u64);
        let rows =
            self.first_value(&format!("SELECT count(*) FROM ({all_rows} LIMIT {needed})")).map_err(failed)?;
        match rows.as_u64() {
            Some(rows) if rows >= needed => Ok(()),
            _ => Err(broken(format!("{table} has {rows} rows, and needs at least {needed}"))),
        }
    }

    fn check_query(&self, rule: &QueryRule, table: &str) -> Option<Finding> {
        let query = substitute(&rule.query, table);
        let subject = rule.description.as_deref().unwrap_or("a query");
        let finding = match self.first_value(&query) {
            Ok(found) if rule.comparison.holds(compare(&found, &rule.expected_result)) => return None,
            Ok(found) => {
                let (bound, expected) = (rule.comparison.words(), &rule.expected_result);
                let mut finding = Finding::new(
                    rules::SQL_RULE,
                    format!("{subject}: expected {bound}{expected}, found {found}"),
                );
                finding.details.extend(rule.error_message.clone());
                match &rule.requires {
                    Some(metric) => finding.severity(Severity::Inconclusive).help(format!(
                        "it applies only to a GPU that reports {metric}; remove `requires` if yours does"
                    )),
                    None => finding,
                }
            }
            Err(error) => failure(&format!("{subject}: the query did not run"), &error),
        };
        Some(finding.detail(query.split_whitespace().collect::<Vec<_>>().join(" ")))
    }

    /// The first row's `count` column, or else its first cell. With no row it is null.
    fn first_value(&self, query: &str) -> rusqlite::Result<Value> {
        let mut calls_left = self.steps / STEPS_PER_CALL as u64;
        let is_spent = move || {
            calls_left = calls_left.saturating_sub(1);
            calls_left == 0
        };
        self.database.progress_handler(STEPS_PER_CALL, Some(is_spent))?;
        let mut statement = self.database.prepare(query)?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err(rusqlite::Error::InvalidQuery);
        }
        let column = statement.column_index("count").unwrap_or(0);
        let mut rows = statement.query([])?;
        let Some(row) = rows.next()? else { return Ok(Value::Null) };
        Ok(match row.get_ref(column)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(text) | ValueRef::Blob(text) => String::from_utf8_lossy(text).into(),
        })
    }
}

/// Puts the table's name in for `{table_name}`. The name comes from the database, so it stays a name.
fn substitute(query: &str, table: &str) -> String {
    const SLOT: &str = "{table_name}";
    let is_plain = table.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain {
        return query.replace(SLOT, table);
    }
    let mut parts = query.split(SLOT);
    let mut sql = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match sql.chars().last() {
            Some(quote @ ('\'' | '"' | '`')) => sql += &table.replace(quote, &quote.to_string().repeat(2)),
            _ => sql += &sqlite::quoted(table),
        }
        sql += part;
    }
    sql
}

fn compare(found: &Value, expected: &Value) -> Option<Ordering> {
    match (found, expected) {
        (Value::Null, Value::Null) => Some(Ordering::Equal),
        (Value::String(found), Value::String(expected)) => Some(found.cmp(expected)),
        (Value::Number(_), Value::Bool(expected)) => compare(found, &u8::from(*expected).into()),
        _ => match (found.as_i64(), expected.as_i64()) {
            (Some(found), Some(expected)) => Some(found.cmp(&expected)),
            _ => found.as_f64()?.partial_cmp(&expected.as_f64()?),
        },
    }
}

/// A query that was stopped proves nothing either way; one that cannot run is a broken rule.
fn failure(what: &str, error: &rusqlite::Error) -> Finding {
    use rusqlite::ErrorCode::{AuthorizationForStatementDenied, OperationInterrupted};
    let cause = match (error.sqlite_error_code(), error) {
        (Some(OperationInterrupted), _) => {
            return Finding::new(
                rules::BAD_INPUT,
                format!("{what}: it was stopped at the limit of a query's work"),
            );
        }
        (Some(AuthorizationForStatementDenied), _) | (_, rusqlite::Error::InvalidQuery) => {
            "a rule can only SELECT".to_owned()
        }
        (_, rusqlite::Error::SqlInputError { msg, .. }) => msg.clone(),
        _ => error.to_string(),
    };
    Finding::new(rules::SQL_RULE, format!("{what}: {cause}"))
}
