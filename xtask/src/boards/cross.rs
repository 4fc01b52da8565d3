//! Cargo for bare-metal targets.
//!
//! A target that rustup has installed is used as it is. For any other, `core` is built once from
//! source into the user's cache directory, where all checkouts share it.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::Run;
use crate::tools::Missing;
use crate::workspace::{cargo, files_with_extension, root};

/// A Rust target other than this machine's.
#[derive(Clone, Copy, PartialEq)]
pub struct Target(pub &'static str);

/// Cortex-M0+, which has no compare-and-swap.
pub const THUMBV6M: Target = Target("thumbv6m-none-eabi");
/// It has no compare-and-swap either.
pub const RISCV32: Target = Target("riscv32imc-unknown-none-elf");
pub const THUMBV8M: Target = Target("thumbv8m.main-none-eabi");
pub const THUMBV8M_FPU: Target = Target("thumbv8m.main-none-eabihf");
pub const RISCV64: Target = Target("riscv64imac-unknown-none-elf");

impl Target {
    /// `cargo SUBCOMMAND --target TARGET`, able to find `core`.
    pub fn cargo(self, subcommand: &str) -> Result<Command> {
        let mut command = cargo([subcommand, "--target", self.0]);
        // Always set, so that flags meant for the host do not reach a board.
        let flags = self.sysroot_flag()?.unwrap_or_default();
        command.env("CARGO_ENCODED_RUSTFLAGS", flags);
        Ok(command)
    }

    /// The flag with which rustc finds `core`, unless the toolchain has this target.
    pub fn sysroot_flag(self) -> Result<Option<String>> {
        let sysroot = self.private_sysroot()?;
        Ok(sysroot.map(|sysroot| format!("--sysroot={}", sysroot.display())))
    }

    /// Makes sure that the target can be built for.
    pub fn prepare(self) -> Result<()> {
        self.private_sysroot().map(drop)
    }

    /// Whether rustup has installed it.
    pub fn is_installed(self) -> Result<bool> {
        Ok(self.libraries(&toolchain()?).is_dir())
    }

    fn libraries(self, sysroot: &Path) -> PathBuf {
        sysroot.join("lib/rustlib").join(self.0).join("lib")
    }

    /// `None` if the toolchain has this target.
    fn private_sysroot(self) -> Result<Option<PathBuf>> {
        if self.is_installed()? {
            return Ok(None);
        }
        let cache = cache()?;
        let sysroot = cache.join(self.0);
        if !sysroot.is_dir() {
            fs::create_dir_all(&cache)
                .with_context(|| format!("cannot create {}", cache.display()))?;
            let turn = File::create(cache.join("lock"))?;
            turn.lock()?;
            if !sysroot.is_dir() {
                let source = library_source(&format!("rustup target add {}", self.0))?;
                self.build_core(&source, &cache.join("build"), &sysroot)?;
            }
        }
        Ok(Some(sysroot))
    }

    /// Leaves `alloc` out, so that nothing for a board can come to need it unnoticed.
    fn build_core(self, source: &Path, scratch: &Path, sysroot: &Path) -> Result<()> {
        eprintln!("building `core` for {}, once", self.0);
        fs::create_dir_all(scratch.join("src"))?;
        fs::write(scratch.join("src/lib.rs"), "#![no_std]\n")?;
        fs::write(
            scratch.join("Cargo.toml"),
            "[package]\nname = \"empty\"\nedition = \"2024\"\n[workspace]\n",
        )?;
        cargo(["build", "--release", "-Zbuild-std=core", "--target", self.0])
            .arg("--manifest-path")
            .arg(scratch.join("Cargo.toml"))
            .arg("--target-dir")
            .arg(scratch.join("out"))
            .env("RUSTC_BOOTSTRAP", "1")
            .env(
                "CARGO_ENCODED_RUSTFLAGS",
                "-Zforce-unstable-if-unmarked\x1f-Cembed-bitcode=yes",
            )
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", source)
            .run()?;

        let built = scratch.join("out").join(self.0).join("release/deps");
        let staged = scratch.join("sysroot");
        fs::create_dir_all(self.libraries(&staged))?;
        for extension in ["rlib", "rmeta"] {
            for file in files_with_extension(&built, extension)? {
                let name = file.strip_prefix(&built)?;
                fs::rename(&file, self.libraries(&staged).join(name))?;
            }
        }
        // The sysroot appears whole or not at all.
        fs::rename(staged, sysroot)?;
        Ok(fs::remove_dir_all(scratch)?)
    }
}

fn toolchain() -> Result<PathBuf> {
    Ok(rustc(&["--print", "sysroot"])?.trim_end().into())
}

fn cache() -> Result<PathBuf> {
    let caches = dirs::cache_dir().context("no cache directory: set HOME or XDG_CACHE_HOME")?;
    Ok(caches.join(format!("ht/rust-{}", compiler_fact("commit-hash")?)))
}

/// The standard library's source: rustup's component, or conda-forge's for this compiler.
/// `remedy` is the command to suggest if neither can be had.
pub fn library_source(remedy: &str) -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let installed = toolchain()?.join(LIBRARY);
    if installed.is_dir() {
        return Ok(installed);
    }
    let prefix = cache()?.join("source");
    if !prefix.join(LIBRARY).is_dir() {
        let micromamba = which::which("micromamba").map_err(|_| {
            Missing::new(
                "a part of Rust's standard library".to_owned(),
                remedy.to_owned(),
            )
        })?;
        Command::new(micromamba)
            .args(["create", "--yes", "--quiet", "--no-deps"])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(&prefix)
            .arg(format!("rust-src={}", compiler_fact("release")?))
            .run()
            .with_context(|| format!("try `{remedy}`"))?;
    }
    Ok(prefix.join(LIBRARY))
}

fn rustc(args: &[&str]) -> Result<String> {
    Command::new("rustc").current_dir(root()).args(args).read()
}

/// One line of `rustc -vV`.
pub fn compiler_fact(name: &str) -> Result<String> {
    rustc(&["-vV"])?
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
        .map(str::to_owned)
        .with_context(|| format!("`rustc -vV` gives no {name}"))
}

#[derive(clap::Args)]
pub struct Args {
    /// A bare-metal target, such as thumbv6m-none-eabi
    target: String,
    /// A Cargo command, then its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

/// `cargo xtask cross`.
pub fn run(args: &Args) -> Result<()> {
    let name = args.target.as_str();
    let is_known = rustc(&["--print", "target-list"])?
        .lines()
        .any(|known| known == name);
    ensure!(
        is_known && name.contains("-none"),
        "`{name}` is no bare-metal target; those have `none` in their names in `rustc --print target-list`"
    );
    let mut cargo = Target(name.to_owned().leak()).cargo(&args.command[0])?;
    cargo
        .current_dir(env::current_dir()?)
        .args(&args.command[1..])
        .run()
}

/// Checks that the libraries compile for the two smallest targets.
pub fn check_libraries() -> Result<()> {
    [THUMBV6M, RISCV32].into_iter().try_for_each(|target| {
        target
            .cargo("check")?
            .args([
                "--package=ht-core",
                "--package=ht-mpi",
                "--package=ht-mpi-c",
            ])
            .args(["--package=ht-scenarios", "--no-default-features"])
            .run()
    })
}
