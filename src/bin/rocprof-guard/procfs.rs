//! What /proc says about other processes.

use std::collections::HashMap;
use std::fs;

struct Stat {
    parent: u32,
    is_alive: bool,
}

fn stat(pid: u32) -> Option<Stat> {
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name, in brackets, can hold any byte.
    let after_name = String::from_utf8_lossy(line.rsplit(|&byte| byte == b')').next()?).into_owned();
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    let (&state, parent, &threads) = (fields.first()?, fields.get(1)?, fields.get(17)?);
    // A process whose main thread has left shows as a zombie while its other threads run.
    let has_ended = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
    Some(Stat { parent: parent.parse().ok()?, is_alive: !has_ended })
}

pub fn is_alive(pid: u32) -> bool {
    stat(pid).is_some_and(|stat| stat.is_alive)
}

/// The living descendants of this process, parents first, without the `spared` and their own.
pub fn descendants(spared: &[u32]) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<(u32, bool)>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        if let Some(stat) = stat(pid).filter(|_| !spared.contains(&pid)) {
            children.entry(stat.parent).or_default().push((pid, stat.is_alive));
        }
    }
    let mut found = Vec::new();
    let mut parents = vec![std::process::id()];
    while let Some(parent) = parents.pop() {
        for (pid, is_alive) in children.remove(&parent).unwrap_or_default() {
            parents.push(pid);
            found.extend(is_alive.then_some(pid));
        }
    }
    found
}

/// The first word of a line of /proc/PID/status, such as `Uid`.
pub fn status_number(pid: u32, key: &str) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    line.split_whitespace().next()?.parse().ok()
}

/// Yama's limit on who may attach: 0 none, 1 ancestors, 2 administrators, 3 nobody.
pub fn ptrace_scope() -> u32 {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    scope.trim().parse().unwrap_or(0)
}
