//! A job's verdict as one HTML page.
//!
//! The page has no script and loads nothing, so it opens from a CI artifact, a mail or a file, anywhere.

mod findings;
mod markup;
mod plot;
mod processes;
mod tables;

use self::markup::{Count, Html, html};
use super::Summary;
use crate::report::text::finding_counts;
use crate::report::{Report, Verdict};

struct Section {
    id: &'static str,
    title: &'static str,
    /// If it is empty, the section is left out.
    body: Html,
}

/// `reports` add what a summary lacks: each process's course over time, and its Python calls.
pub fn page(summary: &Summary, reports: &[Report]) -> String {
    let sections = [
        ("findings", "Findings", findings::list(&summary.findings)),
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
    let sections = sections.map(|(id, title, body)| Section { id, title, body });
    let sections = || sections.iter().filter(|section| !section.body.is_empty());
    let links: Html = sections().map(|it| html!(r##"<a href="#{}">{}</a>"##, it.id, it.title)).collect();
    let bodies: Html = sections()
        .map(|it| html!("<section id=\"{}\"><h2>{}</h2>\n{}</section>\n", it.id, it.title, it.body))
        .collect();
    let page = html!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{}: {} · rocprof-guard</title>
<style>{}</style>
</head>
<body>
{}
<nav>{}</nav>
<main>{}</main>
<footer>rocprof-guard {}{}</footer>
</body>
</html>
"#,
        summary.verdict.name(),
        subject(summary),
        Html(include_str!("style.css").to_owned()),
        header(summary),
        links,
        bodies,
        env!("CARGO_PKG_VERSION"),
        sdk_versions(summary),
    );
    page.0
}

fn header(summary: &Summary) -> Html {
    let counts: Vec<_> = finding_counts(&summary.findings).collect();
    let meaning = match summary.verdict {
        Verdict::Pass => "No rule was broken.",
        Verdict::Inconclusive => "The evidence is not enough for a pass.",
        Verdict::Fail => "A rule was broken.",
    };
    let counts = html!(" {}.", counts.join(", ")).only_if(!counts.is_empty());
    let tags = [("simulated", summary.simulated), ("flaky", summary.flaky)];
    let tags: Html = tags
        .into_iter()
        .map(|(tag, is_set)| html!(r#"<span class="tag">{}</span>"#, tag).only_if(is_set))
        .collect();
    let totals = summary.totals;
    let figures = [
        ("Launched", totals.enqueued, true, false),
        ("Completed", totals.completed, true, false),
        ("Not completed", totals.enqueued.saturating_sub(totals.completed), false, true),
        ("Counted", totals.counted, false, false),
        ("Events lost", totals.dropped_events, false, true),
        ("Processes", summary.processes.len() as u64, true, false),
    ];
    let figures = figures.into_iter().map(|(name, value, is_always_shown, is_trouble)| {
        let class = if is_trouble { "trouble" } else { "" };
        html!(r#"<div class="{}"><dt>{}</dt><dd>{}</dd></div>"#, class, name, Count(value))
            .only_if(is_always_shown || value > 0)
    });
    html!(
        r#"<header class="{0}"><p class="subject">rocprof-guard · {1}</p><h1><span id="verdict">{0}</span>{2}</h1>
<p>{3}{4}</p><dl class="totals">{5}</dl></header>"#,
        summary.verdict.name(),
        subject(summary),
        tags,
        meaning,
        counts,
        figures.collect::<Html>(),
    )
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

fn sdk_versions(summary: &Summary) -> Html {
    let versions = distinct(summary.processes.iter().filter_map(|row| row.process.sdk_version.as_deref()));
    html!(" · rocprofiler-sdk {}", versions.join(", ")).only_if(!versions.is_empty())
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// A verdict or severity, in its colour.
fn badge(name: &str) -> Html {
    html!(r#"<span class="badge {0}">{0}</span>"#, name)
}
