//! `launch-failed`: HIP accepts each launch.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const LAUNCH_FAILED: Rule = Rule {
    id: RuleId("launch-failed"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::LaunchCalls],
    history: History::Any,
    text: "\
A HIP launch call returned an error, so its kernel did not run. A block that is too large or a grid of size 0 is the
usual cause. A `<<<...>>>` launch reports this only through `hipGetLastError`.

It is only a warning, since some libraries try a launch and fall back.",
};
