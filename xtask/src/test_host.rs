//! `cargo xtask test-host`: the tests that need only Rust and a C compiler.

use anyhow::Result;

use crate::shell::Run;
use crate::tools;
use crate::workspace::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// Also run the long tests
    #[arg(long)]
    pub full: bool,
    /// Run only the tests whose names contain one of these
    pub filters: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    tools::CC.require()?;
    // The harness runs each job twice: with single copy allowed, and with it denied.
    cargo(["test", "--package=ht-tests", "--no-fail-fast", "--"])
        .args(args.full.then_some("--include-ignored"))
        .args(&args.filters)
        .run()
}
