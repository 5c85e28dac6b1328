//! The rules that keep a run that showed nothing from passing.

use crate::event::Evidence;
use crate::report::{History, Rule, RuleId, Severity};

pub const NO_GPU_WORK: Rule = Rule {
    id: RuleId("no-gpu-work"),
    severity: Severity::Inconclusive,
    is_adjustable: false,
    needs: &[],
    history: History::Any,
    text: "\
The guard saw no GPU work. The job may have skipped its tests, found no GPU or fallen back to the CPU.

A single process with no GPU work keeps its own exit status, unless `require_gpu_work` is set. `run`, `check` and `merge`
exit 87 when no process did any.",
};

pub const NOT_LOADED: Rule = Rule {
    id: RuleId("not-loaded"),
    severity: Severity::Inconclusive,
    is_adjustable: false,
    needs: &[],
    history: History::Any,
    text: "\
No process loaded the guard, so none left a report. The command may not use HIP, its HIP may be built without profiler
support, or a launcher or container may have dropped the environment. `rocprof-guard doctor` checks the installation.",
};

pub const INCOMPLETE: Rule = Rule {
    id: RuleId("incomplete"),
    severity: Severity::Inconclusive,
    is_adjustable: false,
    needs: &[],
    history: History::Any,
    text: "\
A process has no final report, because it was killed, crashed or is still running. What it found until then is kept, with
the dispatches that were in flight.",
};

pub const EVENTS_DROPPED: Rule = Rule {
    id: RuleId("events-dropped"),
    severity: Severity::Inconclusive,
    is_adjustable: false,
    needs: &[],
    history: History::Any,
    text: "\
The guard's queue was full and its thread made no progress for a second, so events were dropped to let the program go
on. Give the process more CPU time. `totals.dropped_events` has the count.",
};

pub const BAD_INPUT: Rule = Rule {
    id: RuleId("bad-input"),
    severity: Severity::Inconclusive,
    is_adjustable: false,
    needs: &[],
    history: History::Any,
    text: "\
A data file or a report could not be read whole. The finding names the file and the cause, and the line if there is one.",
};

pub const GUARD_FAILED: Rule = Rule {
    id: RuleId("guard-failed"),
    severity: Severity::Inconclusive,
    is_adjustable: false,
    needs: &[Evidence::Process],
    history: History::Any,
    text: "\
The guard itself failed, for example because the SDK refused one of its calls. The program goes on, but its work was not
fully judged. The finding gives the cause.",
};

pub(super) const RULES: &[Rule] =
    &[NO_GPU_WORK, NOT_LOADED, INCOMPLETE, EVENTS_DROPPED, BAD_INPUT, GUARD_FAILED];
