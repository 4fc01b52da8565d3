//! Progress, and waiting for it: poll, then let the platform spin, yield or sleep.

use core::pin::{Pin, pin};
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use ht_core::internal::{Full, Id};
use ht_core::{Fabric, Pause, Platform};

use super::{Engine, Port, Received, RequestId, State};
use crate::error::Cause;
use crate::group::Peer;
use crate::{Error, ErrorClass, Result};

/// Where a wait expects its news from, to look there first.
// Two plain words, which stay in registers.
#[derive(Clone, Copy)]
pub(super) struct Focus {
    /// A place in the region, or one of the two constants.
    peer: usize,
    /// Reading stops when this ends, so that later messages find their receives posted.
    until: Id,
}

impl Focus {
    const ANY_PEER: usize = usize::MAX;
    const EVERY_PEER: usize = usize::MAX - 1;
    /// It reads every ring.
    const NONE: Self = Self::on(Some(Self::EVERY_PEER));

    #[inline(always)]
    const fn on(peer: Option<usize>) -> Self {
        let peer = match peer {
            Some(peer) => peer,
            None => Self::ANY_PEER,
        };
        let until = Id::NONE;
        Self { peer, until }
    }
}

/// How long any one wait may last.
#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub limit: Duration,
    /// Only a program that sets a timeout links it.
    deadline: fn(&Fabric<Port>, Duration) -> Duration,
}

impl Timeout {
    #[inline(always)]
    pub fn new(limit: Duration) -> Self {
        let deadline = Fabric::deadline;
        Self { limit, deadline }
    }
}

/// How long a wait has found nothing.
#[derive(Default)]
struct Idle {
    polls: u32,
    /// Set for the last look before a sleep.
    ticket: Option<u32>,
    /// Worked out at the first poll that finds nothing.
    deadline: Option<Option<Duration>>,
}

/// Why a wait fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hopeless {
    TimedOut,
    StorageIsFull,
    /// Another thread has finalized the rank.
    HasLeft,
}

impl From<Hopeless> for Error {
    #[inline(always)]
    fn from(why: Hopeless) -> Self {
        match why {
            Hopeless::TimedOut => Self::of(ErrorClass::Pending, Cause::Deadline),
            Hopeless::HasLeft if crate::os::HAS_THREADS => {
                Self::new(ErrorClass::Other, "the rank has been finalized")
            }
            _ => Full.into(),
        }
    }
}

/// How many of the tasks and served windows a poll looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sweep {
    /// A few in turn, so that its cost does not grow with their number. A board has only a few.
    Some,
    All,
}

impl Sweep {
    #[inline(always)]
    pub fn is_all(self) -> bool {
        !super::HAS_FAST_PATHS || self == Self::All
    }
}

impl Engine {
    /// Moves things on without waiting, for a call that polls. True if anything moved.
    pub fn progress(&self) -> bool {
        self.progress_after(1)
    }

    /// [`progress`](Self::progress) for calls that make it only once in so many polls.
    #[inline(always)]
    pub(crate) fn progress_after(&self, polls: u32) -> bool {
        self.fabric.network().inspect(|network| network.poll());
        let moved = self.step(Focus::NONE, Sweep::Some);
        self.idle_polls.note(self.fabric.platform(), polls, moved);
        moved
    }

    /// Looks at everything, as a rank must before it sleeps.
    pub(super) fn last_look(&self) -> bool {
        self.step(Focus::NONE, Sweep::All)
    }

    /// With a focus it takes constant time, and gets round all peers only over several calls.
    #[cfg_attr(feature = "inlining", inline(always))]
    fn step(&self, focus: Focus, sweep: Sweep) -> bool {
        let (mut moved, tasks, service) = self.with(|state| {
            let moved = match focus.peer {
                Focus::EVERY_PEER if super::HAS_FAST_PATHS => state.messenger.poll(),
                Focus::ANY_PEER => state.messenger.poll_near(None, focus.until),
                peer => state.messenger.poll_near(Some(peer), focus.until),
            };
            (moved, state.tasks.poll, state.poll_service)
        });
        if moved {
            self.wake_threads();
        }
        if let Some(poll_tasks) = tasks {
            moved |= poll_tasks(self, sweep);
        }
        moved | service.is_some_and(|poll_service| poll_service(self, sweep))
    }

    /// Tries `look` up to so many times, and makes no progress: most waits are over by then.
    #[inline(always)]
    pub(crate) fn spin<T>(&self, times: u32, mut look: impl FnMut(u32) -> Option<T>) -> Option<T> {
        for polls in 0..times {
            let seen = look(polls);
            if seen.is_some() || self.fabric.platform().pause(polls) == Pause::Sleep {
                return seen;
            }
        }
        None
    }

    /// Makes progress until `done` gives a value. It runs without the lock, and is tried again
    /// after anything that a peer notifies of. Fails when the engine's timeout passes, or when
    /// storage is too full to go on.
    #[inline]
    pub fn wait_until<T>(&self, done: impl FnMut() -> Option<T>) -> Result<T> {
        self.wait_focused(Focus::on(None), done)
    }

    /// Like [`wait_until`](Self::wait_until), when the news is likely to come from `peer`.
    #[inline]
    pub fn wait_near<T>(&self, peer: Option<Peer>, done: impl FnMut() -> Option<T>) -> Result<T> {
        let peer = peer.map(|peer| self.place_of(peer));
        self.wait_focused(Focus::on(peer), done)
    }

    #[inline(always)]
    pub(super) fn wait_focused<T>(
        &self,
        focus: Focus,
        mut done: impl FnMut() -> Option<T>,
    ) -> Result<T> {
        let mut idle = Idle::default();
        loop {
            if let Some(value) = done() {
                self.stay_awake(&mut idle);
                return Ok(value);
            }
            self.wait_step(focus, &mut idle)?;
        }
    }

    #[inline(never)]
    fn wait_step(&self, focus: Focus, idle: &mut Idle) -> Result<(), Hopeless> {
        if idle.ticket.is_some() {
            return self.look_and_sleep(idle);
        }
        if self.step(focus, Sweep::Some) {
            idle.polls = 0;
            return Ok(());
        }
        let platform = self.fabric.platform();
        let deadline = *idle.deadline.get_or_insert_with(|| {
            self.with(|state| state.timeout)
                .map(|timeout| (timeout.deadline)(&self.fabric, timeout.limit))
        });
        if deadline.is_some_and(|deadline| self.fabric.is_past(deadline)) {
            return Err(Hopeless::TimedOut);
        }
        if platform.pause(idle.polls) == Pause::Sleep {
            // Another thread may start a send that this one then has to finish.
            let for_credit = self.is_threaded();
            idle.ticket = Some(self.with(|state| {
                state.wake_pending = false;
                state.report.ask(true);
                state.messenger.begin_sleep(for_credit)
            }));
        }
        idle.polls = idle.polls.saturating_add(1);
        Ok(())
    }

    #[cold]
    fn look_and_sleep(&self, idle: &mut Idle) -> Result<(), Hopeless> {
        let moved = self.last_look();
        let may_sleep = self.may_sleep(moved);
        if let (Ok(true), Some(ticket)) = (may_sleep, idle.ticket) {
            self.status.sleep(self);
            let deadline = idle.deadline.flatten();
            self.fabric.platform().sleep(ticket, deadline);
        } else {
            idle.polls = 0;
        }
        self.stay_awake(idle);
        may_sleep.map(drop)
    }

    /// After the last look, which may have `moved` something. It fails if no ring could help.
    #[inline(always)]
    pub(super) fn may_sleep(&self, moved: bool) -> Result<bool, Hopeless> {
        self.with(|state| {
            if moved || state.wake_pending {
                Ok(false)
            } else if state.messenger.is_stalled() {
                Err(Hopeless::StorageIsFull)
            } else if self.is_threaded() && state.has_left {
                Err(Hopeless::HasLeft)
            } else {
                Ok(true)
            }
        })
    }

    #[inline]
    fn stay_awake(&self, idle: &mut Idle) {
        if idle.ticket.take().is_some() {
            self.end_sleep();
        }
    }

    #[cold]
    pub(super) fn end_sleep(&self) {
        self.with(|state| {
            state.report.ask(false);
            state.messenger.end_sleep();
        });
    }

    /// Like [`wait_until`](Self::wait_until) with a timeout of its own, after which it gives `None`.
    pub fn wait_within<T>(
        &self,
        timeout: Duration,
        mut done: impl FnMut() -> Option<T>,
    ) -> Result<Option<T>> {
        let deadline = self.fabric.deadline(timeout);
        let mut idle = Idle {
            deadline: Some(Some(deadline)),
            ..Idle::default()
        };
        self.progress();
        loop {
            let value = done();
            if value.is_some() || self.fabric.is_past(deadline) {
                self.stay_awake(&mut idle);
                return Ok(value);
            }
            match self.wait_step(Focus::on(None), &mut idle) {
                Err(why) if why != Hopeless::TimedOut => return Err(why.into()),
                _ => {}
            }
        }
    }

    /// Runs `future` to its end here, polling it after every progress.
    #[inline]
    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        let mut future = pin!(future);
        self.wait_until(|| {
            let context = &mut Context::from_waker(Waker::noop());
            match future.as_mut().poll(context) {
                Poll::Ready(result) => Some(result),
                Poll::Pending => None,
            }
        })?
    }

    /// [`block_on`](Self::block_on), linked once for all futures.
    #[inline(never)]
    pub(crate) fn block_on_any(
        &self,
        future: Pin<&mut (dyn Future<Output = Result<()>> + '_)>,
    ) -> Result<()> {
        self.block_on(future)
    }

    /// Waits for `request` to end, and keeps it.
    #[cfg_attr(feature = "inlining", inline)]
    pub fn wait_done(&self, request: &RequestId) -> Result<()> {
        if super::HAS_FAST_PATHS && self.is_done(request) {
            return Ok(());
        }
        let mut focus = Focus::on(None);
        if let Some(id) = request.id() {
            self.with(|State { messenger, .. }| {
                focus = Focus::on(messenger.peer_of(id));
                if messenger.matcher().posted() <= 1 {
                    focus.until = id;
                }
            });
        }
        let outcome = self.wait_focused(focus, || self.is_done(request).then_some(()));
        outcome.map_err(|error| error.with_peer(focus.peer))
    }

    /// Waits for `request` and finishes it, but does not count truncation as an error. If the
    /// wait itself fails, the request is abandoned.
    #[cfg_attr(feature = "inlining", inline)]
    pub fn wait_lenient(&self, request: RequestId) -> Result<Received> {
        let waited = self.wait_done(&request);
        if let Err(error) = waited {
            if request.is_observed() {
                return self.abandon(request).ok_or(error);
            } else if !self.stop(&request) {
                return Err(error);
            }
        }
        let mut outcome = self.finish_lenient(request);
        if let (Err(error), Err(first)) = (&mut outcome, waited) {
            *error = first;
        }
        outcome
    }

    /// Waits for `request` and finishes it.
    #[cfg_attr(feature = "inlining", inline)]
    pub fn wait(&self, request: RequestId) -> Result<Received> {
        super::received::whole(self.wait_lenient(request))
    }

    /// [`wait`](Self::wait) for a Rust program, whose code may have panicked in the request's task.
    #[inline]
    pub(crate) fn wait_resuming_panic(&self, request: RequestId) -> Result<()> {
        let outcome = self.wait(request).map(drop);
        if let Err(error) = &outcome {
            self.resume_panic(error);
        }
        outcome
    }
}
