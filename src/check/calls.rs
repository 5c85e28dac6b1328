//! Takes a HIP call apart into its work: itself, the parts of a batch, or the nodes of a graph.

use super::{Checker, notify};
use crate::event::{Effect, Effects, Evidence, GraphId, GraphOp, HipCall, Op, Role};
use crate::state::{Act, Call, StreamId, Work};

impl Checker {
    pub(super) fn call(&mut self, hip: &HipCall) {
        let call = self.state.resolve(hip);
        self.observers.findings.is_call_reported = false;
        notify!(self.observers, on_call, &call, &self.state);
        match &hip.op {
            _ if hip.status.is_failure() => notify!(self.observers, on_failure, &call, &self.state),
            _ if !hip.status.is_success() => {}
            Op::Several { parts, .. } => {
                for (handle, op) in parts {
                    let stream = self.state.stream_of_part(&call, *handle);
                    self.submit(call, stream, op);
                    self.state.record_op(&Call { stream, ..call }, op);
                }
            }
            op => self.submit(call, call.stream, op),
        }
        if hip.function.role.is_launch() {
            let has_launched = hip.function.role == Role::Launch && !call.is_captured;
            self.state.launches.calls += u64::from(has_launched || !hip.status.is_success());
            self.state.end_launch_call(hip.thread, &mut self.observers.on_launch());
        }
        if !matches!(hip.op, Op::Launch(_)) {
            let act = self.state.act_of_call(&call);
            self.state.order_wait(&call, call.stream, &hip.op, &act);
            self.act(&act);
            self.state.record_call(&call);
        }
        notify!(self.observers, after_call, &call, &self.state);
    }

    #[inline]
    fn submit(&mut self, call: Call<'_>, stream: StreamId, op: &Op) {
        let work = Work { call, stream, op, node: None };
        match *op {
            _ if self.state.capture(&call, stream, op) => {}
            Op::Graph(GraphOp::Replay { exec }) => self.replay(exec, &work),
            _ if op.is_work() => self.work(&work),
            _ => {}
        }
    }

    fn replay(&mut self, exec: GraphId, replay: &Work<'_>) {
        let nodes = self.state.graphs.nodes_of(exec);
        self.state.launches.replays += 1;
        self.state.record_work(replay);
        self.state.order_replay_start(&nodes, replay.stream);
        nodes.visit(&mut |node| {
            if node.op.is_work() {
                let work = Work { op: &node.op, node: Some(node), ..*replay };
                self.work(&work);
                self.state.record_replayed_allocation(&work);
            }
        });
        self.state.order_replay_end(&nodes, replay.stream);
        if nodes.hides_kernels {
            self.state.pair_unknown_replay(replay.call.site(), &mut self.observers.on_launch());
        }
        if nodes.hides_effects && self.state.shows(Evidence::Calls) {
            let possible = !Effect::CodeLoad;
            self.act(&Act { possible, ..replay.call.act(Effects::empty()) });
        }
    }

    #[inline]
    fn work(&mut self, work: &Work<'_>) {
        self.state.record_work(work);
        notify!(self.observers, on_work, work, &self.state);
        if let Op::Launch(launch) = work.op {
            return self.state.pair_launch(work, launch, &mut self.observers.on_launch());
        }
        let act = self.state.act_of_work(work);
        self.state.order_wait(&work.call, work.stream, work.op, &act);
        self.act(&act);
    }

    pub(super) fn act(&mut self, act: &Act<'_>) {
        if !act.effects.is_empty() || !act.possible.is_empty() {
            let is_autograd = self.state.threads.is_autograd(act.thread);
            if !act.is_repeat {
                self.state.functions.tree.acted(act.thread, is_autograd, act.effects);
            }
            self.observers.accounts.on_act(act, &self.state);
            notify!(self.observers, on_act, act, &self.state);
        }
    }
}
