//! The harness that the integration tests share. `docs/simulator.md` shows it in use.
#![allow(dead_code, reason = "a toolbox: which parts are used depends on the tests that are compiled")]

mod compile;
mod outcome;
mod recordings;
mod run;
mod runner;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, process};

#[allow(unused_imports)]
pub use self::{
    compile::{Program, compile, compiler},
    outcome::Ran,
    run::{Run, Running},
    runner::{NO_SKIPS, Test, run_tests, skip},
};

/// A path in the checkout.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The built `librocprof_guard.so`, which `cargo test` leaves beside the test executable, or `TEST_LIBRARY`.
pub fn library() -> PathBuf {
    let beside = || env::current_exe().unwrap().with_file_name("librocprof_guard.so");
    env::var_os("TEST_LIBRARY").map_or_else(beside, PathBuf::from)
}

/// The built `rocprof-guard` command, in a folder with [`library`]. `cargo test` leaves an older one beside its own.
pub fn command() -> PathBuf {
    static COMMAND: OnceLock<PathBuf> = OnceLock::new();
    let install = || {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed/bin");
        let (draft, command) = (folder.join(process::id().to_string()), folder.join("rocprof-guard"));
        fs::create_dir_all(&folder).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_rocprof-guard"), &draft).unwrap();
        fs::rename(&draft, &command).unwrap();
        // A rename onto the same file leaves both names.
        let _ = fs::remove_file(&draft);
        std::os::unix::fs::symlink(library(), &draft).unwrap();
        fs::rename(&draft, folder.join("librocprof_guard.so")).unwrap();
        command
    };
    COMMAND.get_or_init(install).clone()
}

/// The shim that `run` preloads.
pub fn shim() -> PathBuf {
    Path::new(env!("OUT_DIR")).join("librocprof_guard_shim.so")
}

/// The simulator's folder, which will do as a `ROCM_PATH`.
pub fn simulator_root() -> PathBuf {
    env!("SIMULATOR_ROOT").into()
}

/// The `rocprof-sim` driver.
pub fn simulator() -> PathBuf {
    simulator_root().join("bin/rocprof-sim")
}

/// The simulator's SDK, HIP and ROCTx, all in one library.
pub fn simulator_library() -> PathBuf {
    simulator_root().join("lib/librocprof_sim.so")
}

/// A path under `../shared`, or `None` after marking the test as ignored.
pub fn shared(path: &str) -> Option<PathBuf> {
    let found = project("../shared").join(path).canonicalize().ok();
    if found.is_none() {
        skip(&format!("../shared/{path} is absent"));
    }
    found
}

/// `ROCM_PATH` if it has the SDK's headers, or `None` after marking the test as ignored.
pub fn rocm() -> Option<PathBuf> {
    let root = env::var_os("ROCM_PATH").map(PathBuf::from);
    let found = root.filter(|root| root.join("include/rocprofiler-sdk/rocprofiler.h").exists());
    if found.is_none() {
        skip("ROCM_PATH does not name a ROCm with rocprofiler-sdk");
    }
    found
}
