//! Holds the instruction counts of the short paths to `tests/bench/instructions.toml`.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::contender::{directory, ht};
use crate::install;
use crate::shell::Run;
use crate::tools::{self, Tool};
use crate::workspace::{Profile, root};

const VALGRIND: Tool = Tool {
    program: "valgrind",
    install: "sudo apt-get install valgrind",
};

pub fn check() -> Result<()> {
    let budgets = fs::read_to_string(root().join("tests/bench/instructions.toml"))?;
    let budgets: BTreeMap<String, u64> = toml::from_str(&budgets)?;
    let counts = count()?;
    ensure!(
        counts.keys().eq(budgets.keys()),
        "the rows counted, {counts:?}, are not those that have budgets"
    );
    println!("{:12} {:>12} {:>7}", "", "Instructions", "Budget");
    for (row, count) in &counts {
        println!("{row:12} {count:12} {:7}", budgets[row]);
    }
    if !cfg!(target_arch = "x86_64") {
        println!("The budgets are for x86-64, and are not applied here.");
        return Ok(());
    }
    let over: Vec<_> = (counts.keys())
        .filter(|&row| counts[row] > budgets[row])
        .collect();
    ensure!(over.is_empty(), "over budget: {over:?}");
    Ok(())
}

/// Leaves callgrind's profiles in `target/bench/instructions`, for `callgrind_annotate`.
fn count() -> Result<BTreeMap<String, u64>> {
    let (valgrind, cc) = (VALGRIND.require()?, tools::CC.require()?);
    install::for_c(&directory().join("ht"), Profile::Release)?;
    let profiles = directory().join("instructions");
    if profiles.exists() {
        fs::remove_dir_all(&profiles)?;
    }
    fs::create_dir_all(&profiles)?;
    let program = directory().join("bench-instructions");
    Command::new(ht().mpicc)
        .env("HT_CC", cc)
        .args(["-std=gnu11", "-O2", "-Wall", "-Wextra", "-Werror", "-o"])
        .arg(&program)
        .arg(root().join("tests/bench/instructions.c"))
        .run()?;
    Command::new(ht().mpiexec)
        .current_dir(&profiles)
        .args(["--timeout", "120", "-n", "1"])
        .arg(valgrind)
        .args(["--quiet", "--tool=callgrind", "--collect-atstart=no"])
        .arg("--compress-strings=no")
        .arg("--callgrind-out-file=profile")
        .arg(&program)
        .args([":", "-n", "1"])
        .arg(&program)
        .run()?;

    let mut counts = BTreeMap::new();
    for entry in fs::read_dir(&profiles)? {
        let profile = fs::read_to_string(entry?.path())?;
        let field = |name| profile.lines().find_map(|line| line.strip_prefix(name));
        let dump = field("desc: Trigger: Client Request: ");
        if let Some((row, times)) = dump.and_then(|name| name.split_once(' ')) {
            let total: u64 = field("totals: ")
                .context("a profile has no total")?
                .parse()?;
            counts.insert(row.to_owned(), total.div_ceil(times.parse()?));
        }
    }
    Ok(counts)
}
