//! How the ranks come to share a region.
//!
//! Each publishes a card. Rank 0 reads them all, makes the region, and publishes where to fetch it or
//! why there is none. So the manager's work grows with the ranks, not with their pairs.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, OwnedFd};

use ht_core::Settings;
use rustix::net::SocketFlags;
use rustix::pipe::{PipeFlags, pipe_with};
use serde::{Deserialize, Serialize};

use super::manager::{Position, ProcessManager};
use crate::diagnostics::{monitor::Monitor, roll::Roll};
use crate::error::{Context, Error, Result};
use crate::guests::JobId;
use crate::handshake::Welcome;
use crate::options::Options;
use crate::os::{cpus, machine, server::Server, socket};
use crate::region::Memory;

const CARD: &str = "htcard";
const VERDICT: &str = "htverdict";
/// As hexadecimal it must fit the 1,024 characters of a value in PMI.
const LONGEST_REFUSAL: usize = 480;

/// What a rank has when all have met.
pub(super) struct Met {
    pub rank: usize,
    pub program: usize,
    pub memory: Memory,
    pub welcome: Welcome,
    pub roll: Roll,
    /// The end of a pipe that each rank keeps while it is in the job, and the end for other jobs.
    pub end: [OwnedFd; 2],
}

#[derive(Serialize, Deserialize)]
struct Card {
    host_name: String,
    machine: machine::Identity,
    /// A bit for each CPU that the rank may use.
    cpus: Vec<u8>,
    /// Their values, in the order of `Settings::ALL`, or why the rank has none.
    settings: std::result::Result<Vec<u64>, String>,
}

/// The number that names rank 0's socket, and what it has found out about the job.
type Verdict = std::result::Result<(u64, Welcome), String>;

/// Gives `None` to the only rank of a job.
pub(super) fn meet(mut manager: impl ProcessManager, options: &Options) -> Result<Option<Met>> {
    let Position { rank, size, .. } = manager.position();
    if size == 1 {
        return manager.finalize().map(|()| None);
    }
    manager.publish(CARD, &Card::own(options, size)?)?;
    manager.fence()?;
    let mut server = None;
    if rank == 0 {
        let verdict: Verdict = match make_job(&mut manager) {
            Ok((started, address, welcome)) => {
                server = Some(started);
                Ok((address, welcome))
            }
            Err(error) => Err(shortened(&error, LONGEST_REFUSAL)),
        };
        manager.publish(VERDICT, &verdict)?;
    }
    manager.fence()?;
    let (address, welcome) = match manager.look_up::<Verdict>(0, VERDICT)? {
        Ok(granted) => granted,
        // A launcher that has not been told of the end kills the ranks before they have said why.
        Err(reason) => return manager.finalize().and(Err(Error::JobFailed(reason))),
    };
    let [region, roll, kept, watched] = fetch(address)?;
    let memory = Memory::open(region)?;
    manager.fence()?;
    // It has a descriptor of the roll, whose closing would take this rank off again.
    drop(server);
    let roll = Roll::sign(roll, rank).context("lock a byte of a file in memory")?;
    manager.fence()?;
    let program = manager.position().program;
    manager.finalize()?;
    Ok(Some(Met {
        rank,
        program,
        memory,
        welcome,
        roll,
        end: [kept, watched],
    }))
}

fn shortened(error: &Error, bytes: usize) -> String {
    let text = error.to_string();
    let fits = |&(at, letter): &(usize, char)| at + letter.len_utf8() <= bytes;
    (text.char_indices().take_while(fits).map(|it| it.1)).collect()
}

impl Card {
    fn own(options: &Options, size: usize) -> Result<Self> {
        let mut cpus = Vec::new();
        for cpu in cpus::allowed() {
            cpus.resize(cpu / 8 + 1, 0);
            cpus[cpu / 8] |= 1 << (cpu % 8);
        }
        let values = |settings| Settings::ALL.iter().map(|it| it.value(&settings)).collect();
        let explain = |error| shortened(&error, LONGEST_REFUSAL / 2);
        Ok(Self {
            host_name: machine::own_name(),
            machine: machine::Identity::own().context("identify this machine in /proc")?,
            cpus,
            settings: options.settings(size).map(values).map_err(explain),
        })
    }

    fn settings(&self, rank: usize) -> Result<Settings> {
        let unusable = |reason| Error::JobFailed(format!("rank {rank}: {reason}"));
        let mut settings = Settings::HOST;
        for (setting, &value) in
            (Settings::ALL.iter()).zip(self.settings.as_ref().map_err(unusable)?)
        {
            settings.set(setting.name, value)?;
        }
        Ok(settings)
    }

    fn cpus(&self) -> impl Iterator<Item = usize> {
        (0..8 * self.cpus.len()).filter(|cpu| self.cpus[cpu / 8] >> (cpu % 8) & 1 == 1)
    }
}

fn socket_name(address: u64) -> String {
    format!("ht-meeting-{address:016x}")
}

/// Rank 0's part: it holds the ranks to one machine and one set of settings, and serves the files.
fn make_job(manager: &mut impl ProcessManager) -> Result<(Server, u64, Welcome)> {
    const ACTION: &str = "offer the region to the other ranks";
    let size = manager.position().size;
    let first: Card = manager.look_up(0, CARD)?;
    let (mut monitor, mut all_cpus) = (Monitor::default(), BTreeSet::new());
    for rank in 0..size {
        let card: Card = manager.look_up(rank, CARD)?;
        if card.machine != first.machine {
            let (here, there) = (&first.host_name, &card.host_name);
            return Err(Error::JobFailed(format!(
                "rank {rank} (on {there}) is on another machine than rank 0 (on {here}), or in \
                 another network namespace; a job of HT's has one machine, so ask for one \
                 (`srun -N 1`), or use Open MPI with HT's component"
            )));
        }
        (monitor.agree(rank, size, &card.settings(rank)?)).map_err(Error::JobFailed)?;
        all_cpus.extend(card.cpus());
    }
    let cpus = cpus::within_quota(all_cpus.len());
    let welcome = Welcome::new(JobId::first().context(ACTION)?, size > cpus, cpus);
    let serve = || {
        let address = crate::os::random()?;
        let listener = socket::listen(&socket_name(address), SocketFlags::empty())?;
        let region = monitor.memory().map(|it| it.as_fd().try_clone_to_owned());
        let (watched, kept) = pipe_with(PipeFlags::CLOEXEC)?;
        let others = [Roll::create()?, kept, watched];
        let files = region.transpose()?.into_iter().chain(others).collect();
        let server = Server::start(listener, size, vec![(b"job".into(), files)])?;
        std::io::Result::Ok((server, address, welcome))
    };
    serve().context(ACTION)
}

fn fetch(address: u64) -> Result<[OwnedFd; 4]> {
    const ACTION: &str = "get the region from rank 0";
    let connection = socket::connect(&socket_name(address)).context(ACTION)?;
    if !socket::is_same_user(&connection) {
        return Err(Error::JobFailed("rank 0 runs as another user".into()));
    }
    let (_, files) = socket::receive(&connection).context(ACTION)?;
    // If the program has closed a standard stream, its prints must not land in one of these.
    let moved = files
        .iter()
        .map(|it| rustix::io::fcntl_dupfd_cloexec(it, 3));
    let files: Vec<_> = moved.collect::<rustix::io::Result<_>>().context(ACTION)?;
    let missing = "the region did not arrive; is this process out of file descriptors?";
    (files.try_into()).map_err(|_| Error::JobFailed(missing.into()))
}
