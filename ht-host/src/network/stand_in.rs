//! The thread that polls a rank's links while the rank does not.
//!
//! A thread that waited on the wire would be woken by every packet, and take the rank's CPU. So it
//! looks at the rank at each tick, and waits on the wire only once the rank has stopped polling.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::Network;
use super::supervision::{Rounds, WATCH_INTERVAL};
use super::wire::Readiness;
use crate::os::{
    descriptor::moved_up, process::ask_for_short_slices, signals::with_signals_blocked,
};

const TICK: Duration = Duration::from_millis(2);
/// The first pause after something has happened on the wire.
const SHORTEST_PAUSE: Duration = Duration::from_micros(20);

/// What the rank and the thread tell each other.
#[derive(Default)]
pub(super) struct StandIn {
    has_polled: AtomicBool,
    sleepers: AtomicU32,
    /// The thread waits on the wire, and will not look at the rank for a long time.
    is_away: AtomicBool,
    /// The process is exiting, and the wire's library may go at any moment.
    is_exiting: AtomicBool,
    bell: OnceLock<OwnedFd>,
}

impl StandIn {
    #[inline]
    pub fn note_poll(&self) {
        self.has_polled.store(true, Relaxed);
        self.recall();
    }

    /// Has the thread look again, since the rank may have left it work that the wire does not show.
    #[inline]
    pub fn recall(&self) {
        if self.is_away.load(SeqCst) && self.is_away.swap(false, SeqCst) {
            self.ring();
        }
    }

    fn ring(&self) {
        if let Some(bell) = self.bell.get() {
            _ = rustix::io::write(bell, &1u64.to_ne_bytes());
        }
    }

    pub fn is_exiting(&self) -> bool {
        self.is_exiting.load(SeqCst)
    }
}

impl Network {
    /// Starts the thread, which lasts as long as the process.
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let bell = moved_up(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)?;
        let waiter = Waiter::new(self.stand_in.bell.get_or_init(|| bell))?;
        let (network, builder) = (Arc::clone(self), std::thread::Builder::new());
        let serve = move || network.serve(waiter);
        with_signals_blocked(|| builder.name("ht-network".into()).spawn(serve)).map(drop)
    }

    /// Runs `sleep`, in which the rank waits for its doorbell.
    pub(crate) fn while_asleep(&self, sleep: impl FnOnce()) {
        self.stand_in.sleepers.fetch_add(1, SeqCst);
        if !self.stand_in.is_away.load(SeqCst) {
            self.stand_in.ring();
        }
        sleep();
        self.stand_in.sleepers.fetch_sub(1, SeqCst);
    }

    /// From now on the thread uses the wire only while the rank sleeps.
    pub(crate) fn note_exit(&self) {
        self.stand_in.is_exiting.store(true, SeqCst);
        // A signal's handler may call `exit` while its own thread has the lock.
        _ = (0..100).find(|_| {
            self.links
                .try_lock()
                .map_err(|_| std::thread::sleep(TICK))
                .is_ok()
        });
    }

    fn serve(&self, mut waiter: Waiter) {
        ask_for_short_slices();
        let (shared, home) = (&self.stand_in, &self.home);
        let (mut rounds, mut presence, mut pause) = (Rounds::new(), [0; 2], SHORTEST_PAUSE);
        loop {
            shared.is_away.store(false, SeqCst);
            let is_asleep = shared.sleepers.load(SeqCst) != 0;
            let stands_in = !shared.has_polled.swap(false, Relaxed) || is_asleep;
            let now = home.seat().presence();
            let links = match is_asleep || rounds.is_due() || now != presence {
                true => Some(self.links()),
                // A rank that has the lock is in a long poll.
                false => stands_in.then(|| self.links.try_lock().ok()).flatten(),
            };
            let Some(mut links) = links.filter(|_| is_asleep || !shared.is_exiting()) else {
                self.ring_service_for_parcels();
                waiter.wait(None, TICK);
                pause = SHORTEST_PAUSE;
                continue;
            };
            if std::mem::replace(&mut presence, now) != now {
                links.list_all();
            }
            let has_news = self.poll_links(&mut links, true);
            self.watch(&mut links, &mut rounds);
            let readiness = stands_in.then(|| links.wire.readiness());
            let is_away = matches!(readiness, Some(Readiness::On(_))) && !links.has_unsent();
            shared.is_away.store(is_away, SeqCst);
            drop(links);
            self.ring_service_for_parcels();
            let longest = if is_away { WATCH_INTERVAL } else { TICK };
            pause = if has_news {
                SHORTEST_PAUSE
            } else {
                (pause + pause / 2).min(longest)
            };
            match readiness {
                None => _ = waiter.wait(None, TICK),
                Some(Readiness::Now) => std::thread::yield_now(),
                Some(Readiness::Soon) => _ = waiter.wait(None, pause),
                Some(Readiness::On(wire)) if waiter.wait(Some(wire), pause) => {
                    pause = SHORTEST_PAUSE
                }
                Some(Readiness::On(_)) => {}
            }
        }
    }

    fn ring_service_for_parcels(&self) {
        if self.has_parcels.load(SeqCst) {
            self.control().service_doorbell().ring();
        }
    }
}

/// Waits for edges, since some providers leave their descriptor readable for good. What a poll leaves
/// behind makes no edge, so the thread looks again after pauses that grow.
struct Waiter {
    events: OwnedFd,
    /// Only while it is in the set do packets pay for waking this.
    wire: Option<RawFd>,
}

impl Waiter {
    const EDGES: EventFlags = EventFlags::IN.union(EventFlags::ET);

    /// The bell's count is never read, and cannot fill up.
    fn new(bell: &OwnedFd) -> io::Result<Self> {
        let events = moved_up(epoll::create(epoll::CreateFlags::CLOEXEC)?)?;
        epoll::add(&events, bell, EventData::new_u64(0), Self::EDGES)?;
        Ok(Self { events, wire: None })
    }

    /// Until the bell rings, something happens on the `wire`, or the time is up. False for the last.
    fn wait(&mut self, wire: Option<RawFd>, timeout: Duration) -> bool {
        // SAFETY: it lasts as long as the wire, which the thread's network keeps.
        let borrow = |wire| unsafe { BorrowedFd::borrow_raw(wire) };
        match (std::mem::replace(&mut self.wire, wire), wire) {
            (None, Some(new)) => {
                _ = epoll::add(
                    &self.events,
                    borrow(new),
                    EventData::new_u64(1),
                    Self::EDGES,
                )
            }
            (Some(old), None) => _ = epoll::delete(&self.events, borrow(old)),
            _ => {}
        }
        // Before Linux 5.11, epoll's own timeout counts only milliseconds.
        _ = poll(
            &mut [PollFd::new(&self.events, PollFlags::IN)],
            timeout.try_into().ok().as_ref(),
        );
        let mut edges = [MaybeUninit::uninit(); 2];
        epoll::wait(&self.events, &mut edges, Some(&Timespec::default()))
            .is_ok_and(|(edges, _)| !edges.is_empty())
    }
}
