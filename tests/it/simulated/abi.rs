//! `src/sdk/abi.h` has the layout that was measured, and AMD's headers still do.

use std::process::Command;

use crate::support::{compiler, project, rocm};

const CHECKS: &str = r#"
#define STRUCT(ours, amds, bytes, fields) \
    namespace of_##ours { using T = PICK(ours, amds); static_assert(sizeof(T) FITS bytes, #ours); fields }
#define RENAMED(ours, amds, offset) static_assert(offsetof(T, PICK(ours, amds)) == offset || MOVES(ours), #ours);
#define AT(field, offset) RENAMED(field, field, offset)
#define VALUE(ours, amds, value) static_assert(PICK(ours, amds) == value, #ours);
#include "tests/it/simulated/abi-1.0.h"
"#;

const OURS: &str = r#"
#include "src/sdk/abi.h"
#define PICK(ours, amds) ours
#define FITS ==
#define MOVES(field) false
"#;

/// A newer SDK may append fields, and moves a call's result when its longest list of arguments grows.
const AMDS: &str = r#"
#include <string_view>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#define PICK(ours, amds) amds
#define FITS >=
#define MOVES(field) (std::string_view(#field) == "retval" && ROCPROFILER_VERSION > 10000)

#define ENDS_WITH_RESULT(T) static_assert(offsetof(T, retval) + sizeof(T::retval) == sizeof(T), #T);
ENDS_WITH_RESULT(rocprofiler_callback_tracing_hip_api_data_t)
ENDS_WITH_RESULT(rocprofiler_callback_tracing_hsa_api_data_t)
static_assert(offsetof(rocprofiler_callback_tracing_marker_api_data_t, retval) == 24);

// These are passed by value, so they cannot grow.
static_assert(sizeof(rocprofiler_callback_tracing_record_t) == 64);
static_assert(sizeof(rocprofiler_dispatch_counting_service_data_t) == 168);
static_assert(sizeof(rocprofiler_client_id_t) == 24);
// The SDK fills these in, or gives arrays of them.
static_assert(sizeof(rocprofiler_counter_info_v0_t) == 48);
static_assert(sizeof(rocprofiler_counter_record_t) == 40);

#include "sim/sdk/operations.h"
#define HIP(name, number) static_assert(ROCPROFILER_HIP_RUNTIME_API_ID_##name == number, #name);
#define HSA_CORE(name, number) static_assert(ROCPROFILER_HSA_CORE_API_ID_##name == number, #name);
#define HSA_AMD(name, number) static_assert(ROCPROFILER_HSA_AMD_EXT_API_ID_##name == number, #name);
SIM_HIP_OPERATIONS(HIP) SIM_HSA_CORE_OPERATIONS(HSA_CORE) SIM_HSA_AMD_OPERATIONS(HSA_AMD)
"#;

/// The compiler's complaints, if it has any.
fn check(mut compiler: Command, prelude: &str) -> Result<(), String> {
    let source = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
    std::fs::write(&source, format!("{prelude}{CHECKS}")).unwrap();
    let output =
        compiler.args(["-fsyntax-only", "-w", "-I"]).arg(project("")).arg(source.path()).output().unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

#[test]
fn our_header_has_the_measured_layout() {
    check(compiler(true), OURS).unwrap_or_else(|errors| panic!("{errors}"));
    let packed = check(compiler(true), &format!("#pragma pack(1)\n{OURS}"));
    assert!(packed.is_err_and(|errors| errors.contains("payload")));
}

#[test]
fn amds_headers_have_the_measured_layout() {
    let Some(rocm) = rocm() else { return };
    let mut compiler = compiler(true);
    compiler.arg("-D__HIP_PLATFORM_AMD__").arg("-I").arg(rocm.join("include"));
    check(compiler, AMDS).unwrap_or_else(|errors| panic!("{errors}"));
}
