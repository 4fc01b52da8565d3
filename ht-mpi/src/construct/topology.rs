//! Making communicators that have a topology. Ranks keep their order: all share one memory.

use ht_core::internal::List;

use super::agree_on_context;
use super::meeting::Meeting;
use crate::buffer::{Bytes, BytesMut};
use crate::collective::{Message, Part};
use crate::comm::{Communicator, Graph, Grid, Topology};
use crate::engine::{Engine, Mode};
use crate::group::Context;
use crate::{Result, Sum};

/// A directed edge of a distributed graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// The rank that sends along it.
    pub from: usize,
    /// The rank that receives.
    pub to: usize,
    /// A measure of its traffic, which HT only stores.
    pub weight: u32,
}

/// One end of an edge: the rank there, `IN` or `OUT`, the rank at the other end, and the weight.
type End = [u32; 4];
const IN: u32 = 0;
const OUT: u32 = 1;

/// The first `size` ranks, with the topology that `make` gives for a rank.
fn first_ranks(
    engine: &Engine,
    comm: &Communicator,
    size: usize,
    make: impl FnOnce(usize) -> Result<Topology>,
) -> Result<Option<Communicator>> {
    comm.check_intra()?;
    let group = match size == comm.size() {
        true => comm.group().clone(),
        false => comm.group().include(0..size)?,
    };
    let made = Communicator::of_member(engine, agree_on_context(engine, comm)?, group, None)?;
    made.map(|made| made.with_topology(make(comm.rank())?))
        .transpose()
}

/// A communicator on `grid`, or `None` for the ranks that it leaves out.
pub fn cart_create(
    engine: &Engine,
    comm: &Communicator,
    grid: Grid,
) -> Result<Option<Communicator>> {
    first_ranks(engine, comm, grid.size(), |rank| {
        Topology::of_grid(engine.store(), grid, rank)
    })
}

/// A communicator on `graph`, or `None` for the ranks that it leaves out.
pub fn graph_create(
    engine: &Engine,
    comm: &Communicator,
    graph: Graph,
) -> Result<Option<Communicator>> {
    first_ranks(engine, comm, graph.size(), |rank| {
        Topology::of_graph(engine.store(), graph, rank)
    })
}

/// The part of the grid through this rank that has only the dimensions to `keep`.
pub fn cart_sub(engine: &Engine, comm: &Communicator, keep: &[bool]) -> Result<Communicator> {
    let (grid, members) = comm.grid()?.slice(comm.rank(), keep)?;
    let group = comm.group().include(members.iter().copied())?;
    let made = Communicator::including_me(engine, agree_on_context(engine, comm)?, group, None)?;
    let topology = Topology::of_grid(engine.store(), grid, made.rank())?;
    made.with_topology(topology)
}

/// A distributed graph from this rank's own neighbours, as pairs of rank and weight.
pub fn dist_graph_create_adjacent(
    engine: &Engine,
    comm: &Communicator,
    sources: impl Iterator<Item = (usize, u32)>,
    destinations: impl Iterator<Item = (usize, u32)>,
    weighted: bool,
) -> Result<Communicator> {
    comm.check_intra()?;
    let topology =
        Topology::distributed(engine.store(), comm.size(), sources, destinations, weighted)?;
    comm.with_context(agree_on_context(engine, comm)?)?
        .with_topology(topology)
}

/// A distributed graph from any edges. Each rank's neighbours are sorted by rank.
pub fn dist_graph_create(
    engine: &Engine,
    comm: &Communicator,
    edges: impl Iterator<Item = Edge>,
    weighted: bool,
) -> Result<Communicator> {
    comm.check_intra()?;
    let mut ends = List::new(engine.store());
    for Edge { from, to, weight } in edges {
        comm.group().member(from, "source")?;
        comm.group().member(to, "destination")?;
        let (from, to) = (from as u32, to as u32);
        ends.extend([[to, IN, from, weight], [from, OUT, to, weight]])?;
    }
    let meeting = Meeting::of_all(engine, comm)?;
    let made = comm.with_context(meeting.agree()?)?;
    let mut mine = deliver(engine, &made, &meeting, &mut ends)?;
    mine.sort_unstable();
    let side =
        |way| (mine.iter().filter(move |end| end[1] == way)).map(|end| (end[2] as usize, end[3]));
    let (store, size) = (engine.store(), comm.size());
    let topology = Topology::distributed(store, size, side(IN), side(OUT), weighted)?;
    made.with_topology(topology)
}

/// Sends each end to its rank, and returns this rank's. Only ranks with ends for each other talk.
fn deliver(
    engine: &Engine,
    comm: &Communicator,
    meeting: &Meeting<'_>,
    ends: &mut [End],
) -> Result<List<End>> {
    let (store, context) = (engine.store(), comm.context().channel(Context::CREATION));
    let mut counts = List::filled(store, comm.size(), 0)?;
    ends.iter().for_each(|end| counts[end[0] as usize] += 1);
    meeting.combine(&mut counts, &Sum)?;
    let mut mine = List::filled(store, counts[comm.rank()] as usize, [0; 4])?;

    let (part, address) = (Part::of(&meeting.team()), meeting.team().address());
    ends.sort_unstable();
    let mut sends = List::new(store);
    for run in ends.chunk_by(|a, b| a[0] == b[0]) {
        let to = (comm.peer(run[0][0] as usize), context, 0);
        sends.push(engine.send(to, Bytes::of(run.as_flattened()).into(), Mode::Standard)?)?;
    }
    let mut room = mine.as_flattened_mut();
    while !room.is_empty() {
        let receive = engine.receive((None, context, Some(0)), BytesMut::of(room).into())?;
        let received = engine.block_on(Message::new(receive, None, address))?;
        room = &mut room[received.length / size_of::<u32>()..];
    }
    while let Some(send) = sends.pop() {
        engine.block_on(Message::new(send, None, address))?;
    }
    part.end(Ok(mine))
}
