//! A lock that costs nothing unless the program asked for threads.

use std::cell::UnsafeCell;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub struct Guarded<T> {
    lock: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: the lock, or the promise made to `new`, admits one thread at a time.
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    /// # Safety
    /// No body given to [`with`](Self::with) calls it again, and only threads that Open MPI
    /// knows of call it.
    pub unsafe fn new(value: T) -> Self {
        Self {
            lock: Mutex::default(),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        let held = crate::opal::uses_threads().then(|| self.lock());
        // SAFETY: see `new`.
        let result = body(unsafe { &mut *self.value.get() });
        if let Some(held) = held {
            unlock(held);
        }
        result
    }

    #[cold]
    #[inline(never)]
    fn lock(&self) -> MutexGuard<'_, ()> {
        // A panic ends the process at the C boundary, so poison does not matter.
        self.lock.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cold]
#[inline(never)]
fn unlock(_: MutexGuard<'_, ()>) {}
