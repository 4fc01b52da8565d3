//! The engine's entry lock, which costs one test until threads are allowed.

use core::cell::{Cell, UnsafeCell};

use portable_atomic::{AtomicBool, Ordering};

use super::{Engine, State};

const THREADED: u8 = 1;
const OBSERVED: u8 = 2;
const TAPPED: u8 = 4;

/// It is not `Sync`: whoever shares it between threads must call `allow_threads` first.
#[repr(C)]
pub(super) struct EntryLock<T> {
    /// Of [`THREADED`], [`OBSERVED`] and [`TAPPED`], so that one test finds none.
    flags: Cell<u8>,
    held: AtomicBool,
    value: UnsafeCell<T>,
}

impl<T> EntryLock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            flags: Cell::new(0),
            held: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    pub fn allow_threads(&self) {
        // Once it is set other threads read it, so it is written only once.
        if self.flags.get() & THREADED == 0 {
            self.flags.update(|flags| flags | THREADED);
        }
    }

    /// Closes the fast paths, before any other thread has the lock.
    #[cfg_attr(not(feature = "observers"), expect(dead_code))]
    pub fn note_observer(&self) {
        self.flags.update(|flags| flags | OBSERVED);
    }

    /// Closes the fast paths, or opens them again. With threads they are closed for good.
    #[cfg_attr(not(feature = "observers"), expect(dead_code))]
    pub fn note_tap(&self, is_tapped: bool) {
        if !self.is_threaded() {
            let bit = if is_tapped { TAPPED } else { 0 };
            self.flags.update(|flags| flags & !TAPPED | bit);
        }
    }

    /// Whether there is one thread, and neither an observer nor a tap.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.flags.get() == 0
    }

    #[inline(always)]
    pub fn is_threaded(&self) -> bool {
        crate::os::HAS_THREADS && self.flags.get() & THREADED != 0
    }

    /// # Safety
    /// `action` does not use this lock.
    #[inline(always)]
    unsafe fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let _held = self.is_threaded().then(|| acquire(&self.held));
        // SAFETY: there is one thread, or this one holds the lock, and it does not come back in.
        action(unsafe { &mut *self.value.get() })
    }
}

struct Held<'a>(&'a AtomicBool);

#[inline(never)]
fn acquire(held: &AtomicBool) -> Held<'_> {
    let mut polls = 0;
    // Acquire pairs with the release in `drop`.
    while held.load(Ordering::Relaxed) || held.swap(true, Ordering::Acquire) {
        polls += 1;
        if polls % 64 == 0 {
            crate::os::yield_now();
        }
        core::hint::spin_loop();
    }
    Held(held)
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(false, Ordering::Release);
    }
}

impl Engine {
    /// Runs `action` under the entry lock. It must not call the engine.
    #[inline(always)]
    pub(super) fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        // SAFETY: every caller is in the engine, and none enters again from `action`.
        unsafe { self.state.with(action) }
    }
}
