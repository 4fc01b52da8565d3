//! `cargo xtask run`: an example of `ht-mpi` under `htrun`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::Profile;

#[derive(clap::Args)]
pub struct Args {
    /// Number of ranks
    #[arg(short = 'n', default_value_t = 4)]
    ranks: u32,
    /// Build with symbols and internal checks
    #[arg(long)]
    debug: bool,
    /// The name of a program in ht-mpi/examples, then its arguments
    #[arg(value_name = "EXAMPLE", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<()> {
    let example = args.command[0].to_string_lossy();
    let built = Profile::from_debug_flag(args.debug).build([
        "--package=htrun",
        "--bin=htrun",
        "--package=ht-mpi",
        "--example",
        &example,
    ])?;
    // Becoming the launcher hands it our signals, and hands the user its exit status.
    let error = Command::new(built.join("htrun"))
        .args(["-n", &args.ranks.to_string()])
        .arg(built.join("examples").join(&*example))
        .args(&args.command[1..])
        .exec();
    Err(error).context("cannot start htrun")
}
