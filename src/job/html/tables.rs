//! The page's tables.

use maud::{Markup, Render, html};

use super::badge;
use super::numbers::{Count, Time};
use crate::job::{Summary, label};
use crate::report::{
    ContractUse, CounterTotals, InFlight, KernelTotals, RegionTotals, Report, RuleId, SuppressionUse,
};

/// Later rows are folded away.
const OPEN_ROWS: usize = 20;
const MAX_ROWS: usize = 5000;
/// Deeper calls are not indented further, or their labels would leave the page.
const MAX_INDENT: u32 = 16;

/// Shows the first `open` items, and folds the rest away up to `most`. `frame` goes around each of the two parts.
pub fn folded(
    mut items: impl ExactSizeIterator<Item = Markup>,
    open: usize,
    most: usize,
    frame: impl Fn(Markup) -> Markup,
) -> Markup {
    let total = items.len();
    let mut next = |count| frame(html! { @for item in items.by_ref().take(count) { (item) "\n" } });
    html! {
        @if total > 0 { (next(open)) }
        @if total > open {
            details {
                summary { (Count((total - open) as u64)) " more" }
                (next(most - open))
                @if total > most { p.note { "The last " (Count((total - most) as u64)) " are not shown." } }
            }
        }
    }
}

/// Columns of words come first, then columns of numbers. With no rows there is no table.
pub fn table(words: &[&str], numbers: &[&str], rows: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let headings = html! { @for name in words { th { (name) } } @for name in numbers { th.n { (name) } } };
    let frame = |rows| html! { div.table { table { thead { tr { (headings) } } tbody { (rows) } } } };
    folded(rows.map(|cells| html! { tr { (cells) } }), OPEN_ROWS, MAX_ROWS, frame)
}

/// A cell with a count, and a bar for its share of the largest.
pub fn bar(count: u64, most: u64) -> Markup {
    let width = format!("width:{:.1}%", count as f64 / most.max(1) as f64 * 100.0);
    html! { td.n { (Count(count)) span.bar { span style=(width) {} } } }
}

pub fn count(count: u64) -> Markup {
    html! { td.n { (Count(count)) } }
}

/// A user's name for something. Kernel names reach 5 KB, so the cell scrolls.
fn name(name: impl Render) -> Markup {
    html! { td { code.name { (name) } } }
}

pub fn kernels(kernels: &[KernelTotals]) -> Markup {
    let most = kernels.iter().map(|kernel| kernel.launches).max().unwrap_or(0);
    let row = |it: &KernelTotals| {
        html! { (name(&it.name)) (bar(it.launches, most)) td.n { (Time(it.time_ns as f64 / 1e6)) } }
    };
    table(&["Kernel"], &["Launches", "GPU time"], kernels.iter().map(row))
}

pub fn regions(regions: &[RegionTotals]) -> Markup {
    let most = regions.iter().map(|region| region.launches).max().unwrap_or(0);
    let row = |it: &RegionTotals| {
        html! { (name(&it.name)) (count(it.entries)) (bar(it.launches, most)) (count(it.other_thread_launches)) }
    };
    table(&["Region"], &["Entries", "Launches", "By other threads"], regions.iter().map(row))
}

pub fn counters(counters: &[CounterTotals]) -> Markup {
    let row = |it: &CounterTotals| {
        let is_count = it.sum.fract() == 0.0 && (0.0..1e18).contains(&it.sum);
        html! {
            (name(&it.name)) td.n { (it.gpu) } (count(it.dispatches))
            td.n { @if is_count { (Count(it.sum as u64)) } @else { (format!("{:.3}", it.sum)) } }
        }
    };
    table(&["Counter"], &["GPU", "Dispatches", "Sum"], counters.iter().map(row))
}

pub fn contracts(contracts: &[ContractUse]) -> Markup {
    let row = |it: &ContractUse| {
        html! {
            (name(&it.contract))
            @if let Some(region) = &it.region { (name(region)) } @else { td { "the whole process" } }
            (count(it.entries)) (count(it.judged))
        }
    };
    table(&["Contract", "Region"], &["Entries", "Judged"], contracts.iter().map(row))
}

pub fn suppressions(suppressions: &[SuppressionUse]) -> Markup {
    let row = |it: &SuppressionUse| {
        html! { (name(&it.suppression)) (name(it.rule.as_str())) td { (it.reason) } (count(it.hits)) }
    };
    table(&["Suppression", "Rule", "Reason"], &["Hits"], suppressions.iter().map(row))
}

pub fn in_flight(dispatches: &[InFlight]) -> Markup {
    let row = |it: &InFlight| {
        html! {
            (name(&it.kernel)) (name(it.region.as_deref().unwrap_or(""))) td.n { (it.dispatch_id) }
            td.n { @if let Some(gpu) = it.gpu { (gpu) } @else { "?" } } td.n { (it.queue) }
        }
    };
    let table = table(&["Kernel", "Region"], &["Dispatch", "GPU", "Queue"], dispatches.iter().map(row));
    html! { @if !dispatches.is_empty() { details { summary { "Oldest in flight at the end" } (table) } } }
}

pub fn attempts(summary: &Summary) -> Markup {
    let rates = summary.failure_rates.iter().map(|it| {
        let rate = format!("{:.2}%", it.rate * 100.0);
        html! { (name(it.rule.as_str())) (count(it.attempts)) td.n { (rate) } td.n { (it.first_attempt) } }
    });
    let attempts = summary.attempts.iter().map(|it| {
        let rules: Vec<_> = it.rules.iter().map(|rule| rule.as_str()).collect();
        html! {
            td { (it.number) } td { (badge(it.verdict.name())) " " code { (rules.join(", ")) } }
            td.n { (it.exit_status) } td.n { (Time(it.seconds * 1e3)) }
        }
    });
    html! {
        @if summary.attempts.len() > 1 {
            (table(&["Rule"], &["Attempts failed", "Rate", "First in"], rates))
            (table(&["Attempt", "Verdict"], &["Exit status", "Time"], attempts))
        }
    }
}

/// Of the first process that has any: ranks run the same program.
pub fn calls(reports: &[Report]) -> Markup {
    let with_calls = reports.iter().filter(|report| !report.call_tree.is_empty());
    let Some(report) = with_calls.min_by_key(|report| report.process.rank) else { return Markup::default() };
    let rows = report.call_tree.iter().map(|node| {
        html! {
            td { code.name style={ "margin-left:" (node.depth.min(MAX_INDENT)) "ch" } { (node.label) } }
            @for value in [node.thread.into(), node.count, node.launches, node.copies, node.syncs] { (count(value)) }
        }
    });
    let table = table(&["Function"], &["Thread", "Calls", "Launches", "Copies", "Syncs"], rows);
    html! { p.note { (label(&report.process)) } (table) }
}

pub fn examined(summary: &Summary) -> Markup {
    let applied: Vec<_> =
        summary.examined.iter().filter_map(|(&rule, &count)| Some((rule, count?))).collect();
    let left_out: Vec<_> = summary.examined.iter().filter(|(_, count)| count.is_none()).collect();
    let worst =
        |rule: RuleId| summary.findings.iter().filter(|it| it.rule == rule).map(|it| it.severity).max();
    html! {
        @if !applied.is_empty() {
            dl.examined {
                @for (rule, count) in applied {
                    div {
                        dt { code { (rule) } @if let Some(severity) = worst(rule) { " " (badge(severity.name())) } }
                        dd { (Count(count)) }
                    }
                }
            }
        }
        @if !left_out.is_empty() {
            p.note.left-out {
                "Not examined, because the rule was off or its data was not collected:"
                @for (rule, _) in left_out { " " code { (rule) } }
            }
        }
    }
}
