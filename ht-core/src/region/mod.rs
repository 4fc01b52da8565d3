//! Bounds-checked access to memory that peers may be writing.

pub(crate) mod bytes;
mod line;

use core::{marker::PhantomData, ptr::NonNull};

pub use line::Line;

use crate::atomic::{AtomicU32, Ordering};

/// Memory shared between ranks, addressed by offset.
///
/// It proves that an access stays inside the memory. It proves nothing about the contents:
/// a peer can change any byte at any time, so it hands out copies and never references.
/// An offset out of range is a bug in the caller, and panics.
#[derive(Clone, Copy, Debug)]
pub struct Region<'a> {
    base: NonNull<u8>,
    size: usize,
    /// Under loom, every word is a modelled atomic.
    #[cfg(loom)]
    words: &'a [AtomicU32],
    memory: PhantomData<&'a AtomicU32>,
}

// SAFETY: a region is made to be used by many threads; it gives out no references to plain data.
unsafe impl Send for Region<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Region<'_> {}

#[cold]
#[inline(never)]
const fn out_of_bounds() -> ! {
    panic!("access outside the region")
}

/// Hints that a line will be written soon. Only x86-64 acts on it.
#[inline(always)]
pub(crate) fn prefetch_to_write(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and changes no memory.
    unsafe {
        core::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

impl<'a> Region<'a> {
    /// The `size` bytes at `base`, which must be aligned to 64 bytes.
    ///
    /// # Safety
    /// The memory is readable and writable for `'a`, and no reference points into it.
    pub const unsafe fn new(base: NonNull<u8>, size: usize) -> Self {
        Self {
            base,
            size,
            #[cfg(loom)]
            words: &[],
            memory: PhantomData,
        }
    }

    /// A region of loom's atomics. Its [pointers](Self::pointer) must not be followed.
    #[cfg(loom)]
    pub fn modelled(words: &'a [AtomicU32]) -> Self {
        Self {
            base: NonNull::from(words).cast(),
            size: words.len() * 4,
            words,
            memory: PhantomData,
        }
    }

    /// The size in bytes.
    #[inline]
    pub const fn size(self) -> usize {
        self.size
    }

    /// The address of `length` bytes at `offset`.
    #[inline]
    pub fn pointer(self, offset: usize, length: usize) -> *mut u8 {
        if offset > self.size || length > self.size - offset {
            out_of_bounds()
        }
        self.base.as_ptr().wrapping_add(offset)
    }

    /// The bytes in `range`, which starts on a word.
    #[doc(hidden)]
    #[inline]
    pub fn part(self, range: core::ops::Range<usize>) -> Self {
        if range.start > range.end || range.end > self.size || !range.start.is_multiple_of(4) {
            out_of_bounds()
        }
        Self {
            // SAFETY: the offset is inside this region. Accesses need only a word's alignment.
            base: unsafe { self.base.add(range.start) },
            size: range.len(),
            #[cfg(loom)]
            words: (self.words.get(range.start / 4..range.end / 4)).unwrap_or_default(),
            memory: PhantomData,
        }
    }

    /// The offset of the `length` bytes at `start`, if they lie in the region.
    #[doc(hidden)]
    #[inline]
    pub fn offset_of(self, start: *const u8, length: usize) -> Option<usize> {
        let offset = start.addr().wrapping_sub(self.base.addr().get());
        (offset <= self.size && length <= self.size - offset).then_some(offset)
    }

    /// The word that holds `offset`, as the processor sees it: the wire format is little-endian.
    #[doc(hidden)]
    #[inline(always)]
    pub fn atomic(self, offset: usize) -> &'a AtomicU32 {
        #[cfg(loom)]
        return &self.words[offset / 4];
        #[cfg(not(loom))]
        self.word(offset)
    }

    /// As [`atomic`](Self::atomic), for a word that loom cannot model, such as a futex.
    #[doc(hidden)]
    #[inline]
    pub fn word(self, offset: usize) -> &'a core::sync::atomic::AtomicU32 {
        #[cfg(loom)]
        assert!(self.words.is_empty(), "loom does not model this word");
        if offset | 3 >= self.size {
            out_of_bounds()
        }
        // SAFETY: the word is aligned and inside memory that lives for `'a`.
        unsafe { self.base.add(offset & !3).cast().as_ref() }
    }

    /// Reads a little-endian word, and all that was written before it was stored.
    #[inline]
    pub fn load(self, offset: usize) -> u32 {
        // Acquire pairs with the release in `store`.
        u32::from_le(self.atomic(offset).load(Ordering::Acquire))
    }

    /// Writes a little-endian word, after all that was written before.
    #[inline]
    pub fn store(self, offset: usize, value: u32) {
        self.atomic(offset).store(value.to_le(), Ordering::Release);
    }

    /// Replaces a word if it holds `old`, or returns what it holds. Only for ranks with
    /// [`Features::SHARED_ATOMICS`](crate::Features::SHARED_ATOMICS).
    #[doc(hidden)]
    #[inline]
    pub fn compare_and_swap(self, offset: usize, old: u32, new: u32) -> Result<(), u32> {
        #[cfg(target_has_atomic = "32")]
        return self
            .atomic(offset)
            .compare_exchange(old.to_le(), new.to_le(), Ordering::SeqCst, Ordering::SeqCst)
            .map(drop)
            .map_err(u32::from_le);
        #[cfg(not(target_has_atomic = "32"))]
        {
            let _ = (offset, old, new);
            panic!("this core has no compare-and-swap")
        }
    }

    /// Hints that the line at `offset` will be read soon. Only x86-64 acts on it.
    #[inline(always)]
    pub(crate) fn prefetch(self, offset: usize) {
        let _address = self.base.as_ptr().wrapping_add(offset);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and changes no memory.
        unsafe {
            core::arch::asm!("prefetcht0 [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
        }
    }

    /// Hints that the line at `offset` will be written soon.
    #[inline(always)]
    #[doc(hidden)]
    pub fn prefetch_to_write(self, offset: usize) {
        prefetch_to_write(self.base.as_ptr().wrapping_add(offset));
    }

    /// Reads aligned words, with no ordering.
    #[doc(hidden)]
    #[inline]
    pub fn load_words(self, offset: usize, words: &mut [u32]) {
        // On x86-64, narrow stores would stall the wide loads that move a frame's head about.
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(loom)))]
        if words.len() == 15 {
            use core::arch::x86_64::__m128;
            let (from, to) = (self.pointer(offset & !3, 60), words.as_mut_ptr());
            let (a, b, c, d): (__m128, _, _, _);
            // SAFETY: both sides have 60 bytes. Unlike a plain copy, these loads may race with stores.
            unsafe {
                core::arch::asm!(
                    "movups {a}, [{from}]",
                    "movups {b}, [{from} + 16]",
                    "movups {c}, [{from} + 32]",
                    "movups {d}, [{from} + 44]",
                    from = in(reg) from,
                    a = out(xmm_reg) a,
                    b = out(xmm_reg) b,
                    c = out(xmm_reg) c,
                    d = out(xmm_reg) d,
                    options(nostack, readonly, preserves_flags),
                );
                to.cast::<[_; 3]>().write_unaligned([a, b, c]);
                to.add(11).cast::<__m128>().write_unaligned(d);
            }
            return;
        }
        for (index, word) in words.iter_mut().enumerate() {
            *word = u32::from_le(self.atomic(offset + 4 * index).load(Ordering::Relaxed));
        }
    }

    /// Writes words with 32-bit stores and no ordering.
    #[doc(hidden)]
    #[inline]
    pub fn store_words(self, offset: usize, words: &[u32]) {
        for (index, word) in words.iter().enumerate() {
            self.atomic(offset + 4 * index)
                .store(word.to_le(), Ordering::Relaxed);
        }
    }
}
