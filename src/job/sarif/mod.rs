//! A summary as SARIF 2.1.0, with which code hosts show findings on the lines of a pull request.

mod checkout;

use std::path::Path;

use serde_json::{Value, json};

use self::checkout::{Checkout, ROOT, SourceLine};
use super::Summary;
use crate::report::text::{printable, short_name};
use crate::report::{Finding, Rule, Severity, Verdict};
use crate::rules;

/// Near the start of each file that the guard wrote.
pub const SIGNATURE: &str = "\"rocprofGuard\": {";

/// Paths are relative to the checkout around `folder`. `job` stands in for the file of a finding that has none.
pub fn log(summary: &Summary, job: &str, folder: &Path, rules_file: Option<&Path>) -> String {
    let checkout = Checkout::around(folder);
    let result = |finding| result(finding, job, rules_file, &checkout);
    let log = json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "invocations": [{"executionSuccessful": summary.verdict != Verdict::Inconclusive}],
            "originalUriBaseIds": {ROOT: {"uri": checkout.uri()}},
            "properties": {"rocprofGuard": {"verdict": summary.verdict, "simulated": summary.simulated}},
            "results": summary.findings.iter().map(result).collect::<Value>(),
            "tool": {"driver": {
                "name": "rocprof-guard",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules::all().map(rule).collect::<Value>(),
            }},
        }],
    });
    format!("{log:#}\n")
}

fn rule(rule: Rule) -> Value {
    let paragraph = rule.text.split("\n\n").next().unwrap_or_default().replace('\n', " ");
    let sentence = paragraph.split_inclusive(". ").next().unwrap_or_default().trim_end();
    json!({
        "id": rule.id,
        "shortDescription": {"text": sentence},
        "fullDescription": {"text": paragraph},
        "help": {"text": rule.text, "markdown": rule.text},
        "defaultConfiguration": {"level": level(rule.severity)},
    })
}

/// SARIF has no level for missing evidence, which also keeps a job from passing.
fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error | Severity::Inconclusive => "error",
        Severity::Warning => "warning",
        Severity::Off => "none",
    }
}

fn result(finding: &Finding, job: &str, rules_file: Option<&Path>, checkout: &Checkout) -> Value {
    let contract = finding.place.contract.as_deref().and_then(|at| checkout.contract(at, rules_file));
    let input = || checkout.file(Path::new(finding.place.source.as_ref()?), None);
    // GitHub refuses a whole file in which one result has no location.
    let source = checkout.users_line(&finding.backtrace).or_else(|| contract.clone()).or_else(input);
    let source = source
        .or_else(|| finding.related.iter().find_map(|related| checkout.users_line(&related.backtrace)))
        .unwrap_or_else(|| SourceLine::named(job));

    let help = finding.help.iter().map(|help| format!("help: {help}"));
    let lines = [finding.message.clone()].into_iter().chain(finding.details.iter().cloned()).chain(help);
    let mut lines: Vec<String> = lines.map(|line| plain(&line, finding)).collect();
    let others = finding.related.iter().map(|it| (it.label.as_str(), checkout.users_line(&it.backtrace)));
    let others = others.chain([("the contract", contract.filter(|contract| *contract != source))]);
    let mut related = Vec::new();
    for (label, source) in others.filter_map(|(label, source)| Some((plain(label, finding), source?))) {
        let id = related.len() + 1;
        // GitHub shows a related location only where the message links to it.
        lines.push(format!("[{label}]({id})"));
        related.push(json!({"id": id, "message": {"text": label}, "physicalLocation": source.to_json()}));
    }

    let stacks =
        finding.related.iter().map(|it| (format!("{}, on thread {}", it.label, it.thread), &it.backtrace));
    let stacks = [("the call site".to_owned(), &finding.backtrace)].into_iter().chain(stacks);
    let stack = |(label, frames): (String, &Vec<String>)| {
        let frame = |line: &String| {
            let mut location = json!({"message": {"text": plain(line, finding)}});
            if let Some(source) = checkout.frame(line) {
                location["physicalLocation"] = source.to_json();
            }
            json!({"location": location})
        };
        json!({"message": {"text": plain(&label, finding)}, "frames": frames.iter().map(frame).collect::<Value>()})
    };
    let mut stacks: Vec<Value> = stacks.filter(|(_, frames)| !frames.is_empty()).map(stack).collect();
    // The schema allows no stack twice.
    stacks.dedup();
    json!({
        "ruleId": finding.rule,
        "level": level(finding.severity),
        "message": {"text": lines.join("\n")},
        "locations": [{"physicalLocation": source.to_json()}],
        "relatedLocations": related,
        "stacks": stacks,
        "occurrenceCount": finding.count.clamp(1, i32::MAX as u64),
        "properties": {"severity": finding.severity},
    })
}

/// In a message, braces would be placeholders and brackets links.
fn plain(text: &str, finding: &Finding) -> String {
    let text = match &finding.place.kernel {
        Some(kernel) => text.replace(kernel, &short_name(kernel)),
        None => text.to_owned(),
    };
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    escapes.iter().fold(printable(&text).into_owned(), |text, (from, to)| text.replace(from, to))
}
