//! One value in storage.

use core::ops::{Deref, DerefMut};
use core::{alloc::Layout, marker::PhantomData, mem::ManuallyDrop, ptr::NonNull};

use super::{Result, Store};

/// Turns a `Boxed<T>` into a box of a trait object that `T` implements.
///
/// ```
/// use core::fmt::Display;
/// use ht_core::internal::{Arena, Boxed, unsize};
/// static ARENA: Arena<64> = Arena::new();
/// let shown = unsize!(Boxed::new(&ARENA, 7).unwrap(), dyn Display);
/// assert_eq!(shown.to_string(), "7");
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! unsize {
    ($boxed:expr, $object:ty) => {{
        let boxed = $boxed;
        let store = $crate::internal::Boxed::store(&boxed);
        let value = $crate::internal::Boxed::into_raw(boxed);
        let value: ::core::ptr::NonNull<$object> = value;
        // SAFETY: it is the box's own pointer, which only a coercion has changed.
        unsafe { $crate::internal::Boxed::from_raw(store, value) }
    }};
}

/// A `Box` in a [`Store`]. The value does not move until it is dropped or taken out.
pub struct Boxed<T: ?Sized> {
    value: NonNull<T>,
    store: Store,
    owns: PhantomData<T>,
}

// SAFETY: it owns its value alone, and the store is `Sync`.
unsafe impl<T: ?Sized + Send> Send for Boxed<T> {}
// SAFETY: a shared box gives only shared access.
unsafe impl<T: ?Sized + Sync> Sync for Boxed<T> {}

impl<T> Boxed<T> {
    /// Moves `value` into `store`.
    #[inline]
    pub fn new(store: Store, value: T) -> Result<Self> {
        let block = super::take(store, Layout::new::<T>())?.cast::<T>();
        // SAFETY: the block is new, and fits a `T`.
        unsafe { block.write(value) };
        Ok(Self::owning(block, store))
    }

    /// Like [`new`](Self::new), for a large value: it is made in its place.
    #[inline(always)]
    pub fn made_by(store: Store, make: impl FnOnce() -> T) -> Result<Self> {
        let block = super::take(store, Layout::new::<T>())?.cast::<T>();
        // SAFETY: as in `new`.
        unsafe { block.write(make()) };
        Ok(Self::owning(block, store))
    }

    #[inline(always)]
    fn owning(value: NonNull<T>, store: Store) -> Self {
        Self {
            value,
            store,
            owns: PhantomData,
        }
    }
}

impl<T: ?Sized> Boxed<T> {
    /// The value's address, which stays valid while the box is moved about.
    #[inline]
    pub fn as_ptr(this: &Self) -> NonNull<T> {
        this.value
    }

    /// The store that the value lives in.
    #[inline]
    pub fn store(this: &Self) -> Store {
        this.store
    }

    /// Gives up ownership, until [`from_raw`](Self::from_raw).
    #[inline]
    pub fn into_raw(this: Self) -> NonNull<T> {
        ManuallyDrop::new(this).value
    }

    /// Takes ownership again. Between the two calls the pointer may become one to a trait object.
    ///
    /// # Safety
    /// `value` came from [`into_raw`](Self::into_raw) of a box in `store`, and is used once.
    #[inline]
    pub unsafe fn from_raw(store: Store, value: NonNull<T>) -> Self {
        Self {
            value,
            store,
            owns: PhantomData,
        }
    }
}

impl<T: ?Sized> Deref for Boxed<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the box owns a valid value.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Boxed<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the box owns a valid value, and is borrowed uniquely.
        unsafe { self.value.as_mut() }
    }
}

impl<T: ?Sized> Drop for Boxed<T> {
    fn drop(&mut self) {
        let layout = Layout::for_value::<T>(self);
        // SAFETY: the value is dropped once, and its block came from this store with this layout.
        unsafe {
            self.value.drop_in_place();
            super::give_back(self.store, self.value.cast(), layout);
        }
    }
}
