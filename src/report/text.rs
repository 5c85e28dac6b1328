//! Findings and verdicts as text for a terminal or a log. No result ends in a newline.

use std::borrow::Cow;
use std::io::{self, IsTerminal};

use super::{ContractUse, Finding, Report, RuleId, Severity, Verdict, templates};
use crate::sorted::sorted_by_key;

/// Starts each message, since the guard shares stderr with the program.
pub const PREFIX: &str = "rocprof-guard:";

/// Template kernels have names of several kilobytes. The JSON report keeps them whole.
const MAX_NAME_CHARS: usize = 160;
/// For names that a line holds but the finding's place does not.
const MAX_LINE_CHARS: usize = 600;

/// Of each related stack. The JSON report keeps more.
const RELATED_FRAMES: usize = 4;

/// Whether text is coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Style {
    colour: bool,
}

impl Style {
    pub const PLAIN: Self = Self { colour: false };
    pub const COLOUR: Self = Self { colour: true };

    /// Colour on a terminal, unless `NO_COLOR` is set or the terminal is dumb.
    pub fn for_stderr() -> Self {
        Self::for_stream(&io::stderr())
    }

    pub fn for_stream(stream: &impl IsTerminal) -> Self {
        let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { colour: stream.is_terminal() && !is_declined }
    }

    pub fn bold(self, text: &str) -> String {
        self.paint("1", text)
    }

    /// The verdict's name, in its colour.
    pub fn verdict(self, verdict: Verdict) -> String {
        match verdict {
            Verdict::Pass => self.paint("1;32", verdict.name()),
            Verdict::Inconclusive => self.severity(Severity::Inconclusive, verdict.name()),
            Verdict::Fail => self.severity(Severity::Error, verdict.name()),
        }
    }

    pub fn severity(self, severity: Severity, text: &str) -> String {
        match severity {
            Severity::Error => self.paint("1;31", text),
            Severity::Inconclusive => self.paint("1;35", text),
            Severity::Warning | Severity::Off => self.paint("1;33", text),
        }
    }

    fn paint(self, code: &str, text: &str) -> String {
        if self.colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    }
}

/// A headline, then the details, the call site and the advice, indented.
pub fn finding(finding: &Finding, style: Style) -> String {
    with_count(finding, "times", style)
}

/// The same while the process runs, and the count can still grow.
pub fn finding_so_far(finding: &Finding, style: Style) -> String {
    with_count(finding, "times so far", style)
}

fn with_count(finding: &Finding, times: &str, style: Style) -> String {
    let line = |text: &str| fit(text, finding.place.kernel.as_deref());
    let label = style.severity(finding.severity, &format!("{}[{}]", finding.severity.name(), finding.rule));
    let repeats = if finding.count > 1 { format!(" ({} {times})", finding.count) } else { String::new() };
    let mut lines = vec![format!("{PREFIX} {label}: {}{repeats}", style.bold(&line(&finding.message)))];
    lines.extend(finding.details.iter().map(|detail| line(detail)));
    for (label, place) in [
        ("test", &finding.place.test),
        ("contract", &finding.place.contract),
        ("from", &finding.place.source),
    ] {
        let is_new = |place: &&str| !lines.iter().any(|line| line.contains(place));
        if let Some(place) = place.as_deref().filter(is_new) {
            lines.push(format!("{label}: {}", line(place)));
        }
    }
    lines.extend(finding.backtrace.iter().map(|frame| format!("  at {}", line(frame))));
    for related in &finding.related {
        lines.push(format!("{}, on thread {}", line(&related.label), related.thread));
        lines.extend(
            related.backtrace.iter().take(RELATED_FRAMES).map(|frame| format!("  at {}", line(frame))),
        );
    }
    lines.extend(finding.help.iter().map(|help| format!("{}: {}", style.paint("1;36", "help"), line(help))));
    lines.join("\n  ")
}

/// The verdict and what it rests on. A clean run prints nothing else.
pub fn verdict_line(report: &Report, style: Style) -> String {
    let parts: Vec<_> = finding_counts(&report.findings).chain(evidence(report)).collect();
    let simulated = if report.simulated { " (simulated)" } else { "" };
    format!(
        "{PREFIX} {}: {}{simulated}{}",
        style.verdict(report.verdict),
        parts.join(", "),
        stood_down(report)
    )
}

/// Such as "; invalid-free, leak stood down, because the process was forked".
fn stood_down(report: &Report) -> String {
    let rules = sorted_by_key(&report.stood_down, |&(_, cause)| cause);
    let clause = |group: &[(&RuleId, &String)]| {
        let names: Vec<_> = group.iter().map(|(rule, _)| rule.as_str()).collect();
        format!("; {} stood down, because {}", names.join(", "), group[0].1)
    };
    printable(&rules.chunk_by(|one, other| one.1 == other.1).map(clause).collect::<String>()).into_owned()
}

/// A line for each kernel pattern that matched nothing. A ban on a misspelt name would hold for ever.
pub fn notes(contracts: &[ContractUse]) -> impl Iterator<Item = String> {
    contracts.iter().flat_map(|used| {
        used.unmatched.iter().map(|(pattern, nearest)| {
            let (pattern, contract, nearest) =
                (printable(pattern), printable(&used.contract), short_name(nearest));
            format!("{PREFIX} note: \"{pattern}\" at {contract} matched no kernel; the nearest is {nearest}")
        })
    })
}

/// Such as `2 errors` and `1 warning`, for each severity that occurs.
pub fn finding_counts(findings: &[Finding]) -> impl Iterator<Item = String> {
    let kinds = [
        (Severity::Error, "error"),
        (Severity::Inconclusive, "inconclusive finding"),
        (Severity::Warning, "warning"),
    ];
    kinds.into_iter().filter_map(|(severity, noun)| {
        let count = findings.iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| quantity(count as u64, noun))
    })
}

fn evidence(report: &Report) -> impl Iterator<Item = String> {
    let totals = report.totals;
    let calls = total(report.call_tree.iter().map(|node| node.count));
    let launch_calls = total(report.examined.get(&RuleId("launch-failed")).copied().flatten());
    let launches = total(report.kernels.iter().map(|kernel| kernel.launches));
    let dispatches = quantity(totals.enqueued, "dispatch");
    let work = match totals.enqueued {
        0 if launches > 0 && report.examined.get(&RuleId("dispatch-unfinished")) == Some(&None) => {
            format!("{} checked, dispatches not traced", quantity(launches, "launch"))
        }
        0 if launch_calls > 0 => format!("{}, no dispatches seen", quantity(launch_calls, "launch call")),
        0 => "no dispatches".to_owned(),
        all if all == totals.completed => format!("{dispatches} completed"),
        _ => format!("{} of {dispatches} completed", totals.completed),
    };
    let judged = report.contracts.iter().filter(|contract| contract.judged > 0).count() as u64;
    let suppressed = total(report.suppressions.iter().map(|suppression| suppression.hits));
    let if_any = |count: u64, text: String| (count > 0).then_some(text);
    let parts = [
        Some(work),
        if_any(totals.counted, format!("{} counted", totals.counted)),
        if_any(calls, quantity(calls, "Python call")),
        if_any(judged, format!("{} judged", quantity(judged, "contract"))),
        if_any(suppressed, format!("{} suppressed", quantity(suppressed, "finding"))),
        if_any(totals.dropped_events, format!("{} dropped", quantity(totals.dropped_events, "event"))),
    ];
    parts.into_iter().flatten()
}

fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// `1 launch`, `2 launches`, `3 entries`.
pub fn quantity(count: u64, noun: &str) -> String {
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o'])) {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None if noun.ends_with("ch") || noun.ends_with('s') => format!("{count} {noun}es"),
        None => format!("{count} {noun}s"),
    }
}

/// Escapes the characters with which a name could forge a line, drive the terminal or reorder the text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if acts(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// A kernel's or region's name, printable and short enough for a line.
pub fn short_name(name: &str) -> String {
    printable(&shortened(name)).into_owned()
}

fn shortened(name: &str) -> String {
    without_middle(&templates::shorten(name, MAX_NAME_CHARS), MAX_NAME_CHARS).into_owned()
}

fn fit(line: &str, kernel: Option<&str>) -> String {
    let line = match kernel.filter(|name| name.len() > MAX_NAME_CHARS) {
        Some(name) => Cow::Owned(line.replace(name, &shortened(name))),
        None => Cow::Borrowed(line),
    };
    printable(&without_middle(&line, MAX_LINE_CHARS)).into_owned()
}

/// Keeps both ends: a name's start says what it is, and a line's end says what went wrong.
fn without_middle(text: &str, max_chars: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= max_chars {
        return Cow::Borrowed(text);
    }
    let tail = max_chars / 3;
    let head = text.chars().take(max_chars - tail - 3);
    Cow::Owned(head.chain("...".chars()).chain(text.chars().skip(length - tail)).collect())
}
