//! Builds programs that embed the guard.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{self, project};

/// Runs a build tool, and returns its stdout.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout
}

/// A place for a program that many tests share. A static is never dropped, so a temporary folder would be left behind.
fn lasting_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("embedding-{name}"))
}

/// Moves a program to its lasting place in one step, since another run of the tests may be using the last one.
fn keep(name: &str, build: impl FnOnce(&Path)) -> PathBuf {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let built = folder.path().join(name);
    build(&built);
    fs::rename(built, lasting_path(name)).unwrap();
    lasting_path(name)
}

/// A C or C++ file of the project, linked to the guard and the simulator.
pub fn c_program(source: &str) -> PathBuf {
    let source = project(source);
    let name = source.file_name().unwrap().to_str().unwrap();
    let include = format!("-I{}", source.parent().unwrap().display());
    let flags = [&include, "-Werror", "-lrocprof_guard"];
    let program = support::compile(name, &fs::read_to_string(&source).unwrap(), &flags);
    // By another process: a file that this one has open for writing cannot be run while a forked copy of it lasts.
    keep(name, |path| drop(succeed(Command::new("cp").arg(&program.path).arg(path))))
}

/// A Rust file of the project, built by rustc against the libraries that cargo has built for these tests.
pub fn rust_program(source: &str, name: &str, flags: &[&str]) -> PathBuf {
    let dependencies = support::library().with_file_name("");
    let simulator = support::simulator_root().join("lib");
    keep(name, |path| {
        let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
        rustc.args(["--edition=2024", "--crate-name=program"]).arg(project(source)).arg("-o").arg(path);
        for name in ["rocprof_guard", "libloading"] {
            rustc.arg(format!("--extern={name}={}", newest_rlib(&dependencies, name).display()));
        }
        rustc.arg(format!("-Ldependency={}", dependencies.display())).arg("-L").arg(&simulator);
        succeed(rustc.arg(format!("-Clink-arg=-Wl,-rpath,{}", simulator.display())).args(flags));
    })
}

fn newest_rlib(folder: &Path, name: &str) -> PathBuf {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_wanted = |path: &PathBuf| {
        let stem =
            path.file_name().and_then(|file| file.to_str()?.strip_prefix("lib")?.strip_suffix(".rlib"));
        stem.and_then(|stem| stem.split('-').next()) == Some(name)
    };
    paths.filter(is_wanted).max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap()
}

/// Runs a target of the project's Makefile on the command and library that cargo has built for these tests.
pub fn make(target: &str, stage: &Path, variables: &[&str]) {
    let built = tempfile::tempdir().unwrap();
    for file in [support::command(), support::library()] {
        std::os::unix::fs::symlink(&file, built.path().join(file.file_name().unwrap())).unwrap();
    }
    let mut make = Command::new("make");
    make.current_dir(project("")).arg(target).arg(format!("BUILT={}", built.path().display()));
    succeed(make.arg(format!("DESTDIR={}", stage.display())).args(variables));
}

/// An installation that is not where it was made for.
pub struct Prefix {
    pub path: PathBuf,
    pub folder: TempDir,
}

impl Prefix {
    pub fn install() -> Self {
        let folder = tempfile::tempdir().unwrap();
        make("install", folder.path(), &["PREFIX=/made-for"]);
        let path = folder.path().join("moved");
        fs::rename(folder.path().join("made-for"), &path).unwrap();
        Self { path, folder }
    }

    /// Builds the C++ examples by their Makefile, and returns the folder that holds them.
    pub fn make_examples(&self, variables: &[String]) -> PathBuf {
        let out = self.folder.path().join("examples");
        let mut make = Command::new("make");
        make.current_dir(project("examples/embedding"))
            .env("PKG_CONFIG_PATH", self.path.join("lib/pkgconfig"));
        succeed(make.arg(format!("OUT={}", out.display())).args(variables));
        out
    }
}
