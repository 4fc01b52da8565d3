//! Spawning, and connecting to other jobs (MPI 5.0, sections 11.8 and 11.9).

use core::time::Duration;
use std::os::fd::BorrowedFd;
use std::vec::Vec;

use ht_core::MAX_RANKS;
use ht_host::internal::dynamic::{Connection, Port};
use ht_host::internal::launch::Program;

use crate::comm::Communicator;
use crate::construct::{Note, link};
use crate::engine::Engine;
use crate::{Error, ErrorClass, Result};

/// Links the group of `comm` to another, whose leader the `root` reaches by the connection that it
/// has `opened`. `explain` may know better why a connection has failed.
fn link_over(
    engine: &Engine,
    (comm, root): (&Communicator, usize),
    opened: Option<Result<Connection>>,
    explain: &dyn Fn(ht_host::Error) -> ht_host::Error,
    (patience, remark): (Option<Duration>, &mut u32),
) -> Result<Communicator> {
    // Only the other side's coming has a limit of its own.
    let mut limit = patience;
    let mut swap = opened.map(|opened| {
        let connection = opened?;
        Ok(move |ours: &Note| {
            let meanwhile = &mut engine.meanwhile(limit.take());
            let packet = connection.swap(bytemuck::cast_slice(ours), meanwhile);
            Ok(bytemuck::pod_read_unaligned(&packet.map_err(explain)?))
        })
    });
    let channel = swap.as_mut().map(|swap: &mut Result<_>| match swap {
        Ok(swap) => Ok(swap as _),
        Err(error) => Err(*error),
    });
    link(engine, (comm, root), channel, remark)
}

/// Whether this rank is the `root`, which must be one.
fn is_root(engine: &Engine, comm: &Communicator, root: usize) -> Result<bool> {
    engine.means()?;
    comm.check_intra()?;
    match root < comm.size() {
        true => Ok(comm.rank() == root),
        false => Err(Error::argument(ErrorClass::Root, "root", root)),
    }
}

/// `MPI_Comm_spawn_multiple`. Only the root calls `programs`. All ranks learn how many ranks it has
/// `asked` for, even if the call fails, unless no job can have so many.
pub fn spawn(
    engine: &Engine,
    (comm, root): (&Communicator, usize),
    programs: impl FnOnce() -> Result<Vec<Program>>,
    asked: &mut u32,
) -> Result<Communicator> {
    let failed = |error: ht_host::Error| match error {
        ht_host::Error::GivenUp => error,
        other => ht_host::Error::Spawn(std::format!("{other}")),
    };
    let spawning = is_root(engine, comm, root)?.then(|| {
        let programs = programs()?;
        let ranks = programs.iter().map(Program::ranks);
        let ranks = ranks.fold(0, usize::saturating_add);
        *asked = if ranks <= MAX_RANKS { ranks as u32 } else { 0 };
        let spawning = (engine.means()?.spawner).spawn(programs, comm.spans_machines(engine));
        Ok::<_, Error>(spawning.map_err(failed)?)
    });
    let opened = spawning.as_ref().map(|spawning| {
        let spawning = spawning.as_ref().map_err(|error| *error)?;
        Ok(spawning.accept(&mut engine.meanwhile(None))?)
    });
    let spawning = spawning.and_then(Result::ok);
    let explain = |error| spawning.iter().fold(error, |error, it| it.explain(error));
    let linked = link_over(engine, (comm, root), opened, &explain, (None, asked));
    // A new rank that dies now may show only as a leader that does not answer.
    let linked = linked.map_err(|error| match error.class() {
        ErrorClass::Other => error.of_class(ErrorClass::Spawn),
        _ => error,
    })?;
    spawning.into_iter().for_each(|it| it.confirm());
    Ok(linked)
}

/// The intercommunicator to the ranks that have spawned this job, if any have. All ranks of `world`
/// call it, once and as they start.
pub fn meet_parent(engine: &Engine, world: &Communicator) -> Result<Option<Communicator>> {
    let Some(port) = engine.means().ok().and_then(|it| it.parent_port.as_deref()) else {
        return Ok(None);
    };
    let parent = engine.call("MPI_Init", || {
        connect(engine, (world, 0), || Ok((port, None)))
    })?;
    engine.name_context(parent.context(), PARENT_NAME);
    parent.set_name(PARENT_NAME)?;
    Ok(Some(parent))
}

/// The name that the standard gives a spawned job's intercommunicator.
pub const PARENT_NAME: &str = "MPI_COMM_PARENT";

/// `MPI_Comm_accept`. Only the root calls `port`, which also says how long to wait.
pub fn accept<P: core::ops::Deref<Target = Port>>(
    engine: &Engine,
    (comm, root): (&Communicator, usize),
    port: impl FnOnce() -> Result<(P, Option<Duration>)>,
) -> Result<Communicator> {
    let opened = is_root(engine, comm, root)?.then(|| {
        let (port, patience) = port()?;
        Ok(port.accept(&mut engine.meanwhile(patience))?)
    });
    link_over(engine, (comm, root), opened, &|error| error, (None, &mut 0))
}

/// `MPI_Comm_connect`. Only the root calls `port`, which also says how long to wait.
pub fn connect<'p>(
    engine: &Engine,
    (comm, root): (&Communicator, usize),
    port: impl FnOnce() -> Result<(&'p str, Option<Duration>)>,
) -> Result<Communicator> {
    let mut patience = None;
    let opened = is_root(engine, comm, root)?.then(|| {
        let name;
        (name, patience) = port()?;
        Ok(Port::connect(name)?)
    });
    link_over(
        engine,
        (comm, root),
        opened,
        &|error| error,
        (patience, &mut 0),
    )
}

/// `MPI_Comm_join`. `alone` is the communicator of this rank.
pub fn join(
    engine: &Engine,
    alone: &Communicator,
    socket: BorrowedFd<'_>,
) -> Result<Option<Communicator>> {
    engine.means()?;
    let link = |it| {
        link_over(
            engine,
            (alone, 0),
            Some(Ok(it)),
            &|error| error,
            (None, &mut 0),
        )
    };
    (Port::join(socket, &mut engine.meanwhile(None))?.map(link)).transpose()
}
