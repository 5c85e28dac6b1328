//! A job's verdict as one HTML page.
//!
//! The page has no script and loads nothing, so it opens from a CI artifact, a mail or a file, anywhere.

mod account;
mod findings;
mod numbers;
mod plot;
mod processes;
mod race;
mod tables;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::numbers::Count;
use super::Summary;
use crate::report::text::{finding_counts, printable};
use crate::report::{Report, Verdict};

/// `reports` add what a summary lacks: each process's course over time, and its Python calls.
pub fn page(summary: &Summary, reports: &[Report]) -> String {
    let sections = [
        ("findings", "Findings", findings::list(&summary.findings)),
        ("account", "Account", account::regions(&summary.account)),
        ("in-flight", "In flight", plot::figures(reports)),
        ("attempts", "Attempts", tables::attempts(summary)),
        ("processes", "Processes", processes::overview(summary)),
        ("kernels", "Kernels", tables::kernels(&summary.kernels)),
        ("regions", "Regions", tables::regions(&summary.regions)),
        ("counters", "Counters", tables::counters(&summary.counters)),
        ("calls", "Python calls", tables::calls(reports)),
        ("contracts", "Contracts", tables::contracts(&summary.contracts)),
        ("suppressions", "Suppressions", tables::suppressions(&summary.suppressions)),
        ("examined", "What each rule examined", tables::examined(summary)),
    ];
    let sections = || sections.iter().filter(|(.., body)| !body.0.is_empty());
    let versions = distinct(summary.processes.iter().filter_map(|row| row.process.sdk_version.as_deref()));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (summary.verdict.name()) ": " (subject(summary)) " · rocprof-guard" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (header(summary))
                nav { @for (id, title, _) in sections() { a href={ "#" (id) } { (title) } } }
                main { @for (id, title, body) in sections() { section #(id) { h2 { (title) } (body) } } }
                footer {
                    "rocprof-guard " (env!("CARGO_PKG_VERSION"))
                    @if !versions.is_empty() { " · rocprofiler-sdk " (versions.join(", ")) }
                }
            }
        }
    };
    // Escaping leaves the characters with which a name could reorder the text around it.
    page.0.split('\n').map(|line| printable(line) + "\n").collect()
}

fn header(summary: &Summary) -> Markup {
    let counts: Vec<_> = finding_counts(&summary.findings).collect();
    let meaning = match summary.verdict {
        Verdict::Pass => "No rule was broken.",
        Verdict::Inconclusive => "The evidence is not enough for a pass.",
        Verdict::Fail => "A rule was broken.",
    };
    let totals = summary.totals;
    let figures = [
        ("Launched", totals.enqueued, true, false),
        ("Completed", totals.completed, true, false),
        ("Not completed", totals.enqueued.saturating_sub(totals.completed), false, true),
        ("Counted", totals.counted, false, false),
        ("Events lost", totals.dropped_events, false, true),
        ("Processes", summary.processes.len() as u64, true, false),
    ];
    let verdict = summary.verdict.name();
    html! {
        header.(verdict) {
            p.subject { "rocprof-guard · " (subject(summary)) }
            h1 {
                span #verdict { (verdict) }
                @if summary.simulated { span.tag { "simulated" } }
                @if summary.flaky { span.tag { "flaky" } }
            }
            p { (meaning) @if !counts.is_empty() { " " (counts.join(", ")) "." } }
            dl.totals {
                @for (name, value, is_always_shown, is_trouble) in figures {
                    @if is_always_shown || value > 0 { div.trouble[is_trouble] { dt { (name) } dd { (Count(value)) } } }
                }
            }
        }
    }
}

/// What was run.
fn subject(summary: &Summary) -> String {
    let processes = summary.processes.iter().map(|row| &row.process);
    match distinct(processes.map(|process| process.files.first().unwrap_or(&process.program).as_str()))
        .as_slice()
    {
        [] => summary.command.clone().unwrap_or_else(|| "no process".to_owned()),
        [first, _, _, _, ..] => format!("{first} and others"),
        names => names.join(", "),
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// A verdict or severity, in its colour.
fn badge(name: &str) -> Markup {
    html! { span.badge.(name) { (name) } }
}
