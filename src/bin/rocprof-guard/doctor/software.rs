//! The SDK, the HIP that must load it, the guard's library, and the variables that steer them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use rocprof_guard::config::Rules;

use super::Diagnosis;
use crate::attach::rocattach;
use crate::rocm::{Origin, Rocm, WHERE_TO_GET_IT, library_in, numbers_in_name};
use crate::{library, procfs};

const HIP: &str = "libamdhip64.so";

pub fn check(installations: &[Rocm]) -> Vec<Diagnosis> {
    let rocm = installations.first();
    let mut checks = vec![sdk(rocm)];
    checks.extend(copies(installations));
    checks.push(hip(rocm));
    let with_shim = |path: PathBuf| library::locate_shim(&path).map(|_| path);
    checks.push(match library::locate().and_then(with_shim) {
        Ok(path) => Diagnosis::ok("guard", path.display().to_string()),
        Err(failure) => Diagnosis::problem("guard", failure.headline(), "install rocprof-guard again"),
    });
    checks.push(variables());
    checks.extend(rocm.map(attach));
    checks
}

fn sdk(rocm: Option<&Rocm>) -> Diagnosis {
    let Some(rocm) = rocm else {
        return Diagnosis::problem("SDK", "rocprofiler-sdk was not found", WHERE_TO_GET_IT);
    };
    let version = version(rocm);
    let number = version.iter().map(u32::to_string).collect::<Vec<_>>().join(".");
    let found = format!(
        "rocprofiler-sdk {} in {} ({})",
        if number.is_empty() { "of unknown version" } else { &number },
        rocm.libraries.display(),
        rocm.origin
    );
    let is_passed_over = !matches!(rocm.origin, Origin::Flag | Origin::Wheel | Origin::Variable("ROCM_PATH"))
        && env::var_os("ROCM_PATH").is_some_and(|path| !path.is_empty());
    match version.first() {
        Some(0) => {
            Diagnosis::problem("SDK", found, "the guard needs 1.x, which comes with ROCm 7.0 and later")
        }
        Some(2..) => Diagnosis::problem("SDK", found, "this release of the guard knows only 1.x; upgrade it"),
        _ if is_passed_over => Diagnosis::warning("SDK", found, "ROCM_PATH has no SDK; correct or unset it"),
        _ => Diagnosis::ok("SDK", found),
    }
}

/// From the file's name, so that nothing is loaded. A wheel's gives the major version at most.
fn version(rocm: &Rocm) -> Vec<u32> {
    let mut numbers = rocm.sdk_file().map(|file| numbers_in_name(&file)).unwrap_or_default();
    numbers.truncate(3);
    numbers
}

fn copies(installations: &[Rocm]) -> Option<Diagnosis> {
    let others: Vec<String> =
        installations.iter().skip(1).map(|it| it.libraries.display().to_string()).collect();
    (!others.is_empty()).then(|| {
        Diagnosis::warning(
            "SDK copies",
            format!("there is another in {}", others.join(", and in ")),
            "each process gets the one beside its HIP; with --no-preload, give --rocm-path the one that your program uses",
        )
    })
}

/// Debian's and conda's builds of HIP leave out rocprofiler-register, through which every tool is loaded.
fn hip(rocm: Option<&Rocm>) -> Diagnosis {
    let Some(path) = hip_folders(rocm).iter().find_map(|folder| library_in(folder, HIP)) else {
        return Diagnosis::warning(
            "HIP",
            format!("{HIP} was not found"),
            "only a program that brings its own can run",
        );
    };
    let name = path.display();
    match fs::read(&path).map(|content| memchr::memmem::find(&content, b"rocprofiler_register").is_some()) {
        Ok(true) => Diagnosis::ok("HIP", format!("{name} can load tools")),
        Ok(false) => Diagnosis::problem(
            "HIP",
            format!("{name} was built without profiler support, so it loads no tool"),
            "use AMD's packages or wheels; Debian's and conda's builds leave that support out",
        ),
        Err(error) => Diagnosis::problem("HIP", format!("cannot read {name}: {error}"), "install HIP again"),
    }
}

/// In the order in which a program under `run` would most likely search them.
fn hip_folders(rocm: Option<&Rocm>) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> =
        env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect();
    if let Some(rocm) = rocm {
        folders.insert(if rocm.origin == Origin::Flag { 0 } else { folders.len() }, rocm.libraries.clone());
    }
    folders.extend(
        ["CONDA_PREFIX", "ROCM_PATH"].iter().filter_map(env::var_os).map(|it| Path::new(&it).join("lib")),
    );
    folders
        .extend(["/opt/rocm/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"].map(PathBuf::from));
    folders
}

fn variables() -> Diagnosis {
    if let Err(error) = Rules::load(None, &[]) {
        return Diagnosis::problem(
            "variables",
            error.to_string(),
            "the guard stops every program with status 2",
        );
    }
    if env::var_os("ROCPROFILER_REGISTER_ENABLED").is_some_and(|value| value == "0") {
        return Diagnosis::problem(
            "variables",
            "ROCPROFILER_REGISTER_ENABLED=0 turns all tools off",
            "unset it",
        );
    }
    let tools = env::var("ROCP_TOOL_LIBRARIES").unwrap_or_default();
    match tools.rsplit_once(':').filter(|(_, last)| !last.is_empty()) {
        Some((_, last)) => Diagnosis::warning(
            "variables",
            format!("the SDK drops the last entry of ROCP_TOOL_LIBRARIES, {last}"),
            "end the list with a colon",
        ),
        None => Diagnosis::ok("variables", "none stands in the way"),
    }
}

fn attach(rocm: &Rocm) -> Diagnosis {
    match procfs::ptrace_scope() {
        _ if !rocattach::is_in(rocm) => Diagnosis::warning(
            "attach",
            "this SDK has no attach library",
            "only `attach` needs it: ROCm 7.1 or later",
        ),
        scope if scope == 3 || scope > 0 && library::user() != 0 => Diagnosis::warning(
            "attach",
            format!("kernel.yama.ptrace_scope is {scope}"),
            "`attach` needs 0, or sudo at 1 and 2",
        ),
        _ => Diagnosis::ok("attach", "for processes started with ROCP_TOOL_ATTACH=1"),
    }
}
