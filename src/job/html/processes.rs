//! Launches by process or rank.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use super::badge;
use super::numbers::Count;
use super::tables::{bar, count, table};
use crate::job::ranks::{name_ranks, ranges};
use crate::job::{ProcessRow, Summary, label};
use crate::report::Ending;
use crate::report::text::quantity;

/// With more processes than this, ranks with the same result share a row, and a map shows them all.
const MAX_SINGLE_ROWS: usize = 16;
/// A world size is read from a variable, so it may be nonsense.
const MAX_MAPPED_RANKS: u32 = 1 << 16;

pub fn overview(summary: &Summary) -> Markup {
    let rows = &summary.processes;
    let mut groups = groups(rows);
    groups.sort_by_key(|group| (Reverse(group[0].verdict), group.len(), group[0].process.rank));
    let most = rows.iter().map(|row| row.totals.enqueued).max().unwrap_or(0);
    let cells = groups.iter().map(|group| {
        let ProcessRow { verdict, ending, totals, .. } = group[0];
        html! {
            td { (name(group)) }
            td { (badge(verdict.name())) " " span.note { (ending_note(*ending)) } }
            (bar(totals.enqueued, most)) (count(totals.completed))
        }
    });
    html! {
        (map(rows))
        (table(&["Process", "Verdict"], &["Launched", "Completed"], cells))
        @if summary.idle_processes > 0 {
            p.note { "Not listed: " (quantity(summary.idle_processes, "process")) " with no GPU work." }
        }
    }
}

fn groups(rows: &[ProcessRow]) -> Vec<Vec<&ProcessRow>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (index, row) in rows.iter().enumerate() {
        let alone = (rows.len() <= MAX_SINGLE_ROWS || row.process.rank.is_none()).then_some(index);
        let result = (row.verdict, ending_note(row.ending), row.totals.enqueued, row.totals.completed);
        groups.entry((alone, result)).or_default().push(row);
    }
    groups.into_values().collect()
}

fn name(group: &[&ProcessRow]) -> String {
    if let [only] = group {
        return label(&only.process);
    }
    let mut ranks: Vec<u32> = group.iter().filter_map(|row| row.process.rank).collect();
    ranks.sort_unstable();
    ranks.dedup();
    format!("each of {} processes: {}", Count(group.len() as u64), name_ranks(&ranges(&ranks)))
}

fn ending_note(ending: Ending) -> &'static str {
    match ending {
        Ending::Running => "no final report",
        Ending::Stopped => "ended by the guard",
        Ending::Detached => "detached",
        Ending::Exited | Ending::Finalized => "",
    }
}

/// A square for each rank, in which a failed node or a gap stands out.
fn map(rows: &[ProcessRow]) -> Markup {
    let mut worst = BTreeMap::new();
    for row in rows {
        if let Some(rank) = row.process.rank {
            worst
                .entry(rank)
                .and_modify(|verdict| *verdict = row.verdict.max(*verdict))
                .or_insert(row.verdict);
        }
    }
    let seen = worst.keys().next_back().map(|rank| rank.saturating_add(1));
    let ranks = rows.iter().filter_map(|row| row.process.world_size).chain(seen).max().unwrap_or(0);
    if ranks as usize <= MAX_SINGLE_ROWS || ranks > MAX_MAPPED_RANKS {
        return Markup::default();
    }
    let state = |rank| worst.get(&rank).map_or("missing", |verdict| verdict.name());
    html! {
        p.legend {
            @for name in ["pass", "fail", "inconclusive", "missing"] {
                @let count = (0..ranks).filter(|&rank| state(rank) == name).count() as u64;
                @if count > 0 { span { i.(name) {} " " (Count(count)) " " (name) } }
            }
        }
        div.map.fine[ranks > 512] role="img" aria-label="The verdict of each rank" {
            @for rank in 0..ranks { i.(state(rank)) title={ "rank " (rank) ": " (state(rank)) } {} }
        }
    }
}
