//! Starting a rank, and waiting for the others where the region may hold old contents.

use core::{task::Poll, time::Duration};

use super::{Buffer, Matcher, Messenger, PeerState};
use crate::error::Failure;
use crate::{Platform, Result, Settings};

/// It fails with a peer whose link is not up, and the reason.
pub(super) type Connected = core::result::Result<(), (Failure, usize)>;

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Checks the settings, takes the tables, and greets the peers. It comes once, before all else.
    #[inline(always)]
    pub fn start(&mut self, settings: &Settings) -> Result<()> {
        self.transport.fill_and_start(settings)?;
        let ranks = self.transport.fabric().layout().ranks();
        self.peers.set_to_copies(ranks, &PeerState::NEW)?;
        if B::FAST_PATHS {
            self.busy.reserve(ranks)?;
            self.link_cancelling();
        }
        self.transport.clear_cancel_words();
        Ok(())
    }

    /// When a wait for the other ranks that begins now must end.
    #[inline(always)]
    pub fn start_deadline(&self) -> Duration {
        let now = self.transport.fabric().platform().now();
        let seconds = (now.as_secs()).saturating_add(self.settings.start_timeout.into());
        Duration::new(seconds, now.subsec_nanos())
    }

    /// Advances the handshakes. It is ready once all links are up, one has failed, or `deadline` has passed.
    #[inline(always)]
    pub fn poll_links(&mut self, deadline: Duration) -> Poll<Connected> {
        let Some(peer) = self.transport.first_link_down() else {
            return Poll::Ready(Ok(()));
        };
        Poll::Ready(Err(match self.transport.is_open(peer) {
            false => (self.transport.failure(peer), peer),
            true if self.transport.fabric().is_past(deadline) => (Failure::Absent, peer),
            true => return Poll::Pending,
        }))
    }

    /// Waits up to `start_timeout` for the other ranks, if there is a handshake.
    #[inline(never)]
    pub fn connect(&mut self) -> Connected {
        let (deadline, mut ticket) = (self.start_deadline(), None);
        loop {
            let polled = self.poll_links(deadline);
            match ticket.take() {
                Some(ticket) => {
                    if polled.is_pending() {
                        (self.transport.fabric().platform()).sleep(ticket, Some(deadline));
                    }
                    self.end_sleep();
                }
                None if polled.is_pending() => ticket = Some(self.begin_sleep(false)),
                None => {}
            }
            if let Poll::Ready(outcome) = polled {
                return outcome;
            }
        }
    }
}
