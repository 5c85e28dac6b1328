//! The rules that `run`, `merge` and `check` apply to a job as a whole.

use crate::report::{History, Rule, RuleId, Severity};

pub const SQL_RULE: Rule = Rule {
    id: RuleId("sql-rule"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
A query from `check --sql-rules` gave a result that its rule does not accept.",
};

pub const RANK_MISSING: Rule = Rule {
    id: RuleId("rank-missing"),
    severity: Severity::Inconclusive,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
The launcher's variables give a world size, and some ranks left no report, or did no GPU work while others did. Each
machine needs the guard's variables and the same output folder. A rank that never starts the GPU runtime may leave no report.

Lower its severity if some ranks are meant to leave the GPU alone.",
};

pub const RANK_DIFFERS: Rule = Rule {
    id: RuleId("rank-differs"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
At least half of the ranks agree on their launch counts, and some rank differs from them. A rank that skips a collective
leaves the others waiting.

Turn it off if the ranks are meant to do different work.",
};

pub const LEFT_RUNNING: Rule = Rule {
    id: RuleId("left-running"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
Two seconds after the command under `run` ended, a process that it started was still there, and had not loaded the guard.
GPU work that it does later is not judged. One that has loaded the guard is `incomplete` instead.

Make the command `wait` for it. Turn the rule off if it is a daemon, such as a compiler's cache.",
};

pub const FLAKY: Rule = Rule {
    id: RuleId("flaky"),
    severity: Severity::Warning,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
Under `run --retries`, an attempt failed and a later one passed. `summary.json` lists every attempt.

Make it an error to fail on flakiness and still learn that a retry passes.",
};

pub const TIMEOUT: Rule = Rule {
    id: RuleId("timeout"),
    severity: Severity::Error,
    is_adjustable: false,
    needs: &[],
    history: History::Any,
    text: "\
The command ran past `run --timeout`, so it and its descendants were ended. The finding names the work that was in flight, its
launch site and the stacks of the blocked threads. A process with its own SIGTERM handler gives those stacks only if it
had stood still for 5 s.",
};

pub const COMMAND_FAILED: Rule = Rule {
    id: RuleId("command-failed"),
    severity: Severity::Error,
    is_adjustable: false,
    needs: &[],
    history: History::Any,
    text: "\
The command under `run` exited with a status other than 0, or was ended by a signal. `run` exits with that status.",
};

pub(super) const RULES: &[Rule] =
    &[SQL_RULE, RANK_MISSING, RANK_DIFFERS, LEFT_RUNNING, FLAKY, TIMEOUT, COMMAND_FAILED];
