//! What the guard itself costs, through the built library's wrappers and callbacks, with no SDK time in the figures.
//!
//! `cargo bench --bench overhead`. Words after `--` choose among its parts: launches, allocations, regions, contracts
//! and memory. `BENCH_LIBRARY` names another build to measure.
//! Times are medians of 15 interleaved rounds. The calls are made back to back, so their caches are warm.

mod case;
mod runtime;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use case::{Case, Figures, Order, Range, Tool};
use rocprof_guard::report::{Verdict, store};
use tempfile::TempDir;

/// The build that gets installed, which is not the one beside this program.
const INSTALLED_LIBRARY: &str = concat!(env!("OUT_DIR"), "/carried-library");
const ROUNDS: usize = 15;
const TURNS: u64 = 1_000_000;
const LAUNCHES: Case = Case {
    tool: Tool::Guard,
    threads: 1,
    turns: TURNS,
    launches: 1,
    allocations: 0,
    order: Order::Rising,
    range: None,
    then_idle: Duration::ZERO,
};
const RANGES: Case = Case { launches: 0, range: Some(Range::Same), ..LAUNCHES };
const CALLS_ONLY: &str = "trace_dispatches = false";
const MEGABYTE: f64 = 1e6;

fn main() {
    let args: Vec<_> = env::args().collect();
    if let [_, flag, case, tap] = &args[..]
        && flag == "--case"
    {
        let figures = case::measure(serde_json::from_str(case).unwrap(), tap);
        return println!("{}", serde_json::to_string(&figures).unwrap());
    }
    let bench = Bench::new();
    println!("simulated SDK, {} cores", std::thread::available_parallelism().unwrap());
    let chosen: Vec<_> = args[1..].iter().filter(|arg| !arg.starts_with('-')).collect();
    let parts = [
        ("launches", launches as fn(&Bench)),
        ("allocations", allocations),
        ("regions", regions),
        ("contracts", contracts),
        ("memory", footprint),
    ];
    for (name, part) in parts {
        if chosen.is_empty() || chosen.iter().any(|arg| *arg == name) {
            part(&bench);
        }
    }
}

fn show(what: &str, figure: f64, unit: &str, target: &str) {
    println!("{what:<64}{figure:>9.2} {unit:<5} {target}");
}

fn launches(bench: &Bench) {
    for threads in [1, 2] {
        let case = |tool, rules| (Case { tool, threads, ..LAUNCHES }, rules);
        let [empty, mutex, guard, calls] = bench.rounds([
            case(Tool::Empty, ""),
            case(Tool::Mutex, ""),
            case(Tool::Guard, ""),
            case(Tool::Guard, CALLS_ONLY),
        ]);
        let count = (threads * TURNS) as f64;
        let cpu = |rounds: &[Figures]| median(rounds, |figures| figures.callers_cpu) / count;
        println!("\n{threads} thread(s) that launch with three pointers");
        show("  CPU time with empty dispatch callbacks", cpu(&empty), "ns", "");
        show("  added by a mutex around a Vec in those callbacks", cpu(&mutex) - cpu(&empty), "ns", "");
        for (name, rounds) in [("the guard", &guard), ("calls only", &calls)] {
            show(&format!("  {name}: added to the launch"), cpu(rounds) - cpu(&empty), "ns", "at most 200");
            show("    the checker thread's CPU time", median(rounds, |f| f.checker_cpu) / count, "ns", "");
            show("    checked per second", 1e3 * count / median(rounds, |f| f.wall), "M", "at least 3");
        }
        show("  from finalize to the report", median(&guard, |f| f.finalize) / 1e6, "ms", "at most 15");
    }
}

fn allocations(bench: &Bench) {
    const PAIRS: u64 = 300_000;
    println!("\nCPU time of an allocation and its free, with their stacks, the checker's included");
    for order in [Order::Rising, Order::Falling, Order::Shuffled] {
        let case = |allocations| {
            (Case { turns: PAIRS / allocations, launches: 0, allocations, order, ..LAUNCHES }, "")
        };
        let [few, many] = bench
            .rounds([10_000, 100_000].map(case))
            .map(|rounds| median(&rounds, |f| f.callers_cpu + f.checker_cpu) / PAIRS as f64);
        show(&format!("  {order:?} addresses, up to 10,000 live"), few, "ns", "at most 5,000");
        show("    up to 100,000 live, against that", many / few, "x", "the same");
    }
}

fn contract_on(region: &str, most: u64) -> String {
    format!(
        "[[contract]]\nregion = '{region}'\nforbid = ['host-sync']\nmax_launches = {most}\nnever_kernels = ['slow_{most}']\n"
    )
}

fn regions(bench: &Bench) {
    let cases =
        [(Case { tool: Tool::Empty, ..RANGES }, ""), (RANGES, ""), (RANGES, &contract_on("step", 10))];
    let [empty, plain, judged] =
        bench.rounds(cases).map(|rounds| median(&rounds, |f| f.callers_cpu) / TURNS as f64);
    println!("\nCPU time added to a region's entry and exit");
    show("  with no contract", plain - empty, "ns", "at most 150");
    show("  with a contract", judged - empty, "ns", "at most 150");
}

fn contracts(bench: &Bench) {
    let steps = Case { turns: TURNS / 10, launches: 10, ..RANGES };
    let one = contract_on("step", 10);
    let others: String = (1..100).map(|n| contract_on(&format!("layer {n}"), 10)).collect();
    let apart = format!("{one}{others}\n[severity]\ncontract-unused = 'off'");
    let together: String = (0..100).map(|n| contract_on("step", 10 + n)).collect();
    let cases = [(steps, one.as_str()), (steps, &apart), (steps, &together)];
    let [one, apart, together] = bench.rounds(cases).map(|rounds| median(&rounds, |f| f.checker_cpu));
    println!("\nThe checker's CPU time for steps of 10 launches");
    show("  with one contract, per dispatch", one / TURNS as f64, "ns", "");
    show("  with 100 contracts on 100 regions, against one", apart / one, "x", "at most 1.5");
    show("  with 100 contracts on the one region, against one", together / one, "x", "at most 1.5");
}

fn footprint(bench: &Bench) {
    let bare = bench.run(Case { tool: Tool::Empty, ..LAUNCHES }, "").peak_bytes;
    let added = |case| (bench.run(case, "").peak_bytes - bare) / MEGABYTE;
    println!("\nPeak memory added");
    for turns in [10_000, 20 * TURNS] {
        show(
            &format!("  at {turns} dispatches"),
            added(Case { turns, ..LAUNCHES }),
            "MB",
            "at most 32, and flat",
        );
    }
    for turns in [100_000, TURNS] {
        let names = Case { turns, range: Some(Range::Numbered), ..LAUNCHES };
        show(&format!("  at {turns} distinct range names"), added(names), "MB", "flat");
    }
    let then_idle = Duration::from_secs(4);
    let idle = bench.run(Case { turns: 100, then_idle, ..LAUNCHES }, "").idle_cpu;
    println!();
    show(
        "Share of a core while the program is idle",
        100.0 * idle / then_idle.as_nanos() as f64,
        "%",
        "under 0.1",
    );
}

fn median(rounds: &[Figures], figure: impl Fn(&Figures) -> f64) -> f64 {
    let mut values: Vec<_> = rounds.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

struct Bench {
    folder: TempDir,
    tap: PathBuf,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let tap = folder.path().join("libtap.so");
        let (project, simulator) =
            (Path::new(env!("CARGO_MANIFEST_DIR")), concat!(env!("SIMULATOR_ROOT"), "/lib"));
        let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        compiler
            .args(["-O2", "-shared", "-fPIC", "-o"])
            .arg(&tap)
            .arg(project.join("benches/overhead/tap.c"));
        compiler.arg("-I").arg(project.join("src/sdk"));
        compiler.args([
            "-L",
            simulator,
            &format!("-Wl,--no-as-needed,-rpath,{simulator}"),
            "-lrocprof_sim",
            "-ldl",
        ]);
        assert!(compiler.status().unwrap().success(), "{compiler:?}");
        Self { folder, tap }
    }

    fn rounds<const N: usize>(&self, cases: [(Case, &str); N]) -> [Vec<Figures>; N] {
        let mut rounds = [const { Vec::new() }; N];
        for _ in 0..ROUNDS {
            rounds
                .iter_mut()
                .zip(cases)
                .for_each(|(rounds, (case, rules))| rounds.push(self.run(case, rules)));
        }
        rounds
    }

    /// A figure counts only if the guard saw every call and dispatch, and passed.
    fn run(&self, case: Case, rules: &str) -> Figures {
        let this = env::current_exe().unwrap();
        let output = tempfile::tempdir_in(&self.folder).unwrap();
        let rules_file = self.folder.path().join("guard.toml");
        fs::write(&rules_file, rules).unwrap();
        let mut child = Command::new(&this);
        child.arg("--case").arg(serde_json::to_string(&case).unwrap()).arg(&self.tap);
        child.env("ROCP_TOOL_LIBRARIES", &self.tap).env("SIM_INLINE", "1");
        child.env("ROCPROF_GUARD_RULES", rules_file).env("ROCPROF_GUARD_OUTPUT", output.path());
        if case.tool == Tool::Guard {
            child.env("TAPPED_LIBRARY", env::var_os("BENCH_LIBRARY").unwrap_or(INSTALLED_LIBRARY.into()));
        }
        let ran = child.output().unwrap();
        assert!(ran.status.success(), "{child:?}\n{}", String::from_utf8_lossy(&ran.stderr));
        if case.tool == Tool::Guard {
            let path = fs::read_dir(output.path()).unwrap().next().unwrap().unwrap().path();
            let report = store::read_report(&path).unwrap();
            let count =
                |kind| report.account[0].figures.iter().find(|figure| figure.kind == kind).unwrap().count;
            let turns = case.threads * case.turns;
            let launches = 1 + turns * case.launches;
            let completed = if rules == CALLS_ONLY { 0 } else { launches };
            assert_eq!(
                (report.verdict, report.totals.completed, count("launch"), count("allocation")),
                (Verdict::Pass, completed, launches, 3 + turns * case.allocations)
            );
        }
        serde_json::from_slice(&ran.stdout).unwrap()
    }
}
