//! Who calls, and so how it waits: a blocking call in place, and a task by being polled again.

use core::task::Poll;

use crate::Result;
use crate::comm::Communicator;
use crate::comm::lane::{Lane, Ticket};
use crate::engine::{Awaited, Engine, given_up_by};
use crate::group::Context;

/// How often a blocking call polls its word before it makes progress on other traffic too.
const SPINS: u32 = 12;

/// One collective on one rank.
pub struct Caller<'a> {
    pub engine: &'a Engine,
    pub comm: &'a Communicator,
    /// The tag of its messages and notices.
    pub number: u32,
    /// `None` if it blocks.
    pub ticket: Option<&'a Ticket<'a>>,
}

impl<'a> Caller<'a> {
    #[inline(always)]
    pub fn lane(&self) -> &'a Lane {
        (self.ticket).map_or(&self.comm.linux().blocking, Ticket::lane)
    }

    /// Its number in its lane.
    #[inline(always)]
    pub fn place(&self) -> u32 {
        self.ticket.map_or(self.number, Ticket::number)
    }

    #[inline(always)]
    pub fn guard(&'a self) -> LaneGuard<'a> {
        LaneGuard(self)
    }

    /// Ready once `look` finds what the member `rank` is to write, or that rank has given up.
    #[inline(never)]
    pub(super) fn poll<T>(
        &self,
        rank: usize,
        mut look: impl FnMut() -> Option<T>,
    ) -> Poll<Result<T>> {
        let Self { engine, comm, .. } = *self;
        if let Some(seen) = look() {
            return Poll::Ready(Ok(seen));
        }
        let (peer, context) = (comm.peer(rank), comm.context());
        let notice = match self.ticket {
            Some(_) => (context.channel(Context::COLLECTIVE), self.number),
            None => context.out_of_step(),
        };
        // The notice is read first, since it comes after the rank's last post.
        let is_gone = engine.find_notice(Some(peer), notice).is_some();
        (look().map(Ok))
            .or_else(|| is_gone.then(|| Err(given_up_by(peer))))
            .or_else(|| engine.lacks(|| Awaited::Member(Some(peer), context)))
            .map_or(Poll::Pending, Poll::Ready)
    }

    /// Waits in place. A task may not, so it has seen the word already.
    #[inline(always)]
    pub(super) fn wait<T>(&self, rank: usize, look: impl Fn() -> Option<T>) -> Result<T> {
        if self.ticket.is_some() {
            return look().ok_or(ht_core::Error::Corrupt { peer: rank }.into());
        }
        if let Some(seen) = self.engine.spin(SPINS, |_| look()) {
            return Ok(seen);
        }
        let outcome = self.engine.wait_until(|| match self.poll(rank, &look) {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => None,
        });
        outcome.map_err(|error| error.with_peer(rank))?
    }
}

/// Puts the lane out of step if it is dropped.
#[must_use]
pub struct LaneGuard<'a>(&'a Caller<'a>);

impl LaneGuard<'_> {
    #[inline(always)]
    pub fn disarm(self) {
        core::mem::forget(self);
    }
}

impl Drop for LaneGuard<'_> {
    #[cold]
    fn drop(&mut self) {
        match self.0.ticket {
            Some(ticket) => ticket.fall_out_of_step(),
            None => drop(self.0.comm.step_guard(self.0.engine)),
        }
    }
}
