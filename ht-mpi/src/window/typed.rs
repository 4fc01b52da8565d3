//! The origin's side of an operation: its buffer, and copies to and from it.

use core::mem::MaybeUninit;

use ht_core::Features;

use super::{Fabric, Location};
use crate::Result;
use crate::datatype::{Datatype, STAGE};

/// Elements in this rank's memory.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    /// Null for absolute addresses.
    pub base: *mut u8,
    /// How many.
    pub count: usize,
    /// Of what.
    pub datatype: &'a Datatype,
}

/// Which way data moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From the origin's buffer.
    Put,
    /// Into it.
    Get,
}

impl Typed<'_> {
    pub(super) const fn bytes(base: *mut u8, count: usize) -> Self {
        Self {
            base,
            count,
            datatype: Datatype::BYTE,
        }
    }

    /// The start of the packed form, if the elements are laid out like it.
    #[inline(always)]
    pub(super) fn packed(&self) -> Option<*mut u8> {
        Some(
            self.base
                .wrapping_offset(self.datatype.contiguous(self.count)?),
        )
    }

    /// Packs `len` bytes from `position` to `other` for a put, or unpacks them for a get.
    ///
    /// # Safety
    /// As for [`Datatype::pack`] or [`Datatype::unpack`].
    pub(super) unsafe fn exchange(
        &self,
        direction: Direction,
        position: usize,
        other: *mut u8,
        len: usize,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match direction {
                Direction::Put => self
                    .datatype
                    .pack(self.base, self.count, position, other, len),
                Direction::Get => self
                    .datatype
                    .unpack(self.base, self.count, position, other, len),
            }
        }
    }

    /// As [`exchange`](Self::exchange), with the other side in window memory.
    ///
    /// # Safety
    /// The same.
    pub(super) unsafe fn exchange_with_region(
        &self,
        fabric: &Fabric,
        direction: Direction,
        position: usize,
        other: Location,
        len: usize,
    ) {
        let (region, offset) = other.open(fabric.region());
        // SAFETY: the caller's promise; the stage holds `piece` bytes.
        unsafe {
            if !fabric
                .features()
                .has(Features::ALIGNED_ONLY.with(Features::NON_COHERENT))
            {
                return self.exchange(direction, position, region.pointer(offset, len), len);
            }
            _ = self.in_stages(direction, position, len, |done, stage, piece| {
                match direction {
                    Direction::Put => fabric.copy_in(offset + done, stage, piece),
                    Direction::Get => fabric.copy_out(offset + done, stage, piece),
                }
                Ok(())
            });
        }
    }

    /// As [`exchange`](Self::exchange), in pieces that `carry(bytes done, stage, bytes now)` takes
    /// from a stage for a put, or brings there for a get.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub(super) unsafe fn in_stages(
        &self,
        direction: Direction,
        position: usize,
        len: usize,
        mut carry: impl FnMut(usize, *mut u8, usize) -> Result<()>,
    ) -> Result<()> {
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        let (stage, mut done) = (stage.as_mut_ptr().cast(), 0);
        while done < len {
            let piece = STAGE.min(len - done);
            if direction == Direction::Get {
                carry(done, stage, piece)?;
            }
            // SAFETY: the caller's promise; the stage holds `piece` bytes.
            unsafe { self.exchange(direction, position + done, stage, piece) };
            if direction == Direction::Put {
                carry(done, stage, piece)?;
            }
            done += piece;
        }
        Ok(())
    }
}

/// `memcpy`, without the call for one word.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // Small cores have no unaligned moves, so there the special cases would only cost flash.
    let is_wide = cfg!(target_pointer_width = "64");
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            8 if is_wide => to.copy_from(from, 8),
            4 if is_wide => to.copy_from(from, 4),
            _ => crate::datatype::copy(from, to, len),
        }
    }
}
