//! rocprofiler-systems' JSON rule files, run against a rocpd database.

mod file;
mod session;

use std::path::Path;

use self::file::TableRule;
use self::session::{Session, SqlOutcome};
use super::read::{Checked, Database, InputError, Inputs};
use crate::check::Checker;
use crate::config::{self, Rules};
use crate::event::{Coverage, Source};
use crate::report::{Ending, Finding, Place, Report, Verdict};
use crate::rules;

const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct SqlRules {
    origin: String,
    tables: Vec<TableRule>,
}

impl SqlRules {
    pub fn load(path: &Path) -> Result<Self, InputError> {
        let text = config::read_text(path, MAX_FILE_BYTES);
        let text = text
            .map_err(|error| InputError::new(format!("cannot read the SQL rules: {error}")).in_file(path))?;
        Self::parse(&text, &path.display().to_string()).map_err(|error| error.in_file(path))
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self, InputError> {
        Ok(Self { origin: origin.to_owned(), tables: file::parse(text)? })
    }

    fn check(&self, database: &Database) -> SqlOutcome {
        let mut outcome = SqlOutcome::default();
        let checked = Session::open(database.location)
            .map(|session| self.tables.iter().for_each(|rule| session.check(rule, &mut outcome)));
        let place = Place {
            contract: Some(self.origin.clone()),
            source: Some(database.path.display().to_string()),
            ..Place::default()
        };
        outcome.findings.iter_mut().for_each(|finding| finding.place = place.clone());
        outcome.findings.extend(checked.err().map(|error| error.in_file(database.path).finding()));
        outcome
    }
}

/// Runs the rule files against each database, and adds what they find to the report of its run.
pub fn apply(files: &[SqlRules], inputs: &Inputs, rules: &Rules, checked: &mut Checked) {
    if !files.is_empty() && inputs.databases().next().is_none() {
        let finding = Finding::new(rules::BAD_INPUT, "SQL rules need a rocpd database, and none was found");
        checked.problems.push(finding.help("run rocprofv3 with --output-format rocpd"));
    }
    for database in inputs.databases().filter(|_| !files.is_empty()) {
        let outcomes: Vec<_> = files.iter().map(|file| file.check(&database)).collect();
        let examined =
            rules.is_on(rules::SQL_RULE.id).then(|| outcomes.iter().map(|outcome| outcome.examined).sum());
        // A checker with no events serves to apply the user's severities and suppressions.
        let mut checker = Checker::new(rules, Source::Files, Coverage::default());
        outcomes.into_iter().flat_map(|outcome| outcome.findings).for_each(|finding| checker.add(finding));
        let Report { mut findings, suppressions, .. } = checker.report(Ending::Finalized);
        findings.retain(|finding| [rules::SQL_RULE.id, rules::BAD_INPUT.id].contains(&finding.rule));

        let name = database.path.display().to_string();
        let Some(report) = checked.reports.iter_mut().find(|report| report.process.files.contains(&name))
        else {
            checked.problems.append(&mut findings);
            continue;
        };
        // A trace of Python calls has no GPU work, and its queries are still evidence.
        if !report.did_work && examined.is_some() && rules.contracts.is_empty() {
            report.findings.retain(|finding| finding.rule != rules::NO_GPU_WORK);
            report.did_work = true;
        }
        report.suppressions.iter_mut().zip(suppressions).for_each(|(used, more)| used.hits += more.hits);
        report.examined.insert(rules::SQL_RULE.id, examined);
        report.findings.append(&mut findings);
        report.verdict = Verdict::of(&report.findings);
    }
}
