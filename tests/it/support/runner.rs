//! Runs the tests as Rust's own harness does, but lets a test find out as it runs that it must be ignored.

use std::cell::RefCell;
use std::process::ExitCode;
use std::{env, thread};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

/// If this variable is not empty, a test that cannot run fails.
pub const NO_SKIPS: &str = "NO_SKIPS";

/// What `#[test]` registers.
pub struct Test {
    pub module: &'static str,
    pub name: &'static str,
    pub run: fn(),
    pub is_ignored: bool,
}

inventory::collect!(Test);

thread_local! {
    static SKIP_REASON: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Marks the calling test as ignored, unless it goes on to fail. Call it on the test's own thread.
pub fn skip(reason: &str) {
    SKIP_REASON.set(Some(reason.to_owned()));
}

pub fn run_tests() -> ExitCode {
    let mut trials: Vec<_> = inventory::iter::<Test>.into_iter().map(trial).collect();
    trials.sort_by(|first, second| first.name().cmp(second.name()));
    let (arguments, filters) = read_arguments();
    let matches =
        |name: &str, filter: &str| if arguments.exact { name == filter } else { name.contains(filter) };
    trials.retain(|trial| filters.is_empty() || filters.iter().any(|filter| matches(trial.name(), filter)));
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// The options and the filters. libtest-mimic takes only one filter, where Rust's harness takes many.
fn read_arguments() -> (Arguments, Vec<String>) {
    const TAKE_A_VALUE: [&str; 6] = ["--color", "--format", "--logfile", "--skip", "--test-threads", "-Z"];
    let (mut options, mut filters) = (Vec::<String>::new(), Vec::new());
    for argument in env::args() {
        let is_value = options.last().is_none_or(|option| TAKE_A_VALUE.contains(&option.as_str()));
        if is_value || argument.starts_with('-') { &mut options } else { &mut filters }.push(argument);
    }
    (Arguments::from_iter(options), filters)
}

fn trial(test: &'static Test) -> Trial {
    let path = format!("{}::{}", test.module, test.name);
    let (_crate, name) = path.split_once("::").unwrap();
    let thread = thread::Builder::new().name(name.to_owned());
    Trial::ignorable_test(name, move || run_on(thread, test.run)).with_ignored_flag(test.is_ignored)
}

fn run_on(thread: thread::Builder, test: fn()) -> Result<Completion, Failed> {
    let running = thread.spawn(move || {
        test();
        SKIP_REASON.take()
    })?;
    match running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
        None => Ok(Completion::Completed),
        Some(reason) if env::var_os(NO_SKIPS).is_some_and(|value| !value.is_empty()) => {
            Err(format!("it cannot run, and {NO_SKIPS} is set: {reason}").into())
        }
        Some(reason) => Ok(Completion::ignored_with(reason)),
    }
}
