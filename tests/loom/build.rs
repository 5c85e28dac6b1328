//! Under `cfg(loom)` the guard's queues are short enough for a model to fill.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(loom)");
    println!("cargo::rustc-cfg=loom");
}
