//! `rocprof-guard doctor`: can the guard see GPU work on this machine?

mod gpus;
mod software;

use std::io;
use std::path::{Path, PathBuf};

use rocprof_guard::report::text::{Style, printable, quantity};
use rocprof_guard::report::{Severity, Verdict};

use crate::console;
use crate::failure::Failure;
use crate::rocm::Rocm;

#[derive(clap::Args)]
pub struct Args {
    /// The ROCm to check [default: the one that `run` would use]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    rocm_path: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Health {
    Ok,
    /// Some feature will not work.
    Warning,
    /// The guard will see nothing.
    Problem,
}

#[derive(Debug)]
struct Diagnosis {
    subject: &'static str,
    health: Health,
    found: String,
    help: Option<String>,
}

impl Diagnosis {
    fn ok(subject: &'static str, found: impl Into<String>) -> Self {
        Self { subject, health: Health::Ok, found: found.into(), help: None }
    }

    fn warning(subject: &'static str, found: impl Into<String>, help: impl Into<String>) -> Self {
        Self { subject, health: Health::Warning, found: found.into(), help: Some(help.into()) }
    }

    fn problem(subject: &'static str, found: impl Into<String>, help: impl Into<String>) -> Self {
        Self { health: Health::Problem, ..Self::warning(subject, found, help) }
    }

    fn text(&self, style: Style) -> String {
        let label = match self.health {
            Health::Ok => "ok     ".to_owned(),
            Health::Warning => style.severity(Severity::Warning, "warning"),
            Health::Problem => style.severity(Severity::Error, "problem"),
        };
        let help = self.help.as_ref().map(|help| format!("\n{:22}help: {}", "", printable(help)));
        format!("{label}  {:13}{}{}", self.subject, printable(&self.found), help.unwrap_or_default())
    }
}

pub fn run(args: Args) -> Result<i32, Failure> {
    let installations = Rocm::all(args.rocm_path.as_deref(), None)?;
    let mut checks = gpus::check(Path::new("/"));
    checks.extend(software::check(&installations));

    let style = Style::for_stream(&io::stdout());
    let mut lines: Vec<String> = checks.iter().map(|check| check.text(style)).collect();
    let problems = checks.iter().filter(|check| check.health == Health::Problem).count() as u64;
    lines.push(match problems {
        0 => "\nThe guard should see GPU work on this machine.".to_owned(),
        _ => format!(
            "\n{} to fix. `rocprof-guard demo` and `check` need no GPU or ROCm.",
            quantity(problems, "problem")
        ),
    });
    console::print_line(lines.join("\n"))?;
    Ok(if problems == 0 { Verdict::Pass } else { Verdict::Inconclusive }.exit_status())
}
