//! The GoogleTest header, in a CMake project under CTest.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;

use regex::Regex;

use super::has;
use super::programs::{Prefix, succeed};
use crate::support::{self, Run, project};

const LISTS: &str = "cmake_minimum_required(VERSION 3.16)
    project(user LANGUAGES CXX)
    find_package(GTest REQUIRED)
    find_package(rocprof-guard REQUIRED)
    enable_testing()
    add_executable(tests tests.cpp)
    target_link_libraries(tests GTest::gtest_main rocprof-guard::rocprof-guard)
    gtest_discover_tests(tests)";

const TESTS: &str = r#"#include <hip/hip_runtime_api.h>
    #include <rocprof_guard_gtest.hpp>
    void use_buffer(int frees) {
        void* buffer;
        hipMalloc(&buffer, 64);
        sim_launch("add");
        while (frees--) hipFree(buffer);
    }
    TEST(Buffer, Before) { use_buffer(1); }
    TEST(Buffer, FreedTwice) { use_buffer(2); }
    TEST(Buffer, After) { use_buffer(1); }
    TEST(Host, NoGpu) {}
    TEST(Scope, Broken) {
        rocprof_guard::Scope scope("forbid = ['allocation']");
        use_buffer(1);
    }"#;

/// Cargo may have left an older library in its search path, which would outrank the installed one.
fn installed(program: impl AsRef<OsStr>) -> Run {
    Run::bare(program).without_env("LD_LIBRARY_PATH")
}

fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn a_double_free_fails_its_own_test_and_no_other() {
    if !has("make") || !has("cmake") {
        return;
    }
    let prefix = Prefix::install();
    let (source, build) = (prefix.folder.path(), prefix.folder.path().join("build"));
    fs::write(source.join("CMakeLists.txt"), LISTS).unwrap();
    fs::write(source.join("tests.cpp"), TESTS).unwrap();
    let simulator = support::simulator_root().join("lib");
    succeed(Command::new("cmake").arg("-S").arg(source).arg("-B").arg(&build).args([
        format!("-DCMAKE_PREFIX_PATH={}", prefix.path.display()),
        format!("-DCMAKE_CXX_FLAGS=-g -I{}", project("sim/include").display()),
        format!("-DCMAKE_CXX_STANDARD_LIBRARIES=-L{0} -Wl,-rpath,{0} -lrocprof_sim", simulator.display()),
    ]));
    succeed(Command::new("cmake").arg("--build").arg(&build));
    let broken = ["Buffer.FreedTwice", "Scope.Broken"];

    let ctest = installed("ctest").arg("--output-on-failure").arg("--test-dir").arg(&build).run();
    assert_eq!(found(r"\d - (\S+) \(Failed\)", &ctest.stdout), broken, "{ctest}");
    assert!(ctest.stdout.contains("out of 5") && ctest.stdout.contains("\"Scope.Broken\" "), "{ctest}");

    let in_one_process = installed(build.join("tests")).env("ROCPROF_GUARD_OUTPUT", "out").run().exits(1);
    assert_eq!(found(r"FAILED  \] (\S+) \(", &in_one_process.stdout), broken, "{in_one_process}");
    let finding = in_one_process.finding("invalid-free");
    assert_eq!(finding.place.test.as_deref(), Some(broken[0]));
    assert_eq!(found(r"tests.cpp:(\d+)", &finding.backtrace.join("\n")), ["7", "10"]);
    assert_eq!(finding.backtrace.len(), 2, "{:?}", finding.backtrace);

    let supervised =
        installed(prefix.path.join("bin/rocprof-guard")).args(["run", "--junit", "junit.xml", "--", "ctest"]);
    let supervised = supervised.arg("--test-dir").arg(&build).run();
    assert_eq!(found(r"\d - (\S+) \(Failed\)", &supervised.stdout), broken, "{supervised}");
    assert!(supervised.read("junit.xml").contains(r#"name="Buffer.FreedTwice""#));
}
