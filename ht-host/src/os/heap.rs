//! A rank's private memory.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

use ht_core::internal::{Storage, Store};

/// The program's allocator, as storage for HT's tables.
pub static STORE: Store = &Heap;

struct Heap;

// SAFETY: the global allocator's blocks fit their layout, and overlap no others.
unsafe impl Storage for Heap {
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the size is not 0.
        (layout.size() != 0).then(|| NonNull::new(unsafe { alloc(layout) }))?
    }

    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout.
        unsafe { dealloc(block.as_ptr(), layout) }
    }
}
