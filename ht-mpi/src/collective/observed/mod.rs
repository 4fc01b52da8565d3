//! What `htrun --stats` counts of a collective, and what `--check` compares. `absent.rs` is for
//! builds without observers.

mod agreement;

use std::boxed::Box;
use std::vec::Vec;

use super::{Audience, Collective, Exchange, HERE, Pattern, Plan, Tag, Team};
use crate::Result;
use crate::buffer::Buffer;
use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};
use crate::observe::{self, Snapshot, current_call};
use agreement::{Card, agree};

/// The blocking form of a collective matches no other.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Form {
    Blocking,
    Nonblocking,
}

/// The comparison of all ranks' plans, if the job is checked.
pub(crate) fn check(
    team: &Team<'_>,
    collective: &impl Collective,
    form: Form,
) -> Option<impl Future<Output = Result<()>>> {
    let observed = observe::of(team.engine).filter(|observed| observed.checks())?;
    let plan = collective.plan();
    let card = Card::new(observed, team.comm, plan, form);
    Some(Box::pin(agree(observed, team, plan, card)))
}

#[inline(always)]
pub(super) fn before_blocking(
    engine: &Engine,
    comm: &Communicator,
    collective: &impl Collective,
) -> Result<()> {
    #[cold]
    fn observed(engine: &Engine, comm: &Communicator, plan: Plan<'_>) -> Result<()> {
        count(engine, comm, plan);
        let Some(observed) = observe::of(engine).filter(|observed| observed.checks()) else {
            return Ok(());
        };
        let team = Team::tagged(engine, comm, Tag::next(comm));
        let card = Card::new(observed, comm, plan, Form::Blocking);
        engine.block_on(agree(observed, &team, plan, card))
    }
    match engine.is_observed() {
        true => observed(engine, comm, collective.plan()),
        false => Ok(()),
    }
}

/// Copies of a nonblocking collective's send buffers, to find out if the program changes them.
pub(super) struct Sent(Vec<Snapshot>);

/// `keep` lends a buffer for as long as the collective's request lasts.
#[inline(always)]
pub(super) fn before_start(
    (engine, comm): (&Engine, &Communicator),
    collective: &impl Collective,
    keep: fn(Buffer<'_>) -> Buffer<'static>,
) -> Result<Sent> {
    let Some(observed) = observe::of(engine) else {
        return Ok(Sent(Vec::new()));
    };
    let plan = collective.plan();
    count(engine, comm, plan);
    let sent = engine.is_checked().then(|| only_read(comm, plan));
    let copy = |buffer| observed.snapshot(keep(buffer));
    let copies: Result<_> = sent.into_iter().flatten().map(copy).collect();
    copies.map(Sent)
}

impl Sent {
    #[inline]
    pub fn watch(self, engine: &Engine, comm: &Communicator, request: RequestId) -> RequestId {
        match observe::of(engine) {
            Some(observed) => observed.watch_collective(request, comm.context(), self.0),
            None => request,
        }
    }
}

/// This rank, as it names itself if it is the root.
fn me(comm: &Communicator) -> usize {
    if comm.is_inter() { HERE } else { comm.rank() }
}

fn root_of(plan: Plan<'_>) -> Option<usize> {
    match plan {
        Plan::Broadcast(it) => Some(it.root),
        Plan::Exchange(&Exchange {
            pattern: Pattern::Gather(root) | Pattern::Scatter(root),
            ..
        })
        | Plan::Reduce(_, Audience::Root(root)) => Some(root),
        _ => None,
    }
}

/// A buffer whose type signature is the same on all ranks.
fn common(plan: Plan<'_>) -> Option<&Buffer<'_>> {
    match plan {
        Plan::Broadcast(it) => Some(&it.buffer),
        Plan::Reduce(it, _) => Some(&it.send),
        _ => None,
    }
}

/// The rank that each outgoing block is for, and the rank that each incoming one is from.
fn peers_of(comm: &Communicator, plan: &Exchange<'_>) -> (Vec<Option<usize>>, Vec<Option<usize>>) {
    let everyone = || (0..comm.peers().len()).map(Some).collect();
    match (plan.pattern, comm.topology()) {
        (Pattern::Neighbors, Some(it)) => (it.outgoing().collect(), it.incoming().collect()),
        _ => (everyone(), everyone()),
    }
}

/// The blocks that this rank sends, each with the peer that it is for.
fn outgoing<'a>(
    comm: &Communicator,
    plan: &Exchange<'a>,
) -> impl Iterator<Item = (usize, Buffer<'a>)> {
    let peers = peers_of(comm, plan).0.into_iter().enumerate();
    peers.filter_map(|(index, peer)| peer.zip(plan.outgoing(comm.rank(), index)))
}

/// The buffers that this rank sends, and does not also overwrite.
#[cold]
fn only_read<'a>(comm: &Communicator, plan: Plan<'a>) -> Vec<Buffer<'a>> {
    match plan {
        Plan::Broadcast(it) if it.root == me(comm) => [it.buffer.clone().into()].into(),
        Plan::Reduce(it, _) if it.receive.raw().start != it.send.raw().start => {
            [it.send.clone()].into()
        }
        Plan::Exchange(it) if it.send.is_some() => {
            let blocks = outgoing(comm, it).map(|(_, block)| block);
            match it.pattern {
                Pattern::AllGather => blocks.take(1).collect(),
                _ => blocks.collect(),
            }
        }
        _ => Vec::new(),
    }
}

/// Counts what this rank contributes to each other rank's result, whichever way that travels.
#[cold]
fn count(engine: &Engine, comm: &Communicator, plan: Plan<'_>) {
    let Some(observed) = observe::of(engine).filter(|observed| observed.records()) else {
        return;
    };
    // What windows and files tell each other is not the program's data.
    if current_call().starts_with("MPI_Win_") || current_call().starts_with("MPI_File_") {
        return;
    }
    let add = |peer: usize, bytes: usize| {
        if peer != me(comm) && bytes != 0 {
            observed.count(comm.peer(peer), |traffic| {
                traffic.collective += bytes as u64
            });
        }
    };
    if let Plan::Exchange(plan) = plan {
        return outgoing(comm, plan).for_each(|(peer, block)| add(peer, block.len()));
    }
    let (all, peers) = (common(plan).map_or(0, Buffer::len), comm.peers().len());
    for peer in 0..peers {
        let bytes = match plan {
            Plan::Broadcast(it) if it.root != me(comm) => 0,
            Plan::Reduce(_, Audience::Root(root)) if root != peer => 0,
            Plan::Reduce(_, Audience::Prefixes { .. }) if peer < me(comm) => 0,
            // Only the other group knows how it divides its result.
            Plan::Reduce(_, Audience::Parts(_)) if comm.is_inter() => all / peers,
            Plan::Reduce(_, Audience::Parts(parts)) => parts.part_of(peer).len(),
            _ => all,
        };
        add(peer, bytes);
    }
}
