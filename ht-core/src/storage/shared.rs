//! One value in storage, with several owners.

use core::{marker::PhantomData, ops::Deref, ptr::NonNull};

use portable_atomic::{AtomicUsize, Ordering};

use super::{Boxed, Result, Store};

/// An `Arc` in a [`Store`], the size of one pointer.
pub struct Shared<T>(NonNull<Counted<T>>, PhantomData<T>);

// With the value first, `deref` adds no offset.
#[repr(C)]
struct Counted<T> {
    value: T,
    owners: AtomicUsize,
    store: Store,
}

// SAFETY: any owner's thread may use the value or be the one to drop it.
unsafe impl<T: Send + Sync> Send for Shared<T> {}
// SAFETY: a shared handle can be cloned, so the same holds.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

/// Only forgotten clones can bring a count this far. They must not wrap it.
const MOST_OWNERS: usize = usize::MAX / 2;

/// Adds to a count, and gives what it was. Without compare-and-swap each use would be a long one.
#[cfg_attr(target_has_atomic = "ptr", inline(always))]
#[cfg_attr(not(target_has_atomic = "ptr"), inline(never))]
fn change(owners: &AtomicUsize, by: isize) -> usize {
    owners.fetch_add(by.cast_unsigned(), Ordering::AcqRel)
}

impl<T> Shared<T> {
    /// Moves `value` into `store`.
    #[inline]
    pub fn new(store: Store, value: T) -> Result<Self> {
        let counted = Counted {
            value,
            owners: AtomicUsize::new(1),
            store,
        };
        let counted = Boxed::into_raw(Boxed::new(store, counted)?);
        Ok(Self(counted, PhantomData))
    }

    /// Whether both own the same value.
    #[inline]
    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        this.0 == other.0
    }

    /// The value, if `this` is its only owner.
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        // Acquire pairs with the release in `drop`.
        if this.counted().owners.load(Ordering::Acquire) != 1 {
            return None;
        }
        // SAFETY: there is no other owner, and none can appear while `this` is borrowed.
        Some(unsafe { &mut this.0.as_mut().value })
    }

    /// Gives up this owner's share, until [`from_raw`](Self::from_raw). It points to the value.
    pub fn into_raw(this: Self) -> NonNull<T> {
        core::mem::ManuallyDrop::new(this).0.cast()
    }

    /// Takes a share again.
    ///
    /// # Safety
    /// `value` came from [`into_raw`](Self::into_raw), and that share is dropped at most once.
    pub unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self(value.cast(), PhantomData)
    }

    #[inline]
    fn counted(&self) -> &Counted<T> {
        // SAFETY: the block lives as long as it has an owner.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Self {
        let owners = &self.counted().owners;
        if change(owners, 1) >= MOST_OWNERS {
            change(owners, -1);
            panic!("a handle has too many clones");
        }
        Self(self.0, PhantomData)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.counted().value
    }
}

impl<T> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        if change(&self.counted().owners, -1) == 1 {
            // SAFETY: this was the last owner of a block that was boxed in that store.
            drop(unsafe { Boxed::from_raw(self.counted().store, self.0) });
        }
    }
}
