//! Moves one frame's worth of data between a buffer and the region.

use super::Buffer;
use super::record::Data;
use crate::{Error, Fabric, Features, Fragment, Frame, Head, Platform, Result, Transport};

/// Bytes moved at a time where a scattered buffer may not touch the region itself.
const BOUNCE: usize = 64;
/// Bytes unpacked at a time where lines are soiled, so that they are still in the nearest cache.
const SOIL_STEP: usize = 4096;

/// Copies bytes, and up to 32 without a call.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_short(from: *const u8, to: *mut u8, length: usize) {
    /// Covers `N` to `2 * N` bytes with two copies that may overlap.
    #[inline(always)]
    unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, length: usize) {
        // SAFETY: `length` is at least `N`.
        unsafe {
            to.copy_from_nonoverlapping(from, N);
            to.add(length - N)
                .copy_from_nonoverlapping(from.add(length - N), N);
        }
    }
    // SAFETY: each arm stays within `length`.
    unsafe {
        match length {
            // On small cores the call is the smaller code, and no slower.
            _ if size_of::<usize>() < 8 => to.copy_from_nonoverlapping(from, length),
            8..=16 => ends::<8>(from, to, length),
            4..8 => ends::<4>(from, to, length),
            17..=32 => ends::<16>(from, to, length),
            0 => {}
            _ => to.copy_from_nonoverlapping(from, length),
        }
    }
}

/// Appends as much of `wanted` bytes from `position` as fits in `head`, and returns how many.
#[inline(always)]
pub(super) fn fill_head<B: Buffer>(
    head: &mut Head,
    buffer: &B,
    position: usize,
    wanted: usize,
) -> usize {
    let used = usize::from(head.length).min(Head::MAX);
    let length = wanted
        .min(Head::MAX - used)
        .min(buffer.length().saturating_sub(position));
    // SAFETY: `length` fits both the head and the buffer, which is there to be read.
    unsafe {
        let to = head.words.as_mut_ptr().cast::<u8>().add(used);
        match buffer.contiguous() {
            Some(start) => copy_short(start.wrapping_add(position), to, length),
            None if length > 0 => buffer.pack(position, to, length),
            None => {}
        }
    }
    head.length = (used + length) as u8;
    length
}

/// Sends `head` with up to `wanted` bytes from `position`, and returns how many went.
///
/// When other peers hold all the fragments, the head alone carries data: slow, but never stuck.
pub(super) fn send<P: Platform, B: Buffer>(
    transport: &mut Transport<P>,
    peer: usize,
    mut head: Head,
    buffer: &B,
    position: usize,
    wanted: usize,
) -> Result<usize> {
    transport.check_room(peer)?;
    let length = wanted
        .min(transport.fragment_size())
        .min(buffer.length().saturating_sub(position));
    if length > Head::MAX - usize::from(head.length) {
        match transport.allocate(peer, length) {
            Ok(fragment) => {
                send_fragment(transport, peer, &head, fragment, buffer, position);
                return Ok(length);
            }
            Err(Error::Busy) if !transport.holds_fragments(peer) => {}
            Err(error) => return Err(error),
        }
    }
    let length = fill_head(&mut head, buffer, position, wanted);
    transport.push(peer, &head, None);
    Ok(length)
}

/// Fills `fragment` from `position` on, and sends it in a slot that is known to be free.
#[inline]
pub(super) fn send_fragment<P: Platform, B: Buffer>(
    transport: &mut Transport<P>,
    peer: usize,
    head: &Head,
    fragment: Fragment,
    buffer: &B,
    position: usize,
) {
    let length = fragment
        .range()
        .len()
        .min(buffer.length().saturating_sub(position));
    // SAFETY: `length` fits the buffer, and the fragment is this rank's to write.
    unsafe {
        fill_fragment(
            transport.fabric(),
            fragment.offset,
            buffer,
            position,
            length,
        )
    };
    transport.push(peer, head, Some(fragment));
    transport.prefetch_fragment(length);
}

/// # Safety
/// The range from `position` lies within `buffer`.
#[inline]
unsafe fn fill_fragment<B: Buffer>(
    fabric: &Fabric<impl Platform>,
    offset: usize,
    buffer: &B,
    position: usize,
    length: usize,
) {
    // SAFETY: the caller vouches for the buffer's range, and the fabric checks the region's.
    unsafe {
        if let Some(start) = buffer.contiguous() {
            fabric.copy_into_fragment(offset, start.add(position), length);
        } else if fabric.features().has(Features::ALIGNED_ONLY) {
            let mut bounce = [0; BOUNCE];
            for done in (0..length).step_by(BOUNCE) {
                let step = BOUNCE.min(length - done);
                buffer.pack(position + done, bounce.as_mut_ptr(), step);
                fabric.copy_in(offset + done, bounce.as_ptr(), step);
            }
        } else {
            buffer.pack(position, fabric.region().pointer(offset, length), length);
            fabric.publish(offset, length);
        }
    }
}

/// The data of a frame whose head starts with `skip` bytes of fields.
#[derive(Clone, Copy)]
pub(super) struct Payload<'a> {
    frame: &'a Frame,
    skip: usize,
    /// The sender shares a cache with this rank, so that soiling is not worth a pass of its own.
    pub is_near: bool,
}

impl<'a> Payload<'a> {
    #[inline]
    pub fn after<Fields>(frame: &'a Frame) -> Self {
        Self {
            frame,
            skip: size_of::<Fields>(),
            is_near: false,
        }
    }

    #[inline]
    fn inline(self) -> &'a [u8] {
        self.frame.head.bytes().get(self.skip..).unwrap_or_default()
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    #[cfg_attr(target_os = "none", inline(never))]
    pub fn length(self) -> usize {
        if self.frame.fragment_length > 0 {
            self.frame.fragment_length
        } else {
            self.inline().len()
        }
    }

    /// Stores the data at `position`, and drops what does not fit.
    #[inline(always)]
    pub fn deliver<B: Buffer>(
        self,
        fabric: &Fabric<impl Platform>,
        data: &mut Data<B>,
        position: usize,
    ) {
        match data {
            Data::User(buffer) if B::FAST_PATHS && self.frame.fragment_length == 0 => {
                let bytes = self.inline();
                let length = bytes.len().min(buffer.length().saturating_sub(position));
                // SAFETY: `length` fits both sides, and the buffer is there to be written.
                unsafe {
                    match buffer.contiguous() {
                        Some(start) => {
                            copy_short(bytes.as_ptr(), start.wrapping_add(position), length)
                        }
                        None if length > 0 => buffer.unpack(position, bytes.as_ptr(), length),
                        None => {}
                    }
                }
            }
            _ => self.deliver_other(fabric, data, position),
        }
    }

    fn deliver_other<B: Buffer>(
        self,
        fabric: &Fabric<impl Platform>,
        data: &mut Data<B>,
        position: usize,
    ) {
        let (start, room) = match data {
            Data::None => return,
            Data::User(buffer) => (buffer.contiguous(), buffer.length()),
            Data::Unexpected(bytes) => (Some(bytes.start()), bytes.spare_capacity().len()),
        };
        let (offset, length) = (
            self.frame.fragment_offset,
            self.length().min(room.saturating_sub(position)),
        );
        // SAFETY: `length` fits the target, which is there to be written, and the frame.
        unsafe {
            match (start, data) {
                _ if length == 0 => {}
                (Some(start), _) if self.frame.fragment_length == 0 => {
                    start
                        .add(position)
                        .copy_from_nonoverlapping(self.inline().as_ptr(), length);
                }
                (Some(start), _) => fabric.copy_from_fragment(offset, start.add(position), length),
                (None, Data::User(buffer)) if self.frame.fragment_length == 0 => {
                    buffer.unpack(position, self.inline().as_ptr(), length);
                }
                (None, Data::User(buffer)) if fabric.features().has(Features::ALIGNED_ONLY) => {
                    let mut bounce = [0; BOUNCE];
                    for done in (0..length).step_by(BOUNCE) {
                        let step = BOUNCE.min(length - done);
                        fabric.copy_out(offset + done, bounce.as_mut_ptr(), step);
                        buffer.unpack(position + done, bounce.as_ptr(), step);
                    }
                }
                (None, Data::User(buffer)) if fabric.migration().applies() && !self.is_near => {
                    for done in (0..length).step_by(SOIL_STEP) {
                        let (at, step) = (offset + done, SOIL_STEP.min(length - done));
                        buffer.unpack(position + done, fabric.region().pointer(at, step), step);
                        fabric.soil(at..at + step);
                    }
                }
                (None, Data::User(buffer)) => {
                    fabric.refresh(offset, length);
                    buffer.unpack(position, fabric.region().pointer(offset, length), length);
                }
                (None, _) => {}
            }
        }
    }
}

/// Moves the first `received` bytes of an unexpected message, which lie in the list's spare room, into
/// the buffer that takes its place.
pub(super) fn hand_over<B: Buffer>(data: &mut Data<B>, received: usize, buffer: B) {
    if let Data::Unexpected(bytes) = data {
        let length = received
            .min(buffer.length())
            .min(bytes.spare_capacity().len());
        // SAFETY: `length` fits both sides, and pieces have filled that much.
        unsafe {
            match buffer.contiguous() {
                _ if length == 0 => {}
                Some(start) => start.copy_from_nonoverlapping(bytes.start(), length),
                None => buffer.unpack(0, bytes.start(), length),
            }
        }
    }
    *data = Data::User(buffer);
}
