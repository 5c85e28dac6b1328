//! HIP gives a program the same answers with red zones as without.

use super::rig::{on_gpu, under_run};

#[test]
fn calls_at_an_allocations_end_get_the_same_status() {
    needs!(Sdk);
    let unguarded = on_gpu().play("scenes", "overruns").exits(0).stdout;
    for line in
        ["0 0 hipMemset(line, 0, 1000)", "1 1 hipMemset(line + 1, 0, 1000)", "1 1 fill_node(1001, 1, 0)"]
    {
        assert!(unguarded.contains(line), "{unguarded}");
    }
    assert_eq!(under_run("--red-zones").play("scenes", "overruns").exits(86).stdout, unguarded);
}

#[test]
fn a_pools_used_bytes_leave_out_the_zones() {
    needs!(Sdk);
    let unguarded = on_gpu().play("scenes", "pool-usage").exits(0).stdout;
    assert!(unguarded.starts_with("1000 1000\n3000 3000\n1000 3000\n"), "{unguarded}");
    assert_eq!(under_run("--red-zones").play("scenes", "pool-usage").exits(0).stdout, unguarded);
}

#[test]
fn the_same_fills_wait() {
    needs!(Faults);
    let expected = "inside waits\nfine-grained waits\nmarked returns\n\
                    start returns\n2D returns\n3D returns\nwords returns\n77\n";
    for run in [on_gpu(), under_run("--red-zones")] {
        assert_eq!(
            run.env("VGPU_KERNEL_NS", "150000000").play("scenes", "fill-waits").exits(0).stdout,
            expected
        );
    }
}
