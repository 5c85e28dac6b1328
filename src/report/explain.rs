//! Serves the rule reference, so that the manual and `rocprof-guard explain` cannot drift apart.

use super::Rule;

const REFERENCE: &str = include_str!("../../docs/rules.md");

/// The rule's section of `docs/rules.md`, as Markdown, without its heading.
pub fn explain(rule: Rule) -> &'static str {
    let Some((_, rest)) = REFERENCE.split_once(&format!("\n### {rule}\n")) else { return "" };
    rest.split_once("\n##").map_or(rest, |(section, _)| section).trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_a_section_that_gives_its_true_severity() {
        for &rule in Rule::ALL {
            let label = if rule.is_adjustable() { "Default" } else { "Fixed" };
            let line = format!("\n{label}: {}", rule.default_severity().name());
            assert_eq!(explain(rule).matches(&line).count(), 1, "{rule} needs {line:?} in docs/rules.md");
        }
        assert_eq!(REFERENCE.matches("\n### ").count(), Rule::ALL.len());
    }
}
