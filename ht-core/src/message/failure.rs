//! What a link that breaks does to the operations on it.

use super::record::{self, Data, Ending, State};
use super::{Buffer, Matcher, Messenger, PeerState};
use crate::Platform;
use crate::error::Failure;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Ends all that involves `peer`, and drops what it sent: after a reset that is out of date.
    /// Gives true, since that has moved things.
    #[cold]
    pub(super) fn fail(&mut self, peer: usize) -> bool {
        if let Some(network) = self.transport.network_to(peer) {
            network.refuse(peer);
        }
        let failure = self.transport.failure(peer);
        let mut unreported = Some(failure);
        for id in self.records.ids() {
            let record = &mut self.records[id];
            let involved = usize::from(record.peer) == peer || record.peer == record::ANY_PEER;
            if !involved || matches!(record.state, State::Free | State::Done(_)) {
                continue;
            }
            self.matcher.forget(id);
            if matches!(record.data, Data::Unexpected(_)) && !record.claimed {
                self.records.remove(id);
                continue;
            }
            if !record.detached {
                unreported = None;
            }
            record.peer = peer as u16;
            self.end(id, Ending::Failed(failure));
        }
        let state = self.peer(peer);
        let is_busy = core::mem::replace(state, PeerState::NEW).is_busy;
        (state.unreported, state.is_busy) = (unreported, is_busy);
        true
    }

    /// Fails if the link to `peer` is down, or broke since the last operation on it.
    #[inline]
    pub fn check_link(&mut self, peer: usize) -> Result<(), Failure> {
        let state = self.peers.get_mut(peer).ok_or(Failure::NoSuchPeer)?;
        match state.unreported.take() {
            Some(failure) => Err(failure),
            None if self.transport.is_open(peer) => Ok(()),
            None => Err(self.transport.failure(peer)),
        }
    }

    #[inline(always)]
    pub(super) fn is_sound(&self, peer: usize) -> bool {
        (self.peers.get(peer)).is_some_and(|state| state.unreported.is_none())
            && self.transport.at(peer).is_up()
    }
}
