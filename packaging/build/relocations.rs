//! Packs the library's relocations. Left as they are, they take 300 KB, and the SDK parses each at every start.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::{Result, run};

const FLAG: &str = "-Wl,-z,pack-relative-relocs";

pub fn pack(out: &Path) -> Result {
    if can_glibc_load_them(out)? && can_linker_pack_them(out)? {
        println!("cargo::rustc-link-arg-cdylib={FLAG}");
    }
    Ok(())
}

fn can_glibc_load_them(out: &Path) -> Result<bool> {
    let probe = out.join("probe.c");
    fs::write(&probe, "#include <features.h>\n#if __GLIBC_PREREQ(2, 36)\nhas_relr\n#endif\n")?;
    Ok(String::from_utf8(cc::Build::new().file(probe).try_expand()?)?.contains("has_relr"))
}

/// gold refuses the flag.
fn can_linker_pack_them(out: &Path) -> Result<bool> {
    let probe = out.join("probe.rs");
    fs::write(&probe, "")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(["--crate-type=cdylib", &format!("-Clink-arg={FLAG}"), "--target", &env::var("TARGET")?]);
    Ok(run(rustc.arg("--out-dir").arg(out).arg(probe)).is_ok())
}
