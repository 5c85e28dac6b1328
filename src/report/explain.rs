//! Serves the rule reference, so that the manual and `rocprof-guard explain` cannot drift apart.

use super::Rule;

const REFERENCE: &str = include_str!("../../docs/rules.md");

/// The rule's section of `docs/rules.md`, as Markdown, without its heading.
pub fn explain(rule: Rule) -> &'static str {
    let Some((_, rest)) = REFERENCE.split_once(&format!("\n### {rule}\n")) else { return "" };
    rest.split_once("\n##").map_or(rest, |(section, _)| section).trim()
}
