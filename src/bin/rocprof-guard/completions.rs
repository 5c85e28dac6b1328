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
    console::print_line(script.trim_ascii_end())?;
    Ok(0)
}
