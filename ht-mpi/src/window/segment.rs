//! One member's memory in a window, and the checked ways into it.

use ht_core::Platform;
use ht_core::internal::Run as OwnerRun;

use super::{Fabric, Origin, Place};
use crate::buffer::{Bytes, BytesMut, ElementsMut};
use crate::shm::IfShm;
use crate::{Error, ErrorClass, Result};

/// The memory that a member has put into a window.
pub(super) struct Segment {
    /// Null unless ordinary loads and stores reach it.
    start: *mut u8,
    size: usize,
    unit: usize,
    /// A run of the fast path must end below this. It is 0 if there is no fast path.
    fast_limit: IfShm<usize>,
    /// Where it starts in its owner's address space.
    address: u64,
}

/// Elements of a target.
///
/// It proves that all their bytes lie inside the target's segment. It does not prove that an epoch
/// is open, that no other rank is using them, or that the owner of a dynamic window has attached
/// them.
#[derive(Clone, Copy)]
pub(super) struct Span<'a> {
    segment: &'a Segment,
    place: Place<'a>,
    base: usize,
}

// SAFETY: the pointer leads to window memory, which belongs to no one thread.
unsafe impl Send for Segment {}
// SAFETY: as for `Send`, and it gives out no reference to that memory.
unsafe impl Sync for Segment {}

impl Segment {
    /// # Safety
    /// For as long as the result lives, the owner lends `size` bytes at `address` to its peers, and
    /// `start` is null or is where this rank can read and write them.
    #[inline(always)]
    pub unsafe fn new(
        start: *mut u8,
        (size, unit, address): (usize, usize, u64),
        has_fast_path: bool,
    ) -> Self {
        let limit = || match has_fast_path && !start.is_null() {
            true => size.saturating_add(1),
            false => 0,
        };
        Self {
            start,
            size,
            unit,
            fast_limit: IfShm::new(limit),
            address,
        }
    }

    /// Where loads and stores reach it (or null), its size and its displacement unit.
    #[inline(always)]
    pub fn parts(&self) -> (*mut u8, usize, usize) {
        (self.start, self.size, self.unit)
    }

    /// What its owner calls the `length` bytes at `offset`.
    #[inline(always)]
    pub fn run(&self, offset: usize, length: usize) -> OwnerRun {
        let address = self.address.wrapping_add(offset as u64);
        OwnerRun { address, length }
    }

    /// All of it, if loads and stores reach it.
    #[inline(always)]
    pub fn bytes(&self) -> Option<BytesMut<'_>> {
        // SAFETY: a start that is not null is mapped for the segment's life.
        (!self.start.is_null()).then(|| unsafe { BytesMut::new(self.start, self.size) })
    }

    /// The `len` bytes at `displacement` and their offset, if the fast path may use them.
    #[inline(always)]
    pub fn fast_run(&self, displacement: usize, len: usize) -> Option<(BytesMut<'_>, usize)> {
        // A signed product takes fewer registers, and a negative one is out of range too.
        let offset = (displacement as isize).checked_mul(self.unit as isize)? as usize;
        (offset.checked_add(len)? < self.fast_limit.get()?).then_some(())?;
        // SAFETY: only a mapped segment has a limit, and a run that ends below it is inside.
        let run = unsafe { BytesMut::new(self.start.add(offset), len) };
        Some((run, offset))
    }

    /// Checks that `place` is inside it.
    #[inline(always)]
    pub fn locate<'a>(&'a self, place: Place<'a>) -> Result<Span<'a>> {
        place.datatype.bytes(place.count)?;
        let (first, len) = place.datatype.span(place.count);
        let fits = |base: &usize| {
            let room = self.size.checked_sub(base.wrapping_add_signed(first));
            room.is_some_and(|room| len <= room)
        };
        let base = place.displacement.checked_mul(self.unit).filter(fits);
        Ok(Span {
            segment: self,
            place,
            base: base.ok_or_else(|| out_of_range(place.rank, place.displacement))?,
        })
    }

    /// Moves `len` bytes between `position` in the origin's one run and `offset` here, by single
    /// copy with the `owner`'s place in the region.
    ///
    /// `None` if the platform has stopped allowing that, or if a range is not mapped. The owner
    /// then serves the access, so the fault happens in the rank whose memory is bad.
    pub fn single_copy(
        &self,
        fabric: &Fabric,
        owner: usize,
        (origin, position): (Origin<'_>, usize),
        (offset, len): (usize, usize),
    ) -> Option<()> {
        let here = origin.elements().contiguous()?.part(position, len);
        let (start, len) = (here.as_ptr().cast_mut(), here.len());
        (len <= self.size.checked_sub(offset)?).then_some(())?;
        let (platform, there) = (fabric.platform(), self.run(offset, len).address);
        // SAFETY: the run is inside what the owner lends, and a get's origin is writable.
        let copied = unsafe {
            match origin {
                Origin::Put(_) => platform.write_peer(owner, start, there, len),
                Origin::Get(_) => platform.read_peer(owner, there, start, len),
            }
        };
        copied.ok()
    }
}

impl<'a> Span<'a> {
    /// What the program asked for.
    #[inline(always)]
    pub fn place(self) -> Place<'a> {
        self.place
    }

    /// The offset in the segment of a byte that the datatype puts `at` some distance.
    #[inline(always)]
    pub fn offset(self, at: isize) -> usize {
        self.base.wrapping_add_signed(at)
    }

    /// The offset of the first byte, if the elements are one run.
    #[inline(always)]
    pub fn contiguous(self) -> Option<usize> {
        Some(self.offset(self.place.datatype.contiguous(self.place.count)?))
    }

    /// The elements, if loads and stores reach them.
    #[inline(always)]
    pub fn mapped(self) -> Option<ElementsMut<'a>> {
        let (start, place) = (self.segment.start, self.place);
        // SAFETY: `locate` found every byte of them inside the segment, which is mapped.
        (!start.is_null()).then(|| unsafe {
            ElementsMut::new(start.wrapping_add(self.base), place.count, place.datatype)
        })
    }
}

#[cold]
fn out_of_range(rank: usize, displacement: usize) -> Error {
    Error::argument(ErrorClass::RmaRange, "displacement", displacement as isize).with_peer(rank)
}

/// Copies as much of `from` as fits, with no call for one word. The standard forbids an
/// origin's buffer to overlap its target.
#[inline(always)]
pub(super) fn copy(from: Bytes<'_>, to: BytesMut<'_>) {
    // Small cores have no unaligned moves, so there the special cases would only cost flash.
    let is_wide = cfg!(target_pointer_width = "64");
    match from.len().min(to.len()) {
        8 if is_wide => to.part(0, 8).copy_from(from),
        4 if is_wide => to.part(0, 4).copy_from(from),
        // SAFETY: the length is within both, and safe code cannot borrow window memory in an epoch.
        len => unsafe { crate::datatype::copy(from.as_ptr(), to.as_mut_ptr(), len) },
    }
}

/// As [`copy`], with no call for up to 32 bytes.
#[inline(always)]
pub(super) fn copy_short(from: Bytes<'_>, to: BytesMut<'_>) {
    let len = from.len().min(to.len());
    // SAFETY: the length is within both, and safe code cannot borrow window memory in an epoch.
    unsafe { ht_core::internal::copy_short(from.as_ptr(), to.as_mut_ptr(), len) }
}
