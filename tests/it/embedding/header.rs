//! The headers, held in step with the library.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use regex::Regex;

use super::has;
use super::programs::succeed;
use crate::support::{self, project};

/// Each function as `name(type, type) -> type`, with every pointer as `pointer`.
fn signatures(text: &str, pattern: &str, kind: impl Fn(&str) -> &'static str) -> BTreeSet<String> {
    let signature = |found: regex::Captures| {
        let parameters =
            found["parameters"].split(',').map(str::trim).filter(|text| !matches!(*text, "" | "void"));
        let parameters: Vec<_> = parameters.map(&kind).collect();
        format!("{}({}) -> {}", &found["name"], parameters.join(", "), kind(found["result"].trim()))
    };
    Regex::new(pattern).unwrap().captures_iter(text).map(signature).collect()
}

/// How C or Rust passes a parameter or result that is declared so.
fn kind(declaration: &str) -> &'static str {
    let kinds = [
        ("pointer", ["*", "allback"]),
        ("status", ["_status", "Status"]),
        ("u32", ["uint32_t", "u32"]),
        ("u64", ["uint64_t", "u64"]),
        ("size", ["size_t", "usize"]),
    ];
    match kinds.iter().find(|(_, marks)| marks.iter().any(|mark| declaration.contains(mark))) {
        Some((kind, _)) => kind,
        None if matches!(declaration, "" | "void") => "nothing",
        None => panic!("this test does not know the type in `{declaration}`"),
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

fn declared() -> BTreeSet<String> {
    let pattern = r"(?m)^(?<result>\w[\w ]*[ *])(?<name>rocprof_guard_\w+)\((?<parameters>[^)]*)\);";
    signatures(&read("include/rocprof_guard.h"), pattern, kind)
}

#[test]
fn each_function_is_declared_as_it_is_defined() {
    let pattern = r#"extern "C" fn (?<name>rocprof_guard_\w+)\((?<parameters>[^)]*)\)(?<result>[^{]*)"#;
    assert_eq!(declared(), signatures(&read("src/embed/c_api/mod.rs"), pattern, kind));
}

#[test]
fn the_library_exports_what_the_header_declares() {
    if !has("nm") {
        return;
    }
    let symbols = succeed(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(support::library()));
    let names = symbols.lines().filter_map(|line| line.split(' ').next_back());
    // The Python package has entry points of its own, which are no part of the API.
    let is_api = |name: &&str| {
        name.starts_with("rocprof_guard_")
            && !name.starts_with("rocprof_guard_python_")
            && !name.starts_with("rocprof_guard_shim_")
    };
    let declared = declared();
    let declared: BTreeSet<_> = declared.iter().filter_map(|signature| signature.split('(').next()).collect();
    assert_eq!(names.filter(is_api).collect::<BTreeSet<_>>(), declared);
    assert!(declared.contains("rocprof_guard_checkpoint"));
}

/// Programs that were built with the first release depend on these numbers.
#[test]
fn the_layouts_and_constants_have_not_moved() {
    let source = r#"
        #include <rocprof_guard.h>
        #include <stdio.h>
        #define AT(type, field, offset) _Static_assert(offsetof(rocprof_guard_##type, field) == offset, #field);
        AT(totals, enqueued, 0) AT(totals, completed, 8) AT(totals, counted, 16) AT(totals, dropped_events, 24)
        AT(finding, size, 0) AT(finding, rule, 8) AT(finding, severity, 16) AT(finding, message, 24)
        AT(finding, text, 32) AT(finding, json, 40) AT(finding, kernel, 48) AT(finding, region, 56)
        AT(finding, dispatch_id, 64) AT(finding, count, 72)
        #define IS(name, value) _Static_assert(ROCPROF_GUARD_##name == value, #name);
        IS(OK, 0) IS(INVALID, 2) IS(NOT_ACTIVE, 3) IS(INTERNAL_ERROR, 4) IS(FAIL, 86) IS(INCONCLUSIVE, 87)
        int main(void) { printf("%s", rocprof_guard_version()); }"#;
    let program = support::compile("layout.c", source, &["-lrocprof_guard"]);
    assert_eq!(support::Run::bare(&program).run().exits(0).stdout, env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_headers_suit_old_and_strict_compilers() {
    let dialects: [(&str, &[&str]); 2] = [
        ("rocprof_guard.h", &["-xc", "-std=c99", "-Wstrict-prototypes"]),
        ("rocprof_guard.hpp", &["-xc++", "-std=c++11", "-fno-exceptions", "-fno-rtti", "-Wold-style-cast"]),
    ];
    for (header, flags) in dialects {
        let mut compiler = support::compiler(header.ends_with("pp"));
        compiler.args(flags).args(["-fsyntax-only", "-pedantic", "-Wconversion", "-Wshadow", "-Werror"]);
        succeed(compiler.arg(project("include").join(header)));
    }
}
