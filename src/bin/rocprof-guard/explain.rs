//! `rocprof-guard explain [RULE]`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rocprof_guard::report::Rule;
use rocprof_guard::rules;

use crate::console;
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Args {
    /// The id in a finding's brackets, such as `hang`
    #[arg(value_parser = rule_parser(), ignore_case = true, hide_possible_values = true)]
    rule: Option<Rule>,
    /// Print the reference of all rules, as Markdown
    #[arg(long, conflicts_with = "rule")]
    markdown: bool,
}

/// As possible values, the ids get completion and a suggestion for a misspelling.
fn rule_parser() -> impl TypedValueParser<Value = Rule> {
    PossibleValuesParser::new(rules::all().map(|rule| rule.id.as_str())).try_map(|id| {
        rules::all().find(|rule| rule.id.as_str().eq_ignore_ascii_case(&id)).ok_or("there is no such rule")
    })
}

pub fn run(args: Args) -> Result<i32, Failure> {
    let text = if args.markdown { rules::reference() } else { args.rule.map_or_else(list, explanation) };
    console::print_line(text.trim_end())?;
    Ok(0)
}

fn explanation(rule: Rule) -> String {
    let weight = if rule.is_adjustable { "by default" } else { "always" };
    format!("{} ({} {weight})\n\n{}", rule.id, rule.severity.name(), rule.text)
}

fn list() -> String {
    let rows = rules::all().map(|rule| format!("{:22}{}", rule.id, rule.severity.name()));
    rows.collect::<Vec<_>>().join("\n")
}
