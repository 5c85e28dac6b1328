//! `invalid-handle`: no stream, event or graph is used after its destruction.

use super::{Check, Findings};
use crate::event::{Awaited, Event, Evidence, GraphOp, Handle, Op, StreamHandle, ThreadId};
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::{Call, Made, Resource, Site, State};

pub const INVALID_HANDLE: Rule = Rule {
    id: RuleId("invalid-handle"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::NoLoss,
    text: "\
A stream, event, graph or instantiated graph was used or destroyed after its destruction. The finding gives that call,
and where the handle was created and destroyed. HIP may ignore such a call, refuse it or die of SIGSEGV in it, so the
finding is written before HIP gets the call.

    hipEventDestroy(done); hipEventRecord(done, stream);    // wrong
    hipEventRecord(done, stream); hipEventDestroy(done);    // right

It cannot see a stale handle whose value HIP has given out again, one that `hipDeviceReset` destroyed, or one from before
the last 16,384 destructions. In a program that destroys thousands, HIP can crash on an old one before it is reported.",
};

#[derive(Default)]
pub struct InvalidHandles {
    uses: u64,
    /// The threads whose call in progress was reported before HIP got it.
    reported_early: Vec<ThreadId>,
}

impl Check for InvalidHandles {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.uses)
    }

    #[inline]
    fn on_call(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        if !self.reported_early.is_empty() && self.was_reported(call, findings) {
            return;
        }
        self.check_stream(call.hip.stream, call, state, findings);
        if !matches!(call.hip.op, Op::Launch(_)) {
            self.check_op(&call.hip.op, call, state, findings);
        }
    }

    fn on_event(&mut self, event: &Event, state: &State, findings: &mut Findings) {
        let Event::AboutToUse { function, thread, stack, handle } = *event else { return };
        if let Some((handle, made)) =
            state.handles.latest(handle).filter(|(_, made)| made.destroyed.is_some())
        {
            raise(Site { function, thread, stack }, handle, made, state, findings);
            if !self.reported_early.contains(&thread) {
                self.reported_early.push(thread);
            }
        }
    }
}

impl InvalidHandles {
    pub const RULES: &[Rule] = &[INVALID_HANDLE];

    #[cold]
    fn was_reported(&mut self, call: &Call<'_>, findings: &mut Findings) -> bool {
        let was_reported =
            self.reported_early.extract_if(.., |thread| *thread == call.hip.thread).count() > 0;
        findings.is_call_reported |= was_reported;
        was_reported
    }

    fn check_op(&mut self, op: &Op, call: &Call<'_>, state: &State, findings: &mut Findings) {
        let mut check = |handle| self.check(handle, call, state, findings);
        match *op {
            // The stream is the call's own.
            Op::Destroy(Handle::Stream(stream)) if stream == call.hip.stream => {}
            Op::Destroy(handle) => check(handle),
            Op::Record { event }
            | Op::WaitEvent { event }
            | Op::Wait(Awaited::Event(event))
            | Op::Query(Awaited::Event(event)) => check(Handle::Event(event)),
            Op::Graph(ref op) => match *op {
                GraphOp::Clone { original: graph, .. }
                | GraphOp::BeginCapture { into: graph }
                | GraphOp::Child { graph }
                | GraphOp::NameNodes { graph, .. }
                | GraphOp::Instantiate { graph, .. } => check(Handle::Graph(graph)),
                GraphOp::Replay { exec } | GraphOp::EnableNode { exec, .. } => check(Handle::Exec(exec)),
                GraphOp::Update { exec, graph } => {
                    check(Handle::Exec(exec));
                    check(Handle::Graph(graph));
                }
                GraphOp::AddNode { graph, ref work, .. } => {
                    check(Handle::Graph(graph));
                    self.check_op(work, call, state, findings);
                }
                GraphOp::SetNode { exec, ref work, .. } => {
                    if let Some(exec) = exec {
                        check(Handle::Exec(exec));
                    }
                    self.check_op(work, call, state, findings);
                }
                _ => {}
            },
            Op::Several { ref parts, .. } => {
                for (stream, op) in parts {
                    if *stream != call.hip.stream {
                        self.check_stream(*stream, call, state, findings);
                    }
                    self.check_op(op, call, state, findings);
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn check_stream(
        &mut self,
        stream: StreamHandle,
        call: &Call<'_>,
        state: &State,
        findings: &mut Findings,
    ) {
        if stream != StreamHandle::NULL {
            self.check(Handle::Stream(stream), call, state, findings);
        }
    }

    #[inline]
    fn check(&mut self, handle: Handle, call: &Call<'_>, state: &State, findings: &mut Findings) {
        let Some(made) = state.handles.get(handle) else { return };
        self.uses += 1;
        if made.destroyed.is_some() && !made.is_after(call.hip.epoch) {
            raise(call.site(), handle, made, state, findings);
        }
    }
}

#[cold]
fn raise(site: Site, handle: Handle, made: &Made, state: &State, findings: &mut Findings) {
    let Some(destroyed) = made.destroyed else { return };
    let (call, (resource, value)) = (site.function.name, Resource::of(handle));
    findings.raise_at(INVALID_HANDLE, (call, resource, destroyed.stack), site.stack, state, || {
        let message =
            format!("{call} was given the {} {value:#x}, which has been destroyed", resource.noun());
        Finding::new(INVALID_HANDLE, message)
            .related(state.related("destroyed", destroyed))
            .related(state.related("created", made.site))
            .help("destroy it once, after its last use; look for a copy of the object that owns it")
            .at(state.place_of_site(site))
    });
}
