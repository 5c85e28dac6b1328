//! The examples on the real SDK, with no variable set for the guard.

use std::env;

use super::examples::{prints, rust_example};
use super::programs::Prefix;
use crate::real_sdk::rig::{self, Need};
use crate::support;

#[test]
fn the_cpp_examples_register_themselves() {
    if !rig::has(Need::Sdk) {
        return;
    }
    let rocm = support::rocm().unwrap();
    // A distribution's own hipcc would look for its compiler under ROCM_PATH.
    let hipcc = Some(rocm.join("bin/hipcc"))
        .filter(|path| path.exists())
        .unwrap_or_else(|| "env -u ROCM_PATH hipcc".into());
    let arch = env::var("GPU_ARCH").unwrap_or_else(|_| "native".into());
    let prefix = Prefix::install();
    let examples = prefix
        .make_examples(&[format!("HIPCC={}", hipcc.display()), format!("CXXFLAGS=--offload-arch={arch}")]);
    // ROCm must find its own SDK, but cargo's folders would hide the installed guard.
    let example = |name| rig::on_gpu().env("LD_LIBRARY_PATH", rocm.join("lib")).arg(examples.join(name));

    prints(example("stress_loop").exits(0).says("rocprof-guard: pass"), &["10 rounds passed"]);
    prints(example("scoped_contract").exits(0).says("rocprof-guard: pass"), &["passed"]);
    let regressed = example("scoped_contract").arg("--regress").exits(86);
    prints(regressed, &["FAILED", "host-sync", "hipMemcpy", "at solver_step"]);
}

#[test]
fn the_rust_example_registers_itself_or_joins_the_library() {
    if !rig::has(Need::Sdk) {
        return;
    }
    let hip = Some(support::rocm().unwrap().join("lib/libamdhip64.so")).filter(|path| path.exists());
    for run in [rig::on_gpu(), rig::alone(), rig::under_run("")] {
        let ran = prints(run.arg(rust_example()).args(&hip).exits(0), &["5 rounds passed"]);
        assert_eq!(ran.stderr.matches("rocprof-guard: pass").count(), 1, "{ran}");
    }
}
