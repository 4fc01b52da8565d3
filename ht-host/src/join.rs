//! How a process becomes a rank.

use std::env;
use std::sync::Arc;

use crate::cluster;
use crate::diagnostics::journal::Writer;
use crate::dynamic::Port;
use crate::error::{Context, Error, Result};
use crate::guests::Membership;
use crate::handshake::{self, Answer, Hello, RANK_VARIABLE, SIZE_VARIABLE, SOCKET_VARIABLE};
use crate::named::Assignment;
use crate::options::Options;
use crate::os::{process, socket};
use crate::platform::{Host, JobInfo};
use crate::region::Memory;

/// Whether a launcher started this process, or one of its ancestors: `htrun`, or a cluster's
/// launcher with more than one rank.
pub fn is_launched() -> bool {
    is_under_htrun() || cluster::is_launched()
}

fn is_under_htrun() -> bool {
    [SOCKET_VARIABLE, Assignment::MARK]
        .iter()
        .any(|name| env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// Joins the job that started this process, or makes a job of one if there is none.
///
/// A rank's child is a job of one too. A rank can be joined once.
pub fn join() -> Result<Host> {
    join_with(Options::default())
}

/// Like [`join`], with settings from the program, which `HT_*` variables override.
pub fn join_with(options: Options) -> Result<Host> {
    join_as(options.with_env()?)
}

/// The size of the job that this process would join.
pub fn launched_size() -> usize {
    let size = match is_under_htrun() {
        true => (env::var(SIZE_VARIABLE).ok()).and_then(|size| size.parse().ok()),
        false => cluster::announced_size().map(|(size, ..)| size),
    };
    size.unwrap_or(1).max(1)
}

/// Like [`join`], with just these settings.
pub fn join_as(options: Options) -> Result<Host> {
    if let Some(assignment) = Assignment::from_env()? {
        process::print_whole_lines();
        return Host::assigned(&assignment, &options);
    }
    let host = join_processes(options)?.with_network_if_asked()?;
    Port::set_reachable(host.own_network().is_some());
    Ok(host)
}

fn join_processes(options: Options) -> Result<Host> {
    if !is_under_htrun() {
        return cluster::join(&options)?.map_or_else(|| alone(&options), Ok);
    }
    let number = |name| env::var(name).ok()?.parse::<u32>().ok();
    let (Some(rank), Some(size)) = (number(RANK_VARIABLE), number(SIZE_VARIABLE)) else {
        let reason = format!("{RANK_VARIABLE} or {SIZE_VARIABLE} has been changed or removed");
        return Err(Error::Join(reason));
    };
    let settings = options.settings(size as usize)?;
    let hello = Hello { rank, settings };

    let name = env::var(SOCKET_VARIABLE).unwrap_or_default();
    let socket = socket::connect(&name).map_err(|error| {
        Error::Join(format!("{error}; its launcher has ended or is in another network namespace (unset the variable to run alone)"))
    })?;
    let (user, launcher) = socket::peer(&socket).context("identify the launcher")?;
    if user != rustix::process::geteuid().as_raw() {
        return Err(Error::Join(format!("the job belongs to user {user}")));
    }
    socket::send(&socket, &hello.encode(), &[]).context("ask the launcher for a rank")?;
    let (packet, mut files) = socket::receive(&socket).context("hear the launcher's answer")?;
    let has_journal = files.len() == 4;
    match Answer::decode(&packet).map_err(Error::Join)? {
        Answer::Refused(reason) => Err(Error::Join(reason)),
        Answer::Alone => alone(&options),
        Answer::Welcome(welcome) => {
            let journal = files.pop_if(|_| has_journal);
            let missing = "the region did not arrive; is this process out of file descriptors?";
            let [region, lifeline, end] =
                files.try_into().map_err(|_| Error::Join(missing.into()))?;
            process::die_with(lifeline).context("tie this rank to its launcher")?;
            process::print_whole_lines();
            let job = JobInfo {
                threads: false,
                oversubscribed: welcome.oversubscribed,
                sleepers_fence: welcome.sleepers_fence,
                launcher,
                program: number(handshake::PROGRAM_VARIABLE).unwrap_or(0) as usize,
            };
            let membership = Membership::new(welcome.job, &options, &settings, Some(end));
            let (rank, size, memory) = (rank as usize, size as usize, Memory::open(region)?);
            let mut host = Host::new(
                (Arc::new(memory), Arc::new(membership)),
                rank,
                &options,
                job,
            )?;
            (host.launcher, host.parent_port) = (Some(name), welcome.parent_port);
            host.cpus = Some(welcome.cpus);
            let writer = journal.map(|journal| Writer::open(journal, rank, size));
            host.journal = writer.transpose().context("open the launcher's journal")?;
            Ok(host)
        }
    }
}

fn alone(options: &Options) -> Result<Host> {
    Ok(Host::threads(1, options)?.remove(0))
}
