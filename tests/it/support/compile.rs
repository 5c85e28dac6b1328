//! Compiles C and C++ programs against the simulator.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{library, project, simulator_root};

/// A compiled program or library, which lasts as long as this does.
pub struct Program {
    pub path: PathBuf,
    _folder: TempDir,
}

impl AsRef<OsStr> for Program {
    fn as_ref(&self) -> &OsStr {
        self.path.as_os_str()
    }
}

/// The C or C++ compiler that `cc` picks, with warnings on.
pub fn compiler(cpp: bool) -> Command {
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let mut build = cc::Build::new();
    build.target(&target).host(&target).opt_level(0).debug(true).cargo_metadata(false).cpp(cpp);
    build.std(if cpp { "c++17" } else { "gnu11" }).get_compiler().to_command()
}

/// Compiles `source` as a file called `name`, which is C if that ends in `.c` and C++ otherwise.
///
/// It can include HIP, ROCTx, the guard's headers and `abi.h`, and links to the simulator. `extra` can add
/// `-lrocprof_guard` or `-shared`.
#[track_caller]
pub fn compile(name: &str, source: &str, extra: &[&str]) -> Program {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    fs::write(&file, source).unwrap();
    let path = file.with_extension("");
    let cpp = Path::new(name).extension().is_none_or(|extension| extension != "c");
    let mut command = compiler(cpp);
    for headers in ["sim/include", "include", "src/sdk"] {
        command.arg("-I").arg(project(headers));
    }
    command.args(["-x", if cpp { "c++" } else { "c" }]).arg(file).args(["-x", "none", "-o"]).arg(&path);
    for libraries in [library().parent().unwrap(), &simulator_root().join("lib")] {
        // An RPATH, unlike a RUNPATH, beats the LD_LIBRARY_PATH in which cargo may have left an older library.
        command
            .arg("-L")
            .arg(libraries)
            .arg(format!("-Wl,--disable-new-dtags,-rpath,{}", libraries.display()));
    }
    let output = command.args(extra).args(["-lrocprof_sim", "-pthread", "-ldl"]).output().unwrap();
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    Program { path, _folder: folder }
}
