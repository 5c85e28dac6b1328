//! Builds a small SQLite as a shared object and compresses it, for the library to load when it exports rocpd.

use std::io::Write;
use std::{env, fs, path::Path};

use flate2::{Compression, write::DeflateEncoder};

use crate::{Result, run};

/// Those that `src/sqlite.rs` calls. All others are hidden from the program's own SQLite.
const FUNCTIONS: &str = "open_v2 close_v2 errmsg exec changes prepare_v2 finalize reset step column_int64 \
    bind_null bind_int64 bind_double bind_text";

/// What writing a database does without.
const OMITTED: &str = "AUTHORIZATION AUTOMATIC_INDEX AUTOVACUUM BETWEEN_OPTIMIZATION COMPILEOPTION_DIAGS DATETIME_FUNCS \
    DECLTYPE DEPRECATED DESERIALIZE EXPLAIN INCRBLOB INTEGRITY_CHECK INTROSPECTION_PRAGMAS JSON LIKE_OPTIMIZATION \
    LOAD_EXTENSION OR_OPTIMIZATION PROGRESS_CALLBACK SCHEMA_PRAGMAS SHARED_CACHE TRACE UTF16 WAL XFER_OPT";

pub fn build(out: &Path) -> Result {
    let sources = env::var_os("DEP_SQLITE3_INCLUDE").ok_or("libsqlite3-sys does not say where SQLite is")?;
    let is_optimised = env::var("OPT_LEVEL")? != "0";
    let (exports, library) = (out.join("sqlite.map"), out.join("sqlite.so"));
    let names: Vec<_> = FUNCTIONS.split_whitespace().map(|name| format!("sqlite3_{name}")).collect();
    fs::write(&exports, format!("{{ global: {}; local: *; }};", names.join("; ")))?;
    let mut compiler = cc::Build::new();
    compiler.opt_level_str(if is_optimised { "s" } else { "0" }).debug(false).pic(true).warnings(false);
    run(compiler
        .try_get_compiler()?
        .to_command()
        .args(OMITTED.split_whitespace().map(|feature| format!("-DSQLITE_OMIT_{feature}")))
        .args(["-DSQLITE_UNTESTABLE", "-DSQLITE_DEFAULT_MEMSTATUS=0", "-fno-asynchronous-unwind-tables"])
        .args(["-shared", "-s", "-Wl,--gc-sections,--as-needed", "-o"])
        .arg(&library)
        .args(["-Xlinker", "--version-script", "-Xlinker"])
        .arg(exports)
        .arg(Path::new(&sources).join("sqlite3.c"))
        .arg("-pthread"))?;

    let level = if is_optimised { Compression::best() } else { Compression::none() };
    let mut packed = DeflateEncoder::new(Vec::new(), level);
    packed.write_all(&fs::read(library)?)?;
    Ok(fs::write(out.join("sqlite.deflate"), packed.finish()?)?)
}
