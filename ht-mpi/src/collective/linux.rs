//! What messages of collectives do only between Linux ranks: blocking ones count their own tags,
//! and all fail when their peer gives up. `linux/absent.rs` is for boards.

use core::pin::Pin;
use core::task::{self, Poll};

use super::{Tag, Team};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::{Awaited, Capability, Engine, Received, Transfer, given_up_by};
use crate::group::{Context, Peer};

/// The bit of the tags in the series of blocking collectives.
const BLOCKING: u32 = 1 << 30;

/// The tag of the blocking collective that is called now. The standard forbids ranks to order a
/// blocking and a nonblocking collective differently, but other MPIs allow it and programs do it.
#[inline]
pub(super) fn blocking_tag(engine: &Engine, comm: &Communicator) -> Tag {
    match engine.allows(Capability::SeparateTags) {
        true => Tag::new(BLOCKING | comm.linux().next_blocking_tag()),
        false => Tag::next(comm),
    }
}

/// The notices at which a message fails.
pub(super) struct Watch {
    /// `None` for any rank's.
    peer: Option<Peer>,
    address: (Context, u32),
    /// Whether it also fails once the peer is out of step.
    is_blocking: bool,
    is_restart: bool,
}

impl Watch {
    pub fn new(peer: Option<Peer>, address: (Context, u32)) -> Self {
        Self {
            peer,
            address,
            is_blocking: false,
            is_restart: false,
        }
    }

    #[inline]
    pub fn of_collective(peer: Peer, team: &Team<'_>) -> Self {
        Self {
            peer: Some(peer),
            address: team.address(),
            is_blocking: team.tag.number() & BLOCKING != 0,
            is_restart: team.tag.earlier_starts() != 0,
        }
    }

    #[inline]
    pub fn poll(
        &self,
        transfer: &mut Transfer<'_>,
        context: &mut task::Context<'_>,
    ) -> Poll<Result<Received>> {
        let (engine, comm) = (transfer.engine(), self.address.0.channel(Context::USER));
        if self.is_restart {
            // The deadlock report could not name the message's own context.
            engine.lacks::<()>(|| Awaited::Member(self.peer, comm));
        }
        if let Poll::Ready(outcome) = Pin::new(&mut *transfer).poll(context) {
            return Poll::Ready(outcome);
        }
        let find = |address| engine.find_notice(self.peer, address);
        let out_of_step = || find(Some(comm.out_of_step()).filter(|_| self.is_blocking)?);
        let Some(peer) = find(self.address).or_else(out_of_step) else {
            return Poll::Pending;
        };
        // Another thread may have brought in the message with the notice.
        match Pin::new(transfer).poll(context) {
            Poll::Pending => Poll::Ready(Err(given_up_by(peer))),
            ended => ended,
        }
    }
}
