//! `check --sql-rules`.

use rocprof_guard::report::Verdict;
use rocprof_guard::rules;
use serde_json::{Value, json};

use super::check;
use super::sample::{Sample, gzip};
use crate::support::{Ran, Run};

const CALLS: &str = "CREATE TABLE rocpd_info_process_1(pid, command); INSERT INTO rocpd_info_process_1 VALUES (7, 'python');
    CREATE TABLE calls_1(name, depth); INSERT INTO calls_1 VALUES ('run', 0), ('fib', 1), ('fib', 2);
    CREATE TABLE \"calls_'\"\"; --\"(name, depth); INSERT INTO \"calls_'\"\"; --\" VALUES ('fib', 1), ('fib', 1);
    CREATE VIEW top AS SELECT name, count(*) AS total_calls FROM calls_1 GROUP BY name";

pub fn database(sql: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    rusqlite::Connection::open(file.path())
        .unwrap()
        .execute_batch(&format!("PRAGMA synchronous = 0; {sql}"))
        .unwrap();
    std::fs::read(file.path()).unwrap()
}

fn with_tables(tables: Value) -> Run {
    let rules = json!({"description": "calls", "required_tables": tables}).to_string();
    check().args(["--sql-rules", "rules.json"]).file("rules.json", rules).file("in/r.db", database(CALLS))
}

fn query(sql: &str, comparison: &str, expected: Value) -> Ran {
    let query = json!({"description": "fib", "query": sql, "comparison": comparison, "expected_result": expected,
        "error_message": "fib was not called enough"});
    with_tables(json!([{"name": "top", "validation_queries": [query]}])).run()
}

#[test]
fn each_comparison_passes_and_fails() {
    let sql = "SELECT name, total_calls AS count FROM {table_name} WHERE name = 'fib'";
    let cases = [
        ("equals", 2, 3),
        ("not_equals", 3, 2),
        ("greater_than", 1, 2),
        ("less_than", 3, 2),
        ("greater_than_or_equal", 2, 3),
        ("less_than_or_equal", 2, 1),
    ];
    for (comparison, holds, breaks) in cases {
        assert_eq!(
            query(sql, comparison, holds.into()).passes().report().examined[&rules::SQL_RULE.id],
            Some(2)
        );
        query(sql, comparison, breaks.into())
            .fails(&["sql-rule"])
            .says("found 2")
            .says("fib was not called enough");
    }
    query("SELECT 2.0", "equals", 2.into()).passes();
    query("SELECT name FROM top ORDER BY name", "equals", "fib".into()).passes();
    query("SELECT count(*) FROM pragma_table_info('top')", "equals", 2.into()).passes();
    query("SELECT 1 FROM top WHERE name = 'none'", "less_than", 5.into()).fails(&["sql-rule"]);
}

#[test]
fn tables_columns_and_rows_are_required() {
    let cases = [
        (json!({"name": "regions"}), "there is no table or view named regions"),
        (json!({"name": "top", "required_columns": ["name", "average"]}), "top lacks the columns average"),
        (json!({"name": "top", "min_rows": 3}), "top has 2 rows, and needs at least 3"),
    ];
    for (table, message) in cases {
        with_tables(json!([table])).run().fails(&["sql-rule"]).says(message);
    }
}

#[test]
fn a_prefix_matches_each_table_and_its_name_stays_a_name() {
    let queries = [
        json!({"query": "SELECT count(*) FROM {table_name} WHERE name = 'fib'", "expected_result": 2}),
        json!({"query": "SELECT count(*) FROM sqlite_schema WHERE name = '{table_name}'", "expected_result": 1}),
    ];
    let run = with_tables(json!([{"name_prefix": "calls_", "validation_queries": queries}]));
    let ran = run.file("in/r.db", gzip(database(CALLS))).run().passes();
    assert_eq!(ran.report().examined[&rules::SQL_RULE.id], Some(6));
}

#[test]
fn a_query_can_only_read() {
    let attempts = [
        "DELETE FROM calls_1 RETURNING 1",
        "SELECT 1; DROP TABLE calls_1",
        "ATTACH 'made.db' AS made",
        "VACUUM INTO 'made.db'",
        "PRAGMA query_only = 0",
        "CREATE TEMP TABLE made(x)",
        "SELECT load_extension('made.db')",
        "SELECT length(zeroblob(100000000))",
    ];
    for sql in attempts {
        let ran = query(sql, "not_equals", 0.into()).fails(&["sql-rule"]).says("the query did not run");
        assert_eq!(std::fs::read(ran.path("in/r.db")).unwrap(), database(CALLS));
        assert!(!ran.path("made.db").exists());
    }
}

#[test]
fn an_endless_query_is_stopped() {
    let sql =
        "WITH RECURSIVE more(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more) SELECT count(*) FROM more";
    query(sql, "equals", 1.into())
        .ends(Verdict::Inconclusive, &["bad-input"])
        .says("was stopped at the limit");
}

#[test]
fn the_users_severity_applies() {
    with_tables(json!([{"name": "regions"}]))
        .rules("[severity]\nsql-rule = 'warning'")
        .run()
        .warns(&["sql-rule"]);
}

#[test]
fn a_bad_rule_file_is_bad_usage_and_a_missing_database_is_inconclusive() {
    with_tables(json!([])).run().exits(2).says("rules.json: required_tables is empty");
    with_tables(json!([{"min_rows": 1}])).run().exits(2).says("needs either name or name_prefix");
    query("SELECT 1", "same", 1.into()).exits(2).says("rules.json:1: unknown variant `same`");
    let run = Sample::counted().check_csv().args(["--sql-rules", "rules.json"]);
    let ran = run.file("rules.json", "\u{FEFF}{\"required_tables\":\r\n[{\"name\": \"top\"}]}").run();
    ran.exits(87).says("SQL rules need a rocpd database");
}

#[test]
fn a_misspelt_key_is_refused_and_a_comment_is_not() {
    let queries = |key: &str| json!([{"query": "SELECT 1", "expected_result": 1, key: "not_equals"}]);
    let cases = [
        (json!({"name": "top", "validation_querys": []}), "did you mean `validation_queries`?"),
        (json!({"name": "top", "validation_queries": queries("comparision")}), "did you mean `comparison`?"),
        (json!({"name": "top", "validation_queries": queries("min_rows")}), "`min_rows` at the wrong level"),
    ];
    for (table, message) in cases {
        with_tables(json!([table])).run().exits(2).says(message);
    }
    let table = json!({"name": "top", "commit": "a note", "validation_queries": queries("comment")});
    with_tables(json!([table])).run().passes();
}

#[test]
fn a_query_about_a_metric_that_the_gpu_may_lack_is_no_failure() {
    let with_samples = |samples: u64| {
        let query =
            json!({"query": format!("SELECT {samples}"), "expected_result": 5, "requires": "mem_usage"});
        with_tables(json!([{"name": "top", "validation_queries": [query]}])).run()
    };
    with_samples(5).passes();
    with_samples(0).ends(Verdict::Inconclusive, &["sql-rule"]).says("a GPU that reports mem_usage");
}

#[test]
fn a_database_of_any_name_is_read_and_nothing_is_made_beside_it() {
    let run = Run::command(["check", "-o", "out", "--sql-rules", "rules.json", "file:a?b%20#.db"]);
    let run = run.file("rules.json", json!({"required_tables": [{"name": "top"}]}).to_string());
    let ran =
        run.file("file:a?b%20#.db", database(&format!("PRAGMA journal_mode = WAL; {CALLS}"))).run().passes();
    assert!(!ran.path("file:a?b%20#.db-wal").exists());
}
