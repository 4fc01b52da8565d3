//! Puts a window's events in the observer's terms.

use core::sync::atomic::Ordering::Relaxed;
use std::vec::Vec;

use super::Event;
use crate::Result;
use crate::buffer::{Elements, ElementsMut};
use crate::engine::Engine;
use crate::group::Peer;
pub use crate::observe::access_with_request as with_request;
use crate::observe::{self, Access, Effect, Footprint, Observed, WindowName};
use crate::window::{Access as Epoch, Member, Origin, State};

#[cold]
#[inline(never)]
pub(super) fn tell(window: &State, engine: &Engine, event: Event<'_>) {
    if let Some(observed) = observe::of(engine)
        && let Err(error) = window.tell(observed, event)
    {
        observed.stop(error, &[]);
    }
}

impl State {
    fn name(&self) -> WindowName {
        (self.comm.context(), self.last_tag.number())
    }

    fn peers(&self, is_wanted: impl Fn(&Member) -> bool) -> Vec<Peer> {
        let members = self.members.iter().filter(|member| is_wanted(member));
        members.map(|member| member.peer).collect()
    }

    fn tell(&self, observed: Observed<'_>, event: Event<'_>) -> Result<()> {
        let (effect, operands, result, place) = match event {
            Event::Moved(Origin::Put(from), place) => {
                (Effect::Write, [Some(from), None], None, place)
            }
            Event::Moved(Origin::Get(to), place) => (Effect::Read, [None; 2], Some(to), place),
            Event::Updated([None, _], result, place) => {
                (Effect::AtomicRead, [None; 2], result, place)
            }
            Event::Updated(operands, result, place) => {
                (Effect::AtomicWrite, operands, result, place)
            }
            event => return self.tell_synchronisation(observed, event),
        };
        let target = &self.members[place.rank];
        let offset = place.displacement.wrapping_mul(target.segment.parts().2);
        let operands = operands.into_iter().flatten().map(Elements::buffer);
        let access = Access {
            effect,
            target: target.peer,
            there: Footprint::new(offset, place.count, place.datatype)?,
            operands: &operands.collect::<Result<Vec<_>>>()?,
            result: result.map(ElementsMut::buffer).transpose()?,
            is_passive: target.is_locked(),
        };
        observed.access(self.name(), access)
    }

    fn tell_synchronisation(&self, observed: Observed<'_>, event: Event<'_>) -> Result<()> {
        let name = self.name();
        match event {
            _ if !observed.checks() => {}
            Event::Made => observed.open_window(name),
            Event::Freeing => observed.close_window(name),
            Event::Fetched => observed.complete_latest(),
            Event::Flushing(rank, remotely) => {
                observed.complete(name, rank.map(|rank| self.comm.peer(rank)), remotely);
            }
            Event::Fencing => {
                observed.end_access_epoch(name, &self.peers(|_| true))?;
                observed.expose(name, self.peers(|_| true));
            }
            Event::Posted => {
                observed.expose(name, self.peers(|it| it.invited.load(Relaxed)));
            }
            Event::Completing => {
                let targets = self.peers(|it| it.access.load(Relaxed) != Epoch::NONE);
                observed.end_access_epoch(name, &targets)?;
            }
            Event::Exposed => observed.end_exposure_epoch(name)?,
            Event::Moved(..) | Event::Updated(..) => {}
        }
        Ok(())
    }
}
