//! The frames of one kind that came while no call waited for them.

use core::mem::MaybeUninit;

use crate::code::{Code, require};

/// Before each frame's bytes: its peer and its length, two bytes each.
const PREFIX: usize = 4;

/// It lies at the start of the firmware's memory for it, and the frames follow.
/// `HT_QUEUE_WORDS` follows from its size.
pub struct Queue {
    pub kind: u8,
    pub next: Option<&'static mut Self>,
    bytes: &'static mut [u8],
    /// How many of `bytes` hold frames, the oldest first.
    used: usize,
}

impl Queue {
    /// An empty queue in `memory`.
    ///
    /// # Safety
    /// `memory` is null, or has `size` bytes that nothing else uses while the queue does.
    pub unsafe fn place(kind: u8, memory: *mut u8, size: usize) -> Result<&'static mut Self, Code> {
        // SAFETY: it is the same memory.
        let place = unsafe { room_for::<Self>(memory.cast(), size) }?;
        let length = size - size_of::<Self>();
        // SAFETY: these are the bytes behind the queue, and they are zeroed before they are read.
        let bytes = unsafe {
            let start = memory.add(size_of::<Self>());
            start.write_bytes(0, length);
            core::slice::from_raw_parts_mut(start, length)
        };
        Ok(place.write(Self {
            kind,
            next: None,
            bytes,
            used: 0,
        }))
    }

    /// Adds a frame whose bytes `fill` writes. False if there is no room for it.
    pub fn push(
        &mut self,
        peer: usize,
        length: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), Code>,
    ) -> Result<bool, Code> {
        let end = self.used + PREFIX + length;
        let record = self.bytes.get_mut(self.used..end);
        let Some((prefix, data)) = record.and_then(<[u8]>::split_first_chunk_mut::<PREFIX>) else {
            return Ok(false);
        };
        // Both fit: no frame of `Settings::fitting` has much more than 16 KiB.
        *prefix = (peer as u32 | (length as u32) << 16).to_ne_bytes();
        fill(data)?;
        self.used = end;
        Ok(true)
    }

    /// The peer and the bytes of the oldest frame.
    pub fn first(&self) -> Option<(usize, &[u8])> {
        let (prefix, rest) = self.bytes.get(..self.used)?.split_first_chunk::<PREFIX>()?;
        let prefix = u32::from_ne_bytes(*prefix) as usize;
        Some((prefix & 0xffff, rest.get(..prefix >> 16)?))
    }

    /// Drops the oldest frame.
    pub fn pop(&mut self) {
        let start = self.first().map_or(0, |(_, data)| PREFIX + data.len());
        self.bytes.copy_within(start..self.used, 0);
        self.used -= start;
    }
}

/// The start of the firmware's `memory`, as the place of a `T`.
///
/// # Safety
/// `memory` is null, or has `size` bytes that nothing else uses while the result is.
#[inline(always)]
pub unsafe fn room_for<T>(
    memory: *mut MaybeUninit<T>,
    size: usize,
) -> Result<&'static mut MaybeUninit<T>, Code> {
    let fits = !memory.is_null() && memory.is_aligned() && size >= size_of::<T>();
    require(fits, Code::Storage)?;
    // SAFETY: it is aligned, and large enough.
    Ok(unsafe { &mut *memory })
}
