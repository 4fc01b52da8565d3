//! The nonblocking and persistent forms, which run as tasks of the engine.

use ht_core::internal::Shared;

use super::observed::{self, Form};
use super::{Collective, Part, Plan, Starts, Tag, Team};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};

/// Starts a collective under [`Tag::next`], or under the tag of a persistent start.
pub fn start(
    (engine, comm): (&'static Engine, &Communicator),
    tag: Tag,
    collective: impl Collective + 'static,
) -> Result<RequestId> {
    // SAFETY: all that it borrows is static.
    unsafe { start_borrowing((engine, comm), tag, collective) }
}

/// Like [`start`], for a collective that borrows its buffers or its operation.
///
/// # Safety
/// Those and the engine stay in place until the request has ended or is abandoned.
pub unsafe fn start_borrowing(
    (engine, comm): (&Engine, &Communicator),
    tag: Tag,
    collective: impl Collective,
) -> Result<RequestId> {
    // SAFETY: the observer keeps the send buffers only with the request, which they outlast.
    let sent = observed::before_start((engine, comm), &collective, |buffer| unsafe {
        buffer.unbound()
    })?;
    let kept = comm.clone();
    let task = async move {
        let team = Team::tagged(engine, &kept, tag);
        let part = Part::of(&team);
        // The next start would use the tag again.
        let guard = tag.is_persistent().then(|| kept.step_guard(engine));
        if tag.is_persistent() {
            kept.check_in_step()?;
        }
        if let Some(check) = observed::check(&team, &collective, Form::Nonblocking) {
            check.await?;
        }
        let outcome = collective.by_messages(&team).await;
        part.end(guard.map_or(outcome, |guard| guard.end(outcome)))
    };
    // SAFETY: the task owns all that it uses but what outlasts the request.
    let request = unsafe { engine.spawn(task) }?;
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
    Ok(move |_: &Engine| start((engine, &comm), starts.next(engine), kept.clone()))
}

impl<C: Collective> Collective for Shared<C> {
    fn plan(&self) -> Plan<'_> {
        C::plan(self)
    }

    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        C::by_messages(self, team)
    }
}
