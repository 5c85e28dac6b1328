//! The page's tables.

use super::badge;
use super::markup::{Count, Html, Time, html};
use crate::job::{Summary, label};
use crate::report::{
    ContractUse, CounterTotals, InFlight, KernelTotals, RegionTotals, Report, SuppressionUse,
};

/// Later rows are folded away.
const OPEN_ROWS: usize = 20;
const MAX_ROWS: usize = 5000;
/// Deeper calls are not indented further, or their labels would leave the page.
const MAX_INDENT: u32 = 16;

/// Columns of words come first, then columns of numbers. With no rows there is no table.
pub fn table(words: &[&str], numbers: &[&str], rows: impl ExactSizeIterator<Item = Html>) -> Html {
    let count = rows.len();
    let headings = words.iter().map(|name| html!("<th>{}</th>", name));
    let headings: Html =
        headings.chain(numbers.iter().map(|name| html!(r#"<th class="n">{}</th>"#, name))).collect();
    let framed = |rows: Html| {
        html!(
            r#"<div class="table"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>"#,
            headings,
            rows
        )
    };
    let mut rows = rows.take(MAX_ROWS).map(|cells| html!("<tr>{}</tr>\n", cells));
    let open = framed(rows.by_ref().take(OPEN_ROWS).collect());
    let beyond = count.saturating_sub(MAX_ROWS) as u64;
    let folded = html!(
        "<details><summary>{} more</summary>{}{}</details>",
        Count(count.saturating_sub(OPEN_ROWS) as u64),
        framed(rows.collect()),
        html!(r#"<p class="note">The last {} are not shown.</p>"#, Count(beyond)).only_if(beyond > 0),
    );
    [open.only_if(count > 0), folded.only_if(count > OPEN_ROWS)].into_iter().collect()
}

/// A cell with a count, and a bar for its share of the largest.
pub fn bar(count: u64, most: u64) -> Html {
    let percent = format!("{:.1}%", count as f64 / most.max(1) as f64 * 100.0);
    html!(
        r#"<td class="n">{}<span class="bar"><span style="width:{}"></span></span></td>"#,
        Count(count),
        percent
    )
}

fn number(value: impl std::fmt::Display) -> Html {
    html!(r#"<td class="n">{}</td>"#, value)
}

/// A user's name for something. Kernel names reach 5 KB, so the cell scrolls.
fn name(name: impl std::fmt::Display) -> Html {
    html!(r#"<td><code class="name">{}</code></td>"#, name)
}

fn words(text: impl std::fmt::Display) -> Html {
    html!("<td>{}</td>", text)
}

fn row<const N: usize>(cells: [Html; N]) -> Html {
    cells.into_iter().collect()
}

pub fn kernels(kernels: &[KernelTotals]) -> Html {
    let most = kernels.iter().map(|kernel| kernel.launches).max().unwrap_or(0);
    let rows = kernels.iter().map(|kernel| {
        row([name(&kernel.name), bar(kernel.launches, most), number(Time(kernel.time_ns as f64 / 1e6))])
    });
    table(&["Kernel"], &["Launches", "GPU time"], rows)
}

pub fn regions(regions: &[RegionTotals]) -> Html {
    let most = regions.iter().map(|region| region.launches).max().unwrap_or(0);
    let rows = regions.iter().map(|region| {
        let [entries, by_others] = [region.entries, region.other_thread_launches].map(Count).map(number);
        row([name(&region.name), entries, bar(region.launches, most), by_others])
    });
    table(&["Region"], &["Entries", "Launches", "By other threads"], rows)
}

pub fn counters(counters: &[CounterTotals]) -> Html {
    let rows = counters.iter().map(|counter| {
        let is_count = counter.sum.fract() == 0.0 && (0.0..1e18).contains(&counter.sum);
        let sum =
            if is_count { number(Count(counter.sum as u64)) } else { number(format!("{:.3}", counter.sum)) };
        row([name(&counter.name), number(counter.gpu), number(Count(counter.dispatches)), sum])
    });
    table(&["Counter"], &["GPU", "Dispatches", "Sum"], rows)
}

pub fn contracts(contracts: &[ContractUse]) -> Html {
    let rows = contracts.iter().map(|used| {
        let scope = used.region.as_ref().map_or_else(|| words("the whole process"), name);
        row([name(&used.contract), scope, number(Count(used.entries)), number(Count(used.judged))])
    });
    table(&["Contract", "Region"], &["Entries", "Judged"], rows)
}

pub fn suppressions(suppressions: &[SuppressionUse]) -> Html {
    let rows = suppressions.iter().map(|used| {
        row([name(&used.suppression), name(used.rule), words(&used.reason), number(Count(used.hits))])
    });
    table(&["Suppression", "Rule", "Reason"], &["Hits"], rows)
}

pub fn in_flight(dispatches: &[InFlight]) -> Html {
    let rows = dispatches.iter().map(|it| {
        let gpu = it.gpu.map_or_else(|| number("?"), number);
        row([
            name(&it.kernel),
            name(it.region.as_deref().unwrap_or("")),
            number(it.dispatch_id),
            gpu,
            number(it.queue),
        ])
    });
    let table = table(&["Kernel", "Region"], &["Dispatch", "GPU", "Queue"], rows);
    html!("<details><summary>Oldest in flight at the end</summary>{}</details>", table)
        .only_if(!table.is_empty())
}

pub fn attempts(summary: &Summary) -> Html {
    let rates = summary.failure_rates.iter().map(|it| {
        let rate = number(format!("{:.2}%", it.rate * 100.0));
        row([name(it.rule), number(Count(it.attempts)), rate, number(it.first_attempt)])
    });
    let attempts = summary.attempts.iter().map(|it| {
        let rules: Vec<_> = it.rules.iter().map(|rule| rule.as_str()).collect();
        let verdict = html!("<td>{} <code>{}</code></td>", badge(it.verdict.name()), rules.join(", "));
        row([words(it.number), verdict, number(it.exit_status), number(Time(it.seconds * 1e3))])
    });
    let rates = table(&["Rule"], &["Attempts failed", "Rate", "First in"], rates);
    row([rates, table(&["Attempt", "Verdict"], &["Exit status", "Time"], attempts)])
        .only_if(summary.attempts.len() > 1)
}

/// Of the first process that has any: ranks run the same program.
pub fn calls(reports: &[Report]) -> Html {
    let with_calls = reports.iter().filter(|report| !report.call_tree.is_empty());
    let Some(report) = with_calls.min_by_key(|report| report.process.rank) else { return Html::default() };
    let rows = report.call_tree.iter().map(|node| {
        let indent = node.depth.min(MAX_INDENT);
        let label =
            html!(r#"<td><code class="name" style="margin-left:{}ch">{}</code></td>"#, indent, node.label);
        let counts =
            [node.thread.into(), node.count, node.launches, node.copies, node.syncs].map(Count).map(number);
        row([label, row(counts)])
    });
    let table = table(&["Function"], &["Thread", "Calls", "Launches", "Copies", "Syncs"], rows);
    html!(r#"<p class="note">{}</p>{}"#, label(&report.process), table)
}

pub fn examined(summary: &Summary) -> Html {
    let mut applied = Vec::new();
    let mut left_out = Vec::new();
    for (&rule, &count) in &summary.examined {
        let worst =
            summary.findings.iter().filter(|finding| finding.rule == rule).map(|it| it.severity).max();
        let mark = worst.map(|severity| badge(severity.name())).unwrap_or_default();
        match count {
            Some(count) => applied.push(html!(
                "<div><dt><code>{}</code> {}</dt><dd>{}</dd></div>",
                rule,
                mark,
                Count(count)
            )),
            None => left_out.push(html!(" <code>{}</code>", rule)),
        }
    }
    let (applied, left_out) = (Html::from_iter(applied), Html::from_iter(left_out));
    row([
        html!(r#"<dl class="examined">{}</dl>"#, applied).only_if(!applied.is_empty()),
        html!(r#"<p class="note left-out">Not examined, because the rule was off or its data was not collected:{}</p>"#, left_out)
            .only_if(!left_out.is_empty()),
    ])
}
