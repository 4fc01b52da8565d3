//! A rank's private memory, and containers in it that fail instead of aborting.
//!
//! A host uses the system's allocator, and a board a static [`Arena`].
//!
//! These are written here because the usual crates do not fit a board. `allocator-api2`,
//! `hashbrown` and `talc` link `alloc`, which needs a global allocator. `linked_list_allocator`
//! and `rlsf` take over 400 bytes more flash than [`Arena`].

mod arena;
mod boxed;
mod list;
mod map;
mod shared;

use core::{alloc::Layout, ptr::NonNull};

pub use arena::{Arena, LentArena};
pub use boxed::Boxed;
pub use list::List;
pub use map::Map;
pub use shared::Shared;

use crate::{Capacity, Error, error::Failure};

/// Where tables and free lists get their memory.
///
/// # Safety
/// A block from `take` has the size and alignment asked for, and is the caller's alone until
/// it is given back.
pub unsafe trait Storage: Sync {
    /// A block for `layout`, whose size is never 0.
    fn take(&self, layout: Layout) -> Option<NonNull<u8>>;

    /// Takes a block back.
    ///
    /// # Safety
    /// It came from `take` of this storage with this layout, and is not used again.
    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout);
}

/// The handle to a [`Storage`] that containers keep.
pub type Store = &'static dyn Storage;

/// Storage that is always full, for a constant that needs none.
pub const NO_STORAGE: Store = &Nowhere;

struct Nowhere;

// SAFETY: it hands out no block.
unsafe impl Storage for Nowhere {
    fn take(&self, _: Layout) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn give_back(&self, _: NonNull<u8>, _: Layout) {}
}

/// The one way in which storage fails. It has no size, so results come back in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

impl From<Full> for Error {
    #[inline]
    fn from(_: Full) -> Self {
        Self::Full(Capacity::Storage)
    }
}

impl From<Full> for Failure {
    #[inline(always)]
    fn from(_: Full) -> Self {
        Self::NoStorage
    }
}

type Result<T> = core::result::Result<T, Full>;

fn take(store: Store, layout: Layout) -> Result<NonNull<u8>> {
    if layout.size() == 0 {
        return NonNull::new(core::ptr::without_provenance_mut(layout.align())).ok_or(Full);
    }
    store.take(layout).ok_or(Full)
}

/// # Safety
/// `block` came from [`take`] with the same store and layout, and is not used again.
unsafe fn give_back(store: Store, block: NonNull<u8>, layout: Layout) {
    if layout.size() != 0 {
        // SAFETY: a block that is not empty came from `store`.
        unsafe { store.give_back(block, layout) }
    }
}
