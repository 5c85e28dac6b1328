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
The launcher's variables give a world size, and some ranks left no report. Each machine needs the guard's variables and
the same output folder. A rank that never starts the GPU runtime may leave no report.",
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
The command ran past `run --timeout`, so its process group was ended. The finding names the work that was in flight.",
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

pub(super) const RULES: &[Rule] = &[SQL_RULE, RANK_MISSING, RANK_DIFFERS, FLAKY, TIMEOUT, COMMAND_FAILED];
