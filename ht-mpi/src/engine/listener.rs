//! Waiting under an executor, which sleeps until the doorbell rings.

use core::future::poll_fn;
use core::sync::atomic::{Ordering::SeqCst, fence};
use core::task::{Context, Poll, Waker};

use ht_core::Platform;

use super::Engine;
use super::wakers::Wakers;
use crate::Result;

/// One future's wait. Peers ring the doorbell for as long as any listens, and a ring wakes them all.
pub(crate) struct Listener<'e> {
    engine: &'e Engine,
    /// While it listens.
    place: Option<(&'e Wakers, usize)>,
}

impl Engine {
    /// [`wait_until`](Self::wait_until) as a future, to which the engine's timeout does not apply.
    pub(crate) fn until<T>(
        &self,
        mut done: impl FnMut() -> Option<T>,
    ) -> impl Future<Output = Result<T>> {
        let mut listener = Listener::new(self);
        poll_fn(move |context| listener.poll(context, &mut done))
    }
}

impl<'e> Listener<'e> {
    /// One that is not listening yet.
    pub const fn new(engine: &'e Engine) -> Self {
        Self {
            engine,
            place: None,
        }
    }

    /// Makes progress, and is ready if `done` then gives a value. If not, the waker will be woken.
    pub fn poll<T>(
        &mut self,
        context: &Context<'_>,
        mut done: impl FnMut() -> Option<T>,
    ) -> Poll<Result<T>> {
        let mut value = None;
        let outcome = self.poll_any(context.waker(), &mut || {
            value = done();
            value.is_some()
        });
        if outcome.is_err() || value.is_some() {
            self.stop();
        }
        outcome?;
        value.map_or(Poll::Pending, |value| Poll::Ready(Ok(value)))
    }

    /// It is linked once, whatever is awaited.
    fn poll_any(&mut self, waker: &Waker, is_done: &mut dyn FnMut() -> bool) -> Result<()> {
        let (engine, platform) = (self.engine, self.engine.fabric.platform());
        engine.progress();
        if is_done() {
            return Ok(());
        }
        let (wakers, place) = self.listen()?;
        let ticket = platform.arm();
        // Either a peer finds the doorbell armed, or the last look finds what that peer wrote.
        fence(SeqCst);
        wakers.keep(place, ticket, waker);
        engine.with(|state| {
            state.wake_pending = false;
            state.report.ask(true);
        });
        let moved = engine.last_look();
        if is_done() {
            return Ok(());
        }
        match engine.waker_of_all() {
            Some(all) if engine.may_sleep(moved)? => {
                engine.status.sleep(engine);
                platform.wake_on_ring(ticket, &all, None);
            }
            _ => waker.wake_by_ref(),
        }
        Ok(())
    }

    fn listen(&mut self) -> Result<(&'e Wakers, usize)> {
        if let Some(place) = self.place {
            return Ok(place);
        }
        let wakers = self.engine.wakers()?;
        let place = wakers.enter()?;
        self.engine.with(|state| {
            // A future that waits may be dropped.
            state.messenger.link_cancelling();
            state.messenger.begin_sleep(true)
        });
        Ok(*self.place.insert((wakers, place)))
    }

    fn stop(&mut self) {
        let Some((wakers, place)) = self.place.take() else {
            return;
        };
        self.engine.end_sleep();
        if wakers.leave(place) && !crate::os::HAS_THREADS {
            // An interrupt must not be left with the last share of the list, and free it.
            let platform = self.engine.fabric.platform();
            platform.wake_on_ring(platform.arm(), Waker::noop(), None);
        }
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}
