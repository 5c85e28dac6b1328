//! Dispatches in flight and completed, over time.
//!
//! The curves stretch with the page, so their labels are HTML around the drawing and keep their size.

use std::cmp::Reverse;

use super::badge;
use super::markup::{Count, Html, Time, html};
use super::tables::in_flight;
use crate::job::label;
use crate::report::{Ending, Report, Sample, Verdict};
use crate::rules;

const MAX_FIGURES: usize = 4;
const TICKS: u32 = 4;

/// The processes most worth a look. Of many, the last is one that passed, to compare with.
pub fn figures(reports: &[Report]) -> Html {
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
    let note =
        html!(r#"<p class="note">{} of {} processes, worst first.</p>"#, plotted.len(), Count(count as u64));
    [note.only_if(count > MAX_FIGURES)].into_iter().chain(plotted.into_iter().map(figure)).collect()
}

/// What is known of runs that ended within their first sample.
fn without_time(reports: &[Report]) -> Html {
    let working = || reports.iter().filter(|report| report.totals.enqueued > 0);
    let Some(peak) = working().map(|report| report.peak_in_flight).max() else { return Html::default() };
    let unfinished = working().find(|report| !report.in_flight.is_empty());
    html!(
        r#"<p class="note">At most {} in flight at once. The run was too short to plot, or has no record of time.</p>{}"#,
        Count(peak),
        unfinished.map(|report| in_flight(&report.in_flight)).unwrap_or_default(),
    )
}

fn has_hung(report: &Report) -> bool {
    report.findings.iter().any(|finding| finding.rule == rules::HANG)
}

fn duration(timeline: &[Sample]) -> f64 {
    timeline.last().map_or(0.0, |sample| sample.ms)
}

fn figure(report: &Report) -> Html {
    let timeline = &report.timeline;
    let end = duration(timeline);
    let was_cut_off = report.ending != Ending::Detached && !report.in_flight.is_empty();
    let stall = longest_stall(timeline).filter(|&(_, to)| has_hung(report) || (was_cut_off && to == end));
    let band = stall.map(|(from, to)| {
        let percent = |ms: f64| format!("{:.2}%", ms / end * 100.0);
        html!(r#"<div class="stall" style="left:{};right:{}"></div>"#, percent(from), percent(end - to))
    });
    let legend = stall.map(|(from, to)| {
        html!(r#"<p class="stalled">Nothing completed for {}, from {} on</p>"#, Time(to - from), Time(from))
    });
    let ticks =
        (0..=TICKS).map(|tick| html!("<span>{}</span>", Time(end * f64::from(tick) / f64::from(TICKS))));
    html!(
        r#"<figure><figcaption>{} {}</figcaption>{}<div class="plot">{}{}{}</div><div class="ticks">{}</div>{}</figure>
"#,
        badge(report.verdict.name()),
        label(&report.process),
        legend.unwrap_or_default(),
        band.unwrap_or_default(),
        curve(timeline, "depth", "In flight", |sample| sample.in_flight),
        curve(timeline, "progress", "Completed", |sample| sample.completed),
        ticks.collect::<Html>(),
        in_flight(&report.in_flight),
    )
}

/// Steps, since a sample holds for the whole stretch that it ends.
fn curve(timeline: &[Sample], class: &str, name: &str, value: fn(&Sample) -> u64) -> Html {
    let (end, top) = (duration(timeline), timeline.iter().map(value).max().unwrap_or(0));
    let steps = timeline.iter().map(|sample| {
        let height = value(sample) as f64 / top.max(1) as f64;
        format!("V{:.1}H{:.1}", 100.0 - height * 100.0, sample.ms / end * 1000.0)
    });
    html!(
        r#"<div class="curve {0}"><p class="name">{1}</p><span class="top">{2}</span><span class="zero">0</span>
<svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img" aria-label="{1} over {3}, at most {2}">
<path class="area" d="M0 100{4}V100Z"/><path class="line" d="M0 100{4}"/></svg></div>"#,
        class,
        name,
        axis_label(top),
        Time(end),
        steps.collect::<String>(),
    )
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
