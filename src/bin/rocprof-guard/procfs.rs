//! What /proc says about other processes.

use std::collections::HashMap;

use procfs::process::{Process, Stat, all_processes};

fn stat(pid: u32) -> Option<Stat> {
    Process::new(pid as i32).and_then(|process| process.stat()).ok()
}

/// A process whose main thread has left shows as a zombie while its other threads run.
fn is_running(stat: &Stat) -> bool {
    !matches!(stat.state, 'Z' | 'X') || stat.num_threads > 1
}

pub fn is_alive(pid: u32) -> bool {
    stat(pid).is_some_and(|stat| is_running(&stat))
}

pub fn name(pid: u32) -> Option<String> {
    stat(pid).map(|stat| stat.comm)
}

/// The living descendants of this process, parents first, without the `spared` and their own.
pub fn descendants(spared: &[u32]) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<Stat>> = HashMap::new();
    let all = all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok());
    for stat in all.filter(|stat| !spared.contains(&(stat.pid as u32))) {
        children.entry(stat.ppid as u32).or_default().push(stat);
    }
    let mut found = Vec::new();
    let mut parents = vec![std::process::id()];
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.pid as u32);
            found.extend(is_running(&child).then_some(child.pid as u32));
        }
    }
    found
}

/// Yama's limit on who may attach: 0 none, 1 ancestors, 2 administrators, 3 nobody.
pub fn ptrace_scope() -> u32 {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    scope.trim().parse().unwrap_or(0)
}
