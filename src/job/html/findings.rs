//! The findings, each as a card.

use super::badge;
use super::markup::{Count, Html, html};
use crate::report::Finding;

/// Later ones are folded away.
const OPEN_CARDS: usize = 10;
const MAX_CARDS: usize = 500;

pub fn list(findings: &[Finding]) -> Html {
    let (first, rest) = findings.split_at(findings.len().min(OPEN_CARDS));
    let beyond = findings.len().saturating_sub(MAX_CARDS) as u64;
    let folded = html!(
        "<details><summary>{} more</summary>{}{}</details>",
        Count(rest.len() as u64),
        rest.iter().take(MAX_CARDS - OPEN_CARDS).map(card).collect::<Html>(),
        html!(r#"<p class="note">The last {} are not shown.</p>"#, Count(beyond)).only_if(beyond > 0),
    );
    first.iter().map(card).chain([folded.only_if(!rest.is_empty())]).collect()
}

fn card(finding: &Finding) -> Html {
    let lines = |lines: &[String]| -> Html { lines.iter().map(|line| html!("{}\n", line)).collect() };
    let call_site =
        html!("<details open><summary>Call site</summary><pre>{}</pre></details>", lines(&finding.backtrace));
    html!(
        r#"<article class="finding {}"><p class="kind">{} <code>{}</code>{}</p><h3>{}</h3>{}{}{}{}</article>
"#,
        finding.severity.name(),
        badge(finding.severity.name()),
        finding.rule,
        html!(r#" <span class="note">{} times</span>"#, Count(finding.count)).only_if(finding.count > 1),
        finding.message,
        html!("<pre>{}</pre>", lines(&finding.details)).only_if(!finding.details.is_empty()),
        place(finding),
        call_site.only_if(!finding.backtrace.is_empty()),
        finding
            .help
            .iter()
            .map(|help| html!(r#"<p class="help"><b>Help:</b> {}</p>"#, help))
            .collect::<Html>(),
    )
}

fn place(finding: &Finding) -> Html {
    let place = &finding.place;
    let number = |number: Option<u64>| number.map(|number| number.to_string());
    let facts = [
        ("from", place.source.clone()),
        ("GPU", number(place.gpu.map(u64::from))),
        ("arch", place.arch.clone()),
        ("queue", number(place.queue)),
        ("dispatch", number(place.dispatch_id)),
        ("kernel", place.kernel.clone()),
        ("counter", place.counter.clone()),
        ("region", place.region.clone()),
        ("entry", number(place.entry)),
        ("call", place.call.clone()),
        ("thread", number(place.thread.map(u64::from))),
        ("contract", place.contract.clone()),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| Some(html!("<div><dt>{}</dt><dd>{}</dd></div>", name, value?)));
    let facts: Html = facts.collect();
    html!(r#"<dl class="place">{}</dl>"#, facts).only_if(!facts.is_empty())
}
