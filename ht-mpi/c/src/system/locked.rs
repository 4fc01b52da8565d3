//! Shared mutable state of the binding.

use core::cell::UnsafeCell;

use super::{Lock, is_threaded};

/// A value behind a lock. Never call a user's function, or wait for a peer, while holding it.
pub struct Locked<T> {
    lock: Lock,
    value: UnsafeCell<T>,
}

// SAFETY: access is exclusive, and the C pointers in these values belong to no one thread.
unsafe impl<T> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub const fn new(value: T) -> Self {
        Self {
            lock: Lock::new(),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        let _guard = self.lock.lock();
        // SAFETY: the lock is held.
        body(unsafe { &mut *self.value.get() })
    }

    /// As [`with`](Self::with), but locks only under `MPI_THREAD_MULTIPLE`.
    ///
    /// # Safety
    /// The value is used only by functions that the program's thread level covers, which those
    /// marked `anytime` in the table are not, and `body` does not use it again.
    #[inline(always)]
    pub unsafe fn with_if_threaded<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        if is_threaded() {
            return self.with_out_of_line(body);
        }
        // SAFETY: the program promised that one thread at a time is here.
        body(unsafe { &mut *self.value.get() })
    }

    #[cold]
    #[inline(never)]
    fn with_out_of_line<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        self.with(body)
    }
}
