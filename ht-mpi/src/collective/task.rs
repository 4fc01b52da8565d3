//! The nonblocking and persistent forms, which run as tasks of the engine.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ht_core::internal::Shared;

use super::observed::{self, Form};
use super::slots::{self, OwnLane, Turn};
use super::{Collective, Part, Plan, Tag, Team};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::{Capability, Engine, RequestId};

/// A task's place in the order of its communicator's collectives.
pub struct Reservation<'e> {
    tag: Tag,
    turn: Turn<'e>,
}

impl<'e> Reservation<'e> {
    /// For the nonblocking collective that is called now.
    #[inline]
    pub fn next(engine: &'e Engine, comm: &Communicator) -> Self {
        Self {
            tag: Tag::next(comm),
            turn: Turn::next(engine, comm, None),
        }
    }
}

/// The starts of one persistent collective.
pub struct Starts {
    tag: Tag,
    count: AtomicU32,
    lane: OwnLane,
}

impl Starts {
    /// Of the persistent collective that is made now.
    #[inline]
    pub fn new(comm: &Communicator) -> Self {
        Self {
            tag: Tag::of_persistent(comm),
            count: AtomicU32::new(0),
            lane: OwnLane::default(),
        }
    }

    /// For the start that is made now.
    #[inline]
    pub fn next<'e>(&self, engine: &'e Engine, comm: &Communicator) -> Reservation<'e> {
        // One start ends before the next, so they do not race.
        let earlier = self.count.load(Relaxed);
        let counts = engine.allows(Capability::SeparateTags);
        (self.count).store(earlier.wrapping_add(counts.into()), Relaxed);
        Reservation {
            tag: self.tag.after(earlier),
            turn: Turn::next(engine, comm, Some(&self.lane)),
        }
    }
}

/// Starts a collective in its reserved place.
pub fn start(
    (engine, comm): (&'static Engine, &Communicator),
    place: Reservation<'static>,
    collective: impl Collective + 'static,
) -> Result<RequestId> {
    // SAFETY: all that it borrows is static.
    unsafe { start_borrowing((engine, comm), place, collective) }
}

/// Like [`start`], for a collective that borrows its buffers or its operation.
///
/// # Safety
/// Those and the engine stay in place until the request has ended or is abandoned.
pub unsafe fn start_borrowing(
    (engine, comm): (&Engine, &Communicator),
    Reservation { tag, mut turn }: Reservation<'_>,
    collective: impl Collective,
) -> Result<RequestId> {
    // SAFETY: the observer keeps the send buffers only with the request, which they outlast.
    let sent = observed::before_start((engine, comm), &collective, |buffer| unsafe {
        buffer.unbound()
    })?;
    let (kept, parking) = (comm.clone(), turn.parking());
    let task = move || async move {
        let team = Team::tagged(engine, &kept, tag);
        let part = Part::of(&team);
        // The next start would use the tag again.
        let guard = tag.is_persistent().then(|| kept.step_guard(engine));
        if tag.is_persistent() {
            kept.check_in_step()?;
        }
        // Its turn may come in another call, whose name would be the wrong one.
        let check = observed::check(&team, &collective, Form::Nonblocking);
        if let Some(wait) = turn.wait() {
            wait.await?;
        }
        if let Some(check) = check {
            check.await?;
        }
        let is_done = match turn.caller(&team) {
            Some(caller) => slots::run(&team, caller, collective.plan()).await?,
            None => false,
        };
        turn.pass();
        let outcome = match is_done {
            true => Ok(()),
            false => Turn::aside(collective.by_messages(&team)).await,
        };
        part.end(guard.map_or(outcome, |guard| guard.end(outcome)))
    };
    // SAFETY: the task owns all that it uses but what outlasts the request.
    let request = unsafe { engine.spawn_made(task) }?;
    if let Some(park) = parking {
        park(&request);
    }
    Ok(sent.watch(engine, comm, request))
}

/// Keeps a collective for many starts, and gives what makes one. It takes the next place in the
/// order of `comm`'s collectives.
pub fn persistent<C: Collective + 'static>(
    (engine, comm): (&'static Engine, &Communicator),
    collective: C,
) -> Result<impl Fn(&Engine) -> Result<RequestId> + use<C>> {
    let (comm, starts) = (comm.clone(), Starts::new(comm));
    let kept = Shared::new(engine.store(), collective)?;
    Ok(move |_: &Engine| start((engine, &comm), starts.next(engine, &comm), kept.clone()))
}

impl<C: Collective> Collective for Shared<C> {
    fn plan(&self) -> Plan<'_> {
        C::plan(self)
    }

    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        C::by_messages(self, team)
    }
}
