//! Counts a run once, however many formats it was saved in.

use std::mem::{Discriminant, take};

use super::discover::{Form, Stem};
use super::facts::{Contents, Facts, Fingerprint};
use crate::job::Summary;
use crate::report::{Finding, Report, Severity, Verdict};
use crate::rules;

/// How much of their tables the reports of all runs keep.
const MAX_TABLE_BYTES: usize = 8 << 20;
const ROW_BYTES: usize = 64;

/// One process, as one format has it.
pub struct Run {
    pub report: Report,
    pub contents: Contents,
    /// Of kernels and graphs.
    pub launch_calls: u64,
    stem: Stem,
    formats: Vec<Discriminant<Form>>,
    fingerprints: Vec<Fingerprint>,
    has_statuses: bool,
    is_pooled: bool,
}

impl Run {
    pub fn new(report: Report, facts: &Facts, stem: &Stem, form: &Form) -> Self {
        let fingerprints =
            facts.fingerprints.into_iter().flatten().filter(|fingerprint| fingerprint.start != 0).collect();
        let (stem, formats) = (stem.clone(), vec![std::mem::discriminant(form)]);
        Self {
            report,
            contents: facts.contents,
            launch_calls: facts.launch_calls + facts.graph_launch_calls,
            stem,
            formats,
            fingerprints,
            has_statuses: facts.has_statuses,
            is_pooled: false,
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        let pids = [self, other].map(|run| run.report.process.pid);
        if pids[0] != pids[1] && !pids.contains(&0) {
            return false;
        }
        if self.fingerprints.is_empty() || other.fingerprints.is_empty() {
            return self.stem == other.stem && !self.formats.contains(&other.formats[0]);
        }
        self.fingerprints.iter().any(|it| other.fingerprints.contains(it))
    }

    /// Higher for the form that shows more.
    fn fullness(&self) -> impl Ord + use<> {
        let examined = self.report.examined.values().flatten().count();
        (self.report.totals.completed, self.report.totals.counted, examined, self.has_statuses)
    }

    /// Keeps the fuller form's report, with any fault that only the other shows.
    fn absorb(&mut self, mut other: Self) {
        if other.fullness() > self.fullness() && !self.is_pooled {
            std::mem::swap(self, &mut other);
        }
        let known: Vec<_> = self.report.findings.iter().map(|known| (known.rule, known.severity)).collect();
        // Counter records can be filtered by kernel, so beside a trace they prove no dispatch missing.
        let is_part = other.contents.traced_dispatches == 0 && self.contents.traced_dispatches > 0;
        let is_news = |finding: &Finding| {
            let counts = [rules::CONTRACT_LAUNCHES.id, rules::CONTRACT_BASELINE.id, rules::DISPATCH_GAP.id]
                .contains(&finding.rule);
            finding.severity != Severity::Inconclusive
                && !known.iter().any(|&(rule, severity)| rule == finding.rule && severity >= finding.severity)
                && !(is_part && counts)
        };
        for mut finding in other.report.findings.into_iter().filter(is_news) {
            finding.place.source = other.report.process.files.first().cloned();
            self.report.findings.push(finding);
        }
        self.report.verdict = Verdict::of(&self.report.findings);
        let files = &mut self.report.process.files;
        other.report.process.files.retain(|file| !files.contains(file));
        files.append(&mut other.report.process.files);
        self.formats.append(&mut other.formats);
        self.fingerprints.append(&mut other.fingerprints);
    }
}

/// The runs that were read so far.
#[derive(Default)]
pub struct Runs {
    pub all: Vec<Run>,
    /// The kernels and regions of the runs that came after [`MAX_TABLE_BYTES`] were held, added up.
    pub pooled: Summary,
    table_bytes: usize,
}

impl Runs {
    /// Adds a run, or another form of one that is there. The forms of a run are mostly neighbours.
    pub fn add(&mut self, run: Run) {
        match self.all.iter_mut().rev().find(|known| known.is_same(&run)) {
            Some(known) => known.absorb(run),
            None => {
                self.limit_tables();
                self.all.push(run);
            }
        }
    }

    /// Each rank of a large job repeats the same long names.
    fn limit_tables(&mut self) {
        let Some(run) = self.all.last_mut() else { return };
        let Report { kernels, regions, timeline, .. } = &mut run.report;
        let names =
            kernels.iter().map(|kernel| &kernel.name).chain(regions.iter().map(|region| &region.name));
        self.table_bytes +=
            names.map(|name| name.len() + ROW_BYTES).sum::<usize>() + size_of_val(&timeline[..]);
        if self.table_bytes > MAX_TABLE_BYTES {
            self.pooled.add_totals(&Summary {
                kernels: take(kernels),
                regions: take(regions),
                ..Summary::default()
            });
            (*timeline, run.is_pooled) = (Vec::new(), true);
        }
    }
}
