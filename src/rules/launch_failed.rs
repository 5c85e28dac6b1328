//! `launch-failed`: HIP accepts each launch.

use super::{Check, Findings, Moment};
use crate::event::{Event, Evidence, HipStatus, KernelArguments, Op, Source};
use crate::report::{Finding, History, Place, Rule, RuleId, Severity};
use crate::state::{Call, KernelIndex, Site, State};

pub const LAUNCH_FAILED: Rule = Rule {
    id: RuleId("launch-failed"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::LaunchCalls],
    history: History::Any,
    text: "\
A HIP launch call returned an error, so its kernel did not run. A block that is too large or a grid of size 0 is the
usual cause. The finding gives the kernel, the geometry and the line.

It is only a warning where the program was told, since some libraries try a launch and fall back. A `<<<...>>>` launch
tells nothing but through `hipGetLastError`, so it is an error if the thread never reads that error. It is an error
inside a scope too, and inconclusive if no kernel of the program ran at all.",
};

/// Lines whose failed launches wait for their error to be read. With more, the oldest is taken never to be.
const MAX_UNREAD: usize = 256;

/// A launch that HIP refused.
#[derive(Clone)]
pub struct Failure {
    site: Site,
    status: HipStatus,
    kernel: KernelIndex,
    arguments: KernelArguments,
    count: u64,
}

#[derive(Default)]
pub struct FailedLaunches {
    unread: Vec<Failure>,
    failures: u64,
}

impl Check for FailedLaunches {
    fn examined(&self, _: RuleId, state: &State) -> Option<u64> {
        (state.source != Source::Files).then_some(state.launches.calls)
    }

    #[cold]
    fn on_failure(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        let (thread, status) = (call.hip.thread, call.hip.status);
        // A thread has one last error. Another takes its place, and then it can no longer be read.
        self.settle(|it| it.site.thread == thread && it.status != status, Severity::Error, state, findings);
        if matches!(call.hip.op, Op::ReadLastError { .. }) {
            self.settle(|it| it.site.thread == thread, Severity::Warning, state, findings);
        }

        // After a GPU fault HIP refuses every launch, and `gpu-fault` has named the cause.
        let Some(failure) = Failure::of(call, state).filter(|_| !state.faulted) else { return };
        self.failures += 1;
        let is_same = |other: &&mut Failure| {
            (other.site.thread, other.site.stack, other.kernel) == (thread, call.hip.stack, failure.kernel)
        };
        if !call.hip.hides_status {
            failure.raise(Severity::Warning, state, findings);
        } else if let Some(earlier) = self.unread.iter_mut().find(is_same) {
            earlier.count += 1;
        } else {
            if self.unread.len() == MAX_UNREAD {
                self.unread.remove(0).raise(Severity::Error, state, findings);
            }
            self.unread.push(failure);
        }
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        match *event {
            Event::ThreadEnded { thread } => {
                self.settle(|it| it.site.thread == thread, Severity::Error, state, findings)
            }
            // The call that read the error may be among the lost events.
            Event::Dropped(_) => self.settle(|_| true, Severity::Warning, state, findings),
            _ => {}
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        let severity = if moment.interrupts_threads() { Severity::Warning } else { Severity::Error };
        self.unread.iter().for_each(|failure| failure.raise(severity, state, findings));
        if matches!(moment, Moment::End(_))
            && self.failures > 0
            && state.launches.own == 0
            && !findings.has_error()
        {
            findings.raise(LAUNCH_FAILED, (), || {
                Finding::new(LAUNCH_FAILED, "every launch failed, so no kernel of the program ran")
                    .severity(Severity::Inconclusive)
                    .help("check that the program was built for this GPU, and its grid and block sizes")
            });
        }
    }
}

impl FailedLaunches {
    pub const RULES: &[Rule] = &[LAUNCH_FAILED];

    /// Reports the unread failures that `picks` chooses, and forgets them.
    fn settle(
        &mut self,
        picks: impl Fn(&Failure) -> bool,
        severity: Severity,
        state: &State,
        findings: &mut Findings,
    ) {
        for failure in self.unread.extract_if(.., |failure| picks(failure)) {
            failure.raise(severity, state, findings);
        }
    }
}

impl Failure {
    /// None if the call that failed is no launch.
    pub(super) fn of(call: &Call<'_>, state: &State) -> Option<Self> {
        let (kernel, arguments) = match &call.hip.op {
            _ if !call.hip.function.role.is_launch() => return None,
            Op::Launch(launch) => (state.kernels.index_of(launch.kernel), launch.arguments.clone()),
            _ => (KernelIndex::UNKNOWN, KernelArguments::Unread),
        };
        Some(Self { site: call.site(), status: call.hip.status, kernel, arguments, count: 1 })
    }

    pub(super) fn raise(&self, severity: Severity, state: &State, findings: &mut Findings) {
        let Self { site, status, .. } = *self;
        let call = site.function.name;
        let subject = (call, status, self.kernel, severity, site.stack);
        findings.raise_times(LAUNCH_FAILED, subject, self.count, || {
            let kernel = state.kernels.known_name(self.kernel);
            let name = kernel.as_deref().unwrap_or("its kernel");
            let message = format!("{call} returned {status}, so {name} did not run");
            let mut finding = Finding::new(LAUNCH_FAILED, message);
            if let KernelArguments::Refused(sizes) = self.arguments {
                let show = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
                let (grid, block, shared) = (show(sizes.grid), show(sizes.block), sizes.shared_bytes);
                finding =
                    finding.detail(format!("grid {grid}, block {block}, {shared} bytes of shared memory"));
            }
            finding
                .detail(format!("called by {}", state.threads.describe(site.thread)))
                .severity(severity)
                .help("check the grid and block sizes, and call hipGetLastError after each launch")
                .called_from(state.backtrace(site.stack))
                .at(Place { kernel, ..state.place_of_site(site) })
        });
    }
}
