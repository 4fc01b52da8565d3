//! `cargo xtask test`: runs the steps in turn, and sums up.

mod checked;
pub mod cluster;
mod machines;
mod open_mpi;
mod packages;
mod sanitizers;
mod steps;
pub mod suites;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::tools::Missing;
use steps::{STEPS, Step};

#[derive(clap::Args)]
pub struct Args {
    /// Also run the long suites
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub peers: crate::peers::Args,
    /// Run only these steps
    #[arg(value_name = "STEP", value_parser = step_names())]
    steps: Vec<String>,
}

fn step_names() -> PossibleValuesParser {
    STEPS
        .iter()
        .map(|step| PossibleValue::new(step.name).help(step.about))
        .into()
}

pub fn run(args: &Args) -> Result<()> {
    let chosen = |step: &&Step| match &args.steps[..] {
        [] => args.full || !step.is_long(),
        named => named.iter().any(|name| name == step.name),
    };
    let mut summary = String::new();
    let mut failed = Vec::new();
    for step in STEPS.iter().filter(chosen) {
        println!("\n== {}: {}", step.name, step.about);
        let start = Instant::now();
        let verdict = match (step.run)(args) {
            Ok(()) => "ok".to_owned(),
            Err(error) if error.downcast_ref().is_some_and(Missing::is_tolerated) => {
                format!("skipped: {error:#}")
            }
            Err(error) => {
                eprintln!("{error:#}");
                failed.push(step.name);
                "FAILED".to_owned()
            }
        };
        let seconds = start.elapsed().as_secs();
        summary += &format!("{:<12} {seconds:>4} s  {verdict}\n", step.name);
    }
    print!("\n{summary}");
    ensure!(
        failed.is_empty(),
        "to repeat what failed: cargo xtask test {}",
        failed.join(" ")
    );
    Ok(())
}
