//! `capture-broken`: names the first call that invalidated a stream capture.

use super::{Check, Findings};
use crate::event::{Evidence, GraphOp, Handle, HipStatus, Op, Role};
use crate::report::{Finding, History, Rule, RuleId, Severity};
use crate::state::{Call, Site, State, StreamId};

pub const CAPTURE_BROKEN: Rule = Rule {
    id: RuleId("capture-broken"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Calls],
    history: History::Any,
    text: "\
A call broke a stream capture, so no graph came of it. HIP blames each later call on the stream, and
`hipStreamEndCapture`. The finding names the first call, on whatever thread, and where the capture began. It also reports
a capture that was ended on the wrong stream or thread, or before a second stream had rejoined it.

    hipStreamBeginCapture(s, mode); hipMalloc(&p, n); step(p, s); hipStreamEndCapture(s, &graph);    // wrong
    hipMalloc(&p, n); hipStreamBeginCapture(s, mode); step(p, s); hipStreamEndCapture(s, &graph);    // right

It is a warning, since some programs try a capture and fall back. It cannot see work that HIP accepts and leaves out of
the graph, such as a launch on a stream that is not being captured.",
};

const INVALIDATED: HipStatus = HipStatus(901);

struct Capture {
    stream: StreamId,
    began: Site,
    /// The first call that failed during it with an error that is not about captures.
    suspect: Option<(Site, HipStatus)>,
    is_reported: bool,
}

#[derive(Default)]
pub struct BrokenCaptures {
    open: Vec<Capture>,
    captures: u64,
}

impl Check for BrokenCaptures {
    fn examined(&self, _: RuleId, _: &State) -> Option<u64> {
        Some(self.captures)
    }

    #[cold]
    fn on_failure(&mut self, call: &Call<'_>, state: &State, findings: &mut Findings) {
        let (site, status) = (call.site(), call.hip.status);
        // Asked about the null stream during a capture, these fail and break nothing.
        let only_asks =
            ["IsCapturing", "GetCaptureInfo"].iter().any(|part| site.function.name.contains(part));
        if only_asks || matches!(call.hip.op, Op::ReadLastError { .. }) {
            return;
        }
        let nearness =
            |capture: &&mut Capture| (capture.stream == call.stream, capture.began.thread == site.thread);
        let Some(capture) = self.open.iter_mut().max_by_key(nearness).filter(|it| !it.is_reported) else {
            return;
        };
        if !status.is_about_capture() {
            capture.suspect.get_or_insert((site, status));
            return;
        }
        let (site, status) = capture.suspect.filter(|_| status == INVALIDATED).unwrap_or((site, status));
        let (stream, began) = (capture.stream, capture.began);
        findings.raise_at(CAPTURE_BROKEN, (site.function.name, status), site.stack, state, || {
            describe(site, status, stream, state).related(state.related("capture begun", began))
        });
        // A call that is on no captured stream can break all captures at once.
        let is_hit = |capture: &&mut Capture| capture.stream == stream || !call.is_captured;
        self.open.iter_mut().filter(is_hit).for_each(|capture| capture.is_reported = true);
    }

    #[inline]
    fn after_call(&mut self, call: &Call<'_>, state: &State, _: &mut Findings) {
        match call.hip.op {
            Op::Graph(GraphOp::BeginCapture { .. }) if call.hip.status.is_success() => {
                self.captures += 1;
                self.open.push(Capture {
                    stream: call.stream,
                    began: call.site(),
                    suspect: None,
                    is_reported: false,
                });
            }
            Op::Graph(GraphOp::EndCapture { .. }) | Op::Destroy(Handle::Stream(_)) => {
                self.open.retain(|capture| state.streams[capture.stream].is_captured());
            }
            _ => {}
        }
    }
}

impl BrokenCaptures {
    pub const RULES: &[Rule] = &[CAPTURE_BROKEN];
}

fn describe(site: Site, status: HipStatus, stream: StreamId, state: &State) -> Finding {
    let (call, stream) = (site.function.name, &state.streams[stream]);
    let (verb, help) = match status.0 {
        901 => ("found broken", "look at the calls before it, on all threads: none of them failed"),
        904 => {
            ("could not end", "make the stream wait for an event from each stream that joined the capture")
        }
        _ if site.function.role == Role::EndCapture => {
            ("could not end", "end it on the stream and the thread that began it")
        }
        _ => {
            ("broke", "move the call out of the capture, or use its asynchronous form on the captured stream")
        }
    };
    Finding::new(CAPTURE_BROKEN, format!("{call} {verb} the capture of {stream}"))
        .detail(format!("it returned {status}, on {}", state.threads.describe(site.thread)))
        .help(help)
        .at(state.place_of_site(site))
}
