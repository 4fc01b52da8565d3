//! Tells the observer of `htrun --check` and `--stats` what is done with a window.

use super::{Direction, Place, Typed, Window};
use crate::engine::Engine;

/// Something that a rank does with a window. Ranks are those of the window.
#[cfg_attr(not(feature = "host"), expect(dead_code))]
pub(crate) enum Event<'a> {
    Made,
    Freeing,
    Moved(Direction, Typed<'a>, Place<'a>),
    /// An atomic operation: its call, its operands if it writes, and its result if it fetches.
    Updated(
        &'static str,
        [Option<Typed<'a>>; 2],
        Option<Typed<'a>>,
        Place<'a>,
    ),
    /// The safe API has waited for the result of this thread's latest operation.
    Fetched,
    /// At one rank or at all, and remotely too or only here. An unlock is one.
    Flushing(Option<usize>, bool),
    Fencing,
    Posted,
    Completing,
    /// A fence or a wait has seen all origins end their epochs.
    Exposed,
}

impl Window {
    /// # Safety
    /// An operation's buffers are valid, and in C stay so until it is complete.
    #[inline(always)]
    pub(crate) unsafe fn observe_access<'a>(
        &self,
        _engine: &Engine,
        _event: impl FnOnce() -> Event<'a>,
    ) {
        #[cfg(feature = "host")]
        if _engine.is_observed() {
            // SAFETY: the caller's promise.
            unsafe { host::tell(self, _engine, _event()) };
        }
    }

    #[inline(always)]
    pub(crate) fn observe(&self, engine: &Engine, event: Event<'static>) {
        debug_assert!(!matches!(event, Event::Moved(..) | Event::Updated(..)));
        // SAFETY: it has no buffers.
        unsafe { self.observe_access(engine, || event) }
    }
}

#[cfg(feature = "host")]
mod host {
    use portable_atomic::Ordering::Relaxed;
    use std::vec::Vec;

    use super::super::{Access as Epoch, Member, State};
    use super::{Direction, Event, Place, Typed, Window};
    use crate::Result;
    use crate::buffer::{Buffer, BufferMut};
    use crate::engine::Engine;
    use crate::group::Peer;
    use crate::observe::{self, Access, Completion, Effect, Footprint, Observed, WindowName};

    #[cold]
    #[inline(never)]
    pub(super) unsafe fn tell(window: &Window, engine: &Engine, event: Event<'_>) {
        let Some(observed) = observe::of(engine) else {
            return;
        };
        // SAFETY: the caller's promise.
        if let Err(error) = unsafe { window.0.tell(observed, event) } {
            observed.report(error, &[]);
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

        unsafe fn tell(&self, observed: Observed<'_>, event: Event<'_>) -> Result<()> {
            let name = self.name();
            let (call, effect, operands, result, place) = match event {
                Event::Moved(Direction::Put, here, there) => {
                    ("MPI_Put", Effect::Write, [Some(here), None], None, there)
                }
                Event::Moved(Direction::Get, here, there) => {
                    ("MPI_Get", Effect::Read, [None; 2], Some(here), there)
                }
                Event::Updated(call, [None, _], result, there) => {
                    (call, Effect::AtomicRead, [None; 2], result, there)
                }
                Event::Updated(call, operands, result, there) => {
                    (call, Effect::AtomicWrite, operands, result, there)
                }
                event => return self.tell_synchronisation(observed, event),
            };
            let target = &self.members[place.rank];
            let Place {
                displacement,
                count,
                datatype,
                ..
            } = place;
            let offset = displacement.wrapping_mul(target.unit);
            // SAFETY: the caller's promise.
            unsafe {
                let buffer = |it: Typed<'_>| Buffer::new(it.base, it.count, it.datatype);
                let operands = operands.into_iter().flatten().map(buffer);
                let access = Access {
                    call,
                    effect,
                    target: target.peer,
                    there: Footprint::new(offset, count, datatype)?,
                    operands: &operands.collect::<Result<Vec<_>>>()?,
                    result: result
                        .map(|it| BufferMut::new(it.base, it.count, it.datatype))
                        .transpose()?,
                    is_passive: target.access.load(Relaxed) >= Epoch::ASSUMED,
                };
                observed.access(name, access)
            }
        }

        fn tell_synchronisation(&self, observed: Observed<'_>, event: Event<'_>) -> Result<()> {
            let name = self.name();
            match event {
                _ if !observed.checks() => {}
                Event::Made => observed.open_window(name),
                Event::Freeing => observed.close_window(name),
                Event::Fetched => observed.complete_latest(),
                Event::Flushing(rank, remotely) => {
                    let completion = if remotely {
                        Completion::Everywhere
                    } else {
                        Completion::Origin
                    };
                    observed.complete(name, rank.map(|rank| self.comm.peer(rank)), completion);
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
}
