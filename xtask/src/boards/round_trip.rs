//! Counts the instructions of a 4-byte round trip on the emulated RP2040, against their budget.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use super::catalog::{App, RP2040};
use super::emulator::rp2040_emulator;
use super::firmware::Firmware;
use super::size::Budgets;
use crate::workspace::root;

pub fn check() -> Result<()> {
    let budget = Budgets::read()?.round_trip;
    let source = root().join("tests/bench/round_trip.rs");
    let firmware = Firmware::of_app(&RP2040, &App::named(&source.to_string_lossy())?)?;
    let output = rp2040_emulator(&firmware.elf, Some("HT_COUNTED"))?
        .stdout(Stdio::null())
        .output()
        .context("cannot start the emulator")?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the round trips failed: {report}");
    let count: u64 = (report.lines())
        .find_map(|line| line.strip_prefix("instructions: "))
        .with_context(|| format!("the emulator gave no count: {report}"))?
        .parse()?;
    println!("a round trip takes {count} instructions of core 0; the budget is {budget}");
    ensure!(count <= budget, "the round trip is over its budget");
    Ok(())
}
