//! Builds the scenes, runs one under the guard, and reads what the guard left.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fmt, io, thread};

use rocprof_guard::job::Summary;
use rocprof_guard::report::store::{SUFFIX, read_report};
use rocprof_guard::report::{Finding, Report, Rule, Verdict};
use tempfile::TempDir;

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

/// Says why if not.
pub fn has(need: Need) -> bool {
    let lack = match (rocm(), need) {
        (None, _) => "ROCM_PATH names no ROCm with rocprofiler-sdk".to_owned(),
        _ if !is_virtual() && !Path::new("/dev/kfd").exists() => format!("no GPU, and {WRAPPER} is not set"),
        (_, Need::Faults) if !is_virtual() => format!("it injects a fault, and {WRAPPER} is not set"),
        (_, Need::Rocprofv3) if !rocprofv3().exists() => "ROCM_PATH has no rocprofv3".to_owned(),
        _ => return true,
    };
    // Not by eprintln!, whose text the harness hides when a test passes.
    let line = format!("SKIPPED {}: {lack}\n", thread::current().name().unwrap_or("a test on the real SDK"));
    io::stderr().write_all(line.as_bytes()).unwrap();
    false
}

fn is_virtual() -> bool {
    env::var_os(WRAPPER).is_some()
}

fn rocm() -> Option<PathBuf> {
    let prefix = PathBuf::from(env::var_os("ROCM_PATH")?);
    prefix.join("lib/librocprofiler-sdk.so.1").exists().then_some(prefix)
}

pub fn rocprofv3() -> PathBuf {
    rocm().unwrap_or_default().join("bin/rocprofv3")
}

fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("librocprof_guard.so")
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
    make.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-j2", "-C", "examples/scenes"]);
    let output = make.env("OUT", &folder).output().expect("make is needed to build the scenes");
    assert!(
        output.status.success(),
        "the scenes did not build:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    folder
}

/// A run that is being set up. Its folder is its working directory, and reports go to `out` there.
pub struct Trial {
    folder: TempDir,
    command: Command,
}

/// A scene with the guard loaded on its own, as in `scene("plain 3")`.
pub fn scene(arguments: &str) -> Trial {
    Trial::alone().play("scenes", arguments)
}

impl Trial {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // By SIGKILL, since a hung rocprofv3 ignores SIGTERM.
        let mut command = Command::new("timeout");
        command.args(["-s", "KILL", "120"]).current_dir(&folder);
        command.args(env::var_os(WRAPPER).map(|wrapper| std::path::absolute(wrapper).unwrap()));
        Self { folder, command }
    }

    /// Loads the library by `ROCP_TOOL_LIBRARIES` into the command that follows.
    pub fn alone() -> Self {
        Self::new().env("ROCP_TOOL_LIBRARIES", library()).env("ROCPROF_GUARD_OUTPUT", "out")
    }

    /// Puts `rocprof-guard run OPTIONS --` ahead of the command that follows.
    pub fn under_run(options: &str) -> Self {
        Self::new()
            .arg(env!("CARGO_BIN_EXE_rocprof-guard"))
            .words("run --output out")
            .words(options)
            .arg("--")
    }

    pub fn play(self, name: &str, arguments: &str) -> Self {
        self.arg(program(name)).words(arguments)
    }

    /// Puts `rocprofv3 OPTIONS --` ahead of the command that follows. It writes `v3/trace_*.csv`.
    pub fn rocprofv3(self, options: &str) -> Self {
        self.arg(rocprofv3()).words(options).words("--output-format csv -d v3 -o trace --")
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn words(self, arguments: &str) -> Self {
        arguments.split_whitespace().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn rules(self, text: &str) -> Self {
        fs::write(self.folder.path().join("guard.toml"), text).unwrap();
        self.env("ROCPROF_GUARD_RULES", "guard.toml")
    }

    /// Rules that are one contract, with these clauses.
    pub fn contract(self, clauses: &str) -> Self {
        self.rules(&format!("[[contract]]\n{clauses}"))
    }

    /// Runs it, and requires this exit status, as a shell would give it.
    #[track_caller]
    pub fn exits(self, expected: i32) -> Run {
        let run = self.run();
        assert_eq!(run.status, expected, "{run}");
        run
    }

    pub fn run(mut self) -> Run {
        // Files, not pipes, which a process left behind would hold open.
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.folder.path().join(name));
        self.command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let status = self.command.stdin(Stdio::null()).status().unwrap();
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        Run {
            status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: read(stdout),
            stderr: read(stderr),
            trial: self,
        }
    }
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    trial: Trial,
}

impl Run {
    pub fn path(&self, relative: &str) -> PathBuf {
        self.trial.folder.path().join(relative)
    }

    pub fn reports(&self) -> Vec<Report> {
        let paths = fs::read_dir(self.path("out")).into_iter().flatten().map(|entry| entry.unwrap().path());
        let reports = paths.filter(|path| path.to_string_lossy().ends_with(SUFFIX));
        reports.map(|path| read_report(&path).unwrap()).collect()
    }

    /// The report of the only process that did any work.
    #[track_caller]
    pub fn report(&self) -> Report {
        let mut reports: Vec<_> = self.reports().into_iter().filter(|report| report.did_work).collect();
        assert_eq!(reports.len(), 1, "{self}");
        assert!(!reports[0].simulated);
        reports.remove(0)
    }

    #[track_caller]
    pub fn summary(&self) -> Summary {
        Summary::read(&self.path("out")).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    /// The report, which must be a pass with no finding at all.
    #[track_caller]
    pub fn clean_report(&self) -> Report {
        let report = self.report();
        assert_eq!((report.verdict, &report.findings[..]), (Verdict::Pass, &[][..]), "{self}");
        assert_eq!(report.totals.completed, report.totals.enqueued, "{self}");
        report
    }

    /// The report's findings, which must all be under `rule`.
    #[track_caller]
    pub fn findings(&self, rule: Rule) -> Vec<Finding> {
        let findings = self.report().findings;
        let are_expected = !findings.is_empty() && findings.iter().all(|finding| finding.rule == rule);
        assert!(are_expected, "expected {rule} alone: {self}");
        findings
    }

    #[track_caller]
    pub fn only_finding(&self, rule: Rule) -> Finding {
        let mut findings = self.findings(rule);
        assert_eq!(findings.len(), 1, "{self}");
        findings.remove(0)
    }

    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "expected {parts:?}: {self}");
        self
    }

    /// The lines that start a message of the guard's.
    pub fn headlines(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("rocprof-guard:")).collect()
    }

    /// The rows of one of rocprofv3's CSV files that name the kernel `add`.
    pub fn rocprofv3_rows(&self, table: &str) -> usize {
        let text = fs::read_to_string(self.path(&format!("v3/trace_{table}.csv")));
        text.unwrap_or_else(|error| panic!("{table}: {error}\n{self}")).matches(ADD).count()
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}\nexited {}, and said:\n{}", self.trial.command, self.status, self.stderr)
    }
}

pub fn launches(report: &Report, kernel: &str) -> u64 {
    report.kernels.iter().filter(|each| each.name == kernel).map(|each| each.launches).sum()
}
