//! Dispatches in flight and completed, over time.
//!
//! The curves stretch with the page, so their labels are HTML around the drawing and keep their size.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::badge;
use super::numbers::{Count, Time};
use super::tables::in_flight;
use crate::job::label;
use crate::report::{Ending, Report, Sample, Verdict};
use crate::rules;

const MAX_FIGURES: usize = 4;
const TICKS: u32 = 4;

/// The processes most worth a look. Of many, the last is one that passed, to compare with.
pub fn figures(reports: &[Report]) -> Markup {
    let mut plotted: Vec<_> =
        reports.iter().filter(|it| it.totals.enqueued > 0 && duration(&it.timeline) > 0.0).collect();
    plotted
        .sort_by_key(|it| (Reverse((has_hung(it), it.verdict, !it.in_flight.is_empty())), it.process.rank));
    let count = plotted.len();
    if count == 0 {
        return without_time(reports);
    }
    if count > MAX_FIGURES {
        let passed = plotted.iter().position(|it| it.verdict == Verdict::Pass && !has_hung(it));
        let shown = passed.map_or(MAX_FIGURES, |passed| MAX_FIGURES.min(passed + 1));
        plotted.swap(shown - 1, passed.unwrap_or(shown - 1));
        plotted.truncate(shown);
    }
    html! {
        @if count > MAX_FIGURES { p.note { (plotted.len()) " of " (Count(count as u64)) " processes, worst first." } }
        @for report in plotted { (figure(report)) }
    }
}

/// What is known of runs that ended within their first sample.
fn without_time(reports: &[Report]) -> Markup {
    let working = || reports.iter().filter(|report| report.totals.enqueued > 0);
    let Some(peak) = working().map(|report| report.peak_in_flight).max() else { return Markup::default() };
    let unfinished = working().find(|report| !report.in_flight.is_empty());
    html! {
        p.note { "At most " (Count(peak)) " in flight at once. The run was too short to plot, or has no record of time." }
        @if let Some(report) = unfinished { (in_flight(&report.in_flight)) }
    }
}

fn has_hung(report: &Report) -> bool {
    report.findings.iter().any(|finding| finding.rule == rules::HANG)
}

fn duration(timeline: &[Sample]) -> f64 {
    timeline.last().map_or(0.0, |sample| sample.ms)
}

fn figure(report: &Report) -> Markup {
    let timeline = &report.timeline;
    let end = duration(timeline);
    let was_cut_off = report.ending != Ending::Detached && !report.in_flight.is_empty();
    let stall = longest_stall(timeline).filter(|&(_, to)| has_hung(report) || (was_cut_off && to == end));
    let percent = |ms: f64| format!("{:.2}%", ms / end * 100.0);
    html! {
        figure {
            figcaption { (badge(report.verdict.name())) " " (label(&report.process)) }
            @if let Some((from, to)) = stall {
                p.stalled { "Nothing completed for " (Time(to - from)) ", from " (Time(from)) " on" }
            }
            div.plot {
                @if let Some((from, to)) = stall {
                    div.stall style={ "left:" (percent(from)) ";right:" (percent(end - to)) } {}
                }
                (curve(timeline, "depth", "In flight", |sample| sample.in_flight))
                (curve(timeline, "progress", "Completed", |sample| sample.completed))
            }
            div.ticks { @for tick in 0..=TICKS { span { (Time(end * f64::from(tick) / f64::from(TICKS))) } } }
            (in_flight(&report.in_flight))
        }
    }
}

/// Steps, since a sample holds for the whole stretch that it ends.
fn curve(timeline: &[Sample], class: &str, name: &str, value: fn(&Sample) -> u64) -> Markup {
    let (end, top) = (duration(timeline), timeline.iter().map(value).max().unwrap_or(0));
    let steps = timeline.iter().map(|sample| {
        let height = value(sample) as f64 / top.max(1) as f64;
        format!("V{:.1}H{:.1}", 100.0 - height * 100.0, sample.ms / end * 1000.0)
    });
    let (steps, top): (String, _) = (steps.collect(), axis_label(top));
    html! {
        div.curve.(class) {
            p.name { (name) } span.top { (top) } span.zero { "0" }
            svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img"
                aria-label={ (name) " over " (Time(end)) ", at most " (top) } {
                path.area d={ "M0 100" (steps) "V100Z" } {}
                path.line d={ "M0 100" (steps) } {}
            }
        }
    }
}

/// Short enough for the margin.
fn axis_label(count: u64) -> String {
    match count {
        ..100_000 => Count(count).to_string(),
        100_000..1_000_000 => format!("{}k", count / 1000),
        1_000_000..1_000_000_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}G", count as f64 / 1e9),
    }
}

/// The longest time with work in flight and no completion.
fn longest_stall(timeline: &[Sample]) -> Option<(f64, f64)> {
    let mut before = Sample::default();
    let mut since = 0.0;
    let stalls = timeline.iter().map(|sample| {
        if sample.in_flight == 0 || sample.completed != before.completed {
            since = sample.ms;
        }
        before = *sample;
        (since, sample.ms)
    });
    stalls.filter(|(from, to)| to > from).max_by(|a, b| (a.1 - a.0).total_cmp(&(b.1 - b.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timeline(samples: &[(u64, u64)]) -> Vec<Sample> {
        let sample = |(&(in_flight, completed), tick)| Sample { ms: f64::from(tick), in_flight, completed };
        samples.iter().zip(1..).map(sample).collect()
    }

    #[test]
    fn a_stall_needs_work_in_flight_and_no_completion() {
        assert_eq!(
            longest_stall(&timeline(&[(2, 1), (2, 1), (3, 5), (1, 5), (1, 5), (1, 5)])),
            Some((3.0, 6.0))
        );
        assert_eq!(longest_stall(&timeline(&[(1, 0), (1, 0)])), Some((0.0, 2.0)));
        assert_eq!(longest_stall(&timeline(&[(2, 1), (0, 1), (0, 1), (2, 4)])), None);
    }
}
