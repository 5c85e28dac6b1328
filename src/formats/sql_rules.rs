//! rocprofiler-systems' JSON rule files, run against a rocpd database.
//!
//! A rule file is a set of queries, often someone else's. They can only read, and are bounded in work, in the
//! size of each value, and in what they can reach.

use std::cmp::Ordering;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use serde::Deserialize;
use serde_json::Value;

use super::read::{Checked, Database, InputError, Inputs, rocpd};
use crate::check::Checker;
use crate::config::{self, Rules};
use crate::event::{Coverage, Source};
use crate::report::{Ending, Finding, Place, Report, Rule, Verdict};

const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_VALUE_BYTES: i32 = 4 << 20;
/// A query's budget, in steps of SQLite's engine. Unlike a time limit, it gives one verdict on any machine.
const BASE_STEPS: u64 = 50_000_000;
/// A scan through rocpd's views takes about one step for each byte of the database.
const STEPS_PER_BYTE: u64 = 100;
const STEPS_PER_CALL: i32 = 10_000;

#[derive(Debug)]
pub struct SqlRules {
    origin: String,
    tables: Vec<TableRule>,
}

#[derive(Deserialize)]
struct Document {
    required_tables: Vec<TableRule>,
}

#[derive(Debug, Deserialize)]
struct TableRule {
    name: Option<String>,
    name_prefix: Option<String>,
    #[serde(default)]
    required_columns: Vec<String>,
    min_rows: Option<u64>,
    #[serde(default)]
    validation_queries: Vec<QueryRule>,
}

#[derive(Debug, Deserialize)]
struct QueryRule {
    description: Option<String>,
    query: String,
    expected_result: Value,
    error_message: Option<String>,
    #[serde(default)]
    comparison: Comparison,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Comparison {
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
    fn holds(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equals => order.is_some_and(Ordering::is_eq),
            Self::NotEquals => order.is_none_or(Ordering::is_ne),
            Self::GreaterThan => order.is_some_and(Ordering::is_gt),
            Self::LessThan => order.is_some_and(Ordering::is_lt),
            Self::GreaterThanOrEqual => order.is_some_and(Ordering::is_ge),
            Self::LessThanOrEqual => order.is_some_and(Ordering::is_le),
        }
    }

    fn words(self) -> &'static str {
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

/// What a rule file found in one database.
#[derive(Debug, Default)]
struct SqlOutcome {
    /// Tables and queries.
    examined: u64,
    findings: Vec<Finding>,
}

impl SqlRules {
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let text = config::read_text(path, MAX_FILE_BYTES);
        let text = text
            .map_err(|error| InputError::new(format!("cannot read the SQL rules: {error}")).in_file(path))?;
        Self::parse(&text, &path.display().to_string()).map_err(|error| error.in_file(path))
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self, InputError> {
        let document: Document = serde_json::from_str(text.trim_start_matches('\u{FEFF}'))
            .map_err(|error| InputError::from_json(&error).on_line(error.line() as u64))?;
        let tables = document.required_tables;
        if tables.is_empty() {
            return Err(InputError::new("required_tables is empty, so there is nothing to check"));
        }
        if let Some(place) =
            tables.iter().position(|table| table.name.is_some() == table.name_prefix.is_some())
        {
            return Err(InputError::new(format!(
                "required_tables[{place}] needs either name or name_prefix"
            )));
        }
        Ok(Self { origin: origin.to_owned(), tables })
    }

    fn check(&self, database: &Database) -> SqlOutcome {
        let mut outcome = SqlOutcome::default();
        let checked = Session::open(database.location)
            .map(|session| self.tables.iter().for_each(|rule| session.check(rule, &mut outcome)));
        let place = Place {
            contract: Some(self.origin.clone()),
            source: Some(database.path.display().to_string()),
            ..Place::default()
        };
        outcome.findings.iter_mut().for_each(|finding| finding.place = place.clone());
        outcome.findings.extend(checked.err().map(|error| error.in_file(database.path).finding()));
        outcome
    }
}

/// Runs the rule files against each database, and adds what they find to the report of its run.
pub fn apply(files: &[SqlRules], inputs: &Inputs, rules: &Rules, checked: &mut Checked) {
    if !files.is_empty() && inputs.databases().next().is_none() {
        let finding = Finding::new(Rule::BadInput, "SQL rules need a rocpd database, and none was found");
        checked.problems.push(finding.help("run rocprofv3 with --output-format rocpd"));
    }
    for database in inputs.databases().filter(|_| !files.is_empty()) {
        let outcomes: Vec<_> = files.iter().map(|file| file.check(&database)).collect();
        let examined =
            rules.is_on(Rule::SqlRule).then(|| outcomes.iter().map(|outcome| outcome.examined).sum());
        // A checker with no events serves to apply the user's severities and suppressions.
        let mut weigher = Checker::new(rules, Source::Files, Coverage::default());
        outcomes.into_iter().flat_map(|outcome| outcome.findings).for_each(|finding| weigher.add(finding));
        let Report { mut findings, suppressions, .. } = weigher.report(Ending::Finalized);
        findings.retain(|finding| matches!(finding.rule, Rule::SqlRule | Rule::BadInput));

        let name = database.path.display().to_string();
        let Some(report) = checked.reports.iter_mut().find(|report| report.process.files.contains(&name))
        else {
            checked.problems.append(&mut findings);
            continue;
        };
        // A trace of Python calls has no GPU work, and its queries are still evidence.
        if !report.did_work && examined.is_some() && rules.contracts.is_empty() {
            report.findings.retain(|finding| finding.rule != Rule::NoGpuWork);
            report.did_work = true;
        }
        report.suppressions.iter_mut().zip(suppressions).for_each(|(used, more)| used.hits += more.hits);
        report.examined.insert(Rule::SqlRule, examined);
        report.findings.append(&mut findings);
        report.verdict = Verdict::of(&report.findings);
    }
}

struct Session {
    database: Connection,
    /// Tables and views.
    names: Vec<String>,
    steps: u64,
}

impl Session {
    fn open(path: &Path) -> Result<Self, InputError> {
        let database = rocpd::open(path)?;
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

    fn check(&self, rule: &TableRule, outcome: &mut SqlOutcome) {
        let (wanted, is_prefix) =
            rule.name.as_ref().map_or((rule.name_prefix.as_ref(), true), |name| (Some(name), false));
        let wanted = wanted.map_or("", String::as_str);
        let matches = |name: &&String| if is_prefix { name.starts_with(wanted) } else { *name == wanted };
        let mut tables = self.names.iter().filter(matches).peekable();
        if tables.peek().is_none() {
            let how = if is_prefix { "whose name starts with" } else { "named" };
            outcome.examined += 1;
            outcome
                .findings
                .push(Finding::new(Rule::SqlRule, format!("there is no table or view {how} {wanted}")));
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
        let broken = |message| Box::new(Finding::new(Rule::SqlRule, message));
        let failed = |error| Box::new(failure(&format!("{table} cannot be read"), &error));
        let all_rows = format!("SELECT * FROM {}", rocpd::quoted(table));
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
                    Rule::SqlRule,
                    format!("{subject}: expected {bound}{expected}, found {found}"),
                );
                finding.details.extend(rule.error_message.clone());
                finding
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
            _ => sql += &rocpd::quoted(table),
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
                Rule::BadInput,
                format!("{what}: it was stopped at the limit of a query's work"),
            );
        }
        (Some(AuthorizationForStatementDenied), _) | (_, rusqlite::Error::InvalidQuery) => {
            "a rule can only SELECT".to_owned()
        }
        (_, rusqlite::Error::SqlInputError { msg, .. }) => msg.clone(),
        _ => error.to_string(),
    };
    Finding::new(Rule::SqlRule, format!("{what}: {cause}"))
}
