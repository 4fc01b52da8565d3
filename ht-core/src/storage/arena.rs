//! Storage in a fixed amount of memory.

use core::{alloc::Layout, cell::UnsafeCell, mem::MaybeUninit, ptr::NonNull};

use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::Storage;

/// Blocks are multiples of this, so that any free one can hold a [`Hole`].
const GRAIN: usize = size_of::<Hole>();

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

/// `SpinMutex::lock` has a second loop for contention, which an arena seldom meets.
#[inline(always)]
fn lock<T>(mutex: &SpinMutex<T>) -> SpinMutexGuard<'_, T> {
    loop {
        if let Some(guard) = mutex.try_lock() {
            return guard;
        }
        core::hint::spin_loop();
    }
}

/// A free block. Offsets, not pointers, let an arena move while nothing is taken from it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Hole {
    size: u32,
    next: u32,
}

const END: u32 = u32::MAX;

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
            holes: SpinMutex::new(Holes::NEW),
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
        // SAFETY: the bytes are aligned, and only these holes manage them.
        unsafe { lock(&self.holes).cut(self.bytes.get().cast(), SIZE, layout) }
    }

    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout) {
        let mut holes = lock(&self.holes);
        // SAFETY: `take` cut the block from these holes.
        unsafe { holes.insert(self.bytes.get().cast(), block, layout) }
    }
}

/// Like [`Arena`], in memory that is [lent](Self::lend) at run time, as C firmware's is.
pub struct LentArena(SpinMutex<(Option<NonNull<[u8]>>, Holes)>);

// SAFETY: as for `Arena`.
unsafe impl Sync for LentArena {}

impl LentArena {
    /// An arena with no memory.
    pub const fn empty() -> Self {
        Self(SpinMutex::new((None, Holes::NEW)))
    }

    /// Gives the arena its memory. False if it has some already, or if this holds no block.
    pub fn lend(&self, memory: &'static mut [MaybeUninit<u8>]) -> bool {
        let gap = memory.as_ptr().addr().wrapping_neg() % GRAIN;
        let size = memory.len().saturating_sub(gap).min(END as usize / 2);
        let (lent, _) = &mut *lock(&self.0);
        if lent.is_some() || size < GRAIN {
            return false;
        }
        let base = NonNull::from(&mut memory[gap..]).cast();
        *lent = Some(NonNull::slice_from_raw_parts(base, size));
        true
    }
}

// SAFETY: as for `Arena`.
unsafe impl Storage for LentArena {
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (Some(memory), holes) = &mut *lock(&self.0) else {
            return None;
        };
        // SAFETY: `lend` aligned the memory, which is this arena's for ever.
        unsafe { holes.cut(memory.as_ptr().cast(), memory.len(), layout) }
    }

    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout) {
        if let (Some(memory), holes) = &mut *lock(&self.0) {
            // SAFETY: `take` cut the block from these holes.
            unsafe { holes.insert(memory.as_ptr().cast(), block, layout) }
        }
    }
}

impl Holes {
    const NEW: Self = Self {
        first: 0,
        ready: false,
    };

    /// # Safety
    /// `base` is aligned to a hole and has `room` bytes, at least [`GRAIN`], which only this list
    /// manages.
    #[inline(always)]
    unsafe fn cut(&mut self, base: *mut u8, room: usize, layout: Layout) -> Option<NonNull<u8>> {
        let size = layout.size().next_multiple_of(GRAIN);
        let mut link = &raw mut self.first;
        // SAFETY: every link leads to a hole, and only bytes inside that hole are written.
        unsafe {
            if !self.ready {
                self.ready = true;
                let size = (room - room % GRAIN) as u32;
                base.cast::<Hole>().write(Hole { size, next: END });
            }
            while *link != END {
                let start = base.add(*link as usize);
                let hole = start.cast::<Hole>();
                let gap = start.addr().wrapping_neg() & (layout.align() - 1);
                if let Some(rest) = ((*hole).size as usize).checked_sub(gap + size) {
                    let mut next = (*hole).next;
                    if rest > 0 {
                        let (after, rest) = (start.add(gap + size).cast::<Hole>(), rest as u32);
                        after.write(Hole { size: rest, next });
                        next = *link + (gap + size) as u32;
                    }
                    if gap > 0 {
                        ((*hole).size, (*hole).next) = (gap as u32, next);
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
    /// `block` came from [`cut`](Self::cut) with this `base` and `layout`, and is no longer used.
    #[inline(always)]
    unsafe fn insert(&mut self, base: *mut u8, block: NonNull<u8>, layout: Layout) {
        let mut offset = (block.addr().get() - base.addr()) as u32;
        let mut size = layout.size().next_multiple_of(GRAIN) as u32;
        let mut link = &raw mut self.first;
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
            let hole = base.add(offset as usize).cast::<Hole>();
            hole.write(Hole { size, next: *link });
            *link = offset;
        }
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn it_serves_only_what_it_was_lent() {
    use super::List;
    static ARENA: LentArena = LentArena::empty();
    let memory = || &mut std::vec![MaybeUninit::uninit(); 1024].leak()[1..];
    assert!(List::filled(&ARENA, 1, 0u64).is_err());
    assert!(ARENA.lend(memory()) && !ARENA.lend(memory()));
    for _ in 0..2 {
        let most = List::filled(&ARENA, 100, 0u64).unwrap();
        assert!(most.as_ptr().is_aligned());
        assert!(List::filled(&ARENA, 100, 0u64).is_err());
    }
}
