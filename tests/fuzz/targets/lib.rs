//! What the fuzz targets share. `docs/contributing.md` says how to run them.

use std::fs;
use std::sync::LazyLock;

use rocprof_guard::config::Rules;
use rocprof_guard::formats::read::check_paths;
use rocprof_guard::job;
use rocprof_guard::report::Verdict;
use rocprof_guard::report::text::Style;

/// Has every kind of clause, so that whatever is read is also judged.
static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::parse(include_str!("../seeds/rules/all.toml"), "all.toml").unwrap());

/// Checks the files as one folder, with the built-in rules or with contracts.
pub fn check<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = 0;
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
        bytes += content.len();
    }
    let rules = if bytes % 4 == 0 { &Rules::default() } else { &*RULES };
    let checked = check_paths(&[folder.path().to_owned()], rules).unwrap();
    let has_problems = !checked.problems.is_empty();
    let summary = job::merge(checked.reports, checked.problems);
    assert!(summary.verdict != Verdict::Pass || !has_problems, "a file that was not read passed");
    assert!(!summary.text(Style::PLAIN).contains('\u{1b}'), "a file's text reached the terminal");
}
