//! Compiles `src/shim`, the library that `rocprof-guard run` preloads. The command carries it.

use std::{fs, path::Path};

use crate::{Result, run};

const LIBRARY: &str = "librocprof_guard_shim.so";

pub fn build(out: &Path) -> Result {
    println!("cargo::rerun-if-changed=src/shim");
    let mut sources = Vec::new();
    for entry in fs::read_dir("src/shim")? {
        sources.push(entry?.path());
    }
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    sources.sort();
    let compiler = cc::Build::new().opt_level(2).debug(false).pic(true).std("gnu11").try_get_compiler()?;
    run(compiler
        .to_command()
        .args(["-shared", "-fvisibility=hidden", "-s", "-o"])
        .arg(out.join(LIBRARY))
        .args(sources)
        .arg(format!("-Wl,-soname,{LIBRARY},-z,nodelete,-z,noseparate-code,--as-needed"))
        .args(["-pthread", "-ldl"]))
}
