//! The windows whose memory this rank serves, and who does the serving.
//!
//! Every wait of the engine polls them. So does the platform's service thread, if there is one, when
//! a peer wakes it. Neither takes the engine's entry lock. A poll looks only at the windows that had
//! a request lately, and at one other in turn, so idle windows cost nothing.

use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use ht_core::Platform;
use ht_core::internal::{Boxed, unsize};
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::remote::take_parcels;
use super::transfer::{OriginRun, Run};
use super::{Fabric, Flavor, State, outbox, spin_until};
use crate::engine::{self, Engine, Sweep};
use crate::shm::RECENT_WINDOWS;
use crate::{Error, ErrorClass, Result};

/// What a window needs if loads and stores may not reach all of it. Only the code that makes such
/// a window names these functions, so the linker drops them from other programs.
pub(super) struct Serving {
    /// Gets a new window of this size ready to send requests and to answer them.
    pub prepare: fn(&mut State, &Engine, usize) -> Result<()>,
    pub register: unsafe fn(&Engine, NonNull<State>),
    pub unregister: fn(&Engine, &State),
    pub transfer_run: fn(&State, &Engine, OriginRun<'_>, Run) -> Result<()>,
}

pub(super) static SERVING: Serving = Serving {
    prepare: State::prepare_to_serve,
    register,
    unregister,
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
            engine.start_service(|| Running::start(engine))?;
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
    order: SpinMutex<PollOrder>,
    /// A list through [`Links::next`].
    first: AtomicPtr<State>,
}

/// Windows of the list, or nulls.
#[derive(Default)]
struct PollOrder {
    /// Those that last had a request, the latest first.
    recent: [AtomicPtr<State>; RECENT_WINDOWS],
    next: AtomicPtr<State>,
}

impl PollOrder {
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
            order: SpinMutex::default(),
            first: AtomicPtr::new(null_mut()),
        };
        let service = Boxed::new(engine.store(), service)?;
        // SAFETY: a box's value does not move, and `Running` drops the closure that keeps this first.
        let shared: &'static Service = unsafe { Boxed::as_ptr(&service).as_ref() };
        let serve =
            move || shared.try_answer(Sweep::All).unwrap_or(true) || shared.has_waiting_proxies();
        let serve = unsize!(
            Boxed::new(engine.store(), serve)?,
            dyn Fn() -> bool + Send + Sync
        );
        // SAFETY: the platform uses the closure only until `Running` stops it, before the box drops.
        let lent = unsafe { Boxed::as_ptr(&serve).as_ref() };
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
/// The window stays where it is until it is unregistered.
unsafe fn register(engine: &Engine, window: NonNull<State>) {
    let Some(Running { service, .. }) = engine.service().get() else {
        return;
    };
    let held = service.lock();
    // SAFETY: the new window is alive, as are those in the list while the lock is held.
    let (window, first) = unsafe { (window.as_ref(), service.first.load(Relaxed).as_ref()) };
    link(&window.links.next, first);
    link(&service.first, Some(window));
    drop(held);
    // A peer may have posted a request before the window was in the list.
    service
        .fabric
        .platform()
        .ring_service(service.fabric.rank());
}

/// Once this returns, nothing is at work on `window`.
fn unregister(engine: &Engine, window: &State) {
    let Some(Running { service, .. }) = engine.service().get() else {
        return;
    };
    let order = service.lock();
    order.forget(window);
    let Links { next, before } = &window.links;
    // SAFETY: it is in the list, so its neighbours are alive, and the lock keeps them there.
    unsafe { link(&*before.load(Relaxed), next.load(Relaxed).as_ref()) };
}

/// Puts `window` after `before` in the list.
fn link(before: &AtomicPtr<State>, window: Option<&State>) {
    let pointer = window.map_or(null_mut(), |window| core::ptr::from_ref(window).cast_mut());
    before.store(pointer, Relaxed);
    if let Some(window) = window {
        (window.links.before).store(core::ptr::from_ref(before).cast_mut(), Relaxed);
    }
}

impl Service {
    fn lock(&self) -> SpinMutexGuard<'_, PollOrder> {
        (self.order.try_lock())
            .unwrap_or_else(|| spin_until(&self.fabric, || self.order.try_lock()))
    }

    /// Whether a member on another machine waits for a lock, which nothing will ring for.
    #[inline(always)]
    fn has_waiting_proxies(&self) -> bool {
        self.fabric.network().is_some() && {
            let _order = self.lock();
            // SAFETY: windows in the list are alive, and the lock keeps them there.
            let listed = |link: &AtomicPtr<State>| unsafe { link.load(Relaxed).as_ref() };
            core::iter::successors(listed(&self.first), |it| listed(&it.links.next))
                .any(State::has_waiting_proxies)
        }
    }

    /// Whether there was a request, or `None` if another thread is looking.
    #[cfg_attr(feature = "inlining", inline(always))]
    fn try_answer(&self, sweep: Sweep) -> Option<bool> {
        if self.first.load(Relaxed).is_null() {
            return Some(false);
        }
        let mut order = self.order.try_lock()?;
        // SAFETY: windows in the list are alive, and the lock keeps them there.
        let listed = |link: &AtomicPtr<State>| unsafe { link.load(Relaxed).as_ref() };
        let mut any = self.fabric.network().is_some()
            && take_parcels(&self.fabric, |is_named| {
                let all = core::iter::successors(listed(&self.first), |it| listed(&it.links.next));
                let window = order
                    .recent
                    .iter()
                    .filter_map(listed)
                    .chain(all)
                    .find(|it| is_named(it))?;
                order.promote(window);
                Some(window)
            });
        let mut next = listed(&self.first);
        if !sweep.is_all() {
            next = listed(&order.next).or(next);
            for recent in order.recent.iter().filter_map(listed) {
                if next.is_none_or(|next| !core::ptr::eq(recent, next)) {
                    any |= recent.answer_all(&self.fabric);
                }
            }
        }
        while let Some(window) = next {
            if window.answer_all(&self.fabric) {
                order.promote(window);
                any = true;
            }
            if !sweep.is_all() {
                order.next.store(window.links.next.load(Relaxed), Relaxed);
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
