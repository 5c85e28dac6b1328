//! PyTorch's and JAX's calls in `../shared/pytorch-calls`, replayed through the checker with the default rules.

mod line;
mod replay;

use rocprof_guard::report::Finding;

use self::replay::replay;
use crate::support::shared;

/// Each `wrong-` recording, with the rule that catches its bug. An empty name marks a bug that no rule sees.
const WRONG: [(&str, &str); 13] = [
    ("download-copy", "stream-race"),
    ("download-cpu", ""),
    ("download-kernel", ""),
    ("graph-input", ""),
    ("no-record", "stream-race"),
    ("no-wait", "stream-race"),
    ("no-wait-conv", "stream-race"),
    ("no-wait-kernel", ""),
    ("no-wait-matmul", ""),
    // The rest are not races.
    ("leak-event", "leak"),
    ("leak-scalar", ""),
    ("leak-tensor", "leak"),
    ("left-error", "error-left-set"),
];

/// None where the folder is absent.
fn findings_of(name: &str) -> Option<Vec<Finding>> {
    let report = replay(&shared(&format!("pytorch-calls/recordings/{name}.jsonl.gz"))?);
    assert!(report.kernels.iter().any(|kernel| kernel.launches > 0), "{name} launched nothing");
    Some(report.findings)
}

fn assert_no_finding(name: &str) {
    let findings = findings_of(name).unwrap_or_default();
    assert!(findings.is_empty(), "{name}: {findings:#?}");
}

/// A test for each, so that they run side by side.
macro_rules! correct_programs {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            assert_no_finding(&stringify!($name).replace('_', "-"));
        }
    )*};
}

correct_programs! {
    ok_busy ok_compile ok_conv ok_conv_benchmark ok_ddp ok_expandable ok_graph ok_jax ok_late_wait ok_malloc_async
    ok_no_caching ok_offload ok_oom ok_overlap ok_prefetch ok_transformer
}

#[test]
fn cured_programs_have_no_finding() {
    WRONG.iter().for_each(|(bug, _)| assert_no_finding(&format!("cured-{bug}")));
}

#[test]
fn each_bug_trips_its_rule_and_no_other() {
    for (bug, rule) in WRONG {
        let Some(findings) = findings_of(&format!("wrong-{bug}")) else { return };
        let mut rules: Vec<_> = findings.iter().map(|finding| finding.rule.to_string()).collect();
        rules.dedup();
        assert_eq!(rules.join(" "), rule, "{bug}: {findings:#?}");
    }
}
