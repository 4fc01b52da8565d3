//! The memory that safe code can send from and receive into.

use crate::buffer::{Elements, ElementsMut};
use crate::datatype::Datatype;
use crate::{Element, View, ViewMut};

/// What can be sent: an [`Element`] (which may be an array), a slice or `Vec` of them, or a [`View`].
///
/// # Safety
/// The parts describe memory that is readable while `self` is borrowed.
pub unsafe trait SendBuffer {
    /// The type of its elements.
    type Item: Element;

    #[doc(hidden)]
    fn parts(&self) -> (*const u8, usize, &Datatype);

    #[doc(hidden)]
    #[inline(always)]
    fn elements(&self) -> Elements<'_> {
        let (base, count, datatype) = self.parts();
        // SAFETY: the parts can be read while `self` is borrowed.
        unsafe { Elements::new(base, count, datatype) }
    }
}

/// What can be received into: an [`Element`] (which may be an array), a slice or `Vec` of them, or
/// a [`ViewMut`].
///
/// # Safety
/// The parts describe memory that may be given any bytes while `self` is borrowed.
pub unsafe trait ReceiveBuffer {
    /// The type of its elements.
    type Item: Element;

    #[doc(hidden)]
    fn parts_mut(&mut self) -> (*mut u8, usize, &Datatype);

    #[doc(hidden)]
    #[inline(always)]
    fn elements_mut(&mut self) -> ElementsMut<'_> {
        let (base, count, datatype) = self.parts_mut();
        // SAFETY: the parts can be given any bytes while `self` is borrowed.
        unsafe { ElementsMut::new(base, count, datatype) }
    }
}

macro_rules! buffers {
    ($($(#[$attribute:meta])* $type:ty: $this:ident => $shared:expr, $unique:expr;)*) => {$(
        $(#[$attribute])*
        // SAFETY: the parts are those of a slice of elements.
        unsafe impl<T: Element> SendBuffer for $type {
            type Item = T;

            #[inline(always)]
            fn parts(&self) -> (*const u8, usize, &Datatype) {
                let $this = self;
                let slice: &[T] = $shared;
                (slice.as_ptr().cast(), slice.len(), T::DATATYPE)
            }
        }

        $(#[$attribute])*
        // SAFETY: the parts are those of a slice of elements, which are valid for any bytes.
        unsafe impl<T: Element> ReceiveBuffer for $type {
            type Item = T;

            #[inline(always)]
            fn parts_mut(&mut self) -> (*mut u8, usize, &Datatype) {
                let $this = self;
                let slice: &mut [T] = $unique;
                (slice.as_mut_ptr().cast(), slice.len(), T::DATATYPE)
            }
        }
    )*};
}

buffers! {
    T: one => core::slice::from_ref(one), core::slice::from_mut(one);
    [T]: slice => slice, slice;
    #[cfg(feature = "std")]
    std::vec::Vec<T>: vector => vector, vector;
}

// SAFETY: a view's parts lie within the slice that it borrows.
unsafe impl<T: Element> SendBuffer for View<'_, T> {
    type Item = T;

    fn parts(&self) -> (*const u8, usize, &Datatype) {
        self.raw_parts()
    }
}

// SAFETY: a view's parts lie within the slice of elements that it borrows.
unsafe impl<T: Element> ReceiveBuffer for ViewMut<'_, T> {
    type Item = T;

    fn parts_mut(&mut self) -> (*mut u8, usize, &Datatype) {
        self.raw_parts()
    }
}
