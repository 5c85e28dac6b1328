//! Turns `src/sdk/abi.h` into the checked-in `src/sdk/bindings.rs`.

use std::{fs, path::absolute};

use bindgen::{EnumVariation, MacroTypeVariation};

const HEADER: &str = "src/sdk/abi.h";
const BINDINGS: &str = "src/sdk/bindings.rs";

pub fn regenerate() -> crate::Result {
    println!("cargo::rerun-if-changed={HEADER}");
    println!("cargo::rerun-if-changed={BINDINGS}");
    let generated = bindgen::builder()
        .header(HEADER)
        .allowlist_item("(sdk|SDK)_.*")
        .default_enum_style(EnumVariation::Consts)
        .default_macro_constant_type(MacroTypeVariation::Signed)
        .prepend_enum_name(false)
        .use_core()
        // The tests compare the header's layout with AMD's, which says more than comparing it with itself.
        .layout_tests(false)
        .disable_header_comment()
        .raw_line("//! Generated from `abi.h` by `cargo check --features regenerate-bindings`. Do not edit.")
        .raw_line("#![allow(dead_code, missing_docs, non_camel_case_types)]")
        .rustfmt_configuration_file(Some(absolute("rustfmt.toml")?))
        .generate()?
        .to_string();
    // An unchanged file keeps its time, so that cargo does not rebuild for ever.
    if fs::read_to_string(BINDINGS).ok().as_deref() != Some(&generated) {
        fs::write(BINDINGS, generated)?;
    }
    Ok(())
}
