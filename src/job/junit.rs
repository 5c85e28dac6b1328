//! A summary as JUnit XML, for CI systems: one test case for the job, one for each rule, and one for each test with a finding.
//!
//! maud writes it. The quick-junit crate always puts `skipped` on `<testsuites>`, which the schema of Jenkins' xUnit
//! plugin refuses.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::Summary;
use crate::report::text::{self, Style, printable};
use crate::report::{Finding, RuleId, Verdict};

/// Tells the guard's file from another program's.
pub const JUNIT_SIGNATURE: &str = "<testsuites name=\"rocprof-guard\"";

struct Case {
    name: String,
    /// A `fail` is a failure; `inconclusive` is an error, which no CI system takes for a pass.
    verdict: Verdict,
    is_skipped: bool,
    seconds: f64,
    body: Markup,
}

/// `suite` names the job, as the program's name does.
pub fn junit(summary: &Summary, suite: &str) -> String {
    let found = summary.findings.iter().map(|finding| finding.rule);
    let rules: BTreeSet<RuleId> = summary.examined.keys().copied().chain(found).collect();
    let tests: BTreeSet<_> = summary.findings.iter().filter_map(|it| it.place.test.as_deref()).collect();
    let test_case = |test| findings_case(summary, test, |it| it.place.test.as_deref() == Some(test));
    let mut cases = vec![job_case(summary)];
    cases.extend(rules.into_iter().map(|rule| rule_case(summary, rule)));
    cases.extend(tests.into_iter().filter_map(test_case));

    let with = |verdict| cases.iter().filter(|case| case.verdict == verdict).count();
    let (failures, errors) = (with(Verdict::Fail), with(Verdict::Inconclusive));
    let skipped = cases.iter().filter(|case| case.is_skipped).count();
    let time = |case: &Case| format!("{:.3}", case.seconds);
    let suite = printable(suite) + if summary.simulated { " (simulated)" } else { "" };
    let xml = html! {
        testsuites name="rocprof-guard" tests=(cases.len()) failures=(failures) errors=(errors) time=(time(&cases[0])) {
            testsuite name=(suite) tests=(cases.len()) failures=(failures) errors=(errors) time=(time(&cases[0]))
                skipped=(skipped) {
                @for case in &cases {
                    "\n" testcase classname=(suite) name=(printable(&case.name)) time=(time(case)) { (case.body) }
                }
            }
        }
    };
    // XML 1.0 has no way to write these, not even as references.
    let is_illegal = |symbol| matches!(symbol, '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", xml.0.replace(is_illegal, "\u{fffd}"))
}

fn job_case(summary: &Summary) -> Case {
    let body = html! {
        (problem(summary.verdict, "verdict", &summary.verdict_line(Style::PLAIN), ""))
        // Surefire's element for a test that passed on a later attempt, which Jenkins and others read.
        @for attempt in summary.attempts.iter().filter(|it| summary.flaky && it.verdict != Verdict::Pass) {
            flakyFailure type=(attempt.verdict.name()) message=(attempt.line()) {}
        }
        system-out { (summary.text(Style::PLAIN)) }
    };
    let seconds = summary.attempts.iter().fold(0.0, |sum, attempt| sum + attempt.seconds);
    Case { name: "verdict".to_owned(), verdict: summary.verdict, is_skipped: false, seconds, body }
}

fn rule_case(summary: &Summary, rule: RuleId) -> Case {
    findings_case(summary, rule.as_str(), |finding| finding.rule == rule).unwrap_or_else(|| {
        let examined = summary.examined.get(&rule).copied().flatten().unwrap_or(0);
        let body = match examined {
            0 => html! { skipped message="nothing to examine" {} },
            _ => html! { system-out { "examined: " (examined) } },
        };
        Case { name: rule.to_string(), verdict: Verdict::Pass, is_skipped: examined == 0, seconds: 0.0, body }
    })
}

/// `None` if no finding is wanted.
fn findings_case(summary: &Summary, name: &str, is_wanted: impl Fn(&Finding) -> bool) -> Option<Case> {
    let findings: Vec<_> = summary.findings.iter().filter(|it| is_wanted(it)).cloned().collect();
    let (worst, verdict) = (findings.first()?, Verdict::of(&findings));
    let lines = findings.iter().map(|it| text::finding(it, Style::PLAIN)).collect::<Vec<_>>().join("\n");
    let body = match verdict {
        Verdict::Pass => html! { system-out { (lines) } },
        _ => problem(verdict, worst.rule.as_str(), &worst.message, &lines),
    };
    Some(Case { name: name.to_owned(), verdict, is_skipped: false, seconds: 0.0, body })
}

fn problem(verdict: Verdict, kind: &str, message: &str, content: &str) -> Markup {
    match verdict {
        Verdict::Pass => Markup::default(),
        Verdict::Inconclusive => html! { error type=(kind) message=(printable(message)) { (content) } },
        Verdict::Fail => html! { failure type=(kind) message=(printable(message)) { (content) } },
    }
}
