//! `rocprof-guard demo`: the real library in a simulated program, which passes once and is then broken in three ways.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rocprof_guard::report::{Report, Rule, Verdict, store};
use rocprof_guard::rules;

use crate::failure::{Context, Failure};
use crate::{console, library};

macro_rules! carried {
    ($path:literal) => {
        ($path, include_bytes!(concat!(env!("SIMULATOR_ROOT"), "/", $path)))
    };
}

/// The driver comes first.
static SIMULATOR: [(&str, &[u8]); 2] = [carried!("bin/rocprof-sim"), carried!("lib/librocprof_sim.so")];

const RULES: &str = r#"counters = ["SQ_WAVES"]

[[contract]]
launches = { "add(int, float*, float*)" = 10000 }"#;
const LAUNCHES: u64 = 10_000;
/// If the guard missed the hang, nothing else would end the program.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const STATUS_UNEXPECTED: i32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// Keep each run's report in a folder under this one
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

struct Example {
    folder: &'static str,
    title: &'static str,
    scene: [&'static str; 2],
    variables: &'static [(&'static str, &'static str)],
    /// The one finding that is due, and its dispatch.
    finding: Option<(Rule, Option<u64>)>,
}

const STREAMS: [&str; 2] = ["streams", "100"];

const EXAMPLES: [Example; 4] = [
    Example { folder: "pass", title: "Nothing goes wrong.", scene: STREAMS, variables: &[], finding: None },
    Example {
        folder: "use-after-free",
        title: "The program frees a buffer before its last launch.",
        scene: ["use-after-free", "9999"],
        variables: &[],
        finding: Some((rules::USE_AFTER_FREE, None)),
    },
    Example {
        folder: "dropped-record",
        title: "The profiler drops the counter record of dispatch 4242.",
        scene: STREAMS,
        variables: &[("SIM_FAULT", "lose-record@4242")],
        finding: Some((rules::COUNTER_MISSING, Some(4242))),
    },
    Example {
        folder: "hang",
        title: "The GPU hangs at dispatch 5001, with hang_timeout = \"2s\".",
        scene: STREAMS,
        variables: &[("SIM_FAULT", "hang@5001"), ("ROCPROF_GUARD_HANG_TIMEOUT", "2s")],
        finding: Some((rules::HANG, Some(5001))),
    },
];

pub fn run(args: Args) -> Result<i32, Failure> {
    let scratch = tempfile::Builder::new().prefix("rocprof-guard-demo-").tempdir();
    let scratch = scratch.context("cannot make a temporary folder")?;
    let scratch = &path::absolute(scratch.path())?;
    unpack(scratch, &library::locate()?)
        .context(format!("cannot unpack the simulator in {}", scratch.display()))?;
    let output = path::absolute(args.output.as_deref().unwrap_or(scratch))?;

    console::print_line(format!(
        "A simulated program makes 10,000 launches. No GPU is used.\n\
         The real {} watches it, with these rules:\n",
        library::FILE_NAME
    ))?;
    for line in RULES.lines() {
        console::print_line(format!("    {line}").trim_end())?;
    }
    for (number, example) in (1..).zip(&EXAMPLES) {
        console::print_line(format!("\n{number}. {}", example.title))?;
        let (status, report) = example.run(scratch, &output.join(example.folder))?;
        console::print_line(format!("   {status}"))?;
        example.judge(status, &report)?;
    }
    console::print_line(
        "\nThe guard passed the sound run and caught all three faults. To watch a program of your own:\n\n    \
         rocprof-guard run -c -- ./app",
    )?;
    Ok(0)
}

fn unpack(scratch: &Path, guard: &Path) -> io::Result<()> {
    for (name, content) in SIMULATOR {
        let file = scratch.join(name);
        fs::create_dir_all(file.parent().unwrap_or(scratch))?;
        OpenOptions::new().write(true).create_new(true).mode(0o700).open(file)?.write_all(content)?;
    }
    // By a link, since a list of tools cannot hold a path with a colon in it.
    symlink(guard, scratch.join(library::FILE_NAME))?;
    fs::write(scratch.join("guard.toml"), RULES)
}

impl Example {
    fn run(&self, scratch: &Path, output: &Path) -> Result<(ExitStatus, Report), Failure> {
        let mut program = Command::new(scratch.join(SIMULATOR[0].0));
        // The user's own settings would change the outcomes.
        for (name, _) in env::vars_os() {
            if ["ROCP", "SIM_"].iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                program.env_remove(name);
            }
        }
        program
            .args(self.scene)
            .current_dir(scratch)
            .stdin(Stdio::null())
            .env("ROCP_TOOL_LIBRARIES", Path::new(".").join(library::FILE_NAME))
            .env("ROCPROF_GUARD_RULES", "guard.toml")
            .env("ROCPROF_GUARD_OUTPUT", output)
            .envs(self.variables.iter().copied());
        let mut child = program
            .spawn()
            .context("cannot start the simulator")
            .map_err(|failure| failure.help("set TMPDIR to a folder from which programs may run"))?;
        let status = wait(&mut child)?;

        let suffix = format!("-{}{}", child.id(), store::SUFFIX);
        let mut files = fs::read_dir(output).into_iter().flatten().flatten();
        let file = files.find(|file| file.file_name().to_string_lossy().ends_with(&suffix));
        let file =
            file.ok_or_else(|| unexpected(format!("the program ended with {status}, and left no report")))?;
        Ok((status, store::read_report(&file.path())?))
    }

    fn judge(&self, status: ExitStatus, report: &Report) -> Result<(), Failure> {
        let verdict = if self.finding.is_some() { Verdict::Fail } else { Verdict::Pass };
        let found = report.findings.iter().map(|finding| (finding.rule, finding.place.dispatch_id));
        if !found.eq(self.finding.map(|(rule, dispatch)| (rule.id, dispatch))) {
            return Err(unexpected(match self.finding {
                Some((rule, Some(dispatch))) => {
                    format!("expected one finding, {} at dispatch {dispatch}", rule.id)
                }
                Some((rule, None)) => format!("expected one finding, {}", rule.id),
                None => "expected no finding".to_owned(),
            }));
        }
        if report.verdict != verdict || status.code() != Some(verdict.exit_status()) {
            return Err(unexpected(format!(
                "expected {} and exit status {}",
                verdict.name(),
                verdict.exit_status()
            )));
        }
        if verdict == Verdict::Pass && report.totals.counted != LAUNCHES {
            return Err(unexpected(format!(
                "expected {LAUNCHES} counted, and saw {}",
                report.totals.counted
            )));
        }
        Ok(())
    }
}

fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > TIME_LIMIT {
            child.kill()?;
        }
        thread::sleep(Duration::from_millis(5));
    }
    child.wait()
}

fn unexpected(what: String) -> Failure {
    Failure::new(format!("the demo did not go as it should: {what}")).status(STATUS_UNEXPECTED)
}
