//! `region-unbalanced`: each range that opens closes once.

use super::{Check, Findings, Moment};
use crate::event::Evidence;
use crate::report::{Ending, Finding, History, Place, Rule, RuleId, Severity};
use crate::state::{Entry, Left, State};

pub const REGION_UNBALANCED: Rule = Rule {
    id: RuleId("region-unbalanced"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Ranges, Evidence::Process],
    history: History::NoLoss,
    text: "\
A ROCTx range was closed without being open, or was still open when its thread or the process ended. An early return or
an exception often skips a `roctxRangePop`.",
};

#[derive(Default)]
pub struct UnbalancedRegions;

impl UnbalancedRegions {
    pub const RULES: &[Rule] = &[REGION_UNBALANCED];
}

impl Check for UnbalancedRegions {
    fn examined(&self, _: RuleId, state: &State) -> Option<u64> {
        Some(state.regions.ranges)
    }

    fn on_region_left(&mut self, left: &Left, state: &State, findings: &mut Findings) {
        match *left {
            Left::Unclosed(ref entry) => never_closed(entry, state, findings),
            // A guard that joined late did not see the range begin.
            Left::NeverOpened(thread, call) if state.source.saw_the_start() => {
                findings.raise(REGION_UNBALANCED, ("unopened", call), || {
                    Finding::new(REGION_UNBALANCED, format!("{call} closed a range that was not open"))
                        .detail(format!("called by {}", state.threads.describe(thread)))
                        .help("a push is popped once, by the thread that made it; roctxRangeStart works across threads")
                        .at(Place { call: Some(call.to_owned()), thread: Some(thread.0), ..state.here() })
                });
            }
            _ => {}
        }
    }

    fn conclude(&self, moment: Moment, state: &State, findings: &mut Findings) {
        if matches!(moment, Moment::End(ending) if ending != Ending::Detached) {
            for entry in state.regions.open() {
                never_closed(entry, state, findings);
            }
        }
    }
}

fn never_closed(entry: &Entry, state: &State, findings: &mut Findings) {
    let name = state.regions.name_of(entry);
    findings.raise(REGION_UNBALANCED, name, || {
        Finding::new(REGION_UNBALANCED, format!("range \"{name}\" was opened and never closed"))
            .detail(format!("opened by {}", state.threads.describe(entry.thread)))
            .help("an early return, an exception or an exit may have skipped its end")
            .at(Place { region: Some(name.to_string()), thread: Some(entry.thread.0), ..state.here() })
    });
}
