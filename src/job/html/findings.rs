//! The findings, each as a card.

use maud::{Markup, html};

use super::badge;
use super::numbers::Count;
use super::tables::folded;
use crate::report::Finding;
use crate::report::text::printable;

/// Later ones are folded away.
const OPEN_CARDS: usize = 10;
const MAX_CARDS: usize = 500;

pub fn list(findings: &[Finding]) -> Markup {
    folded(findings.iter().map(card), OPEN_CARDS, MAX_CARDS, |cards| cards)
}

fn card(finding: &Finding) -> Markup {
    let severity = finding.severity.name();
    html! {
        article.finding.(severity) {
            p.kind {
                (badge(severity)) " " code { (finding.rule) }
                @if finding.count > 1 { " " span.note { (Count(finding.count)) " times" } }
            }
            h3 { (finding.message) }
            (super::race::drawing(&finding.unordered))
            (lines(&finding.details))
            (place(finding))
            @if !finding.backtrace.is_empty() {
                details open { summary { "Call site" } (lines(&finding.backtrace)) }
            }
            @for related in &finding.related {
                details open { summary { (related.label) ", on thread " (related.thread) } (lines(&related.backtrace)) }
            }
            @if let Some(help) = &finding.help { p.help { b { "Help:" } " " (help) } }
        }
    }
}

fn lines(lines: &[String]) -> Markup {
    html! { @if !lines.is_empty() { pre { @for line in lines { (printable(line)) "\n" } } } }
}

fn place(finding: &Finding) -> Markup {
    let place = &finding.place;
    let number = |number: Option<u64>| number.map(|number| number.to_string());
    let facts = [
        ("test", place.test.clone()),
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
    html! {
        @if facts.iter().any(|(_, value)| value.is_some()) {
            dl.place { @for (name, value) in facts { @if let Some(value) = value { div { dt { (name) } dd { (value) } } } } }
        }
    }
}
