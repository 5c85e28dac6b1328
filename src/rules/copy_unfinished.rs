//! `copy-unfinished`: each DMA copy that begins also ends.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const COPY_UNFINISHED: Rule = Rule {
    id: RuleId("copy-unfinished"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[Evidence::Copies],
    history: History::NoLoss,
    text: "\
A DMA copy began and never ended. HIP redoes a copy that the DMA engine refuses as a kernel, and that looks the same.

It applies with `trace_copies = true`, which giving it a severity implies.",
};
