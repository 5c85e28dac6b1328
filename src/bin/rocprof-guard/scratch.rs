//! A temporary folder that only the user can enter.

use std::cell::OnceCell;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, path};

use tempfile::TempDir;

use crate::failure::{Context, Failure};

/// Made on first use, and removed when dropped.
#[derive(Default)]
pub struct Scratch(OnceCell<TempDir>);

impl Scratch {
    pub fn made(&self) -> Option<&Path> {
        self.0.get().map(TempDir::path)
    }

    pub fn path(&self) -> Result<&Path, Failure> {
        if let Some(path) = self.made() {
            return Ok(path);
        }
        let make = |parent: &Path| {
            let mut builder = tempfile::Builder::new();
            builder.prefix("rocprof-guard-").permissions(Permissions::from_mode(0o700));
            builder.tempdir_in(path::absolute(parent)?)
        };
        // Memory may have room when the disk is full or read-only.
        let made = make(&env::temp_dir()).or_else(|error| make(Path::new("/dev/shm")).or(Err(error)));
        let dir = made.context("cannot make a temporary folder")?;
        Ok(self.0.get_or_init(|| dir).path())
    }
}
