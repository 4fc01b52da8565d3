//! Window memory that a platform keeps outside its region, and maps on demand.

use core::ptr::NonNull;

use crate::{Layout, Result};

/// All ranges between two multiples of this share one mapping, which is cached after use.
pub const CHUNK: usize = 256 << 10;

/// The window memory of a zeroed region that ends where the windows begin. Offsets are the
/// layout's.
///
/// # Safety
/// A mapping is readable, writable and coherent, and its address and offset are equal modulo 4096.
/// It lasts until it is given up, or the platform is dropped. A guest's lasts no longer than
/// the guest.
pub unsafe trait Pager: Sync {
    /// Takes a block of whole lines from this rank's window memory.
    fn allocate(&self, length: usize) -> Result<usize>;

    /// Frees a block, and gives up its [`address`](Self::address).
    fn free(&self, offset: usize) -> Result<()>;

    /// Where one of this rank's blocks is. The first call maps it.
    fn address(&self, offset: usize) -> Option<NonNull<u8>>;

    /// Zeroes a range by freeing its pages. False if the system cannot.
    ///
    /// # Safety
    /// Nothing else is using the range.
    unsafe fn discard(&self, offset: usize, length: usize) -> bool;

    /// If `peer` is of another job: the layout of that job's region, and its rank there.
    fn home_of_guest(&self, peer: usize) -> Option<(Layout, usize)>;

    /// Maps a range of the window memory of `owner`'s job. The range is not empty.
    fn map(&self, owner: usize, offset: usize, length: usize) -> Option<NonNull<u8>>;

    /// Gives up one result of [`map`](Self::map).
    ///
    /// # Safety
    /// That result is not used again.
    unsafe fn unmap(&self, start: *const u8);

    /// The offset of the `length` bytes at `start`, if they lie in one mapping.
    fn offset_of(&self, start: *const u8, length: usize) -> Option<usize>;
}
