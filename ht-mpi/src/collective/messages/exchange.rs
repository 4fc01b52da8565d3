//! Gathers, scatters and all-to-alls: many messages at once.

use ht_core::internal::List;

use super::{Message, Payload, Team, large_scratch, machines};
use crate::Result;
use crate::buffer::{BlocksMut, Buffer, BufferMut, Scratch};
use crate::collective::packed::{check_length, wrap};
use crate::collective::{Collective, Exchange, Pattern, Plan};

impl Collective for Exchange<'_> {
    #[inline(always)]
    fn plan(&self) -> Plan<'_> {
        Plan::Exchange(self)
    }

    async fn by_messages(&self, team: &Team<'_>) -> Result<()> {
        let (team, rank) = (&team.across(), team.rank());
        let own = (!team.comm.is_inter()).then_some(rank);
        let copied = own.map_or(Ok(()), |rank| self.copy_own(rank));
        if let Some(across) = machines::all_gather(team, self) {
            return copied.and(across.await);
        }
        if let Some(faster) = large_scratch::all_gather(team, self) {
            return copied.and(faster.await);
        }
        let passed = match (self.pattern, &self.send, &self.receive) {
            (Pattern::Gather(root), Some(send), None) if send.len_of(root) != 0 => {
                team.pass(root, Payload::Out(send.get(root))).await
            }
            (Pattern::Scatter(root), None, Some(receive)) if receive.len_of(root) != 0 => {
                team.pass(root, Payload::In(receive.get(root))).await
            }
            (Pattern::AllToAll, None, Some(all)) => swap_in_place(team, all).await,
            _ => {
                let outgoing = |peer| match (self.pattern, own) {
                    _ if Some(peer) == own => None,
                    // It has the length that the others expect.
                    (Pattern::AllGather, Some(rank)) => self.incoming(rank).map(Buffer::from),
                    _ => self.outgoing(rank, peer),
                };
                let incoming = |peer| self.incoming(peer).filter(|_| Some(peer) != own);
                exchange(team, &outgoing, &incoming).await
            }
        };
        copied.and(passed)
    }
}

/// Pairs the ranks off in rounds, so that a copy of one block is all the memory needed.
async fn swap_in_place(team: &Team<'_>, blocks: &BlocksMut<'_>) -> Result<()> {
    let (rank, size) = (team.rank(), team.size());
    let others = (0..size).map(|round| wrap(round + size - rank, size));
    let others = others.filter(|&peer| peer != rank && blocks.len_of(peer) != 0);
    let largest = others.clone().map(|peer| blocks.len_of(peer)).max();
    let scratch = Scratch::new(team.store(), largest.unwrap_or(0))?;
    for peer in others {
        let block = blocks.get(peer);
        let saved = scratch.bytes().part(0, block.len());
        block.pack(0, saved);
        swap(team, (peer, (*saved).into()), (peer, block)).await?;
    }
    Ok(())
}

/// An exchange between the neighbours of a topology.
pub(crate) struct Neighbors<'a>(pub Exchange<'a>);

impl Collective for Neighbors<'_> {
    fn plan(&self) -> Plan<'_> {
        Plan::Exchange(&self.0)
    }

    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        between_neighbors(team, &self.0)
    }
}

pub(in crate::collective) async fn between_neighbors(
    team: &Team<'_>,
    plan: &Exchange<'_>,
) -> Result<()> {
    let topology = team.comm.check_topology()?;
    let (sources, destinations) = (topology.sources(), topology.destinations());
    let mut batch = Batch::new(team, sources.len() + destinations.len())?;
    for (index, destination) in destinations.iter().enumerate() {
        if let Some(destination) = *destination {
            batch.send(destination.into(), plan.outgoing(team.rank(), index))?;
        }
    }
    for index in (0..sources.len()).map(|index| index ^ topology.matching_flip()) {
        if let Some(source) = sources[index] {
            batch.receive(source.into(), plan.incoming(index))?;
        }
    }
    batch.finish().await
}

/// Messages that are under way together. Empty ones are left out: both sides know of those.
struct Batch<'a> {
    team: Team<'a>,
    /// Each with its peer, and the bytes that must come from it.
    messages: List<(Message<'a>, usize, usize)>,
}

impl<'a> Batch<'a> {
    fn new(team: &Team<'a>, capacity: usize) -> Result<Self> {
        let (team, messages) = (*team, List::with_capacity(team.store(), capacity)?);
        Ok(Self { team, messages })
    }

    fn send(&mut self, peer: usize, buffer: Option<Buffer<'a>>) -> Result<()> {
        let buffer = buffer.filter(|buffer| buffer.len() != 0);
        buffer.map_or(Ok(()), |buffer| self.add(peer, Payload::Out(buffer)))
    }

    fn receive(&mut self, peer: usize, buffer: Option<BufferMut<'a>>) -> Result<()> {
        let buffer = buffer.filter(|buffer| buffer.len() != 0);
        buffer.map_or(Ok(()), |buffer| self.add(peer, Payload::In(buffer)))
    }

    fn add(&mut self, peer: usize, payload: Payload<'a>) -> Result<()> {
        let expected = payload.expected();
        Ok((self.messages).push((self.team.start(peer, payload)?, peer, expected))?)
    }

    /// Waits for all, even after one fails, so that no peer is left waiting.
    async fn finish(&mut self) -> Result<()> {
        let mut result = Ok(());
        for (message, peer, expected) in self.messages.iter_mut() {
            let outcome = message.await;
            result = result.and(outcome.and_then(|got| check_length(got.length, *expected, *peer)));
        }
        self.messages.truncate(0);
        result
    }
}

/// Passes each peer's `outgoing` and `incoming` buffer, with a bounded number of peers at a time.
/// Every member meets its peers in a different order.
pub(super) async fn exchange<'a>(
    team: &Team<'a>,
    outgoing: &dyn Fn(usize) -> Option<Buffer<'a>>,
    incoming: &dyn Fn(usize) -> Option<BufferMut<'a>>,
) -> Result<()> {
    let (rank, peers) = (team.rank(), team.peers.len());
    let circle = peers.max(team.size());
    let width = if team.has_large_scratch() { 32 } else { 2 };
    let mut batch = Batch::new(team, 2 * circle.min(width))?;
    let mut result = Ok(());
    for first in (0..circle).step_by(width) {
        let distances = first..circle.min(first + width);
        // Sends first: a receive may start a long copy at once, while its peer has none to do.
        for peer in (distances.clone()).map(|distance| wrap(rank + distance, circle)) {
            batch.send(peer, (peer < peers).then(|| outgoing(peer)).flatten())?;
        }
        for peer in distances.map(|distance| wrap(rank + circle - distance, circle)) {
            batch.receive(peer, (peer < peers).then(|| incoming(peer)).flatten())?;
        }
        result = result.and(batch.finish().await);
    }
    result
}

/// Sends one buffer while it receives another.
pub(super) async fn swap(
    team: &Team<'_>,
    (to, outgoing): (usize, Buffer<'_>),
    (from, incoming): (usize, BufferMut<'_>),
) -> Result<()> {
    let sent = team.start(to, Payload::Out(outgoing))?;
    let received = team.pass(from, Payload::In(incoming)).await;
    sent.await.and(received)
}
