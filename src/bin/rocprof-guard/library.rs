//! Finds `librocprof_guard.so` and its shim.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use rocprof_guard::report::store::write_atomically;

use crate::failure::{Context, Failure};

pub const FILE_NAME: &str = "librocprof_guard.so";
pub const SHIM_NAME: &str = "librocprof_guard_shim.so";

static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/librocprof_guard_shim.so"));
/// `cargo install` copies only executables, so a release build carries the library. Empty in other builds.
static CARRIED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/carried-library"));

/// Root's jobs can start processes as other users, who must be able to load the library.
const SYSTEM_CACHE: &str = "/var/cache/rocprof-guard";

/// The absolute path of the library that belongs to this executable.
pub fn locate() -> Result<PathBuf, Failure> {
    let executable = env::current_exe().context("cannot find this executable")?;
    let folder = executable.parent().unwrap_or(Path::new("/"));
    if let Some(found) = installed(folder) {
        return found.canonicalize().context(format!("cannot open {}", found.display()));
    }
    if CARRIED.is_empty() {
        let message = format!("{FILE_NAME} is neither in {} nor in ../lib from there", folder.display());
        return Err(Failure::new(message).help("`cargo build` makes both the library and the command"));
    }
    unpack(FILE_NAME, CARRIED)
}

/// An installation has it beside the library, where other users and machines can read it too. Cargo leaves none there.
pub fn locate_shim(library: &Path) -> Result<PathBuf, Failure> {
    let installed = library.with_file_name(SHIM_NAME);
    if installed.is_file() { Ok(installed) } else { unpack(SHIM_NAME, SHIM) }
}

fn installed(folder: &Path) -> Option<PathBuf> {
    let prefix = folder.parent().unwrap_or(folder);
    let in_prefix = [folder.to_owned(), prefix.join("lib"), prefix.join("lib64")];
    let in_wheel = site_packages(prefix).into_iter().map(|site| site.join("rocprof_guard"));
    in_prefix.into_iter().chain(in_wheel).map(|lib| lib.join(FILE_NAME)).find(|path| path.is_file())
}

/// The folders that pip installs into under a prefix, such as a virtual environment.
pub fn site_packages(prefix: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let pythons = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"));
    let mut sites: Vec<PathBuf> = pythons
        .flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.path().join(site)))
        .filter(|site| site.is_dir())
        .collect();
    sites.sort();
    sites
}

/// Puts a file that this executable carries in the user's cache, in a folder named by its content.
pub fn unpack(name: &str, content: &[u8]) -> Result<PathBuf, Failure> {
    let mut failure = Failure::new(format!("cannot unpack {name}"));
    for cache in caches() {
        match unpack_into(&cache, name, content) {
            Ok(path) => return Ok(path),
            Err(error) => failure = failure.detail(format!("{}: {error}", cache.display())),
        }
    }
    Err(failure.help("set XDG_CACHE_HOME to a folder that you can write to"))
}

/// The home folder comes first, as the machines of a cluster share it. Containers often have none.
fn caches() -> impl Iterator<Item = PathBuf> {
    let folder = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let of_user = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    let of_root = (user() == 0 && folder("XDG_CACHE_HOME").is_none()).then(|| SYSTEM_CACHE.into());
    let temporary = std::path::absolute(env::temp_dir().join(format!("rocprof-guard-{}", user())));
    of_root.into_iter().chain(of_user.map(|cache| cache.join("rocprof-guard"))).chain(temporary)
}

fn unpack_into(cache: &Path, name: &str, content: &[u8]) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    let folder = cache.join(format!("{}-{:016x}", env!("CARGO_PKG_VERSION"), hasher.finish()));
    make_private(cache)?;
    make_private(&folder)?;
    let path = folder.join(name);
    if !fs::read(&path).is_ok_and(|found| found == content) {
        write_atomically(&path, content)?;
    }
    if cache == Path::new(SYSTEM_CACHE) {
        for entry in
            path.ancestors().take(3).filter(|it| it.metadata().is_ok_and(|it| it.mode() & 0o777 != 0o755))
        {
            fs::set_permissions(entry, fs::Permissions::from_mode(0o755))?;
        }
    }
    Ok(path)
}

/// Code is loaded from here, so a folder that someone else made or can write to is refused.
fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || found.uid() != user() || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is not a folder that only you can write to"));
    }
    Ok(())
}

pub fn user() -> u32 {
    nix::unistd::geteuid().as_raw()
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;

    use super::*;

    #[test]
    fn the_nearest_library_wins() {
        let prefix = tempfile::tempdir().unwrap();
        let bin = prefix.path().join("bin");
        assert_eq!(installed(&bin), None);
        for folder in ["lib/python3.13/site-packages/rocprof_guard", "lib", "bin"] {
            let library = prefix.path().join(folder).join(FILE_NAME);
            fs::create_dir_all(library.parent().unwrap()).unwrap();
            fs::write(&library, "").unwrap();
            assert_eq!(installed(&bin), Some(library));
        }
    }

    #[test]
    fn an_unpacked_file_is_private_named_by_content_and_mended() {
        let home = tempfile::tempdir().unwrap();
        let cache = home.path().join("cache");
        let first = unpack_into(&cache, FILE_NAME, b"one").unwrap();
        assert_ne!(first, unpack_into(&cache, FILE_NAME, b"two").unwrap());
        assert_eq!(cache.metadata().unwrap().mode() & 0o777, 0o700);
        fs::write(&first, "o").unwrap();
        assert_eq!(unpack_into(&cache, FILE_NAME, b"one").unwrap(), first);
        assert_eq!(fs::read(&first).unwrap(), b"one");
    }

    #[test]
    fn a_cache_that_others_can_write_to_is_refused() {
        let cache = tempfile::tempdir().unwrap();
        fs::set_permissions(cache.path(), Permissions::from_mode(0o777)).unwrap();
        assert!(unpack_into(cache.path(), FILE_NAME, b"one").is_err());
    }
}
