//! How a process tells another that it has given up an operation of several steps.
//!
//! A notice is an empty message that nobody receives. It has the operation's tag, on a context of
//! its own, and comes after all that its sender did send. Jobs with boards have none, since a board
//! has no room to keep them.

use core::time::Duration;

use super::matching::Key;
use super::{Capability, Engine, Mode};
use crate::buffer::Buffer;
use crate::group::{Context, Peer};
use crate::{Error, ErrorClass, os};

/// Time enough for a rank that has given notice to report its own failure, and end the job.
const GRACE: Duration = Duration::from_millis(100);

/// The error of a wait for `peer`, which has given notice.
#[cold]
pub(crate) fn given_up_by(peer: Peer) -> Error {
    let cause = "a rank gave up its part, after an error, a timeout or a panic";
    Error::new(ErrorClass::ProcAborted, cause).with_peer(peer)
}

impl Engine {
    /// Tells the other `peers` to expect nothing more from this rank under `context` and `tag`. It
    /// never waits.
    #[inline]
    pub(crate) fn give_notice(
        &self,
        peers: impl Iterator<Item = Peer>,
        (context, tag): (Context, u32),
    ) {
        if !self.allows(Capability::Notices) {
            return;
        }
        let (context, mode) = (context.of_notices(), Mode::Standard);
        for peer in peers.filter(|&peer| peer != self.me()) {
            // A peer that cannot be reached is waiting for nothing.
            if let Ok(request) = self.isend_unobserved((peer, context, tag), Buffer::EMPTY, mode) {
                self.detach(request);
            }
        }
    }

    /// Who has given that notice, of `peer` or else of all ranks.
    #[inline]
    pub fn find_notice(&self, peer: Option<Peer>, (context, tag): (Context, u32)) -> Option<Peer> {
        self.allows(Capability::Notices).then_some(())?;
        let place = peer.map(|peer| self.place_of(peer));
        let key = Key::new(place, context.of_notices(), Some(tag));
        self.with(|state| {
            let notice = state.messenger.matcher().find_unexpected(key)?;
            state.has_read_notice = true;
            Some(self.peer_at(state.messenger.message(notice).peer))
        })
    }

    /// Before this rank ends. If a notice may be why, the job's first failure is to be the one
    /// behind that.
    #[inline]
    pub(crate) fn yield_to_first_failure(&self) {
        if self.forget_notices() {
            os::sleep(GRACE);
        }
    }

    /// Whether this rank had read any.
    #[inline]
    pub(crate) fn forget_notices(&self) -> bool {
        self.allows(Capability::Notices)
            && self.with(|state| core::mem::take(&mut state.has_read_notice))
    }
}
