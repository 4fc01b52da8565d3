//! Waiting in firmware that has its own interrupt handlers and timers.

use core::cell::Cell;
use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::task::Waker;

use critical_section::Mutex;
use portable_atomic::{AtomicBool, AtomicU32};

use crate::{Chip, Doorbell, FOREVER, MAX_CORES, interrupts};

/// The chip `C`, in firmware that handles the doorbell's interrupt. It uses no timer interrupt, and
/// an executor sleeps while its tasks await the rank.
///
/// A core has one rank, and all ranks on the chip use this type if one does. The firmware links an
/// implementation of `critical-section` that locks out the other cores too.
pub struct WithHandler<C>(PhantomData<C>);

/// What a core's rank shares with that core's handlers.
struct Bell {
    rings: AtomicU32,
    /// `rings` at the end of the last blocking sleep.
    heard: AtomicU32,
    waker: Mutex<Cell<Option<Waker>>>,
    wants_ticks: AtomicBool,
    gets_ticks: AtomicBool,
}

static BELLS: [Bell; MAX_CORES] = [const {
    Bell {
        rings: AtomicU32::new(0),
        heard: AtomicU32::new(0),
        waker: Mutex::new(Cell::new(None)),
        wants_ticks: AtomicBool::new(false),
        gets_ticks: AtomicBool::new(false),
    }
}; MAX_CORES];

impl Bell {
    fn ring(&self) {
        // The release pairs with the acquire in `arm`.
        self.rings.fetch_add(1, Release);
        self.wake();
    }

    fn wake(&self) {
        let waker = critical_section::with(|section| self.waker.borrow(section).take());
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<C: Doorbell> WithHandler<C> {
    /// Call it from the doorbell's interrupt handler, on each core. No code that uses the rank may
    /// preempt it.
    pub fn on_doorbell() {
        C::lower();
        Self::bell().ring();
    }

    /// Call it from a periodic interrupt on each core, if there is one, at a priority as for
    /// [`on_doorbell`](Self::on_doorbell).
    ///
    /// A wait that has a deadline, or a peer off the chip, polls until the first call. From then on
    /// it sleeps between ticks, so they must keep coming.
    pub fn on_tick() {
        let bell = Self::bell();
        bell.gets_ticks.store(true, Relaxed);
        if bell.wants_ticks.load(Relaxed) {
            bell.ring();
        }
    }

    fn bell() -> &'static Bell {
        &BELLS[C::core()]
    }
}

// SAFETY: the cores are those of `C`.
unsafe impl<C: Doorbell> Chip for WithHandler<C> {
    const CORES: usize = C::CORES;

    fn core() -> usize {
        C::core()
    }

    fn ring(core: usize) {
        C::raise(core);
    }

    fn sleep(micros: u32) {
        let bell = Self::bell();
        if micros == FOREVER || bell.gets_ticks.load(Relaxed) {
            interrupts::halt_if(|| Self::arm() == bell.heard.load(Relaxed));
        }
        bell.heard.store(Self::arm(), Relaxed);
    }

    fn micros() -> u64 {
        C::micros()
    }

    fn arm() -> u32 {
        Self::bell().rings.load(Acquire)
    }

    fn wake_on_ring(ticket: u32, waker: &Waker, is_timed: bool) {
        let bell = Self::bell();
        bell.wants_ticks.store(is_timed, Relaxed);
        // A waker is the firmware's code, so none is cloned, woken or dropped in the section.
        let waker = Some(waker.clone());
        drop(critical_section::with(|section| {
            bell.waker.borrow(section).replace(waker)
        }));
        // A ring before this test may have found no waker; one after it finds this one.
        if Self::arm() != ticket || is_timed && !bell.gets_ticks.load(Relaxed) {
            bell.wake();
        }
    }

    fn abort(code: i32) -> ! {
        C::abort(code)
    }
}
