//! Runs a program in a folder of its own, with a clean environment and a time limit.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

use super::Ran;

/// Only a broken run takes this long, even on a loaded machine.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A run that has not started. Relative paths are in its folder, and a guarded one reports to `out` there.
pub struct Run {
    command: Command,
    folder: TempDir,
    time_limit: Duration,
}

impl Run {
    /// Any program, with no guard, and none of the caller's variables that would affect one.
    pub fn bare(program: impl AsRef<OsStr>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(program);
        let ours = ["ROCP", "ROCM_PATH", "SIM_", "OUTPUT_ARTIFACTS_DIR", "CLICOLOR", "NO_COLOR"];
        for (name, _) in env::vars_os() {
            if ours.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(&folder).env("XDG_CACHE_HOME", folder.path().join("cache"));
        Self { command, folder, time_limit: TIME_LIMIT }
    }

    /// Any program, with the guard in `ROCP_TOOL_LIBRARIES`.
    pub fn guarded(program: impl AsRef<OsStr>) -> Self {
        Self::bare(program).env("ROCP_TOOL_LIBRARIES", super::library()).env("ROCPROF_GUARD_OUTPUT", "out")
    }

    /// A scene of the simulator under the guard, such as `"streams 100"`.
    pub fn scene(words: &str) -> Self {
        Self::guarded(super::simulator()).args(words.split_whitespace())
    }

    /// A script of the simulator under the guard, such as `"range step { launch add 3; sync }"`.
    pub fn script(text: &str) -> Self {
        Self::guarded(super::simulator()).args(["script", text])
    }

    /// The `rocprof-guard` command.
    pub fn command(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self::bare(super::command()).args(args)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Sets `SIM_FAULT`, such as `"hang@2"`.
    pub fn fault(self, faults: &str) -> Self {
        self.env("SIM_FAULT", faults)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes `guard.toml` and names it in `ROCPROF_GUARD_RULES`.
    pub fn rules(self, text: &str) -> Self {
        self.file("guard.toml", text).env("ROCPROF_GUARD_RULES", "guard.toml")
    }

    pub fn timeout(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs it to its end, with no input. Passing the time limit fails the test.
    #[track_caller]
    pub fn run(self) -> Ran {
        self.spawn().wait()
    }

    /// Starts it in a process group of its own, with its input held open.
    #[track_caller]
    pub fn spawn(mut self) -> Running {
        // Files, not pipes: a child that outlives the program cannot then hold the test up.
        let streams = tempfile::tempdir().unwrap();
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(streams.path().join(name)).unwrap());
        self.command.stdin(Stdio::piped()).stdout(stdout).stderr(stderr).process_group(0);
        // SAFETY: both calls are async-signal-safe, and the closure touches nothing else.
        unsafe {
            self.command.pre_exec(|| {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                // A background job, or one under `nohup`, inherits these as ignored.
                for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                Ok(())
            });
        }
        let child = self.command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", self.command));
        Running {
            group: Group { child, reaped: false },
            description: format!("{:?}", self.command),
            deadline: Instant::now() + self.time_limit,
            folder: self.folder,
            streams,
        }
    }
}

struct Group {
    child: Child,
    reaped: bool,
}

impl Group {
    fn try_wait(&mut self) -> Option<i32> {
        let status = self.child.try_wait().unwrap()?;
        self.reaped = true;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    fn signal(&self, target: i32, signal: i32) {
        // Once the child is reaped, its id may be another process's.
        if !self.reaped {
            // SAFETY: `kill` takes no pointer.
            unsafe { libc::kill(target, signal) };
        }
    }

    fn kill(&self) {
        self.signal(-(self.child.id() as i32), libc::SIGKILL);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
        self.child.wait().unwrap();
    }
}

/// A run that has started. Dropping it kills its process group.
pub struct Running {
    group: Group,
    description: String,
    deadline: Instant,
    folder: TempDir,
    streams: TempDir,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.group.child.id()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn stdout(&self) -> String {
        read_text(&self.streams.path().join("stdout"))
    }

    pub fn stderr(&self) -> String {
        read_text(&self.streams.path().join("stderr"))
    }

    /// Lets a script go past a `read`.
    pub fn send_line(&mut self) {
        self.group.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    pub fn signal(&self, signal: i32) {
        self.group.signal(self.pid() as i32, signal);
    }

    /// Waits until the condition holds. The program's ending first, or the time limit, fails the test.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        loop {
            let over = self.group.try_wait().is_some() || Instant::now() > self.deadline;
            if condition(self) {
                return;
            }
            assert!(!over, "never saw {what} from {}\n{}", self.description, self.stderr());
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Waits for the text on stdout or stderr.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(text, |running| running.stdout().contains(text) || running.stderr().contains(text));
    }

    /// Sends SIGKILL to its process group.
    pub fn kill(self) -> Ran {
        self.group.kill();
        self.wait()
    }

    /// Closes its input and waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Ran {
        drop(self.group.child.stdin.take());
        self.wait_until("the end", |running| running.group.reaped);
        let status = self.group.try_wait().unwrap();
        let (pid, stdout, stderr) = (self.pid(), self.stdout(), self.stderr());
        Ran { status, pid, stdout, stderr, description: self.description, folder: self.folder }
    }
}

fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}
