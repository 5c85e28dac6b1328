//! The findings that only the command's parent can make.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use rocprof_guard::job::{self, Attempt};
use rocprof_guard::report::text::{quantity, short_name};
use rocprof_guard::report::{Ending, Finding, Place, Related, Report};
use rocprof_guard::rules;

use crate::rocm::{Rocm, WHERE_TO_GET_IT};
use crate::{library, procfs, signals};

/// How many processes or attempts a finding lists.
const LISTED: usize = 8;

pub fn command_failed(status: ExitStatus) -> Finding {
    let message = match status.signal() {
        Some(number) => format!("the command was ended by {}", signals::name(number)),
        None => format!("the command exited with status {}", status.code().unwrap_or_default()),
    };
    Finding::new(rules::COMMAND_FAILED, message)
}

pub fn not_loaded(rocm: Option<&Rocm>, has_survivors: bool) -> Finding {
    let finding = Finding::new(rules::NOT_LOADED, "the guard was never loaded, so no GPU work was seen");
    if env::var_os("ROCPROFILER_REGISTER_ENABLED").is_some_and(|value| value == "0") {
        return finding.detail("ROCPROFILER_REGISTER_ENABLED=0 turns all tools off").help("unset it");
    }
    if has_survivors {
        return finding.detail("the command left processes running").help("make it `wait` for them");
    }
    let finding = finding.detail("either no process used HIP, or its HIP does not load rocprofiler-sdk");
    match rocm {
        None => finding.detail("no ROCm with rocprofiler-sdk was found").help(WHERE_TO_GET_IT),
        Some(rocm) => finding.detail(format!("the SDK is in {}", rocm.libraries.display())).help(
            "`rocprof-guard doctor` checks the installation; containers, ssh and `env -i` drop the guard's variables",
        ),
    }
}

pub fn timeout(limit: Duration, reports: &[Report]) -> Finding {
    let mut finding = Finding::new(rules::TIMEOUT, format!("the command was still running after {limit:?}"))
        .help("if it needs longer, raise --timeout; --hang-timeout ends only a process that is stuck in HIP");
    let mut running: Vec<&Report> = reports.iter().filter(|it| it.ending == Ending::Running).collect();
    running.sort_by_key(|report| report.in_flight.is_empty());
    finding.details.extend(running.iter().take(LISTED).map(|report| work_in_flight(report)));
    if running.len() > LISTED {
        finding.details.push(format!("and {}", quantity((running.len() - LISTED) as u64, "more process")));
    }
    if let Some((report, oldest)) =
        running.first().and_then(|report| Some((report, report.in_flight.first()?)))
    {
        finding.place = Place {
            kernel: Some(oldest.kernel.clone()),
            dispatch_id: Some(oldest.dispatch_id),
            queue: Some(oldest.queue),
            gpu: oldest.gpu,
            region: oldest.region.clone(),
            in_flight: report.in_flight.iter().map(|dispatch| dispatch.dispatch_id).collect(),
            source: Some(job::label(&report.process)),
            ..Place::default()
        };
    }
    finding.place.test = running.iter().find_map(|report| running_test(report)).map(str::to_owned);
    finding
}

fn running_test(report: &Report) -> Option<&str> {
    report.findings.iter().filter(|it| it.rule == rules::INCOMPLETE).find_map(|it| it.place.test.as_deref())
}

/// Adds what the processes said as they were ended: where their threads were blocked, and what they had launched.
pub fn with_stacks(mut finding: Finding, reports: &[Report]) -> Finding {
    let cut_short = reports.iter().filter_map(|report| {
        let own = report.findings.iter().find(|it| it.rule == rules::INCOMPLETE && !it.related.is_empty())?;
        Some((job::label(&report.process), own))
    });
    for (process, own) in cut_short.take(LISTED) {
        let place = &mut finding.place;
        if place.source.as_ref().is_none_or(|source| *source == process) {
            let test = own.place.test.clone().or(place.test.take());
            *place = Place { source: Some(process.clone()), test, ..own.place.clone() };
        }
        let named =
            |related: &Related| Related { label: format!("{process}: {}", related.label), ..related.clone() };
        finding.related.extend(own.related.iter().map(named));
    }
    finding
}

fn work_in_flight(report: &Report) -> String {
    let test = running_test(report).map(|test| format!(", in {test}"));
    let process = job::label(&report.process) + &test.unwrap_or_default();
    let Some(oldest) = report.in_flight.first() else {
        return format!(
            "{process}: nothing in flight, {} completed",
            quantity(report.totals.completed, "dispatch")
        );
    };
    let count =
        report.totals.enqueued.saturating_sub(report.totals.completed).max(report.in_flight.len() as u64);
    let region = oldest.region.as_ref().map(|name| format!(", launched in region \"{}\"", short_name(name)));
    format!(
        "{process}: {count} in flight, oldest is dispatch {} {} on queue {}{}",
        oldest.dispatch_id,
        short_name(&oldest.kernel),
        oldest.queue,
        region.unwrap_or_default()
    )
}

pub fn with_unkillable(finding: Finding, pids: &[u32]) -> Finding {
    let line = |pid| format!("pid {pid} outlasted SIGKILL; it may be stuck in the GPU driver");
    pids.iter().take(LISTED).map(line).fold(finding, Finding::detail)
}

/// Says why the report of a process that outlived the command is not final.
pub fn note_left_running(report: &mut Report) {
    for finding in report.findings.iter_mut().filter(|finding| finding.rule == rules::INCOMPLETE) {
        finding.message = "the command ended and left this process running".to_owned();
        finding.help = Some("make the command `wait` for the processes that it starts".to_owned());
    }
}

/// The guard's libraries can be in a cache or a temporary folder. Processes that start once they are gone go unseen.
pub fn library_removed(variables: &[(String, OsString)]) -> Option<Finding> {
    let lists = variables.iter().filter(|(name, _)| name == "ROCP_TOOL_LIBRARIES" || name == "LD_PRELOAD");
    let is_ours = |path: &PathBuf| path.ends_with(library::FILE_NAME) || path.ends_with(library::SHIM_NAME);
    let path =
        lists.flat_map(|(_, list)| env::split_paths(list)).filter(is_ours).find(|path| !path.exists())?;
    let finding =
        Finding::new(rules::INCOMPLETE, format!("{} was removed while the job ran", path.display()));
    Some(finding.help("set XDG_CACHE_HOME and TMPDIR to folders that the command does not clean"))
}

/// The descendants that outlived the command and have not loaded the guard. They may yet, or may be daemons.
pub fn left_running(pids: &[u32]) -> Option<Finding> {
    let names: Vec<_> =
        pids.iter().filter_map(|&pid| Some(format!("{} (pid {pid})", procfs::name(pid)?))).collect();
    let message = format!("the command left {} running", quantity(names.len() as u64, "process"));
    let finding = Finding::new(rules::LEFT_RUNNING, message)
        .detail(names[..names.len().min(LISTED)].join(", "))
        .help("GPU work that they do from now on is not judged; make the command `wait` for them");
    (!names.is_empty()).then_some(finding)
}

/// `attempts` ends with the one that passed.
pub fn flaky(attempts: &[Attempt]) -> Finding {
    let failed = &attempts[..attempts.len() - 1];
    let message = format!("passed only after {}", quantity(failed.len() as u64, "failed attempt"));
    failed.iter().take(LISTED).map(Attempt::line).fold(Finding::new(rules::FLAKY, message), Finding::detail)
}

pub fn interrupted(signal: i32, attempts: usize) -> Finding {
    let done = quantity(attempts as u64, "whole attempt");
    Finding::new(
        rules::INCOMPLETE,
        format!("the stress run was stopped by {} after {done}", signals::name(signal)),
    )
}
