//! How the ranks of each machine come to share a region, and learn where the others are.
//!
//! Rank 0 reads what all publish, and publishes what all need or why the job cannot start. So the
//! manager's work grows with the ranks, not with their pairs.

use std::os::fd::{AsFd, OwnedFd};

use rustix::net::SocketFlags;
use rustix::pipe::{PipeFlags, pipe_with};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::manager::{Position, ProcessManager};
use super::plan::{Card, Plan};
use crate::diagnostics::roll::Roll;
use crate::error::{Context, Error, Result};
use crate::handshake::Welcome;
use crate::network::{Directory, Endpoint, Network};
use crate::options::Options;
use crate::os::{server::Server, socket};
use crate::region::Memory;

/// What a rank has when all have met.
pub(super) struct Met {
    pub rank: usize,
    pub program: usize,
    pub memory: Memory,
    pub welcome: Welcome,
    pub roll: Roll,
    /// The end of a pipe that each rank keeps while it is in the job, and the end for other jobs.
    pub end: [OwnedFd; 2],
    /// If the job has several machines.
    pub network: Option<(Directory, Endpoint)>,
}

/// What a rank that is ready tells rank 0. Both are empty in a job on one machine.
#[derive(Default, Serialize, Deserialize)]
struct Contact {
    terms: String,
    address: Vec<u8>,
}

type Outcome<T> = std::result::Result<T, String>;

/// Gives `None` to the only rank of a job.
pub(super) fn meet(mut manager: impl ProcessManager, options: &Options) -> Result<Option<Met>> {
    let met = match manager.position().size {
        1 => Ok(None),
        _ => meet_others(&mut manager, options)?.map(Some),
    };
    // A launcher that has not been told of the end kills the ranks before they have said why.
    manager.finalize()?;
    met.map_err(Error::JobFailed)
}

/// The inner error is one that all ranks have.
fn meet_others(manager: &mut impl ProcessManager, options: &Options) -> Result<Outcome<Met>> {
    let Position {
        rank,
        size,
        program,
    } = manager.position();
    let card = Card::own(options, size)?;
    let mut plan = match confer(manager, "card", &card, |cards| Plan::of(&cards))? {
        Ok(plan) => plan,
        Err(reason) => return Ok(Err(reason)),
    };
    let (mut server, mut endpoint) = (None, None);
    let mut prepare = || -> Outcome<Contact> {
        if plan.directory.head_of(plan.directory.machine_of(rank)) == Some(rank) {
            server = Some(offer_region(&plan, rank, options).map_err(|error| error.to_string())?);
        }
        if plan.loads.len() == 1 {
            return Ok(Contact::default());
        }
        let endpoint = endpoint.insert(Endpoint::open(size, plan.directory.key)?);
        Ok(Contact {
            terms: endpoint.terms(),
            address: endpoint.address()?,
        })
    };
    let contact = prepare();
    match confer(manager, "contact", &contact, |all| {
        addresses(&plan.directory, all)
    })? {
        Ok(addresses) => plan.directory.addresses = addresses,
        Err(reason) => return Ok(Err(reason)),
    }
    plan.directory.terms = contact.map(|it| it.terms).unwrap_or_default();
    let [region, roll, kept, watched] = fetch(plan.meeting)?;
    let memory = Memory::open(region)?;
    manager.fence()?;
    // It has a descriptor of the roll, whose closing would take this rank off again.
    drop(server);
    let roll = Roll::sign(roll, rank).context("lock a byte of a file in memory")?;
    manager.fence()?;
    let load = plan.loads[plan.directory.machine_of(rank)];
    Ok(Ok(Met {
        rank,
        program,
        memory,
        welcome: Welcome::new(plan.job, load.ranks > load.cpus, load.cpus),
        roll,
        end: [kept, watched],
        network: endpoint.map(|endpoint| (plan.directory, endpoint)),
    }))
}

/// Gives every rank what rank 0 decides from the `own` values of all.
fn confer<T: Serialize + DeserializeOwned, U: Serialize + DeserializeOwned>(
    manager: &mut impl ProcessManager,
    topic: &str,
    own: &T,
    decide: impl FnOnce(Vec<T>) -> Result<U>,
) -> Result<Outcome<U>> {
    let (Position { rank, size, .. }, key) = (manager.position(), format!("ht{topic}"));
    let answer = format!("{key}answer");
    manager.publish(&key, own)?;
    manager.fence()?;
    if rank == 0 {
        let all: Result<_> = (0..size).map(|rank| manager.look_up(rank, &key)).collect();
        manager.publish(
            &answer,
            &all.and_then(decide).map_err(|error| error.to_string()),
        )?;
    }
    manager.fence()?;
    manager.look_up(0, &answer)
}

/// All of them in a row, if all ranks are ready and can reach each other.
fn addresses(directory: &Directory, contacts: Vec<Outcome<Contact>>) -> Result<Vec<u8>> {
    let blame = |rank, what| Error::JobFailed(format!("{}: {what}", directory.describe(rank)));
    let ready =
        |(rank, contact): (usize, Outcome<_>)| contact.map_err(|reason| blame(rank, reason));
    let contacts: Vec<Contact> =
        (contacts.into_iter().enumerate().map(ready)).collect::<Result<_>>()?;
    let kind = |it: &Contact| format!("{} (addresses of {} bytes)", it.terms, it.address.len());
    match contacts
        .iter()
        .position(|it| kind(it) != kind(&contacts[0]))
    {
        Some(rank) => {
            let (here, there) = (kind(&contacts[rank]), kind(&contacts[0]));
            let what = format!(
                "libfabric gives it the provider {here}, but rank 0 {there}; name one in FI_PROVIDER"
            );
            Err(blame(rank, what))
        }
        None => Ok(contacts.into_iter().flat_map(|it| it.address).collect()),
    }
}

fn socket_name(meeting: u64) -> String {
    format!("ht-meeting-{meeting:016x}")
}

/// The part of a machine's head: it makes the region, and serves the files.
fn offer_region(plan: &Plan, rank: usize, options: &Options) -> Result<Server> {
    let (directory, size) = (&plan.directory, plan.directory.machine_of.len());
    let memory = Memory::create(size, &options.settings(size)?)?;
    Network::prepare_region(
        &memory,
        directory,
        rank,
        plan.loads[directory.machine_of(rank)].ranks,
    );
    let serve = || {
        let listener = socket::listen(&socket_name(plan.meeting), SocketFlags::empty())?;
        let (watched, kept) = pipe_with(PipeFlags::CLOEXEC)?;
        let files = vec![
            memory.as_fd().try_clone_to_owned()?,
            Roll::create()?,
            kept,
            watched,
        ];
        Server::start(
            listener,
            directory.beside(rank).count(),
            vec![(b"job".into(), files)],
        )
    };
    serve().context("offer the region to the other ranks")
}

fn fetch(meeting: u64) -> Result<[OwnedFd; 4]> {
    const ACTION: &str = "get the region from this machine's first rank";
    let connection = socket::connect(&socket_name(meeting)).context(ACTION)?;
    if !socket::is_same_user(&connection) {
        return Err(Error::JobFailed(
            "this machine's first rank runs as another user".into(),
        ));
    }
    let (_, files) = socket::receive(&connection).context(ACTION)?;
    let missing = "the region did not arrive; is this process out of file descriptors?";
    (files.try_into()).map_err(|_| Error::JobFailed(missing.into()))
}
