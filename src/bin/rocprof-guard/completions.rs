//! `rocprof-guard completions SHELL`.

use crate::console;
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<i32, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "rocprof-guard", &mut script);
    // clap_complete 4.6 spells a name with a hyphen in two ways for bash, so that no subcommand would complete.
    let script = String::from_utf8_lossy(&script).replace("rocprof__subcmd__guard", "rocprof__guard");
    console::print_line(script.trim_end())?;
    Ok(0)
}
