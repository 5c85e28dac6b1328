//! The `rocprof-guard` command, on the simulator.

mod attach;
mod attempts;
mod channel;
mod damage;
mod doctor;
mod environment;
mod launchers;
mod output;
mod property;
mod signals;
mod usage;
mod verdict;

use rocprof_guard::job::Summary;
use rocprof_guard::report::{Finding, Verdict};

use crate::support::{self, Ran, Run};

/// `rocprof-guard WORDS`, with the simulator as its ROCm and `$SIM` as the simulator's driver.
fn command(words: &str) -> Run {
    with_simulator(Run::command(words.split_whitespace()))
}

fn with_simulator(run: Run) -> Run {
    run.env("ROCM_PATH", support::simulator_root())
        .env("SIM", support::simulator())
        .env("GUARD", support::command())
}

/// `run --output out FLAGS` on a script of the simulator.
fn run_script(flags: &str, script: &str) -> Run {
    command(&format!("run --output out {flags} --")).arg(support::simulator()).args(["script", script])
}

/// `run --output out FLAGS` on a line of shell.
fn run_shell(flags: &str, line: &str) -> Run {
    command(&format!("run --output out {flags} -- sh -c")).arg(line)
}

/// A line of shell, which can call the command as `$GUARD`.
fn shell(line: &str) -> Run {
    with_simulator(Run::bare("sh")).args(["-ec", line])
}

impl Ran {
    #[track_caller]
    fn job(&self) -> Summary {
        self.job_in("out")
    }

    #[track_caller]
    fn job_in(&self, folder: &str) -> Summary {
        Summary::read(&self.path(folder)).unwrap_or_else(|error| panic!("{error}{self}"))
    }

    #[track_caller]
    fn job_finding(&self, rule: &str) -> Finding {
        let found = self.job().findings.into_iter().find(|finding| finding.rule.as_str() == rule);
        found.unwrap_or_else(|| panic!("no {rule} finding{self}"))
    }

    /// Asserts the exit status, and that exactly these rules, in alphabetical order, are in the summary.
    #[track_caller]
    fn job_ends(self, status: i32, rules: &[&str]) -> Self {
        let summary = self.job();
        let mut found: Vec<&str> = summary.findings.iter().map(|finding| finding.rule.as_str()).collect();
        found.sort_unstable();
        found.dedup();
        assert_eq!((self.status, &found[..]), (status, rules), "{self}");
        assert_eq!(summary.verdict == Verdict::Pass, status == 0, "{self}");
        self
    }
}

/// Whether the process whose pid is in the file is still running.
fn is_alive(pid_file: &std::path::Path) -> bool {
    let pid = std::fs::read_to_string(pid_file).unwrap();
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

fn can_change_user() -> bool {
    let can = shell(&format!("{AS_NOBODY} true")).run().status == 0;
    if !can {
        support::skip("only root can start a process as another user");
    }
    can
}

const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

/// The checkout may be in a home folder that others cannot enter.
fn open_copy_of_the_build() -> Ran {
    let line = "cp $GUARD $LIBRARY $SHIM .; cp -r $ROCM_PATH rocm; chmod -R a+rX .";
    shell(line).env("LIBRARY", support::library()).env("SHIM", support::shim()).run().exits(0)
}
