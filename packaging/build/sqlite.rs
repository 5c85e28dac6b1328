//! Links SQLite as a shared object of its own and compresses it, for the library to load when it exports rocpd.

use std::io::Write;
use std::{env, fs, path::Path};

use flate2::{Compression, write::DeflateEncoder};

use crate::{Result, run};

/// Those that `src/sqlite.rs` calls. All others are hidden from the program's own SQLite.
const FUNCTIONS: &str = "open_v2 close_v2 errmsg exec changes prepare_v2 finalize reset step column_int64 \
    bind_null bind_int64 bind_double bind_text";

pub fn build(out: &Path) -> Result {
    let archives = env::var_os("DEP_SQLITE3_LIB_DIR").ok_or("libsqlite3-sys has not built its own SQLite")?;
    let (exports, library) = (out.join("sqlite.map"), out.join("sqlite.so"));
    let names: Vec<_> = FUNCTIONS.split_whitespace().map(|name| format!("sqlite3_{name}")).collect();
    fs::write(&exports, format!("{{ global: {}; local: *; }};", names.join("; ")))?;
    run(cc::Build::new()
        .try_get_compiler()?
        .to_command()
        .args(["-shared", "-s", "-Wl,--gc-sections,--as-needed,--undefined=sqlite3_open_v2", "-o"])
        .arg(&library)
        .args(["-Xlinker", "--version-script", "-Xlinker"])
        .arg(exports)
        .arg(Path::new(&archives).join("libsqlite3.a"))
        .args(["-pthread", "-ldl", "-lm"]))?;

    let level = if env::var("PROFILE")? == "release" { Compression::best() } else { Compression::none() };
    let mut packed = DeflateEncoder::new(Vec::new(), level);
    packed.write_all(&fs::read(library)?)?;
    Ok(fs::write(out.join("sqlite.deflate"), packed.finish()?)?)
}
