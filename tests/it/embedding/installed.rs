//! What `make install` leaves, as build systems see it. `tests/install.sh` tests the builds that lead there.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::has;
use super::programs::{Prefix, make, succeed};
use crate::support::{self, Run, project};

/// A program that is to be watched although it calls nothing in the guard.
const UNAWARE: &str = "#include <hip/hip_runtime_api.h>\nint main() { return sim_launch(\"add\"); }";

fn simulator_flags() -> String {
    format!("-I{}", project("sim/include").display())
}

fn simulator_libraries() -> String {
    let folder = support::simulator_root().join("lib");
    format!("-L{0} -Wl,-rpath,{0} -lrocprof_sim", folder.display())
}

#[track_caller]
fn passes_with_no_variable(program: &Path) {
    Run::bare(program).without_env("LD_LIBRARY_PATH").run().exits(0).says("rocprof-guard: pass");
}

fn files(folder: &Path) -> Vec<String> {
    let listing = succeed(Command::new("find").arg(folder).args(["-type", "f", "-printf", "%P %m\n"]));
    let mut files: Vec<_> = listing.lines().map(str::to_owned).collect();
    files.sort();
    files
}

#[test]
fn uninstall_removes_what_install_made_and_nothing_else() {
    if !has("make") {
        return;
    }
    let stage = tempfile::tempdir().unwrap();
    let (prefix, variables) = (stage.path().join("my tools"), ["PREFIX=/my tools", "LIB=lib64"]);
    make("install", stage.path(), &variables);
    let expected = [
        "bin/rocprof-guard 755",
        "include/rocprof_guard.h 644",
        "include/rocprof_guard.hpp 644",
        "include/rocprof_guard_gtest.hpp 644",
        "lib64/cmake/rocprof-guard/rocprof-guard-config-version.cmake 644",
        "lib64/cmake/rocprof-guard/rocprof-guard-config.cmake 644",
        "lib64/librocprof_guard.so 755",
        "lib64/librocprof_guard_shim.so 755",
        "lib64/pkgconfig/rocprof-guard.pc 644",
    ];
    assert_eq!(files(&prefix), expected);
    let found = Run::bare(prefix.join("bin/rocprof-guard")).arg("--print-library").run().exits(0).stdout;
    assert_eq!(Path::new(found.trim_end()), prefix.join("lib64/librocprof_guard.so").canonicalize().unwrap());

    fs::write(prefix.join("bin/other"), "").unwrap();
    make("uninstall", stage.path(), &variables);
    assert!(matches!(&files(&prefix)[..], [only] if only.starts_with("bin/other")));
}

#[test]
fn pkg_config_builds_the_examples_and_keeps_the_library_under_as_needed() {
    if !has("make") || !has("pkg-config") {
        return;
    }
    let prefix = Prefix::install();
    let variables = [
        "HIPCC=c++ -Wl,--as-needed".to_owned(),
        format!("CXXFLAGS={}", simulator_flags()),
        format!("LDLIBS={}", simulator_libraries()),
    ];
    let examples = prefix.make_examples(&variables);
    passes_with_no_variable(&examples.join("stress_loop"));
    passes_with_no_variable(&examples.join("scoped_contract"));

    fs::write(prefix.folder.path().join("unaware.cpp"), UNAWARE).unwrap();
    let unaware = examples.join("unaware");
    let further = [format!("VPATH={}", prefix.folder.path().display()), unaware.display().to_string()];
    prefix.make_examples(&[&variables[..], &further].concat());
    passes_with_no_variable(&unaware);

    let mut version = Command::new("pkg-config");
    version.args(["--modversion", "rocprof-guard"]).env("PKG_CONFIG_PATH", prefix.path.join("lib/pkgconfig"));
    assert_eq!(succeed(&mut version).trim_end(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn cmake_builds_the_examples_and_keeps_the_library_under_as_needed() {
    if !has("make") || !has("cmake") {
        return;
    }
    let prefix = Prefix::install();
    let (source, build) = (prefix.folder.path(), prefix.folder.path().join("build"));
    let lists = format!(
        r#"cmake_minimum_required(VERSION 3.16)
        project(user LANGUAGES CXX)
        find_package(rocprof-guard 9999 QUIET)
        if(rocprof-guard_FOUND)
          message(FATAL_ERROR "a later version was accepted")
        endif()
        find_package(rocprof-guard {version} EXACT REQUIRED)
        add_subdirectory("{examples}" examples)
        add_executable(unaware unaware.cpp)
        target_link_libraries(unaware rocprof-guard::rocprof-guard)
        add_custom_target(ask ALL rocprof-guard::command --version)"#,
        version = env!("CARGO_PKG_VERSION"),
        examples = project("examples/embedding").display(),
    );
    fs::write(source.join("CMakeLists.txt"), lists).unwrap();
    fs::write(source.join("unaware.cpp"), UNAWARE).unwrap();
    succeed(Command::new("cmake").arg("-S").arg(source).arg("-B").arg(&build).args([
        format!("-DCMAKE_PREFIX_PATH={}", prefix.path.display()),
        format!("-DCMAKE_CXX_FLAGS={}", simulator_flags()),
        format!("-DCMAKE_CXX_STANDARD_LIBRARIES={}", simulator_libraries()),
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed".to_owned(),
    ]));
    succeed(Command::new("cmake").arg("--build").arg(&build));
    for program in ["examples/stress_loop", "examples/scoped_contract", "unaware"] {
        passes_with_no_variable(&build.join(program));
    }
}
