//! A contract around one block of code.

use std::ptr;
use std::time::Duration;

use super::problem::{Problem, Result};
use super::{DEFAULT_WAIT, session};
use crate::config::Contract;
use crate::live::{self, Guard};
use crate::report::text::PREFIX;
use crate::report::{Outcome, account};
use crate::rules::ScopeId;

/// A scope that could not be opened keeps the reason as its verdict, so that the failure cannot be overlooked.
pub struct Scope(Result<Open>);

struct Open {
    guard: &'static Guard,
    id: ScopeId,
    /// Whether the contract bounds what is known only once a kernel has completed.
    needs_completions: bool,
    needs_gpu: bool,
}

/// Who gets a scope's findings.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    Caller,
    /// The report of the process, as well as the caller.
    Process,
}

impl Scope {
    pub fn open(contract: Result<&str>, name: &str) -> Self {
        Self(contract.and_then(|contract| Open::new(contract, name)))
    }

    /// Whether it is judging anything now.
    pub fn state(&self) -> Result {
        self.0.as_ref().map_err(Problem::clone).and_then(|_| session::require_active())
    }

    /// Gives the verdict to the caller alone.
    pub fn close(self, wait: Duration) -> Result<Outcome> {
        self.0?.judge(wait, Audience::Caller)
    }

    /// Makes the verdict, or the lack of one, count in that of the process.
    pub fn release(self) -> Result<Outcome> {
        let judged = self.0.and_then(|open| open.judge(DEFAULT_WAIT, Audience::Process));
        if let Err(problem) = &judged {
            session::guard_for_setup()?.with_checker(|checker| checker.add(problem.to_finding()));
        }
        judged
    }
}

impl Open {
    fn new(contract: &str, name: &str) -> Result<Self> {
        let contract = Contract::parse(contract, name)?;
        let needs_completions = contract.max_kernel_time.is_some() || !contract.counters.is_empty();
        let needs_gpu = !bounds_only_calls(&contract);
        let guard = session::guard_for_setup()?;
        let id = guard.open_scope(name, vec![contract]).ok_or_else(session::checker_is_gone)?;
        Ok(Self { guard, id, needs_completions, needs_gpu })
    }

    fn judge(self, wait: Duration, audience: Audience) -> Result<Outcome> {
        // A forked child must not touch its parent's guard, whose lock it may have inherited as taken.
        if !live::guard().is_some_and(|guard| ptr::eq(guard, self.guard)) {
            return Err(Problem::not_active("the scope was opened before this process was forked"));
        }
        self.guard.check_red_zones(wait);
        self.guard.end_scope(self.id);
        if self.needs_completions {
            self.guard.settle(wait);
        }
        let outcome =
            self.guard.with_checker(|checker| checker.take_scope(self.id, audience == Audience::Process));
        if self.needs_gpu {
            session::observing_guard()?;
        }
        if let Some(account) = outcome.as_ref().and_then(|outcome| outcome.account.as_ref()) {
            live::say(account::text(std::slice::from_ref(account)).trim_start_matches(PREFIX).trim_start());
        }
        outcome.ok_or_else(session::checker_is_gone)
    }
}

/// Python's calls are seen with no GPU at all.
fn bounds_only_calls(contract: &Contract) -> bool {
    !contract.calls.is_empty()
        && contract.launches.is_empty()
        && contract.total_launches.is_unbounded()
        && contract.budgets.is_empty()
        && !contract.no_leaks
        && !contract.judges_each_kernel()
}
