//! The variables that load the guard into a command and all its children.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, io};

use super::args::Args;
use crate::failure::{Context, Failure};
use crate::library;
use crate::rocm::{Origin, Rocm, SDK};
use crate::scratch::Scratch;

/// The loader splits LD_PRELOAD at these, with no way to escape them.
const SEPARATORS: &[u8] = b" :";

pub fn loading(args: &Args, scratch: &Scratch) -> Result<Vec<(String, OsString)>, Failure> {
    let preload = !args.no_preload;
    // The shim finds the SDK in each process, where it can see which ROCm the program has loaded.
    let rocm = if preload && args.rocm_path.is_none() { None } else { args.rocm()? };
    let library = library::locate()?;
    let mut variables = Vec::new();
    if preload {
        let shim = listable(library::locate_shim(&library)?, "shim", scratch)?;
        // The user's own come first, as sanitizers and allocators need.
        variables.push(("LD_PRELOAD", join(others("LD_PRELOAD", SEPARATORS).chain([shim]))));
        // A program built with AddressSanitizer otherwise refuses to start behind any preload.
        let leniency = PathBuf::from("verify_asan_link_order=0");
        variables.push((
            "ASAN_OPTIONS",
            join([leniency].into_iter().chain(env::var_os("ASAN_OPTIONS").map(Into::into))),
        ));
    }
    // With no shim, rocprofiler-register aborts a program that has a tool listed and no SDK.
    if preload || rocm.is_some() {
        let guard = listable(library, "guard", scratch)?;
        // The SDK drops whatever follows the last colon.
        let tools = [guard].into_iter().chain(others("ROCP_TOOL_LIBRARIES", b":")).chain([PathBuf::new()]);
        variables.push(("ROCP_TOOL_LIBRARIES", join(tools)));
    }
    variables.extend(rocm.iter().flat_map(choosing));
    Ok(variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

fn choosing(rocm: &Rocm) -> Vec<(&'static str, OsString)> {
    let is_named = rocm.origin == Origin::Flag;
    let mut variables = Vec::new();
    // The search path outranks a program's RUNPATH, so it is changed only for a ROCm that the user named.
    if is_named {
        let search_path = env::var_os("LD_LIBRARY_PATH").filter(|it| !it.is_empty()).map(PathBuf::from);
        variables.push(("LD_LIBRARY_PATH", join([rocm.libraries.clone()].into_iter().chain(search_path))));
    }
    if is_named || env::var_os("ROCPROFILER_REGISTER_LIBRARY").is_none() {
        variables.extend(rocm.library(SDK).map(|sdk| ("ROCPROFILER_REGISTER_LIBRARY", sdk.into())));
    }
    variables
}

/// The entries of a list, less any copy of the guard or its shim, as an outer `run` leaves.
fn others(variable: &str, separators: &[u8]) -> impl Iterator<Item = PathBuf> + use<> {
    let list = env::var_os(variable).unwrap_or_default();
    let entries = list.as_bytes().split(|byte| separators.contains(byte));
    let paths: Vec<PathBuf> = entries.map(|entry| OsStr::from_bytes(entry).into()).collect();
    let is_other = |name: &OsStr| name != library::FILE_NAME && name != library::SHIM_NAME;
    paths.into_iter().filter(move |path| path.file_name().is_some_and(is_other))
}

fn join(entries: impl IntoIterator<Item = PathBuf>) -> OsString {
    entries.into_iter().map(PathBuf::into_os_string).collect::<Vec<_>>().join(OsStr::new(":"))
}

/// A path that holds a separator goes through a link. The link is to the folder, so that the library still
/// finds its neighbours.
fn listable(library: PathBuf, alias: &str, scratch: &Scratch) -> Result<PathBuf, Failure> {
    let is_listable = |path: &Path| !path.as_os_str().as_bytes().iter().any(|byte| SEPARATORS.contains(byte));
    let Some((folder, name)) = library.parent().zip(library.file_name()).filter(|_| !is_listable(&library))
    else {
        return Ok(library);
    };
    let link = scratch.path()?.join(alias);
    let linked = match is_listable(&link) {
        true => symlink(folder, &link),
        false => Err(io::Error::other("its path and TMPDIR both hold a space or a colon")),
    };
    linked.context(format_args!("cannot preload {}", library.display()))?;
    Ok(link.join(name))
}
