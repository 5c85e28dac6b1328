//! `rocprof-guard explain [RULE]`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rocprof_guard::report::{self, Rule};

use crate::console;
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Args {
    /// The id in a finding's brackets, such as `hang`
    #[arg(value_parser = rule_parser(), ignore_case = true, hide_possible_values = true)]
    rule: Option<Rule>,
}

/// As possible values, the ids get completion and a suggestion for a misspelling.
fn rule_parser() -> impl TypedValueParser<Value = Rule> {
    PossibleValuesParser::new(Rule::ALL.iter().map(|rule| rule.id()))
        .try_map(|id| Rule::from_id(&id.to_lowercase()).ok_or("there is no such rule"))
}

pub fn run(args: Args) -> Result<i32, Failure> {
    console::print_line(args.rule.map_or_else(list, explanation))?;
    Ok(0)
}

fn explanation(rule: Rule) -> String {
    let weight = if rule.is_adjustable() { "by default" } else { "always" };
    format!("{rule} ({} {weight})\n\n{}", rule.default_severity().name(), report::explain(rule).trim())
}

fn list() -> String {
    let rows = Rule::ALL.iter().map(|rule| format!("{rule:22}{}", rule.default_severity().name()));
    rows.collect::<Vec<_>>().join("\n")
}
