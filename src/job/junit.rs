//! A summary as JUnit XML, for CI systems: one test case for the job, one for each rule, and one for each test with a finding.
//!
//! The quick-junit crate does not serve: it always puts `skipped` on `<testsuites>`, which the schema of Jenkins'
//! xUnit plugin refuses, and it lets through characters that XML 1.0 cannot hold.

use std::collections::BTreeSet;

use super::Summary;
use crate::report::text::{self, Style};
use crate::report::{Finding, RuleId, Severity, Verdict};

/// Tells the guard's file from another program's.
pub const JUNIT_SIGNATURE: &str = "<testsuites name=\"rocprof-guard\"";

struct Case {
    name: String,
    /// A `fail` is a failure; `inconclusive` is an error, which no CI system takes for a pass.
    verdict: Verdict,
    is_skipped: bool,
    seconds: f64,
    /// The elements inside it.
    body: String,
}

/// `suite` names the job, as the program's name does.
pub fn junit(summary: &Summary, suite: &str) -> String {
    let found = summary.findings.iter().map(|finding| finding.rule);
    let rules: BTreeSet<RuleId> = summary.examined.keys().copied().chain(found).collect();
    let mut cases = vec![job_case(summary)];
    cases.extend(rules.into_iter().map(|rule| rule_case(summary, rule)));
    let tests: BTreeSet<_> = summary.findings.iter().filter_map(|it| it.place.test.as_deref()).collect();
    cases.extend(tests.into_iter().map(|test| test_case(summary, test)));

    let with = |verdict| cases.iter().filter(|case| case.verdict == verdict).count();
    let counts = format!(
        r#"tests="{}" failures="{}" errors="{}" time="{:.3}""#,
        cases.len(),
        with(Verdict::Fail),
        with(Verdict::Inconclusive),
        cases[0].seconds,
    );
    let skipped = cases.iter().filter(|case| case.is_skipped).count();
    let suite = attribute(&if summary.simulated { format!("{suite} (simulated)") } else { suite.to_owned() });
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    xml += &format!("{JUNIT_SIGNATURE} {counts}>\n");
    xml += &format!("  <testsuite name=\"{suite}\" {counts} skipped=\"{skipped}\">\n");
    for Case { name, seconds, body, .. } in &cases {
        xml += &format!("    <testcase classname=\"{suite}\" name=\"{name}\" time=\"{seconds:.3}\">\n");
        xml += body;
        xml += "    </testcase>\n";
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

fn job_case(summary: &Summary) -> Case {
    let mut body = problem(summary.verdict, "verdict", &summary.verdict_line(Style::PLAIN), "");
    // Surefire's element for a test that passed on a later attempt, which Jenkins and others read.
    for attempt in summary.attempts.iter().filter(|it| summary.flaky && it.verdict != Verdict::Pass) {
        body += &element("flakyFailure", attempt.verdict.name(), &attempt.line(), "");
    }
    body += &output(&summary.text(Style::PLAIN));
    let seconds = summary.attempts.iter().fold(0.0, |sum, attempt| sum + attempt.seconds);
    Case { name: "verdict".to_owned(), verdict: summary.verdict, is_skipped: false, seconds, body }
}

fn rule_case(summary: &Summary, rule: RuleId) -> Case {
    let findings: Vec<Finding> = summary.findings.iter().filter(|it| it.rule == rule).cloned().collect();
    let verdict = Verdict::of(&findings);
    let examined = summary.examined.get(&rule).copied().flatten().unwrap_or(0);
    let lines: Vec<String> = findings.iter().map(|it| text::finding(it, Style::PLAIN)).collect();
    let body = match findings.first() {
        Some(first) if first.severity > Severity::Warning => {
            problem(verdict, rule.as_str(), &first.message, &lines.join("\n"))
        }
        Some(_) => output(&lines.join("\n")),
        None if examined == 0 => "      <skipped message=\"nothing to examine\"/>\n".to_owned(),
        None => output(&format!("examined: {examined}")),
    };
    Case {
        name: rule.to_string(),
        verdict,
        is_skipped: findings.is_empty() && examined == 0,
        seconds: 0.0,
        body,
    }
}

fn test_case(summary: &Summary, test: &str) -> Case {
    let findings: Vec<_> =
        summary.findings.iter().filter(|it| it.place.test.as_deref() == Some(test)).cloned().collect();
    let lines = findings.iter().map(|it| text::finding(it, Style::PLAIN)).collect::<Vec<_>>().join("\n");
    let verdict = Verdict::of(&findings);
    let body = match findings.first().filter(|_| verdict != Verdict::Pass) {
        Some(first) => problem(verdict, first.rule.as_str(), &first.message, &lines),
        None => output(&lines),
    };
    Case { name: attribute(test), verdict, is_skipped: false, seconds: 0.0, body }
}

fn problem(verdict: Verdict, kind: &str, message: &str, content: &str) -> String {
    match verdict {
        Verdict::Pass => String::new(),
        Verdict::Inconclusive => element("error", kind, message, content),
        Verdict::Fail => element("failure", kind, message, content),
    }
}

fn element(tag: &str, kind: &str, message: &str, content: &str) -> String {
    format!("      <{tag} type=\"{kind}\" message=\"{}\">{}</{tag}>\n", attribute(message), escape(content))
}

fn output(content: &str) -> String {
    format!("      <system-out>{}</system-out>\n", escape(content))
}

fn attribute(value: &str) -> String {
    escape(&text::printable(value))
}

fn escape(content: &str) -> String {
    let mut xml = String::with_capacity(content.len());
    for character in content.chars() {
        match character {
            '&' => xml += "&amp;",
            '<' => xml += "&lt;",
            '>' => xml += "&gt;",
            '"' => xml += "&quot;",
            '\n' | '\t' => xml.push(character),
            // XML 1.0 has no way to write these, not even as references.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => xml.push(char::REPLACEMENT_CHARACTER),
            _ => xml.push(character),
        }
    }
    xml
}
