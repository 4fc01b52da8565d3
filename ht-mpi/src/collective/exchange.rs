//! Many messages at once.

use ht_core::internal::List;

use super::Team;
use super::failure::Message;
use super::team::{Way, check_length};
use super::tree::wrap;
use crate::Result;
use crate::buffer::RawBuffer;

/// Messages that are under way together.
pub(super) struct Batch<'a> {
    team: Team<'a>,
    /// Each with its peer, and the bytes that must come from it.
    transfers: List<(Message<'a>, usize, usize)>,
}

impl<'a> Batch<'a> {
    pub fn new(team: &Team<'a>, capacity: usize) -> Result<Self> {
        Ok(Self {
            team: *team,
            transfers: List::with_capacity(team.store(), capacity)?,
        })
    }

    /// Starts a message, unless it is empty: both sides know that.
    pub fn add(&mut self, way: Way, peer: usize, buffer: RawBuffer) -> Result<()> {
        if buffer.len() != 0 {
            let expected = if way == Way::In { buffer.len() } else { 0 };
            let transfer = self.team.start(way, peer, buffer)?;
            self.transfers.push((transfer, peer, expected))?;
        }
        Ok(())
    }

    /// Waits for all, even after one fails, so that no peer is left waiting.
    pub async fn finish(&mut self) -> Result<()> {
        let mut result = Ok(());
        for (transfer, peer, expected) in self.transfers.iter_mut() {
            let outcome = transfer.await;
            result = result.and(outcome.and_then(|got| check_length(got.length, *expected, *peer)));
        }
        self.transfers.truncate(0);
        result
    }
}

/// Says which buffer, if any, goes to or comes from a peer.
pub(super) type Plan<'a> = &'a dyn Fn(Way, usize) -> Option<RawBuffer>;

/// Passes the messages of `plan`, to and from a bounded number of peers at a time. Every member
/// meets its peers in a different order.
pub(super) async fn exchange(team: &Team<'_>, plan: Plan<'_>) -> Result<()> {
    let (rank, peers) = (team.rank(), team.peers());
    let circle = peers.max(team.size());
    let width = if team.is_roomy() { 32 } else { 2 };
    let mut batch = Batch::new(team, 2 * circle.min(width))?;
    let mut result = Ok(());
    for first in (0..circle).step_by(width) {
        // Sends first: a receive may start a long copy at once, while its peer has none to do.
        for way in [Way::Out, Way::In] {
            for distance in first..circle.min(first + width) {
                let peer = match way {
                    Way::In => wrap(rank + circle - distance, circle),
                    Way::Out => wrap(rank + distance, circle),
                };
                if let Some(buffer) = (peer < peers).then(|| plan(way, peer)).flatten() {
                    batch.add(way, peer, buffer)?;
                }
            }
        }
        result = result.and(batch.finish().await);
    }
    result
}

/// Sends one buffer while it receives another.
pub(super) async fn swap(
    team: &Team<'_>,
    (to, outgoing): (usize, RawBuffer),
    (from, incoming): (usize, RawBuffer),
) -> Result<()> {
    let sent = team.start(Way::Out, to, outgoing)?;
    let received = team.pass(Way::In, from, incoming).await;
    sent.await.and(received)
}
