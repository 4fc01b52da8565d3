//! Storage in a fixed static array.

use core::{alloc::Layout, cell::UnsafeCell, mem::MaybeUninit, ptr::NonNull};

use spin::mutex::SpinMutex;

use super::Storage;

/// Blocks are multiples of this, so that any free one can hold a [`Hole`].
pub(super) const GRAIN: usize = size_of::<Hole>();

/// `SIZE` bytes of [`Storage`] for a `static`. It takes the first hole that fits, and joins
/// neighbouring holes. It has a spin lock, so an interrupt must not use the arena of the code
/// that it interrupts.
///
/// ```
/// use ht_core::internal::{Arena, List};
/// static ARENA: Arena<1024> = Arena::new();
/// assert!(List::filled(&ARENA, 1000, 0u8).is_ok());
/// assert!(List::filled(&ARENA, 2000, 0u8).is_err());
/// ```
#[repr(C, align(16))]
pub struct Arena<const SIZE: usize> {
    bytes: UnsafeCell<MaybeUninit<[u8; SIZE]>>,
    holes: SpinMutex<Holes>,
}

// SAFETY: the holes are reached only under the lock, and every other byte has one owner.
unsafe impl<const SIZE: usize> Sync for Arena<SIZE> {}

/// A free block. Offsets, not pointers, let an arena move while nothing is taken from it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Hole {
    size: u32,
    next: u32,
}

pub(super) const END: u32 = u32::MAX;

/// The free blocks in order of address. All zero until first used, so that it takes no flash.
struct Holes {
    first: u32,
    ready: bool,
}

impl<const SIZE: usize> Arena<SIZE> {
    /// An empty arena.
    pub const fn new() -> Self {
        const { assert!(SIZE >= GRAIN && SIZE < END as usize) };
        Self {
            bytes: UnsafeCell::new(MaybeUninit::uninit()),
            holes: SpinMutex::new(Holes {
                first: 0,
                ready: false,
            }),
        }
    }
}

impl<const SIZE: usize> Default for Arena<SIZE> {
    fn default() -> Self {
        Self::new()
    }
}

// SAFETY: a block is cut out of a hole, so it overlaps no other until it is given back.
unsafe impl<const SIZE: usize> Storage for Arena<SIZE> {
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        let base = self.bytes.get().cast::<u8>();
        let mut holes = self.holes.lock();
        // SAFETY: the lock is held, and the arena is aligned and has room for one hole.
        unsafe {
            if !holes.ready {
                holes.ready = true;
                base.cast::<Hole>().write(Hole {
                    size: (SIZE - SIZE % GRAIN) as u32,
                    next: END,
                });
            }
            cut(base, &raw mut holes.first, layout)
        }
    }

    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout) {
        let base = self.bytes.get().cast::<u8>();
        let offset = (block.addr().get() - base.addr()) as u32;
        let size = layout.size().next_multiple_of(GRAIN) as u32;
        let mut holes = self.holes.lock();
        // SAFETY: the lock is held, and the caller's block was cut from this arena.
        unsafe { insert(base, &raw mut holes.first, offset, size) }
    }
}

/// # Safety
/// `link` heads a valid list of holes in `base`, which nobody else is using.
pub(super) unsafe fn cut(base: *mut u8, mut link: *mut u32, layout: Layout) -> Option<NonNull<u8>> {
    let size = layout.size().next_multiple_of(GRAIN);
    // SAFETY: every link leads to a hole, and only bytes inside that hole are written.
    unsafe {
        while *link != END {
            let start = base.add(*link as usize);
            let hole = start.cast::<Hole>();
            let gap = start.addr().wrapping_neg() & (layout.align() - 1);
            if let Some(rest) = ((*hole).size as usize).checked_sub(gap + size) {
                let mut next = (*hole).next;
                if rest > 0 {
                    start.add(gap + size).cast::<Hole>().write(Hole {
                        size: rest as u32,
                        next,
                    });
                    next = *link + (gap + size) as u32;
                }
                if gap > 0 {
                    hole.write(Hole {
                        size: gap as u32,
                        next,
                    });
                } else {
                    *link = next;
                }
                return NonNull::new(start.add(gap));
            }
            link = &raw mut (*hole).next;
        }
    }
    None
}

/// # Safety
/// As for [`cut`], and the block at `offset` is in no hole and no longer used.
pub(super) unsafe fn insert(base: *mut u8, mut link: *mut u32, mut offset: u32, mut size: u32) {
    // SAFETY: every link leads to a hole, and the block can hold one.
    unsafe {
        while *link <= offset + size {
            let hole = base.add(*link as usize).cast::<Hole>();
            if *link + (*hole).size < offset {
                link = &raw mut (*hole).next;
            } else {
                offset = offset.min(*link);
                size += (*hole).size;
                *link = (*hole).next;
            }
        }
        base.add(offset as usize)
            .cast::<Hole>()
            .write(Hole { size, next: *link });
        *link = offset;
    }
}
