//! What a run left behind. Every failed assertion shows the command and its stderr.

use std::fmt::{self, Display};
use std::fs;
use std::path::PathBuf;

use rocprof_guard::report::{Finding, Report, Verdict};
use tempfile::TempDir;

pub struct Ran {
    /// As a shell gives it: 128 plus the signal, if one ended the program.
    pub status: i32,
    pub pid: u32,
    pub stdout: String,
    pub stderr: String,
    pub(super) description: String,
    pub(super) folder: TempDir,
}

impl Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\n{}\nended with {}:\n{}{}", self.description, self.status, self.stdout, self.stderr)
    }
}

impl Ran {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}{self}"))
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap_or_else(|error| panic!("{name}: {error}{self}"))
    }

    /// The files in `out` whose names end so, in order.
    pub fn outputs(&self, suffix: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("out")).into_iter().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.to_string_lossy().ends_with(suffix));
        paths.sort();
        paths
    }

    /// The report of each process.
    pub fn reports(&self) -> Vec<Report> {
        let parse = |path: PathBuf| serde_json::from_value(self.json(path.to_str().unwrap())).unwrap();
        self.outputs(".guard.json").into_iter().map(parse).collect()
    }

    /// The only report.
    #[track_caller]
    pub fn report(&self) -> Report {
        let mut reports = self.reports();
        assert_eq!(reports.len(), 1, "reports{self}");
        reports.remove(0)
    }

    /// The ids of the rules that fired in the only report, sorted, each once.
    #[track_caller]
    pub fn rules(&self) -> Vec<&'static str> {
        let mut ids: Vec<_> = self.report().findings.iter().map(|finding| finding.rule.as_str()).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    #[track_caller]
    pub fn findings(&self, rule: &str) -> Vec<Finding> {
        self.report().findings.into_iter().filter(|finding| finding.rule.as_str() == rule).collect()
    }

    /// The first finding under that rule.
    #[track_caller]
    pub fn finding(&self, rule: &str) -> Finding {
        let first = self.findings(rule).into_iter().next();
        assert!(first.is_some(), "no {rule} finding{self}");
        first.unwrap()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "exit status{self}");
        self
    }

    /// Asserts that stderr has the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}{self}");
        self
    }

    /// Asserts the only report's verdict, the status that goes with it, and that exactly these rules fired.
    #[track_caller]
    pub fn ends(self, verdict: Verdict, rules: &[&str]) -> Self {
        let mut expected = rules.to_vec();
        expected.sort_unstable();
        assert_eq!((self.report().verdict, self.rules()), (verdict, expected), "{self}");
        self.exits(verdict.exit_status())
    }

    /// Asserts a pass with no finding at all.
    #[track_caller]
    pub fn passes(self) -> Self {
        self.ends(Verdict::Pass, &[])
    }

    /// Asserts a pass with exactly these warnings.
    #[track_caller]
    pub fn warns(self, rules: &[&str]) -> Self {
        self.ends(Verdict::Pass, rules)
    }

    /// Asserts a failure with exactly these rules.
    #[track_caller]
    pub fn fails(self, rules: &[&str]) -> Self {
        self.ends(Verdict::Fail, rules)
    }
}
