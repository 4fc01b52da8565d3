//! A C function in a static.

use core::marker::PhantomData;
use core::mem::transmute_copy;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// An `Option<F>`, where `F` is a function pointer.
pub struct Callback<F>(AtomicPtr<()>, PhantomData<F>);

impl<F: Copy> Callback<F> {
    pub const fn new() -> Self {
        const { assert!(size_of::<Option<F>>() == size_of::<*mut ()>()) };
        Self(AtomicPtr::new(core::ptr::null_mut()), PhantomData)
    }

    pub fn set(&self, function: Option<F>) {
        // SAFETY: it is null or a function's address.
        self.0.store(unsafe { transmute_copy(&function) }, Relaxed);
    }

    pub fn get(&self) -> Option<F> {
        // SAFETY: it is null, or came from `set`.
        unsafe { transmute_copy(&self.0.load(Relaxed)) }
    }
}
