//! Compiles `sim/` into a folder that is laid out like an installation of ROCm.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use crate::{Result, run};

const LIBRARY: &str = "librocprof_sim.so";

pub fn build(root: &Path) -> Result {
    println!("cargo::rerun-if-changed=sim");
    println!("cargo::rerun-if-changed=src/sdk/abi.h");
    // Cargo sets this for tests as they run too, so it must not start as the guard's or the simulator's own do.
    println!("cargo::rustc-env=SIMULATOR_ROOT={}", root.display());
    let (bin, lib) = (root.join("bin"), root.join("lib"));
    fs::create_dir_all(&bin)?;
    fs::create_dir_all(&lib)?;

    run(compiler(&["sim/sdk", "sim/runtime"], &lib.join(LIBRARY))?
        .args(["-shared", "-fno-semantic-interposition", "-ldl", "-Wl,-z,nodelete"])
        .arg(format!("-Wl,-soname,{LIBRARY}")))?;
    run(compiler(&["sim/attach"], &lib.join("librocprofiler-sdk-rocattach.so"))?.arg("-shared"))?;
    run(compiler(&["sim/driver"], &bin.join("rocprof-sim"))?
        // The demo shows lines of the driver.
        .arg("-g1")
        .arg(lib.join(LIBRARY))
        .arg("-Wl,-rpath,$ORIGIN/../lib"))?;

    // The command knows an installation by this name.
    let sdk = lib.join("librocprofiler-sdk.so.1");
    if !sdk.is_symlink() {
        symlink(LIBRARY, sdk)?;
    }
    Ok(())
}

/// Always optimised: the simulator generates load for benchmarks, and must not be what they measure.
fn compiler(folders: &[&str], output: &Path) -> Result<Command> {
    let mut sources = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(folder)? {
            sources.push(entry?.path());
        }
    }
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    let mut command =
        cc::Build::new().opt_level(2).debug(false).pic(true).std("gnu11").try_get_compiler()?.to_command();
    command.args(["-D_GNU_SOURCE", "-pthread", "-o"]).arg(output).args(sources);
    Ok(command)
}
