//! The rules under which contracts are judged. What each needs depends on the clauses in use.

use crate::report::{History, Rule, RuleId, Severity};

pub const CONTRACT_LAUNCHES: Rule = Rule {
    id: RuleId("contract-launches"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[],
    history: History::NoLoss,
    text: "\
The number of launches broke `launches`, `min_launches` or `max_launches`. The finding lists the kernels that a pattern
matched, or those that ran if it matched none.",
};

pub const CONTRACT_KERNEL: Rule = Rule {
    id: RuleId("contract-kernel"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
A dispatch broke `only_kernels`, `never_kernels`, `max_scratch_bytes`, `max_kernel_time` or a bound in `counters`.

If it happens only in a region's first entries, as with autotuning, set `warmup`.",
};

pub const CONTRACT_FORBIDDEN: Rule = Rule {
    id: RuleId("contract-forbidden"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
A call did something that `forbid` bans, or did it more often than `at_most` allows. The finding's `kind` is `host-sync`,
`allocation`, `device-to-host`, `host-to-device` or `code-load`. Each line that breaks it has its own finding.

Some waits are hidden: `hipFree`, `hipMemcpyWithStream` and an asynchronous copy to pageable memory all block the host.

To permit one known call, wrap it in an inner region whose contract has `allow`.",
};

pub const CONTRACT_CALLS: Rule = Rule {
    id: RuleId("contract-calls"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[],
    history: History::NoLoss,
    text: "\
A Python function was called more or less often than `calls` says, or at another depth. Depth counts from 0, as in the
report's `call_tree`. A function that the profiler filters out has no calls.",
};

pub const CONTRACT_LEAK: Rule = Rule {
    id: RuleId("contract-leak"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[],
    history: History::NoLoss,
    text: "\
An entry of a region, a scope or the interval up to a checkpoint broke `no_leaks`: it made memory, a stream, an event or a
graph, and had not released it at its end. Each line that made such a thing has its own finding.

A pool that grows in the first entries needs `warmup`. Tensors inside a framework's pool are not seen.",
};

pub const CONTRACT_BASELINE: Rule = Rule {
    id: RuleId("contract-baseline"),
    severity: Severity::Error,
    is_adjustable: true,
    needs: &[],
    history: History::NoLoss,
    text: "\
An entry of a region launched a set of kernels that the baseline does not have, or a region is in only one of the run and
the baseline. The finding is a diff against the nearest recorded entry:

    - 2 add(int, float*, float*)
    + 3 add(int, float*, float*)

If the change is meant, run again with `ROCPROF_GUARD_RECORD_BASELINE=1` and commit the file.

It is inconclusive when the baseline has nothing for this GPU architecture.",
};

pub const CONTRACT_UNUSED: Rule = Rule {
    id: RuleId("contract-unused"),
    severity: Severity::Inconclusive,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
A contract never applied: its region never ran, all its entries were warm-up, or profiling was never in the state that
`when` names. The finding lists the regions that did run. In a job, it is enough that one process used the contract.

If no region was seen at all, the program may use the old `libroctx64`, whose ranges the SDK cannot see. Start it with
`rocprof-guard run`, or preload `librocprofiler-sdk-roctx.so`.",
};

pub const CONTRACT_UNEXAMINED: Rule = Rule {
    id: RuleId("contract-unexamined"),
    severity: Severity::Inconclusive,
    is_adjustable: true,
    needs: &[],
    history: History::Any,
    text: "\
A contract needs evidence that the run did not give. Examples:

- Work that could change its verdict ran on a thread that it does not cover, and it does not name its `threads`.
- It bounds `host-sync`, and the process uses a framework that waits without calling HIP, as JAX does.
- It bounds waits, copies or allocations, and the process also launches kernels through HSA.
- A copy used memory, or a replay used graph nodes, whose making the guard did not see.
- It bounds kernel times or HIP's helper kernels with `trace_dispatches = false`.
- Files have no HIP calls, or a counter bound's `kernel` matched no dispatch.",
};
