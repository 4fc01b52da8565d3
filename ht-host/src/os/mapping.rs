//! A part of a file or device, mapped for sharing with other processes.

use std::io;
use std::os::fd::AsFd;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicU8, AtomicU64};

use ht_core::{LINE, Region};
use rustix::io::Errno;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous, munmap};

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Its users access each byte with atomics of one size only.
#[derive(Debug)]
pub(crate) struct Mapping {
    region: Region<'static>,
    /// The bytes that are mapped before the region, and after it.
    margins: [usize; 2],
}

impl Mapping {
    /// Maps from `start`. The region is the `bytes` that come after `skipped`.
    pub fn new(file: impl AsFd, start: u64, skipped: u64, bytes: usize) -> io::Result<Self> {
        if !skipped.is_multiple_of(LINE as u64) {
            let reason = format!(
                "it starts {skipped} bytes after a page boundary, which is not a multiple of {LINE}"
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        let skipped = usize::try_from(skipped).map_err(|_| Errno::NOMEM)?;
        let length = skipped.checked_add(bytes).ok_or(Errno::NOMEM)?;
        // SAFETY: the kernel picks an unused address.
        let base = unsafe { mmap(null_mut(), length, ACCESS, MapFlags::SHARED, file, start) }?;
        let first = NonNull::new(base.wrapping_byte_add(skipped).cast()).ok_or(Errno::NOMEM)?;
        // SAFETY: the bytes are aligned, and stay mapped while this value lends them.
        let (region, margins) = (unsafe { Region::new(first, bytes) }, [skipped, 0]);
        Ok(Self { region, margins })
    }

    /// Maps the start of a file between inaccessible pages, so that a buffer which overruns faults
    /// instead of corrupting the file. Core dumps leave it out: they would allocate every page.
    pub fn guarded(file: impl AsFd, bytes: usize) -> io::Result<Self> {
        /// A multiple of every page size.
        const GUARD: usize = 1 << 16;
        let whole = bytes.checked_add(2 * GUARD).ok_or(Errno::NOMEM)?;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an unused address, and the file replaces a part of just that
        // reservation. If it does not, the region is dropped unused.
        unsafe {
            let base = mmap_anonymous(null_mut(), whole, ProtFlags::empty(), flags)?;
            let first = NonNull::new(base.wrapping_byte_add(GUARD)).ok_or(Errno::NOMEM)?;
            let (region, margins) = (Region::new(first.cast(), bytes), [GUARD; 2]);
            let (mapping, flags) = (Self { region, margins }, MapFlags::SHARED | MapFlags::FIXED);
            mmap(first.as_ptr(), bytes, ACCESS, flags, file, 0)?;
            madvise(first.as_ptr(), bytes, Advice::LinuxDontDump).ok();
            Ok(mapping)
        }
    }

    #[inline]
    pub fn region(&self) -> Region<'_> {
        self.region
    }

    pub fn bytes<const N: usize>(&self, offset: usize) -> &[AtomicU8; N] {
        // SAFETY: `pointer` checks the range, and other processes may write to atomics.
        unsafe { &*self.region.pointer(offset, N).cast() }
    }

    /// The `index`th 64-bit word.
    pub fn wide_word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: `pointer` checks the range, and the region starts on a cache line.
        unsafe { AtomicU64::from_ptr(self.region.pointer(8 * index, 8).cast()) }
    }

    /// Writes a device's register, after all earlier writes to memory.
    pub fn write_register(&self, offset: usize, value: u32) {
        let register = self.region.word(offset).as_ptr();
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        // SAFETY: the barrier has no operands, and `word` has checked the address.
        unsafe {
            // Rust's fence covers only the cores that Linux runs on.
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("dsb st");
            register.write_volatile(value.to_le());
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let [before, after] = self.margins;
        let base = self.region.pointer(0, 0).wrapping_sub(before);
        // SAFETY: this is all that was mapped, and every borrow of it has ended.
        unsafe { munmap(base.cast(), before + self.region.size() + after) }.ok();
    }
}
