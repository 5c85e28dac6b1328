//! Builds what cargo cannot: the bindings, SQLite, the shim, the simulator, and the copy of the library that the command carries.

#[cfg(feature = "regenerate-bindings")]
mod bindings;
mod carried;
mod relocations;
mod shim;
mod simulator;
mod sqlite;

use std::{env, error::Error, fs, path::PathBuf, process::Command};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    println!("cargo::rerun-if-changed=packaging/build");
    // The SDK calls the library until the process ends, so `dlclose` must not unmap it.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Cargo also hands these arguments to the cdylibs of dependents, which must not take our name or needs.
    if option_env!("CARGO_PRIMARY_PACKAGE").is_some() {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{}", carried::LIBRARY);
        relocations::pack(&out)?;
    }
    #[cfg(feature = "regenerate-bindings")]
    bindings::regenerate()?;

    sqlite::build(&out)?;
    if cfg!(feature = "command") {
        shim::build(&out)?;
        simulator::build(&out.join("simulator"))?;
    }
    let carries =
        cfg!(all(feature = "command", feature = "carry-library")) && env::var("PROFILE")? == "release";
    let library = if carries { carried::build(&out)? } else { Vec::new() };
    Ok(fs::write(out.join("carried-library"), library)?)
}

fn run(command: &mut Command) -> Result {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    if output.status.success() { Ok(()) } else { Err(format!("{command:?}: {}", output.status).into()) }
}
