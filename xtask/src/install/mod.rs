//! `cargo xtask install`: a tree that names no absolute path, so that it can be moved.

mod fortran;
mod language;
mod mpich;
pub mod open_mpi;
mod tree;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell::Run;
use crate::tools::{GFORTRAN, Tool};
use crate::workspace::{Profile, cargo};
use tree::Tree;

const OBJCOPY: Tool = Tool {
    program: "objcopy",
    install: "sudo apt-get install binutils",
};

#[derive(clap::Args)]
pub struct Args {
    /// Where bin, include and lib go
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Install a build with symbols and internal checks
    #[arg(long)]
    debug: bool,
    #[command(flatten)]
    open_mpi: open_mpi::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let prefix = std::path::absolute(&args.prefix)?;
    let profile = Profile::from_debug_flag(args.debug);
    args.open_mpi.install_if_found(&prefix, profile)?;
    everything(&prefix, profile)?;
    println!(
        "Installed. Put {} first on your PATH.",
        prefix.join("bin").display()
    );
    Ok(())
}

/// Installs HT for every language that has a compiler here.
pub fn everything(prefix: &Path, profile: Profile) -> Result<()> {
    for_c(prefix, profile)?;
    match GFORTRAN.require() {
        Ok(compiler) => fortran::install(&Tree(prefix), &compiler, profile),
        Err(missing) => {
            eprintln!("note: Fortran is left out: {missing}");
            Ok(())
        }
    }
}

/// Installs the launcher, and HT for C and C++.
pub fn for_c(prefix: &Path, profile: Profile) -> Result<()> {
    let tree = Tree(prefix);
    let objcopy = OBJCOPY.require()?;
    tree.write("include/mpi.h", &ht_mpi_api::header())?;

    let built = profile.build(["--package=htrun"])?;
    tree.copy(&built.join("htrun"), "bin/htrun")?;
    tree.link("bin/mpiexec", "htrun")?;
    tree.link("bin/mpirun", "htrun")?;

    cargo([
        "rustc",
        "--package=ht-mpi-c",
        "--lib",
        "--crate-type=cdylib,staticlib",
    ])
    .args(["--profile", profile.name()])
    .run()?;
    tree.copy(&built.join("libmpi_abi.so"), "lib/libmpi_abi.so.1")?;
    tree.link("lib/libmpi_abi.so", "libmpi_abi.so.1")?;
    tree.copy(&built.join("libmpi_abi.a"), "lib/libmpi_abi.a")?;
    // A profiler's own MPI_ functions must win in a static link too.
    Command::new(&objcopy)
        .args(["--wildcard", "--weaken-symbol=MPI_*"])
        .arg(tree.path("lib/libmpi_abi.a"))
        .read()?;

    // For programs with no run path: htrun has the loader look there.
    tree.link("lib/ht/libmpi_abi.so.1", "../libmpi_abi.so.1")?;
    mpich::install(&tree, &objcopy, profile)?;

    language::C.install(&tree)?;
    language::CXX.install(&tree)
}
