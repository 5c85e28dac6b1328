//! `region-unbalanced`: each range that opens closes once.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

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
