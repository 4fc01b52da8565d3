//! Where things are in the checkout, and Cargo started there.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell::Run;

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the checkout")
}

/// Cargo's build directory, which also holds all that xtask builds or fetches.
pub fn target_dir() -> PathBuf {
    // Cargo runs this program as TARGET/PROFILE/xtask, however TARGET was configured.
    let program = env::current_exe().expect("a running program has a path");
    program
        .ancestors()
        .nth(2)
        .expect("xtask is started by Cargo")
        .to_owned()
}

/// `cargo ARGS`, at the top of the checkout.
pub fn cargo<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root()).args(args);
    // These describe xtask's own package. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// How Cargo builds.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    /// With symbols and internal checks.
    Debug,
    /// For speed.
    Release,
}

impl Profile {
    /// The profile that a `--debug` flag asks for.
    pub fn from_debug_flag(debug: bool) -> Self {
        if debug { Self::Debug } else { Self::Release }
    }

    /// What Cargo's `--profile` calls it.
    pub fn name(self) -> &'static str {
        if self == Self::Debug {
            "dev"
        } else {
            "release"
        }
    }

    /// Runs `cargo build ARGS` and returns the directory that holds the results.
    pub fn build<'a>(self, args: impl IntoIterator<Item = &'a str>) -> Result<PathBuf> {
        cargo(["build", "--profile", self.name()])
            .args(args)
            .run()?;
        Ok(self.directory())
    }

    /// Where its builds go.
    pub fn directory(self) -> PathBuf {
        target_dir().join(if self == Self::Debug {
            "debug"
        } else {
            "release"
        })
    }
}

/// The files under `directory`, at any depth, whose names end in `.extension`, in name order.
/// Build directories are left out.
pub fn files_with_extension(directory: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in directory.read_dir()? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("target") && !path.ends_with(".git") {
            found.extend(files_with_extension(&path, extension)?);
        } else if path.extension().is_some_and(|actual| actual == extension) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
