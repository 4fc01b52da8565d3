//! What a link that breaks does to the operations on it.

use super::record::{self, Data, Ending, State};
use super::{Buffer, Matcher, Messenger, PeerState};
use crate::{Error, Platform, Result};

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Ends all that involves `peer`, and drops what it sent: after a reset that is out of date.
    #[cold]
    pub(super) fn fail(&mut self, peer: usize, error: Error) {
        let ending = match error {
            Error::PeerReset { .. } => Ending::Reset,
            _ => Ending::LinkDown,
        };
        let mut unreported = ending;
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
                unreported = Ending::Delivered;
            }
            record.peer = peer as u16;
            self.end(id, ending);
        }
        let state = self.peer(peer);
        *state = PeerState {
            unreported,
            is_busy: state.is_busy,
            ..PeerState::NEW
        };
    }

    /// Fails if the link to `peer` is down, or broke since the last operation on it.
    #[inline]
    pub fn check_link(&mut self, peer: usize) -> Result<()> {
        if self.is_sound(peer) {
            return Ok(());
        }
        self.report_link(peer)
    }

    #[inline(always)]
    pub(super) fn is_sound(&self, peer: usize) -> bool {
        (self.peers.get(peer)).is_some_and(|state| state.unreported == Ending::Delivered)
            && self.transport.at(peer).is_up()
    }

    #[cold]
    fn report_link(&mut self, peer: usize) -> Result<()> {
        self.transport.check_peer(peer)?;
        let ending = core::mem::replace(&mut self.peer(peer).unreported, Ending::Delivered);
        match self.error_of(ending, peer) {
            Error::Busy => Ok(()),
            error => Err(error),
        }
    }

    #[cold]
    pub(super) fn error_of(&self, ending: Ending, peer: usize) -> Error {
        match (ending, self.transport.why_down(peer)) {
            (Ending::Reset, _) | (Ending::LinkDown, Error::Busy) => Error::PeerReset { peer },
            (Ending::Aborted, _) => Error::Aborted { peer },
            (_, error) => error,
        }
    }
}
