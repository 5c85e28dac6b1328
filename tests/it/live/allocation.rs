//! No callback that runs per dispatch or per call allocates.

use crate::support::{Run, compile};

#[test]
fn a_steady_step_allocates_nothing_in_any_callback() {
    let program = compile("counts.c", include_str!("allocation.c"), &[]);
    let contract = "[[contract]]\nregion = 'step'\nat_most = { host-sync = 9 }\nnever_kernels = ['slow']";
    for settings in ["", "counters = ['SQ_WAVES']\ntrace_copies = true", "trace_dispatches = false"] {
        let contract =
            if settings.contains("false") { contract.rsplit_once('\n').unwrap().0 } else { contract };
        let ran = Run::guarded(&program).rules(&format!("{settings}\n{contract}")).run().passes();
        let counts: Vec<u64> = ran.stdout.split_whitespace().map(|count| count.parse().unwrap()).collect();
        assert_eq!(counts[0], 0, "{ran}");
        assert!(counts[1] > 0, "a new range name is copied, so the count must see that{ran}");
    }
}

#[test]
fn a_copy_that_waits_for_the_watchdog_allocates_nothing() {
    let program = compile("counts.c", include_str!("allocation.c"), &[]);
    let ran = Run::guarded(&program).arg("contend").env("SIM_KERNEL_US", "5000").run().passes();
    assert_eq!(ran.stdout, "0\n", "{ran}");
}
