//! The process to attach to, and whether that can work.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::IoSliceMut;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::thread;

use ::procfs::process::{MMapPath, Process, Status};
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::{Pid, setfsgid, setfsuid};

use crate::failure::{Context, Failure};
use crate::{library, procfs};

/// What test runners take for a skipped test.
const SKIPPED: i32 = 77;

pub struct Target {
    pub pid: u32,
    user: u32,
    group: u32,
    mapped: Vec<PathBuf>,
}

impl Target {
    /// The SDK reports success for a process that it could not prepare, so all is checked here first.
    pub fn inspect(pid: u32, skip_if_denied: bool) -> Result<Self, Failure> {
        let found = Process::new(pid as i32).and_then(|process| Ok((process.status()?, process)));
        let Some((status, process)) = found.ok().filter(|_| procfs::is_alive(pid)) else {
            return Err(Failure::new(format!("there is no process {pid}")));
        };
        if status.tgid != status.pid {
            let help = format!("attach to its process, {}", status.tgid);
            return Err(Failure::new(format!("{pid} is a thread")).help(help));
        }
        if let Err(denial) = check_permission(&status) {
            return Err(if skip_if_denied {
                denial.detail("skipped, as asked").status(SKIPPED)
            } else {
                denial
            });
        }
        let what = format!("cannot read /proc/{pid}");
        let paths = process.maps().context(&what)?.into_iter().map(|mapping| mapping.pathname);
        let mapped =
            paths.filter_map(|it| if let MMapPath::Path(path) = it { Some(path) } else { None }).collect();
        let target = Self { pid, user: status.ruid, group: status.rgid, mapped };
        target.check_variables(&process.environ().context(&what)?)?;
        Ok(target)
    }

    fn check_variables(&self, environment: &HashMap<OsString, OsString>) -> Result<(), Failure> {
        let value = |name: &str| environment.get(OsStr::new(name))?.to_str();
        let pid = self.pid;
        let loads_guard = |name| value(name).is_some_and(|list| list.contains(library::FILE_NAME));
        if loads_guard("ROCP_TOOL_LIBRARIES") || loads_guard("LD_PRELOAD") {
            return Err(Failure::new(format!("process {pid} has had the guard since it started"))
                .help("it reports when it ends; the SDK cannot attach a tool that is already loaded"));
        }
        let is_on = |text: &str| ["1", "true", "on", "yes"].contains(&text.to_lowercase().as_str());
        // The library is there without the variable if the program set it itself, or ROCm was built so.
        if !value("ROCP_TOOL_ATTACH").is_some_and(is_on)
            && self.library("librocprofiler-sdk-attach.so").is_none()
        {
            return Err(Failure::new(format!("process {pid} was not started with ROCP_TOOL_ATTACH=1")).help(
                "start it again with that variable set; ROCm prepares for attaching only at start-up",
            ));
        }
        Ok(())
    }

    /// The mapped library whose name starts so.
    pub fn library(&self, name: &str) -> Option<&Path> {
        let has_name =
            |path: &&PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name));
        self.mapped.iter().find(has_name).map(PathBuf::as_path)
    }

    pub fn name(&self) -> String {
        procfs::name(self.pid).unwrap_or_default()
    }

    /// Under sudo, a folder that was made for the target must be the target's.
    pub fn give(&self, folder: &Path) -> Result<(), Failure> {
        if self.user == library::user() {
            return Ok(());
        }
        let given = chown(folder, Some(self.user), Some(self.group));
        given.context(format_args!("cannot give {} to user {}", folder.display(), self.user))
    }

    /// The SDK aborts the target if it cannot load the library, and a container or another user may not reach it.
    pub fn check_access(&self, path: &Path) -> Result<(), Failure> {
        let root = format!("/proc/{}/root", self.pid);
        let in_its_root = Path::new(&root).join(path.strip_prefix("/").unwrap_or(path));
        let open = |path: &Path| if path.is_dir() { tempfile::tempfile_in(path) } else { File::open(path) };
        in_its_root.symlink_metadata().and_then(|_| self.as_its_user(|| open(path))).map(drop).map_err(|error| {
            Failure::new(format!("process {} cannot use {}: {error}", self.pid, path.display())).help(format!(
                "the library, the rules and the output must be open to user {}; attach from inside its container",
                self.user
            ))
        })
    }

    fn as_its_user<T: Send>(&self, action: impl FnOnce() -> T + Send) -> T {
        let act = || {
            // These change only this thread, which ends after the action.
            setfsgid(self.group.into());
            setfsuid(self.user.into());
            action()
        };
        thread::scope(|scope| scope.spawn(act).join())
            .unwrap_or_else(|cause| std::panic::resume_unwind(cause))
    }
}

fn check_permission(status: &Status) -> Result<(), Failure> {
    let (pid, user, tracer) = (status.pid, status.ruid, status.tracerpid);
    if tracer != 0 {
        return Err(Failure::new(format!("process {pid} is already traced by process {tracer}"))
            .help("detach that debugger or profiler first"));
    }
    if may_trace(pid) {
        return Ok(());
    }
    let denial = Failure::new(format!("no permission to ptrace process {pid}"));
    Err(match procfs::ptrace_scope() {
        3 => denial.detail("kernel.yama.ptrace_scope is 3").help("only a restart can lower it"),
        _ if user != library::user() && library::user() != 0 => {
            denial.detail(format!("it belongs to user {user}")).help("attach as that user, or with sudo")
        }
        scope @ 1.. if library::user() != 0 => denial
            .detail(format!("kernel.yama.ptrace_scope is {scope}"))
            .help("attach with sudo, or allow it for all with `sudo sysctl kernel.yama.ptrace_scope=0`"),
        _ => denial.help("this needs CAP_SYS_PTRACE; start a container with --cap-add=SYS_PTRACE"),
    })
}

/// Asks the kernel without touching the target: this call makes the same checks as attaching does, and only
/// then finds that address 0 is not mapped.
fn may_trace(pid: i32) -> bool {
    let remote = [RemoteIoVec { base: 0, len: 1 }];
    let read = process_vm_readv(Pid::from_raw(pid), &mut [IoSliceMut::new(&mut [0])], &remote);
    !matches!(read, Err(Errno::EPERM | Errno::EACCES))
}
