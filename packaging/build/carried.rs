//! Builds the shared library a second time, for the command to carry.
//!
//! `cargo install` copies only executables, and cargo cannot make one target of a package wait for the file of
//! another. So a nested cargo builds the library alone.

use std::path::Path;
use std::{env, fs, process::Command};

use crate::{Result, run};

pub const LIBRARY: &str = "librocprof_guard.so";

/// Returns the library's bytes.
pub fn build(out: &Path) -> Result<Vec<u8>> {
    let target_dir = &out.join("carried");
    for input in ["src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let target = env::var("TARGET")?;
    let mut cargo = Command::new(env::var("CARGO")?);
    // With no features, the nested run of this script builds only SQLite.
    cargo.args(["rustc", "--profile=library", "--lib", "--crate-type=cdylib", "--no-default-features"]);
    cargo.args(["--target", &target]);
    // A folder of its own, or it would wait for the lock that the outer cargo holds.
    cargo.arg("--target-dir").arg(target_dir).env("CARGO_BUILD_BUILD_DIR", target_dir);
    // The source may be a registry's or git's cached copy, which must stay as it is.
    if Path::new("Cargo.lock").exists() {
        cargo.arg("--locked");
    }
    // The profile's variables, the compiler's flags and the job server are inherited. What cargo told this
    // script about itself is not meant for the scripts of other packages, nor is clippy.
    for (name, _) in env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_FEATURE_") || name.starts_with("CARGO_CFG_"))
        {
            cargo.env_remove(name);
        }
    }
    run(cargo.env_remove("RUSTC_WORKSPACE_WRAPPER"))?;
    Ok(fs::read(target_dir.join(target).join("library").join(LIBRARY))?)
}
