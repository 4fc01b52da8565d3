//! Writes files into an installation.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// An installation's prefix. Paths given to it are relative to that.
pub struct Tree<'a>(pub &'a Path);

impl Tree<'_> {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn copy(&self, source: &Path, name: &str) -> Result<()> {
        self.create(name, |path| fs::copy(source, path).map(drop))
            .with_context(|| format!("installing {}", source.display()))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        self.create(name, |path| fs::write(path, text))
    }

    pub fn write_script(&self, name: &str, text: &str) -> Result<()> {
        self.write(name, text)?;
        Ok(fs::set_permissions(
            self.path(name),
            Permissions::from_mode(0o755),
        )?)
    }

    /// Makes `name` another name for `sibling`, a path from its directory.
    pub fn link(&self, name: &str, sibling: &str) -> Result<()> {
        self.create(name, |path| symlink(sibling, path))
    }

    /// An old file is replaced, never overwritten: a running job may have it mapped.
    fn create(&self, name: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let path = self.path(name);
        let draft = self.path(&format!("{name}.{}", std::process::id()));
        fs::create_dir_all(path.parent().unwrap_or(self.0))
            .and_then(|()| make(&draft))
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
