//! `error-left-set`: the error of a call that fails is cleared before other work can take the blame.

use rustc_hash::FxHashMap;

use super::{Check, Findings, Moment, ScopeId};
use crate::event::{Event, Evidence, GraphOp, HipStatus, Op, Role, ThreadId};
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::sorted::sorted_by_key;
use crate::state::{Call, Site, State};

pub const ERROR_LEFT_SET: Rule = Rule {
    id: RuleId("error-left-set"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::NoLoss,
    text: "\
A HIP call failed, and its error was never cleared, or was read only after a later launch, copy or fill. Since ROCm 7.0
an error stays set on its thread until `hipGetLastError` reads it, whatever succeeds in between. So either the failure went
unnoticed, or the check after an innocent launch takes the blame. The finding gives the call that failed, and the later
work and the read.

    if (hipMalloc(&p, big) != hipSuccess) { hipMalloc(&p, small); }                       // wrong
    if (hipMalloc(&p, big) != hipSuccess) { hipGetLastError(); hipMalloc(&p, small); }    // right

An error is due at the end of its thread, of its scope and of the program, and at a checkpoint. A failed question, such as
`hipPointerGetAttribute` of host memory, is reported only if it surfaces after later work. Not reported are \"not ready\",
a search for a kernel through modules, as rocBLAS makes, and failures that another rule explains.

It cannot see whether the program looked at the status that the call returned.",
};

#[derive(Clone, Copy)]
struct FailedCall {
    site: Site,
    status: HipStatus,
    /// Counts the failures of the process.
    number: u64,
}

/// A thread's failures since it last cleared its error.
#[derive(Default)]
struct Uncleared {
    /// The first that matters even if nothing reads it. Later ones often follow from it.
    first: Option<FailedCall>,
    /// The one that `hipGetLastError` would give, unless it needs no finding.
    last: Option<FailedCall>,
    /// The latest launch, copy or fill after the last failure.
    later_work: Option<Site>,
}

#[derive(Default)]
pub struct ErrorsLeftSet {
    threads: FxHashMap<ThreadId, Uncleared>,
    failures: u64,
    scopes: Vec<OpenScope>,
}

struct OpenScope {
    id: ScopeId,
    thread: ThreadId,
    failures_before: u64,
}

impl Check for ErrorsLeftSet {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.failures)
    }

    #[inline]
    fn after_call(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        if call.hip.status.is_failure() || !self.threads.is_empty() {
            self.follow(call, state, findings);
        }
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        match *event {
            Event::ThreadEnded { thread } => {
                if let Some(first) = self.threads.remove(&thread).and_then(|uncleared| uncleared.first) {
                    first.raise_never_cleared(state, findings);
                }
            }
            Event::Dropped(_) => self.threads.clear(),
            _ => {}
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        // A thread that has done nothing since may be about to clear its error.
        let is_due = |uncleared: &&Uncleared| !moment.interrupts_threads() || uncleared.later_work.is_some();
        let due = self.threads.values().filter(is_due).filter_map(|uncleared| uncleared.first);
        for first in sorted_by_key(due, |first| first.number) {
            first.raise_never_cleared(state, findings);
        }
    }
}

impl ErrorsLeftSet {
    pub const RULES: &[Rule] = &[ERROR_LEFT_SET];

    pub fn open_scope(&mut self, id: ScopeId, thread: ThreadId) {
        self.scopes.push(OpenScope { id, thread, failures_before: self.failures });
    }

    /// Only the scope's own thread must have cleared its error. Another may be just about to.
    pub fn end_scope(&mut self, id: ScopeId, state: &State, findings: &mut Findings) {
        if let Some(place) = self.scopes.iter().rposition(|scope| scope.id == id) {
            let OpenScope { thread, failures_before, .. } = self.scopes.remove(place);
            self.report(
                |first| first.site.thread == thread && first.number > failures_before,
                state,
                findings,
            );
        }
    }

    pub fn end_interval(&mut self, state: &State, findings: &mut Findings) {
        self.report(|_| true, state, findings);
    }

    /// Reports the errors that are still set and are due, and forgets them.
    fn report(&mut self, is_due: impl Fn(&FailedCall) -> bool, state: &State, findings: &mut Findings) {
        let due = self.threads.values().filter_map(|uncleared| uncleared.first).filter(is_due);
        for first in sorted_by_key(due, |first| first.number) {
            self.threads.remove(&first.site.thread);
            first.raise_never_cleared(state, findings);
        }
    }

    fn follow(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        let (site, status) = (call.site(), call.hip.status);
        match call.hip.op {
            Op::ReadLastError { clears } => {
                let Some(&Uncleared { last, later_work, .. }) = self.threads.get(&site.thread) else {
                    return;
                };
                let surfaced = last.filter(|last| last.status == status).zip(later_work);
                if let Some((last, work)) = surfaced {
                    last.raise_surfaced(work, site, state, findings);
                }
                if clears || surfaced.is_some() {
                    self.threads.remove(&site.thread);
                }
            }
            _ if status.is_failure() => {
                self.failures += 1;
                let failed = FailedCall { site, status, number: self.failures };
                let last = Some(failed).filter(|_| !findings.is_call_reported && !failed.is_exempt(state));
                let uncleared = self.threads.entry(site.thread).or_default();
                let first = uncleared.first.or(last.filter(|last| !last.is_probe()));
                *uncleared = Uncleared { first, last, later_work: None };
            }
            Op::Launch(_)
            | Op::Copy(_)
            | Op::Fill { .. }
            | Op::Several { .. }
            | Op::Graph(GraphOp::Replay { .. }) => {
                if let Some(uncleared) = self.threads.get_mut(&site.thread) {
                    uncleared.later_work = Some(site);
                }
            }
            _ => {}
        }
    }
}

impl FailedCall {
    /// Whether it is another rule's, or is normal whenever it is read.
    fn is_exempt(&self, state: &State) -> bool {
        const DEINITIALIZED: HipStatus = HipStatus(4);
        const NOT_FOUND: HipStatus = HipStatus(500);
        let function = self.site.function;
        function.role.is_launch()
            || self.status.is_about_capture()
            || state.faulted
            || self.status == DEINITIALIZED
            || (self.status == NOT_FOUND && function.name.starts_with("hipModuleGet"))
    }

    /// Whether the failure is an answer, which does no harm unless a later check finds it.
    fn is_probe(&self) -> bool {
        // No device, no binary for this GPU, no such file, already enabled, already registered, graph not updated.
        matches!(self.status.0, 100 | 209 | 301 | 704 | 712 | 910)
            || (self.site.function.role == Role::Other && self.site.function.name.contains("Get"))
    }

    fn raise_never_cleared(&self, state: &State, findings: &mut Findings) {
        let subject = (self.site.function.name, self.status);
        findings.raise_at(ERROR_LEFT_SET, subject, self.site.stack, state, || {
            self.describe("the error was never cleared", state)
        });
    }

    fn raise_surfaced(&self, work: Site, read: Site, state: &State, findings: &mut Findings) {
        let subject = (self.site.function.name, self.status, read.stack);
        findings.raise_at(ERROR_LEFT_SET, subject, self.site.stack, state, || {
            self.describe(&format!("a later {} took the blame", work.function.name), state)
                .related(state.related("later work", work))
                .related(state.related("read", read))
        });
    }

    fn describe(&self, outcome: &str, state: &State) -> Finding {
        let message = format!("{} returned {}, and {outcome}", self.site.function.name, self.status);
        Finding::new(ERROR_LEFT_SET, message)
            .detail(format!("called by {}", state.threads.describe(self.site.thread)))
            .help("check the call's status; if it may fail, call hipGetLastError right after it")
            .at(state.place_of_site(self.site))
    }
}
