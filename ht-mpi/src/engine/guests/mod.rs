//! The engine's part in having ranks of other jobs as peers. `absent.rs` is for boards.

use core::time::Duration;
use std::boxed::Box;
use std::string::String;
use std::sync::Arc;

use ht_core::internal::{Pairing, Scopes};
use ht_core::{Layout, Platform, Region};
use ht_host::Host;
use ht_host::internal::dynamic::{Guests, Links, Outreach, Spawner};

use super::Engine;
use crate::group::{Context, Group, Peer};
use crate::{Error, ErrorClass, Result};

/// `None` unless the rank is in a job of Linux ranks.
#[derive(Default)]
pub(super) struct OtherJobs(Option<Box<Means>>);

/// What a rank needs to reach other jobs.
pub(crate) struct Means {
    pub guests: Arc<Guests>,
    pub spawner: Spawner,
    /// `None` if the rank has no network.
    pub outreach: Option<Outreach>,
    /// Where its parent waits, if it was spawned.
    pub parent_port: Option<String>,
}

impl OtherJobs {
    pub fn of(host: &Host) -> Self {
        Self(host.guests().map(|guests| {
            Box::new(Means {
                guests: Arc::clone(guests),
                spawner: Spawner::new(host),
                outreach: Outreach::of(host),
                parent_port: host.parent_port().map(String::from),
            })
        }))
    }

    /// The rank of `peer` in its own job, and that job's name if there is any doubt.
    pub fn name_of(&self, peer: Peer) -> (usize, Option<impl core::fmt::Display + use<>>) {
        let named = self
            .0
            .as_ref()
            .map(|it| it.guests.name_of(peer.world_rank()));
        named.unwrap_or((peer.world_rank(), None))
    }
}

impl Engine {
    /// Fails in a job that can have no guests.
    pub(crate) fn means(&self) -> Result<&Means> {
        let cause = "a job with boards can neither spawn nor connect";
        (self.other_jobs.0.as_deref()).ok_or(Error::new(ErrorClass::UnsupportedOperation, cause))
    }

    /// A new context for a communicator of some of `members`.
    pub(crate) fn new_context_for(&self, members: &Group) -> Context {
        match members.has_guests() {
            true => self.new_context_among_jobs(),
            false => self.new_context(),
        }
    }

    /// Another job has a rank with this one's number, and so with the same series of contexts.
    pub(crate) fn new_context_among_jobs(&self) -> Context {
        let job = self.means().map_or(0, |means| means.guests.job_id());
        self.new_context().labelled(&job.to_le_bytes())
    }

    /// Whether `peer` is of another job, and has ended all its scopes. If not, its doing so wakes this rank.
    pub(crate) fn is_departed_guest(&self, peer: Peer) -> bool {
        let place = self.place_of(peer);
        place >= self.ranks()
            && self.with(|state| state.messenger.have_closed(Some(place), Scopes::ALL))
    }

    /// What to do while the rank waits for a socket: make progress, with pauses that grow while
    /// nothing moves, until `limit` or else the engine's timeout has passed.
    pub(crate) fn meanwhile(&self, limit: Option<Duration>) -> impl FnMut() -> Option<Duration> {
        const SHORTEST: Duration = Duration::from_micros(100);
        const LONGEST: Duration = Duration::from_millis(10);
        let limit = limit.or_else(|| Some(self.with(|state| state.timeout)?.limit));
        let (deadline, mut pause) = (limit.map(|limit| self.fabric.deadline(limit)), SHORTEST);
        move || {
            pause = match self.last_look() {
                true => Duration::ZERO,
                false => (2 * pause).clamp(SHORTEST, LONGEST),
            };
            let now = self.fabric.platform().now();
            deadline.is_none_or(|it| now < it).then_some(pause)
        }
    }
}

impl Links for Engine {
    fn reserve_places(&self, places: usize) -> bool {
        self.with(|state| state.messenger.reserve_places(places).is_ok())
    }

    unsafe fn add_guest(
        &self,
        place: usize,
        pairing: Pairing<'_>,
        home: (Region<'_>, &Layout, usize),
    ) {
        // SAFETY: that is the caller's promise too.
        self.change(|state| unsafe { state.messenger.add_guest(place, pairing, home) });
    }

    fn is_done_with(&self, place: usize) -> bool {
        self.with(|state| state.messenger.is_done_with(place))
    }

    fn remove_guest(&self, place: usize) {
        self.change(|state| state.messenger.remove_guest(place));
    }
}
