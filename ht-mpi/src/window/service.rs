//! The windows whose memory this rank serves, and who does the serving.
//!
//! Every wait of the engine polls them, and so does the platform's own thread, if it has one, when
//! a peer rings for it. Neither takes the engine's entry lock. A poll looks only at the windows that
//! were last asked, and at one other in turn, so idle ones cost nothing.

use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use ht_core::Platform;
use ht_core::internal::Boxed;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::transfer::{OriginRun, Run};
use super::{Fabric, Flavor, State, outbox, spin_until};
use crate::engine::{self, Engine, Sweep};
use crate::{Error, ErrorClass, Result};

/// What a window needs if loads and stores may not reach all of it. It is behind pointers, so
/// that only programs which make such windows link it.
pub(super) struct Serving {
    /// Gets a new window of so many bytes ready to ask, and to be asked.
    pub prepare: fn(&mut State, &Engine, usize) -> Result<()>,
    pub offer: unsafe fn(&Engine, NonNull<State>),
    pub withdraw: fn(&Engine, &State),
    pub transfer_run: fn(&State, &Engine, OriginRun<'_>, Run) -> Result<()>,
}

pub(super) static SERVING: Serving = Serving {
    prepare: State::prepare_to_serve,
    offer,
    withdraw,
    transfer_run: State::transfer_run,
};

impl State {
    fn prepare_to_serve(&mut self, engine: &Engine, size: usize) -> Result<()> {
        let (outbox, start) = super::backing::allocate(engine, outbox::size(engine.fabric()))?;
        self.blocks.outbox = Some(outbox);
        // SAFETY: the block is new, and starts on a line.
        unsafe { start.cast::<u32>().write_volatile(0) };
        engine.fabric().publish(outbox, 4);
        if self.serves {
            engine
                .service()
                .fill(engine.store(), || Running::start(engine))?;
            if self.flavor != Flavor::Dynamic {
                (self.ranges.get_mut()).set(self.base.expose_provenance(), size)?;
            }
        }
        Ok(())
    }
}

struct Running {
    /// What the platform calls.
    _serve: Boxed<dyn Fn() -> bool + Send + Sync>,
    service: Boxed<Service>,
}

/// A window's place in the list of those that are served.
#[derive(Default)]
pub(super) struct Links {
    next: AtomicPtr<State>,
    /// What points to this window.
    before: AtomicPtr<AtomicPtr<State>>,
}

struct Service {
    fabric: Fabric,
    /// Held while the list is walked or changed.
    turns: SpinMutex<Turns>,
    /// A list through [`Links::next`].
    first: AtomicPtr<State>,
}

/// So many windows are looked at in every poll. A board looks at all of its own.
const RECENT: usize = if cfg!(feature = "shm") { 4 } else { 0 };

/// Windows of the list, or nulls.
#[derive(Default)]
struct Turns {
    /// Those that were last asked, the latest first.
    recent: [AtomicPtr<State>; RECENT],
    next: AtomicPtr<State>,
}

impl Turns {
    fn promote(&mut self, window: &State) {
        let window = core::ptr::from_ref(window).cast_mut();
        if (self.recent.iter()).all(|known| known.load(Relaxed) != window)
            && let Some(oldest) = self.recent.last()
        {
            oldest.store(window, Relaxed);
            self.recent.rotate_right(1);
        }
    }

    fn forget(&self, window: &State) {
        let known = self.recent.iter().chain([&self.next]);
        (known.filter(|known| core::ptr::eq(known.load(Relaxed), window)))
            .for_each(|known| known.store(null_mut(), Relaxed));
    }
}

impl Running {
    fn start(engine: &Engine) -> Result<Self> {
        let service = Service {
            fabric: *engine.fabric(),
            turns: SpinMutex::default(),
            first: AtomicPtr::new(null_mut()),
        };
        let service = Boxed::new(engine.store(), service)?;
        // SAFETY: boxes do not move, and `Running` stops the platform before they are dropped.
        let (serve, lent) = unsafe {
            let service: &'static Service = Boxed::as_ptr(&service).as_ref();
            let serve = Boxed::new(engine.store(), move || {
                service.try_answer(Sweep::All).unwrap_or(true)
            })?;
            let serve = Boxed::into_raw(serve) as NonNull<dyn Fn() -> bool + Send + Sync>;
            (Boxed::from_raw(engine.store(), serve), serve.as_ref())
        };
        match engine.fabric().platform().start_service(lent) {
            true => Ok(Self {
                _serve: serve,
                service,
            }),
            false => Err(Error::new(
                ErrorClass::NoMem,
                "the thread that serves windows cannot start",
            )),
        }
    }
}

impl engine::Service for Running {
    fn poll(&self, sweep: Sweep) -> bool {
        self.service.try_answer(sweep).unwrap_or(true)
    }
}

/// # Safety
/// The window stays where it is until it is withdrawn.
unsafe fn offer(engine: &Engine, window: NonNull<State>) {
    let Some(Running { service, .. }) = engine.service().get() else {
        return;
    };
    let held = service.lock();
    // SAFETY: the caller's promise.
    let links = &unsafe { window.as_ref() }.links;
    // SAFETY: windows in the list are alive, and the lock keeps them there.
    unsafe {
        link(&links.next, service.first.load(Relaxed));
        link(&service.first, window.as_ptr());
    }
    drop(held);
    // A quick peer may have rung already.
    service
        .fabric
        .platform()
        .ring_service(service.fabric.rank());
}

/// Once this returns, nothing is at work on `window`.
fn withdraw(engine: &Engine, window: &State) {
    let Some(Running { service, .. }) = engine.service().get() else {
        return;
    };
    let turns = service.lock();
    turns.forget(window);
    let Links { next, before } = &window.links;
    // SAFETY: it is in the list, so its neighbours are alive, and the lock keeps them there.
    unsafe { link(&*before.load(Relaxed), next.load(Relaxed)) };
}

/// Puts `window` after `before` in the list.
///
/// # Safety
/// It is null, or alive.
unsafe fn link(before: &AtomicPtr<State>, window: *mut State) {
    before.store(window, Relaxed);
    // SAFETY: the caller's promise.
    if let Some(window) = unsafe { window.as_ref() } {
        (window.links.before).store(core::ptr::from_ref(before).cast_mut(), Relaxed);
    }
}

impl Service {
    fn lock(&self) -> SpinMutexGuard<'_, Turns> {
        (self.turns.try_lock())
            .unwrap_or_else(|| spin_until(&self.fabric, || self.turns.try_lock()))
    }

    /// Whether there was a request, or `None` if another thread is looking.
    fn try_answer(&self, sweep: Sweep) -> Option<bool> {
        if self.first.load(Relaxed).is_null() {
            return Some(false);
        }
        let mut turns = self.turns.try_lock()?;
        // SAFETY: windows in the list are alive, and the lock keeps them there.
        let listed = |link: &AtomicPtr<State>| unsafe { link.load(Relaxed).as_ref() };
        let (mut next, mut any) = (listed(&self.first), false);
        if !sweep.is_all() {
            next = listed(&turns.next).or(next);
            for recent in turns.recent.iter().filter_map(listed) {
                if next.is_none_or(|next| !core::ptr::eq(recent, next)) {
                    any |= recent.answer_all(&self.fabric);
                }
            }
        }
        while let Some(window) = next {
            if window.answer_all(&self.fabric) {
                turns.promote(window);
                any = true;
            }
            if !sweep.is_all() {
                turns.next.store(window.links.next.load(Relaxed), Relaxed);
                break;
            }
            next = listed(&window.links.next);
        }
        Some(any)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.service.fabric.platform().stop_service();
    }
}
