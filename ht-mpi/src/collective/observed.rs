//! What `htrun --stats` counts of a collective, and what `--check` keeps of a nonblocking one.

use std::vec::Vec;

use super::agreement::{Form, agree};
use super::terms::{Kind, Side, Terms};
use super::{Inter, Tag, Team};
use crate::Result;
use crate::buffer::RawBuffer;
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::observe::{Snapshot, current_call};

/// Before a blocking collective of an observed rank.
#[cold]
pub(super) fn before_blocking(
    engine: &Engine,
    comm: &Communicator,
    terms: Terms<'_>,
) -> Result<()> {
    count(engine, comm, terms);
    match engine.is_checked() {
        true => engine.block_on(agree(
            &Team::tagged(engine, comm, Tag::next(comm)),
            terms,
            Form::Blocking,
        )),
        false => Ok(()),
    }
}

/// Before a nonblocking one. Gives copies of its send buffers, if the rank is checked.
///
/// # Safety
/// The buffers stay in place for as long as the copies are compared with them.
#[cold]
pub(super) unsafe fn before_start(
    engine: &Engine,
    comm: &Communicator,
    terms: Terms<'_>,
) -> Result<Vec<Snapshot>> {
    count(engine, comm, terms);
    let is_root = terms.root
        == Some(if comm.is_inter() {
            Inter::HERE
        } else {
            comm.rank()
        });
    let sent: Vec<RawBuffer> = match (terms.send, terms.common) {
        _ if terms.in_place || !engine.is_checked() => Vec::new(),
        (Side::One(buffer), _) => [buffer.clone()].into(),
        (Side::Each(_), _) => outgoing(comm, terms).map(|(_, block)| block).collect(),
        (_, Some(buffer)) if terms.kind != Kind::Broadcast || is_root => [buffer.clone()].into(),
        _ => Vec::new(),
    };
    let observed = crate::observe::of(engine).expect("the rank is observed");
    sent.into_iter()
        .map(|buffer| observed.snapshot(buffer.into()))
        .collect()
}

/// The blocks that this rank sends, each with the peer that it is for.
fn outgoing(comm: &Communicator, terms: Terms<'_>) -> impl Iterator<Item = (usize, RawBuffer)> {
    let peers: Vec<Option<usize>> = match comm.topology().filter(|_| terms.kind == Kind::Neighbors)
    {
        Some(topology) => topology
            .destinations()
            .iter()
            .map(|it| it.map(usize::from))
            .collect(),
        None => (0..comm.peers().len()).map(Some).collect(),
    };
    let block = move |(index, peer): (usize, Option<usize>)| {
        peer.zip(terms.block(terms.send, comm.rank(), index))
    };
    peers.into_iter().enumerate().filter_map(block)
}

/// Counts what this rank contributes to each other rank's result, whichever way that travels.
fn count(engine: &Engine, comm: &Communicator, terms: Terms<'_>) {
    let Some(observed) = crate::observe::of(engine).filter(|observed| observed.records()) else {
        return;
    };
    // What windows and files tell each other is not the program's data.
    if ["MPI_Win_", "MPI_File_"]
        .iter()
        .any(|chapter| current_call().starts_with(chapter))
    {
        return;
    }
    let me = if comm.is_inter() {
        Inter::HERE
    } else {
        comm.rank()
    };
    let add = |peer: usize, bytes: usize| {
        if peer != me && bytes != 0 {
            observed.count(comm.peer(peer), |traffic| {
                traffic.collective += bytes as u64
            });
        }
    };
    let Some(all) = terms.common.map(RawBuffer::len) else {
        return outgoing(comm, terms).for_each(|(peer, block)| add(peer, block.len()));
    };
    for peer in 0..comm.peers().len() {
        let bytes = match (terms.kind, terms.parts) {
            (Kind::Broadcast, _) if terms.root != Some(me) => 0,
            (Kind::Reduce, _) if terms.root != Some(peer) => 0,
            (Kind::Scan | Kind::ExclusiveScan, _) if peer < me => 0,
            // Only the other group knows how it divides its result.
            (_, Some(_)) if comm.is_inter() => all / comm.peers().len(),
            (_, Some(parts)) => parts.part_of(peer).len(),
            _ => all,
        };
        add(peer, bytes);
    }
}
