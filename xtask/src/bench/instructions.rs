//! Holds the instruction counts of the fast paths to `tests/bench/instructions.toml`, and the
//! cost of an entry of each table that a program can grow to what it is in a small table.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::contender::{directory, ht};
use crate::install;
use crate::shell::Run;
use crate::tools::{self, Tool};
use crate::workspace::{Profile, root};

const VALGRIND: Tool = Tool {
    program: "valgrind",
    install: "sudo apt-get install valgrind",
};

/// How much dearer an entry may be among ten times as many. It leaves room for a balanced tree.
const MOST_GROWTH: f64 = 1.5;

/// For each row, by the number of times that it ran: the instructions of one time.
type Counts = BTreeMap<String, BTreeMap<u64, u64>>;

pub fn check() -> Result<()> {
    install::for_c(&directory().join("ht"), Profile::Release)?;
    let (fast_paths, growth) = (check_fast_paths(), check_growth());
    fast_paths.and(growth)
}

fn check_growth() -> Result<()> {
    let mut over = Vec::new();
    println!("\n{:24} {:>9} {:>11}", "An entry", "Among N", "Among 10 N");
    for (row, counts) in count("growth")? {
        let [few, many] = counts.into_values().collect::<Vec<_>>()[..] else {
            bail!("{row} was not counted at two sizes");
        };
        println!("{row:24} {few:9} {many:11}");
        if many as f64 > MOST_GROWTH * few as f64 {
            over.push(row);
        }
    }
    ensure!(over.is_empty(), "these grow too fast: {over:?}");
    Ok(())
}

fn check_fast_paths() -> Result<()> {
    let budgets = fs::read_to_string(root().join("tests/bench/instructions.toml"))?;
    let budgets: BTreeMap<String, u64> = toml::from_str(&budgets)?;
    let counts: BTreeMap<_, u64> = (count("instructions")?.into_iter())
        .map(|(row, counts)| (row, counts.values().sum()))
        .collect();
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

/// Runs `tests/bench/NAME.c`. Its profiles stay in `target/bench/NAME`, for `callgrind_annotate`.
fn count(name: &str) -> Result<Counts> {
    let (valgrind, cc) = (VALGRIND.require()?, tools::CC.require()?);
    let profiles = directory().join(name);
    if profiles.exists() {
        fs::remove_dir_all(&profiles)?;
    }
    fs::create_dir_all(&profiles)?;
    let program = directory().join(format!("bench-{name}"));
    Command::new(ht().mpicc)
        .env("HT_CC", cc)
        .args(["-std=gnu11", "-O2", "-Wall", "-Wextra", "-Werror", "-o"])
        .arg(&program)
        .arg(root().join(format!("tests/bench/{name}.c")))
        .run()?;
    Command::new(ht().mpiexec)
        .current_dir(&profiles)
        .args(["--timeout", "300", "-n", "1"])
        .arg(valgrind)
        .args(["--quiet", "--tool=callgrind", "--collect-atstart=no"])
        .arg("--compress-strings=no")
        .arg("--callgrind-out-file=profile")
        .arg(&program)
        .args([":", "-n", "1"])
        .arg(&program)
        .run()?;

    let mut counts = Counts::new();
    for entry in fs::read_dir(&profiles)? {
        let profile = fs::read_to_string(entry?.path())?;
        let field = |name| profile.lines().find_map(|line| line.strip_prefix(name));
        let dump = field("desc: Trigger: Client Request: ");
        if let Some((row, times)) = dump.and_then(|name| name.split_once(' ')) {
            let total: u64 = field("totals: ")
                .context("a profile has no total")?
                .parse()?;
            let times = times.parse()?;
            (counts.entry(row.to_owned()).or_default()).insert(times, total.div_ceil(times));
        }
    }
    ensure!(!counts.is_empty(), "callgrind counted nothing in {name}.c");
    Ok(counts)
}
