//! Finds the ROCm installations that have rocprofiler-sdk.

use std::path::{self, Path, PathBuf};
use std::{env, fmt, fs};

use crate::failure::Failure;
use crate::library::site_packages;

pub const SDK: &str = "librocprofiler-sdk.so";

pub const WHERE_TO_GET_IT: &str =
    "install ROCm 7.0 or later with its rocprofiler-sdk package, or give --rocm-path or ROCM_PATH";

/// What led to an installation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Flag,
    /// The process to attach to has it loaded.
    Target,
    Variable(&'static str),
    OwnLocation,
    UsualPrefix,
    Wheel,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Flag => "--rocm-path",
            Self::Target => "the process's own",
            Self::Variable(name) => name,
            Self::OwnLocation => "this command's prefix",
            Self::UsualPrefix => "the usual prefix",
            Self::Wheel => "a pip wheel",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Rocm {
    /// The folder that holds the SDK.
    pub libraries: PathBuf,
    pub origin: Origin,
}

impl Rocm {
    /// The first installation, if there is any. `program` leads to the wheels of its Python environment.
    pub fn find(flag: Option<&Path>, program: Option<&Path>) -> Result<Option<Self>, Failure> {
        Ok(Self::all(flag, program)?.into_iter().next())
    }

    /// Each distinct copy of the SDK. A flag that leads to none is an error.
    pub fn all(flag: Option<&Path>, program: Option<&Path>) -> Result<Vec<Self>, Failure> {
        let mut found = Vec::new();
        if let Some(root) = flag {
            let missing = || Failure::new(format!("--rocm-path {}: there is no lib/{SDK}", root.display()));
            found.push(Self::at(root, Origin::Flag).ok_or_else(|| missing().help(WHERE_TO_GET_IT))?);
        }
        for rocm in candidates(program).into_iter().filter_map(|(root, origin)| Self::at(&root, origin)) {
            if !found.iter().any(|known: &Self| known.sdk_file() == rocm.sdk_file()) {
                found.push(rocm);
            }
        }
        Ok(found)
    }

    /// `root` is a prefix, or the folder of libraries itself.
    pub fn at(root: &Path, origin: Origin) -> Option<Self> {
        let root = path::absolute(root).ok()?;
        let folders = ["lib", "lib64", "lib/x86_64-linux-gnu"].map(|lib| root.join(lib));
        let mut candidates = folders.into_iter().chain([root]).map(|libraries| Self { libraries, origin });
        candidates.find(|rocm| rocm.library(SDK).is_some())
    }

    pub fn library(&self, name: &str) -> Option<PathBuf> {
        library_in(&self.libraries, name)
    }

    /// The SDK's file, with links followed.
    pub fn sdk_file(&self) -> Option<PathBuf> {
        self.library(SDK)?.canonicalize().ok()
    }
}

/// A library by its plain name or, since wheels and runtime packages have none, by a versioned one.
pub fn library_in(folder: &Path, name: &str) -> Option<PathBuf> {
    let path = folder.join(name);
    if path.is_file() {
        return Some(path);
    }
    let versioned = starting_with(path.parent()?, &format!("{}.", path.file_name()?.to_str()?));
    versioned.into_iter().find(|path| path.is_file())
}

fn candidates(program: Option<&Path>) -> Vec<(PathBuf, Origin)> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let prefix_of = |executable: &Path| Some(executable.parent()?.parent()?.to_owned());
    let own_prefix = env::current_exe().ok().and_then(|executable| prefix_of(&executable));

    let wheels = |environments: &[Option<PathBuf>]| {
        let sites = environments.iter().flatten().flat_map(|prefix| site_packages(prefix));
        let packages = sites.flat_map(|site| ["_rocm_sdk_core", "torch"].map(|package| site.join(package)));
        packages.map(|package| (package, Origin::Wheel)).collect::<Vec<_>>()
    };
    // A program brings the ROCm of its own environment, whatever else the machine has.
    let of_program = |name: &Path| prefix_of(&on_path(name)?);
    let mut roots =
        wheels(&[program.and_then(of_program), variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")]);

    let named = ["ROCM_PATH", "OUTPUT_ARTIFACTS_DIR"];
    roots.extend(named.into_iter().filter_map(|name| Some((variable(name)?, Origin::Variable(name)))));
    roots.extend(own_prefix.clone().map(|prefix| (prefix, Origin::OwnLocation)));
    let newest_first = starting_with(Path::new("/opt"), "rocm-").into_iter().rev();
    let usual = [PathBuf::from("/opt/rocm")].into_iter().chain(newest_first).chain([PathBuf::from("/usr")]);
    roots.extend(usual.map(|prefix| (prefix, Origin::UsualPrefix)));

    let of_user = variable("HOME").map(|home| home.join(".local"));
    roots.extend(wheels(&[own_prefix, of_program(Path::new("python3")), of_user, Some("/usr/local".into())]));
    roots
}

/// Links are not followed: a virtual environment's Python is a link out of it.
fn on_path(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return path::absolute(program).ok();
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// The entries of a folder whose names start so, by the numbers in their names.
pub fn starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let matching =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let mut paths: Vec<PathBuf> = matching.map(|entry| entry.path()).collect();
    paths.sort_by_cached_key(|path| numbers_in_name(path));
    paths
}

pub fn numbers_in_name(path: &Path) -> Vec<u32> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
