//! Builds what cargo cannot: the bindings, the simulator, and the copy of the library that the command carries.

#[cfg(feature = "regenerate-bindings")]
#[path = "build/bindings.rs"]
mod bindings;

use std::{env, error::Error, fs, path::PathBuf};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    println!("cargo::rerun-if-changed=build.rs");
    // The SDK calls the library until the process ends, so `dlclose` must not unmap it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,librocprof_guard.so,-z,nodelete");
    #[cfg(feature = "regenerate-bindings")]
    bindings::regenerate()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("carried-library"), [])?;
    Ok(())
}
