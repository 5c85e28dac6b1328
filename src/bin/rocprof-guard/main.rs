//! The `rocprof-guard` command. Each subcommand is a module with its `Args` and a `run` that gives the exit
//! status.

mod attach;
mod check;
mod completions;
mod console;
mod demo;
mod doctor;
mod explain;
mod failure;
mod flags;
mod library;
mod merge;
mod outcome;
mod output;
mod procfs;
mod report;
mod rocm;
mod run;
mod scratch;
mod signals;
mod user_files;

use std::os::unix::ffi::OsStrExt;

use clap::{CommandFactory, Parser, Subcommand};
use failure::Failure;

const EXIT_STATUS: &str = "Exit status: 0 pass, 86 fail, 87 inconclusive, 2 bad usage or rules file.
`run` passes on the command's own status if that is not 0.";

/// Finds an AMD GPU program's bugs, and checks that its work was complete, valid and within your contracts
#[derive(Parser)]
#[command(name = "rocprof-guard", version, after_help = EXIT_STATUS)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct Cli {
    /// Print the path of librocprof_guard.so, for ROCP_TOOL_LIBRARIES
    #[arg(long)]
    print_library: bool,
    /// Print the path of the shim that `run` preloads, for LD_PRELOAD
    #[arg(long, conflicts_with = "print_library")]
    print_shim: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command with the guard in each of its processes, and give one verdict
    Run(Box<run::Args>),
    /// Watch a process that is already running, and leave it running
    Attach(Box<attach::Args>),
    /// Check the files that rocprofv3 wrote: CSV, results JSON or rocpd
    Check(check::Args),
    /// Give one verdict on the reports that a job's processes left in a folder
    Merge(merge::Args),
    /// Write an output folder's verdict, findings and plots as one HTML page
    Report(report::Args),
    /// Check that the guard can see GPU work on this machine
    Doctor(doctor::Args),
    /// Show a pass, a use after free, a dropped record and a hang on a simulated GPU; needs no ROCm
    Demo(demo::Args),
    /// Say when a rule fires and what to do about it, or list the rules
    Explain(explain::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

fn main() {
    let cli = Cli::parse();
    let is_attach = matches!(cli.command, Some(Command::Attach(_)));
    let status = dispatch(cli).unwrap_or_else(|failure| {
        console::note(format_args!("error: {failure}"));
        failure.status
    });
    if is_attach {
        // The attach library of ROCm 7.1 and 7.2 holds a thread that only a detach joins. If the target ended first,
        // its destructor would abort.
        // SAFETY: it takes no pointer, and `attach` has left nothing in a buffer.
        unsafe { libc::_exit(status) }
    }
    std::process::exit(status);
}

fn dispatch(cli: Cli) -> Result<i32, Failure> {
    match cli.command {
        Some(Command::Run(args)) => run::run(*args),
        Some(Command::Attach(args)) => attach::run(*args),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Merge(args)) => merge::run(args),
        Some(Command::Report(args)) => report::run(args),
        Some(Command::Doctor(args)) => doctor::run(args),
        Some(Command::Demo(args)) => demo::run(args),
        Some(Command::Explain(args)) => explain::run(args),
        Some(Command::Completions(args)) => completions::run(args, Cli::command()),
        None if cli.print_library => {
            console::print_line(library::locate()?.as_os_str().as_bytes()).map(|()| 0)
        }
        None if cli.print_shim => {
            console::print_line(library::locate_shim(&library::locate()?)?.as_os_str().as_bytes()).map(|()| 0)
        }
        None => Err(Failure::new("no subcommand was given").help("`rocprof-guard --help` lists them")),
    }
}
