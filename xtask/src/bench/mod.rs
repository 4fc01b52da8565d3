//! `cargo xtask bench`: one C source, built against HT and each peer, and run in turns.

mod calls;
mod cell;
mod contender;
pub mod instructions;
mod job;
mod measure;
mod network;
mod plot;
mod report;
mod rows;

use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::install::open_mpi;
use crate::peers::{self, Peer};
use contender::{Btl, Contender};

#[derive(clap::Args)]
pub struct Args {
    /// Measure only the suite's rows whose names contain one of these. Any other word is taken as
    /// a kernel and a size, such as latency_32K
    #[arg(value_name = "ROW")]
    patterns: Vec<String>,
    /// Leave out the rows whose names contain one of these
    #[arg(long, value_delimiter = ',', value_name = "WORD")]
    skip: Vec<String>,
    /// Which suites of tests/bench/rows.toml: speed, calls, costs, dynamic, network, mpich_abi, sweep, buffers, programs, scale
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "speed",
        default_value_if("component", "true", "component")
    )]
    suite: Vec<String>,
    /// Compare the transport ht with sm (vader in version 4.1) inside Open MPI
    #[arg(long, conflicts_with = "no_peers")]
    component: bool,
    /// Ranks for a row that is not in the suite
    #[arg(short = 'n', default_value_t = 2)]
    ranks: u32,
    /// How many times each library runs each row
    #[arg(long, default_value = "5", default_value_if("quick", "true", "1"))]
    rounds: NonZeroU32,
    /// How long each run of a row takes, roughly
    #[arg(long, default_value = "80", default_value_if("quick", "true", "40"))]
    milliseconds: NonZeroU32,
    /// One short round, for tuning
    #[arg(long)]
    quick: bool,
    /// Also draw the results, as SVG files in this directory
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// Leave the peers out
    #[arg(long)]
    no_peers: bool,
    /// Build the programs and stop
    #[arg(long, conflicts_with = "no_build")]
    build_only: bool,
    /// Run the programs as they were last built
    #[arg(long)]
    no_build: bool,
    #[command(flatten)]
    open_mpi: open_mpi::Args,
    #[command(flatten)]
    peers: peers::Args,
}

fn contenders(args: &Args, rows: &[rows::Row]) -> Result<Vec<Contender>> {
    if args.component {
        let inside = |btl| Ok(Contender::Inside(btl, args.open_mpi.find()?));
        return [Btl::Ht, Btl::Sm].into_iter().map(inside).collect();
    }
    let mut contenders = vec![Contender::Ht];
    for peer in Peer::ALL.into_iter().filter(|_| !args.no_peers) {
        match peer.find(&args.peers)? {
            Some(installation) => contenders.push(Contender::Peer(peer, installation)),
            None => eprintln!(
                "{} was not found: pass --install-peers, or --{} DIR",
                peer.name(),
                peer.package()
            ),
        }
    }
    if rows.iter().any(|row| row.bare) {
        contenders.push(Contender::Bare);
    }
    Ok(contenders)
}

pub fn run(args: &Args) -> Result<()> {
    let mut rows = rows::select(&args.suite, &args.patterns, args.ranks)?;
    rows.retain(|row| !args.skip.iter().any(|word| row.name.contains(word)));
    let contenders = contenders(args, &rows)?;
    if rows.iter().any(|row| row.network) {
        network::prepare(&args.peers)?;
    }
    let has_mpich = (contenders.iter()).any(|it| matches!(it, Contender::Peer(Peer::Mpich, _)));
    ensure!(
        has_mpich || rows.iter().all(|row| !row.mpich_abi),
        "the suite mpich_abi needs MPICH"
    );
    if !args.no_build {
        for contender in &contenders {
            contender.build(&rows)?;
        }
    }
    if args.build_only {
        return Ok(());
    }

    let results = measure::in_turns(
        &contenders,
        &rows,
        args.rounds.get(),
        args.milliseconds.get(),
    )?;
    report::print(&results)?;
    if let Some(directory) = &args.plots {
        plot::draw(&results, directory)?;
    }
    ensure!(!results.ht_failed(), "HT failed a row");
    Ok(())
}

/// Runs HT briefly through each kernel, for the checks on the data. Times are ignored.
pub fn check() -> Result<()> {
    let suites = ["speed", "costs", "dynamic", "buffers", "programs"].map(str::to_owned);
    let mut rows = rows::select(&suites, &[], 2)?;
    rows.extend(rows::select(
        &["sweep".to_owned()],
        &["_96K".to_owned()],
        2,
    )?);
    let mut calls = rows::select(&["calls".to_owned()], &[], 2)?;
    calls.retain(|row| row.name.starts_with("touched_") || row.name.ends_with("_0B"));
    rows.extend(calls.into_iter().filter(|row| !row.name.ends_with("_4M")));
    Contender::Bare.build(&rows)?;
    run_briefly(Contender::Ht, &rows)
}

/// Like [`check`], for the component.
pub fn check_component(open_mpi: &open_mpi::Args) -> Result<()> {
    let rows = rows::select(&["component".to_owned()], &[], 2)?;
    run_briefly(Contender::Inside(Btl::Ht, open_mpi.find()?), &rows)
}

fn run_briefly(contender: Contender, rows: &[rows::Row]) -> Result<()> {
    contender.build(rows)?;
    let contenders = [contender];
    let results = measure::in_turns(&contenders, rows, 1, 1)?;
    for (row, cells) in rows.iter().zip(&results.cells) {
        ensure!(cells[0].median().is_some(), "{} gave no figure", row.name);
    }
    Ok(())
}
