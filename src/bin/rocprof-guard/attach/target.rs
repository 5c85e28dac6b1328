//! The process to attach to, and whether that can work.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::{ptr, thread};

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
        let number = |key| procfs::status_number(pid, key).filter(|_| procfs::is_alive(pid));
        let (Some(user), Some(group)) = (number("Uid"), number("Gid")) else {
            return Err(Failure::new(format!("there is no process {pid}")));
        };
        if let Some(process) = number("Tgid").filter(|&process| process != pid) {
            return Err(
                Failure::new(format!("{pid} is a thread")).help(format!("attach to its process, {process}"))
            );
        }
        if let Err(denial) = check_permission(pid, user) {
            return Err(if skip_if_denied {
                denial.detail("skipped, as asked").status(SKIPPED)
            } else {
                denial
            });
        }
        let read =
            |file| fs::read(format!("/proc/{pid}/{file}")).context(format!("cannot read /proc/{pid}/{file}"));
        let maps = String::from_utf8_lossy(&read("maps")?).into_owned();
        let mapped = maps.lines().filter_map(|line| Some(line[line.find('/')?..].into())).collect();
        let target = Self { pid, user, group, mapped };
        target.check_variables(&String::from_utf8_lossy(&read("environ")?))?;
        Ok(target)
    }

    fn check_variables(&self, environment: &str) -> Result<(), Failure> {
        let value = |name| environment.split('\0').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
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
        let name = fs::read(format!("/proc/{}/comm", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(name.trim_ascii_end()).into_owned()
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
            // SAFETY: both take plain numbers, and change only this thread, which ends after the action.
            unsafe {
                libc::setfsgid(self.group);
                libc::setfsuid(self.user);
            }
            action()
        };
        thread::scope(|scope| scope.spawn(act).join())
            .unwrap_or_else(|cause| std::panic::resume_unwind(cause))
    }
}

fn check_permission(pid: u32, user: u32) -> Result<(), Failure> {
    if let Some(tracer) = procfs::status_number(pid, "TracerPid").filter(|&tracer| tracer != 0) {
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
fn may_trace(pid: u32) -> bool {
    let mut byte = 0_u8;
    let local = libc::iovec { iov_base: ptr::from_mut(&mut byte).cast(), iov_len: 1 };
    let remote = libc::iovec { iov_base: ptr::null_mut(), iov_len: 1 };
    // SAFETY: at most one byte is written, to `byte`.
    let read = unsafe { libc::process_vm_readv(pid as libc::pid_t, &local, 1, &remote, 1, 0) };
    read >= 0 || io::Error::last_os_error().kind() != ErrorKind::PermissionDenied
}
