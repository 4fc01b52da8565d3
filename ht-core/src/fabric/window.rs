//! Window memory: mapping it, and the puts and gets of programs that use the transport alone.

use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use core::{ptr::NonNull, slice};

use spin::mutex::SpinMutex;

use crate::platform::{CHUNK, Pager};
use crate::region::bytes;
use crate::{Capacity, Error, Fabric, Features, LINE, Layout, Platform, Region, Result};

#[cfg(not(target_os = "none"))]
const UNMAPPABLE: Error = Error::Full(Capacity::AddressSpace);
#[cfg(target_os = "none")]
const UNMAPPABLE: Error = Error::Full(Capacity::Window);

/// Accesses of different widths must not race, so those of one program's threads are serialized.
static WINDOW_LOCK: SpinMutex<()> = SpinMutex::new(());

impl<P: Platform> Fabric<P> {
    /// Writes into the window memory of `peer`, at an offset from [`WindowHeap`](crate::WindowHeap).
    ///
    /// A lock serializes the puts and gets of one program's threads or cores, so an interrupt must
    /// not call them. If those of two programs overlap, their bytes may be mixed.
    ///
    /// With non-coherent caches a write-back would undo neighbouring writes, so there only the
    /// owner may write.
    pub fn put(&self, peer: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        self.check_window(peer, offset, bytes.len())?;
        if self.features().has(Features::NON_COHERENT) && peer != self.rank() {
            return Err(Error::NotCoherent { peer });
        }
        let _lock = self.lock_window_memory();
        self.in_atomic_chunks(peer, offset, bytes.len(), |chunk| {
            let (bytes, edges) = (&bytes[chunk.position..], chunk.edges());
            let aligned = &bytes[chunk.before.len()..][..chunk.words.size()];
            bytes::store(chunk.words, 0, aligned);
            edges.for_each(|(at, byte)| byte.store(bytes[at], Relaxed));
        })?;
        self.publish(offset, bytes.len());
        Ok(())
    }

    /// Reads from the window memory of `peer`, under the same lock as [`put`](Self::put).
    pub fn get(&self, peer: usize, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.check_window(peer, offset, bytes.len())?;
        let _lock = self.lock_window_memory();
        self.refresh(offset, bytes.len());
        self.in_atomic_chunks(peer, offset, bytes.len(), |chunk| {
            let (bytes, edges) = (&mut bytes[chunk.position..], chunk.edges());
            let aligned = &mut bytes[chunk.before.len()..][..chunk.words.size()];
            bytes::load(chunk.words, 0, aligned);
            edges.for_each(|(at, byte)| bytes[at] = byte.load(Relaxed));
        })
    }

    /// Maps a range of window memory a chunk at a time, and calls `each(address, bytes done, size)`.
    pub(crate) fn in_chunks(
        &self,
        owner: usize,
        offset: usize,
        length: usize,
        mut each: impl FnMut(*mut u8, usize, usize),
    ) -> Result<()> {
        let mut done = 0;
        while done < length {
            let at = offset.saturating_add(done);
            let size = (CHUNK - at % CHUNK).min(length - done);
            let start = self.map(owner, at, size)?;
            each(start, done, size);
            // SAFETY: `each` may use the address only during its call.
            unsafe { self.unmap(start) };
            done += size;
        }
        Ok(())
    }

    /// As [`in_chunks`](Self::in_chunks), with each chunk as atomics.
    fn in_atomic_chunks(
        &self,
        owner: usize,
        offset: usize,
        length: usize,
        mut each: impl FnMut(Chunk<'_>),
    ) -> Result<()> {
        self.in_chunks(owner, offset, length, |start, position, size| {
            let before = (start.addr().wrapping_neg() % 4).min(size);
            let (aligned, after) = ((size - before) & !3, (size - before) % 4);
            // SAFETY: the three parts divide `size` bytes that stay mapped during this call, and
            // `each` cannot keep them. A region of words needs only their alignment.
            each(unsafe {
                let words = start.add(before);
                Chunk {
                    position,
                    before: slice::from_raw_parts(start.cast(), before),
                    words: Region::new(NonNull::new_unchecked(words), aligned),
                    after: slice::from_raw_parts(words.add(aligned).cast(), after),
                }
            });
        })
    }

    fn check_window(&self, peer: usize, offset: usize, length: usize) -> Result<()> {
        if peer >= self.layout().ranks() {
            return Err(Error::NoSuchPeer { peer });
        }
        let window = self.layout().window(peer);
        if offset < window.start || offset > window.end || length > window.end - offset {
            return Err(Error::OutOfRange { offset, length });
        }
        Ok(())
    }

    /// Keeps the program's other threads and cores out of window memory. Its holder must not wait.
    #[doc(hidden)]
    #[inline(never)]
    pub fn lock_window_memory(&self) -> impl Sized + use<P> {
        loop {
            if let Some(guard) = WINDOW_LOCK.try_lock() {
                return guard;
            }
            self.platform().pause(0);
        }
    }
}

#[doc(hidden)]
impl<P: Platform> Fabric<P> {
    /// `None` if the window memory is in the region.
    #[inline(always)]
    pub fn pager(&self) -> Option<&dyn Pager> {
        #[cfg(not(target_os = "none"))]
        if P::has_capabilities() {
            return self.platform().pager();
        }
        None
    }

    /// The offset of the `length` bytes at `start`, if peers can reach them.
    #[inline]
    pub fn offset_of(&self, start: *const u8, length: usize) -> Option<usize> {
        match self.pager() {
            Some(pager) => pager.offset_of(start, length),
            None => self.region().offset_of(start, length),
        }
    }

    /// Where this rank's block of `length` bytes at `offset` is, until it is freed.
    #[inline]
    pub fn address(&self, offset: usize, length: usize) -> Result<*mut u8> {
        match self.pager() {
            Some(pager) => Ok(pager.address(offset).ok_or(UNMAPPABLE)?.as_ptr()),
            None => Ok(self.region().pointer(offset, length)),
        }
    }

    /// The layout of the region that `peer` is in, and its rank there.
    #[inline(always)]
    pub fn home_of(&self, peer: usize) -> (Layout, usize) {
        let guest = self.pager().and_then(|pager| pager.home_of_guest(peer));
        guest.unwrap_or((*self.layout(), peer))
    }

    /// Makes a range of the window memory of `owner`'s job reachable, until [`unmap`](Self::unmap).
    pub fn map(&self, owner: usize, offset: usize, length: usize) -> Result<*mut u8> {
        let (layout, _) = self.home_of(owner);
        let windows = layout.window(0).start..layout.size();
        if length == 0 || !windows.contains(&offset) || length > windows.end - offset {
            return Err(Error::OutOfRange { offset, length });
        }
        match self.pager() {
            Some(pager) => Ok(pager.map(owner, offset, length).ok_or(UNMAPPABLE)?.as_ptr()),
            None => Ok(self.region().pointer(offset, length)),
        }
    }

    /// As [`map`](Self::map), for a block that starts on a line.
    ///
    /// # Safety
    /// The result is not used once it is unmapped, or the platform is dropped.
    pub unsafe fn map_block(
        &self,
        owner: usize,
        offset: usize,
        length: usize,
    ) -> Result<Region<'static>> {
        if !offset.is_multiple_of(LINE) {
            return Err(Error::OutOfRange { offset, length });
        }
        let start = NonNull::new(self.map(owner, offset, length)?).ok_or(UNMAPPABLE)?;
        // SAFETY: it is mapped and aligned, for as long as the caller uses it.
        Ok(unsafe { Region::new(start, length) })
    }

    /// Gives up one result of [`map`](Self::map).
    ///
    /// # Safety
    /// That result is not used again.
    pub unsafe fn unmap(&self, start: *const u8) {
        if let Some(pager) = self.pager() {
            // SAFETY: `map` had `start` from this pager, and it is not used again.
            unsafe { pager.unmap(start) }
        }
    }
}

/// Mapped window memory, as aligned words and the bytes around them.
struct Chunk<'a> {
    /// Where the chunk starts in the whole transfer.
    position: usize,
    before: &'a [AtomicU8],
    words: Region<'a>,
    after: &'a [AtomicU8],
}

impl Chunk<'_> {
    /// Each byte outside the words, with its index in the chunk.
    fn edges(&self) -> impl Iterator<Item = (usize, &AtomicU8)> {
        let end_of_words = self.before.len() + self.words.size();
        (self.before.iter().enumerate()).chain((end_of_words..).zip(self.after))
    }
}
