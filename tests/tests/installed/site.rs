//! An unpacked tarball, and a directory to work in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use ht_tests::{Outcome, build, capture};
use tempfile::TempDir;

pub struct Site {
    directory: TempDir,
    pub prefix: PathBuf,
}

impl Site {
    pub fn new() -> Self {
        Self::named("ht")
    }

    /// With HT in a directory of this name.
    pub fn named(name: &str) -> Self {
        let tarball = env::var_os("HT_TEST_TARBALL").expect("run `cargo xtask test installed`");
        let directory = tempfile::tempdir().unwrap();
        let prefix = directory.path().canonicalize().unwrap().join(name);
        fs::create_dir(&prefix).unwrap();
        build::succeed(
            Command::new("tar")
                .args(["--strip-components=1", "-xf"])
                .arg(tarball)
                .current_dir(&prefix),
        );
        Self { directory, prefix }
    }

    /// A command as a user would run it: HT first on the path, and no library path.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = env::var_os("PATH").unwrap();
        let path = [self.prefix.join("bin")]
            .into_iter()
            .chain(env::split_paths(&inherited));
        let mut command = Command::new(program);
        command
            .current_dir(&self.directory)
            .env("PATH", env::join_paths(path).unwrap())
            .env_remove("LD_LIBRARY_PATH");
        command
    }

    /// Runs a shell command. `$SOURCES` is the checkout's `tests` directory.
    #[track_caller]
    pub fn attempt(&self, script: &str) -> Outcome {
        let mut shell = self.command("sh");
        shell
            .args(["-ec", script])
            .env("SOURCES", Path::new(env!("CARGO_MANIFEST_DIR")));
        capture(shell.env("PREFIX", &self.prefix), Duration::from_secs(300))
    }

    /// As [`Self::attempt`], for one that must succeed. Returns its output, trimmed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.attempt(script).succeeded().stdout.trim().to_owned()
    }
}
