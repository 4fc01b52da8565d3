//! Waiting for the other ranks at the start, where the region may hold old contents.

use core::future::poll_fn;

use ht_core::{Platform, internal::Failure};

use super::Engine;
use crate::{Error, Result};

/// Has the peers ring this rank for as long as it lasts.
struct Asleep<'e>(&'e Engine);

impl Drop for Asleep<'_> {
    fn drop(&mut self) {
        self.0.end_sleep();
    }
}

#[inline(always)]
pub(super) fn link_down((failure, place): (Failure, usize)) -> Error {
    Error::of_failure(failure, place)
}

impl Engine {
    /// Waits until every link is up, for at most `start_timeout`.
    #[inline(always)]
    pub fn connect(&self) -> Result<()> {
        self.with(|state| state.messenger.connect())
            .map_err(link_down)
    }

    /// [`connect`](Self::connect) under an executor. Nothing else can be waiting for the doorbell yet.
    pub(crate) async fn connect_async(&self) -> Result<()> {
        let (deadline, mut asleep) = (self.with(|state| state.messenger.start_deadline()), None);
        poll_fn(|context| {
            asleep.take();
            let ticket = self.with(|state| state.messenger.begin_sleep(false));
            asleep = Some(Asleep(self));
            let polled = self.with(|state| state.messenger.poll_links(deadline));
            if polled.is_pending() {
                (self.fabric.platform()).wake_on_ring(ticket, context.waker(), Some(deadline));
            }
            polled.map_err(link_down)
        })
        .await
    }
}
