//! Builds the scenes, and extends the shared harness to run them on the real stack.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use rocprof_guard::job::Summary;
use rocprof_guard::report::{Finding, Report, Rule, Verdict};

use crate::support::{self, Ran, Run};

pub const ADD: &str = "add(int, float*, float*)";

/// A command that runs its arguments on a virtual GPU, and injects the faults that `VGPU_*` ask for.
const WRAPPER: &str = "REAL_SDK_WRAPPER";
/// A folder of scenes that are already built.
const PREBUILT: &str = "REAL_SDK_SCENES";

pub enum Need {
    Sdk,
    /// Faults on demand, which only a virtual GPU gives.
    Faults,
    Rocprofv3,
}

/// If not, marks the test as ignored and says why.
pub fn has(need: Need) -> bool {
    if support::rocm().is_none() {
        return false;
    }
    let lack = match (need, wrapper()) {
        (_, None) if !Path::new("/dev/kfd").exists() => format!("there is no GPU, and {WRAPPER} is not set"),
        (Need::Faults, None) => format!("it injects a fault, and {WRAPPER} is not set"),
        (Need::Rocprofv3, _) if !rocprofv3().exists() => "ROCM_PATH has no rocprofv3".to_owned(),
        _ => return true,
    };
    support::skip(&lack);
    false
}

fn wrapper() -> Option<PathBuf> {
    env::var_os(WRAPPER).and_then(|wrapper| std::path::absolute(wrapper).ok())
}

fn rocm() -> PathBuf {
    support::rocm().unwrap()
}

fn rocprofv3() -> PathBuf {
    rocm().join("bin/rocprofv3")
}

/// The path of `scenes`, `scenes-linked` or `scenes-per-thread`.
pub fn program(name: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| env::var_os(PREBUILT).map_or_else(build_scenes, PathBuf::from)).join(name)
}

fn build_scenes() -> PathBuf {
    let arch = env::var("GPU_ARCH").unwrap_or_else(|_| "native".into());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("scenes-{arch}"));
    let mut make = Command::new("make");
    make.current_dir(support::project("examples/scenes")).arg("-j2").env("OUT", &folder);
    let output = make.output().expect("make is needed to build the scenes");
    assert!(output.status.success(), "no scenes:\n{}", String::from_utf8_lossy(&output.stderr));
    folder
}

/// Runs the command that follows on the GPU, with no guard.
pub fn on_gpu() -> Run {
    // The wrapper may keep what it builds in the user's cache, which the harness hides.
    let run = Run::bare(wrapper().unwrap_or_else(|| "env".into())).without_env("XDG_CACHE_HOME");
    run.env("ROCM_PATH", rocm())
}

/// Loads the library by `ROCP_TOOL_LIBRARIES` into the command that follows.
pub fn alone() -> Run {
    on_gpu().env("ROCP_TOOL_LIBRARIES", support::library()).env("ROCPROF_GUARD_OUTPUT", "out")
}

/// Puts `rocprof-guard run OPTIONS --` ahead of the command that follows.
pub fn under_run(options: &str) -> Run {
    on_gpu().arg(support::command()).words("run --output out").words(options).arg("--")
}

/// A scene with the guard loaded on its own, as in `scene("plain 3")`.
pub fn scene(arguments: &str) -> Run {
    alone().play("scenes", arguments)
}

impl Run {
    pub fn words(self, arguments: &str) -> Self {
        self.args(arguments.split_whitespace())
    }

    /// Adds one of the programs in `examples/scenes` to the command.
    pub fn play(self, name: &str, arguments: &str) -> Self {
        self.arg(program(name)).words(arguments)
    }

    /// Puts `rocprofv3 OPTIONS --` ahead of the command that follows. It writes `v3/trace_*.csv`.
    pub fn rocprofv3(self, options: &str) -> Self {
        self.arg(rocprofv3()).words(options).words("--output-format csv -d v3 -o trace --")
    }

    /// Rules that are one contract, with these clauses.
    pub fn with_contract(self, clauses: &str) -> Self {
        self.rules(&format!("[[contract]]\n{clauses}"))
    }

    /// Runs it, and requires this exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        self.run().exits(status)
    }
}

impl Ran {
    #[track_caller]
    pub fn job_summary(&self) -> Summary {
        Summary::read(&self.path("out")).unwrap_or_else(|error| panic!("{error}{self}"))
    }

    /// The only report, which must be a pass with no finding at all.
    #[track_caller]
    pub fn clean_report(&self) -> Report {
        let report = self.report();
        assert_eq!((report.verdict, &report.findings[..]), (Verdict::Pass, &[][..]), "{self}");
        assert!(report.totals.completed == report.totals.enqueued && !report.simulated, "{self}");
        report
    }

    /// The report's findings, which must all be under `rule`.
    #[track_caller]
    pub fn only_findings(&self, rule: Rule) -> Vec<Finding> {
        assert_eq!(self.rules(), [rule.id.as_str()], "{self}");
        self.report().findings
    }

    #[track_caller]
    pub fn only_finding(&self, rule: Rule) -> Finding {
        let mut findings = self.only_findings(rule);
        assert_eq!(findings.len(), 1, "{self}");
        findings.remove(0)
    }

    #[track_caller]
    pub fn says_all(&self, parts: &[&str]) -> &Self {
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "expected {parts:?}{self}");
        self
    }

    /// The lines that start a message of the guard's.
    pub fn headlines(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("rocprof-guard:")).collect()
    }

    /// The rows of one of rocprofv3's CSV files that name the kernel `add`.
    #[track_caller]
    pub fn rocprofv3_rows(&self, table: &str) -> usize {
        self.read(&format!("v3/trace_{table}.csv")).matches(ADD).count()
    }
}

pub fn launches(report: &Report, kernel: &str) -> u64 {
    report.kernels.iter().filter(|each| each.name == kernel).map(|each| each.launches).sum()
}
