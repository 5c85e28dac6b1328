//! `rocprof-guard check` beside pandas and `json.load`, on the same generated files.
//!
//! ```sh
//! PYTHON=python3 cargo bench --bench files --no-default-features --features command
//! ```
//!
//! `PYTHON` must have pandas. A number after `--` replaces the 200,000 dispatches. The larger files take 2 GB
//! in `TMPDIR`.

mod generate;

use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs, io};

const DISPATCHES: u64 = 200_000;
const ROUNDS: usize = 5;
const MIN_SPEEDUP: f64 = 10.0;
const MAX_MEGABYTES: f64 = 100.0;
const MAX_GROWTH: f64 = 11.0;

const RULES: &str = "[[contract]]\nregion = \"step\"\nmax_launches = 100\nforbid = [\"allocation\"]\n";

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

/// Runs a command that must succeed, and gives its cost and its output.
fn measure(command: &mut Command) -> io::Result<(Cost, String)> {
    let (mut output, writer) = io::pipe()?;
    let start = Instant::now();
    let pid = command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?.id();
    // The command keeps its ends of the pipe until they are replaced.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut text = String::new();
    output.read_to_string(&mut text)?;
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, and the pid is a child that nothing else waits for.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(pid as i32, &mut status, 0, &mut usage);
        usage
    };
    let cost = Cost { seconds: start.elapsed().as_secs_f64(), megabytes: usage.ru_maxrss as f64 * 1024e-6 };
    if status == 0 { Ok((cost, text)) } else { Err(io::Error::other(format!("{command:?} failed:\n{text}"))) }
}

/// The whole process, from its start to its verdict.
fn check(folder: &Path, rules: Option<&Path>, dispatches: u64) -> io::Result<Cost> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocprof-guard"));
    command.arg("check").arg(folder).args(rules.into_iter().flat_map(|path| ["--rules".as_ref(), path]));
    let (cost, output) = measure(&mut command)?;
    assert!(output.contains(&format!("pass: {dispatches} dispatches completed")), "{output}");
    Ok(cost)
}

/// The loading alone: starting Python and importing pandas are left out, and nothing is checked.
fn load_in_python(folder: &Path) -> io::Result<Cost> {
    let mut command = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()));
    let (cost, output) = measure(command.args(["-c", include_str!("load.py")]).arg(folder))?;
    let seconds = output.lines().last().and_then(|line| line.parse().ok());
    Ok(Cost { seconds: seconds.ok_or_else(|| io::Error::other(output.clone()))?, ..cost })
}

/// The median time and the most memory.
fn summarise(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    Cost { megabytes: costs.iter().map(|cost| cost.megabytes).fold(0.0, f64::max), ..costs[costs.len() / 2] }
}

fn show(what: &str, folder: &Path, cost: Cost) -> io::Result<()> {
    let bytes: u64 =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len())).sum::<io::Result<u64>>()?;
    println!(
        "  {what:<34} {:>7.0} MB read {:>8.3} s {:>7.0} MB held",
        bytes as f64 / 1e6,
        cost.seconds,
        cost.megabytes
    );
    Ok(())
}

fn target(what: String, is_met: bool) -> bool {
    println!("  {what}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}

struct Workload {
    title: &'static str,
    write: fn(&Path, u64) -> io::Result<()>,
    has_regions: bool,
    is_compared: bool,
}

impl Workload {
    /// Whether it met its targets. The commands take turns, so that a busy spell slows them all.
    fn run(&self, dispatches: u64) -> io::Result<bool> {
        println!("{}", self.title);
        let scratch = tempfile::tempdir()?;
        let (small, large, rules) =
            ["small", "large", "guard.toml"].map(|name| scratch.path().join(name)).into();
        fs::write(&rules, RULES)?;
        let rules = self.has_regions.then_some(&*rules);
        for (folder, dispatches) in [(&small, dispatches), (&large, 10 * dispatches)] {
            fs::create_dir(folder)?;
            (self.write)(folder, dispatches)?;
            // Or the kernel would write them back while the commands are timed.
            fs::read_dir(folder)?.try_for_each(|entry| fs::File::open(entry?.path())?.sync_all())?;
        }
        let (mut once, mut tenfold, mut python) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            once.push(check(&small, rules, dispatches)?);
            tenfold.push(check(&large, rules, 10 * dispatches)?);
            python.extend(self.is_compared.then(|| load_in_python(&small)).transpose()?);
        }
        let (once, tenfold) = (summarise(once), summarise(tenfold));
        show(&format!("check, {dispatches} dispatches"), &small, once)?;
        show(&format!("check, {} dispatches", 10 * dispatches), &large, tenfold)?;
        let mut is_met = true;
        if self.is_compared {
            let python = summarise(python);
            show("pandas and json.load", &small, python)?;
            let speedup = python.seconds / once.seconds;
            is_met &=
                target(format!("{speedup:.1}x faster, of at least {MIN_SPEEDUP}"), speedup >= MIN_SPEEDUP);
        }
        let (growth, megabytes) = (tenfold.seconds / once.seconds, once.megabytes.max(tenfold.megabytes));
        is_met &= target(
            format!("{growth:.1}x the time for 10x the input, of at most {MAX_GROWTH}"),
            growth <= MAX_GROWTH,
        );
        is_met &=
            target(format!("{megabytes:.0} MB, of at most {MAX_MEGABYTES}"), megabytes <= MAX_MEGABYTES);
        Ok(is_met)
    }
}

fn main() -> io::Result<ExitCode> {
    // `cargo test --all-targets` runs a benchmark without this flag.
    if !env::args().any(|word| word == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let dispatches = env::args().find_map(|word| word.parse().ok()).unwrap_or(DISPATCHES);
    let workloads = [
        Workload {
            title: "Counters, as CSV and JSON (both are read in full)",
            write: generate::counted,
            has_regions: false,
            is_compared: true,
        },
        Workload {
            title: "Kernels, HIP calls and ranges, as CSV, with a region contract",
            write: generate::traced,
            has_regions: true,
            is_compared: false,
        },
    ];
    let mut is_met = true;
    for workload in workloads {
        is_met &= workload.run(dispatches)?;
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
