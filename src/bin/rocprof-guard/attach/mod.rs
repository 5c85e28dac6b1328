//! `rocprof-guard attach PID`.

pub mod rocattach;
mod target;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rocattach::Rocattach;
use rocprof_guard::config::variable_name;
use rocprof_guard::job::{self, Folder, Summary};
use rocprof_guard::report::text::printable;
use rocprof_guard::report::{Finding, Verdict};
use rocprof_guard::rules;
use target::Target;

use crate::failure::{Context, Failure};
use crate::flags::{RuleFlags, Setup, positive_duration};
use crate::outcome::{self, Files};
use crate::output::Output;
use crate::rocm::{Origin, Rocm, WHERE_TO_GET_IT};
use crate::scratch::Scratch;
use crate::signals::Signals;
use crate::{console, library, procfs};

/// How often to look whether the target is still there.
const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// A process that was started with ROCP_TOOL_ATTACH=1
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    pid: u32,
    /// How long to watch [default: until Ctrl-C, or the process ends]
    #[arg(long, short, value_name = "DURATION", value_parser = positive_duration)]
    duration: Option<Duration>,
    /// Exit 77, which test runners take for a skip, if ptrace is not permitted
    #[arg(long)]
    skip_if_denied: bool,
    /// Write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The ROCm to use [default: the one that the process uses]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    rocm_path: Option<PathBuf>,
    #[command(flatten)]
    flags: RuleFlags,
}

pub fn run(args: Args) -> Result<i32, Failure> {
    let scratch = Scratch::default();
    let setup = args.flags.load(&scratch)?;
    let signals = Signals::block()?;
    let target = Target::inspect(args.pid, args.skip_if_denied)?;
    let rocm = rocm_of(&target, &args)?;

    let name = target.name();
    let pending = Summary::pending(&name);
    let output = open_output(&setup, &target, &pending, &scratch)?;
    let files = Files {
        output: output.kept(),
        junit: args.junit.as_deref(),
        sarif: None,
        rules_file: None,
        suite: &name,
    };
    outcome::replace_stale_results(&pending, files);

    let sdk = begin(&setup, &target, &rocm, &output)
        .inspect_err(|failure| _ = outcome::store_failure(&pending, rules::NOT_LOADED, failure, files))?;
    let until = args.duration.map_or("until Ctrl-C".to_owned(), |time| format!("for {time:?}"));
    console::note(printable(&format!("watching {name} (pid {}) {until}", target.pid)));
    watch(&target, args.duration, &signals);
    let detached = if procfs::is_alive(target.pid) { sdk.detach(target.pid) } else { Ok(()) };

    output.remove_torn_exports().into_iter().for_each(console::say);
    let mut summary = judge(output.read(), detached.err().filter(|_| procfs::is_alive(target.pid)), &setup);
    summary.command = Some(name.clone());
    Ok(outcome::deliver(&summary, files))
}

fn begin(setup: &Setup, target: &Target, rocm: &Rocm, output: &Output) -> Result<Rocattach, Failure> {
    export_variables(setup, target, output)?;
    let sdk = Rocattach::load(rocm)?;
    let attached = sdk.attach(target.pid).context(format_args!("cannot attach to process {}", target.pid));
    attached.map(|()| sdk).map_err(|failure| failure.status(Verdict::Inconclusive.exit_status()))
}

/// All parts must come from one release, so the target's own outranks what the environment names.
fn rocm_of(target: &Target, args: &Args) -> Result<Rocm, Failure> {
    let mapped = target.library("librocprofiler-").and_then(|path| Rocm::at(path.parent()?, Origin::Target));
    let own = mapped.filter(|_| args.rocm_path.is_none());
    let found = own.map_or_else(|| Rocm::find(args.rocm_path.as_deref(), None), |rocm| Ok(Some(rocm)))?;
    found.ok_or_else(|| Failure::new("no ROCm with rocprofiler-sdk was found").help(WHERE_TO_GET_IT))
}

fn open_output(
    setup: &Setup,
    target: &Target,
    pending: &Summary,
    scratch: &Scratch,
) -> Result<Output, Failure> {
    let wanted = setup.rules.settings.output.as_deref();
    let is_new = wanted.is_none_or(|dir| !dir.exists());
    let output = Output::open(wanted, None, pending, scratch)?;
    if is_new || output.kept().is_none() {
        target.give(output.path())?;
    }
    scratch.made().map_or(Ok(()), |folder| target.give(folder))?;
    Ok(output)
}

/// The attach library copies this process's `ROCP*` variables into the target.
fn export_variables(setup: &Setup, target: &Target, output: &Output) -> Result<(), Failure> {
    let guard = library::locate()?;
    let files = [Some(guard.as_path()), Some(output.path()), setup.rules_file.as_deref()];
    files.into_iter().flatten().try_for_each(|path| target.check_access(path))?;
    let own: [(String, OsString); 2] = [
        ("ROCPROF_ATTACH_TOOL_LIBRARY".into(), guard.into()),
        (variable_name("output"), output.path().into()),
    ];
    // They stay in the target, so each setting is given, to replace that of an earlier attach.
    for (name, value) in setup.rules.variables().iter().chain(&setup.variables).chain(&own) {
        // SAFETY: this process has no other thread yet.
        unsafe { env::set_var(name, value) };
    }
    Ok(())
}

fn watch(target: &Target, duration: Option<Duration>, signals: &Signals) {
    let deadline = duration.map(|time| Instant::now() + time);
    while procfs::is_alive(target.pid) && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let next = Instant::now() + POLL;
        if signals.sleep(deadline.map_or(next, |deadline| deadline.min(next))).is_some() {
            return;
        }
    }
}

fn judge(folder: Folder, detach_error: Option<String>, setup: &Setup) -> Summary {
    let Folder { mut reports, problems: mut extra } = folder;
    if reports.is_empty() && extra.is_empty() {
        let finding = Finding::new(rules::NOT_LOADED, "the SDK attached, but the guard left no report");
        extra.push(finding.help("see the process's own stderr; it must have started HIP before the attach"));
    }
    extra
        .extend(detach_error.map(|cause| Finding::new(rules::INCOMPLETE, format!("cannot detach: {cause}"))));
    let baseline = job::merge_baselines(job::take_baselines(&mut reports));
    let mut summary = job::merge(reports, extra);
    summary.leave_out_other_ranks();
    outcome::save_baseline(&setup.rules, &baseline, &mut summary);
    summary
}
