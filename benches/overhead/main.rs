//! What the guard itself costs, through the built library's real callbacks, with no SDK time in the figures.
//!
//! `cargo bench --bench overhead`. With `-- --quick` the memory test stops at 10 million dispatches.
//! Times are medians of 15 interleaved rounds. The callbacks are called back to back, so their caches are warm.

mod case;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use case::{Case, Figures, Range, Tool};
use rocprof_guard::report::{Verdict, store};
use tempfile::TempDir;

const ROUNDS: usize = 15;
const TURNS: u64 = 1_000_000;
const LAUNCHES: Case =
    Case { tool: Tool::Guard, threads: 1, turns: TURNS, launches: 1, range: None, then_idle: Duration::ZERO };
const RANGES: Case = Case { launches: 0, range: Some(Range::Same), ..LAUNCHES };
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
    dispatches(&bench);
    regions(&bench);
    contracts(&bench);
    footprint(&bench, if args.iter().any(|arg| arg == "--quick") { 10 * TURNS } else { 100 * TURNS });
}

fn show(what: &str, figure: f64, unit: &str, target: &str) {
    println!("{what:<64}{figure:>9.2} {unit:<5} {target}");
}

fn dispatches(bench: &Bench) {
    for threads in [1, 2] {
        let cases =
            [Tool::Empty, Tool::Mutex, Tool::Guard].map(|tool| (Case { tool, threads, ..LAUNCHES }, ""));
        let [empty, mutex, guard] = bench.rounds(cases);
        let count = (threads * TURNS) as f64;
        let cpu = |rounds: &[Figures]| median(rounds, |figures| figures.callers_cpu) / count;
        let target = if threads == 1 { "at most 150" } else { "less than the mutex" };
        println!("\n{threads} launching thread(s): CPU time of a dispatch's five callbacks");
        show("  empty callbacks", cpu(&empty), "ns", "");
        show("  added by a mutex around a Vec", cpu(&mutex) - cpu(&empty), "ns", "");
        show("  added by the guard", cpu(&guard) - cpu(&empty), "ns", target);
        show(
            "  the checker thread's CPU time per dispatch",
            median(&guard, |f| f.checker_cpu) / count,
            "ns",
            "",
        );
        show(
            "  dispatches recorded per second by the mutex",
            1e3 * count / median(&mutex, |f| f.wall),
            "M",
            "",
        );
        show("  dispatches checked per second", 1e3 * count / median(&guard, |f| f.wall), "M", "at least 3");
        show(
            "  from finalize to the written report",
            median(&guard, |f| f.finalize) / 1e6,
            "ms",
            "at most 15",
        );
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

fn footprint(bench: &Bench, most: u64) {
    let bare = bench.run(Case { tool: Tool::Empty, ..LAUNCHES }, "").peak_bytes;
    let added = |case| (bench.run(case, "").peak_bytes - bare) / MEGABYTE;
    println!("\nPeak memory added");
    for turns in [10_000, most] {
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

    /// A figure counts only if the guard saw every dispatch, and passed.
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
            child.env("TAPPED_LIBRARY", this.with_file_name("librocprof_guard.so"));
        }
        let ran = child.output().unwrap();
        assert!(ran.status.success(), "{child:?}\n{}", String::from_utf8_lossy(&ran.stderr));
        if case.tool == Tool::Guard {
            let path = fs::read_dir(output.path()).unwrap().next().unwrap().unwrap().path();
            let report = store::read_report(&path).unwrap();
            let dispatches = 1 + case.threads * case.turns * case.launches;
            assert_eq!((report.verdict, report.totals.completed), (Verdict::Pass, dispatches));
        }
        serde_json::from_slice(&ran.stdout).unwrap()
    }
}
