//! Moves one frame's worth of data between a buffer and the region.

use core::ops::Range;

use super::Buffer;
use super::record::Data;
use crate::transport::{Area, Stamp};
use crate::tuning::{Proximity, piece_length};
use crate::{Head, Platform, Transport};

/// Sends a frame with `fields` and the first of the `wanted` bytes, and returns how many went. The
/// ring must have room. `None` if the peer has yet to give back a fragment.
///
/// When other peers hold all the fragments, the head alone carries data: slow, but never stuck.
pub(super) fn send<P: Platform, B: Buffer>(
    transport: &mut Transport<P>,
    peer: usize,
    (kind, fields): (u8, &[u32]),
    buffer: &B,
    wanted: Range<usize>,
) -> Option<usize> {
    let (position, used) = (wanted.start, size_of_val(fields));
    let left = wanted.end.min(buffer.length()).saturating_sub(position);
    let room = transport.fragment_size();
    let mut length = match B::FAST_PATHS {
        true => piece_length(left, room, buffer.contiguous().is_none()),
        false => left.min(room),
    };
    let mut fragment = None;
    if length > Head::MAX - used {
        fragment = transport.take_fragment(peer, length);
        if fragment.is_none() && transport.holds_fragments(peer) {
            return None;
        }
    }
    let (fabric, offset, in_head, proximity) = match &fragment {
        Some(fragment) => {
            let proximity = transport.count_write(peer, length);
            (transport.whole_region(), fragment.offset, 0, proximity)
        }
        None => {
            length = left.min(Head::MAX - used);
            let (area, head) = transport.next_head(peer);
            (area, head + used, length, Proximity::UNKNOWN)
        }
    };
    // SAFETY: `length` bytes from `position` lie within the buffer, which is there to be read.
    unsafe {
        match buffer.contiguous() {
            _ if length == 0 => {}
            Some(start) => fabric.write_fragment(offset, start.add(position), length, proximity),
            None => fabric.pack_fragment(offset, length, |at, to, length| {
                buffer.pack(position + at, to, length)
            }),
        }
    }
    let has_fragment = fragment.is_some();
    transport.push(peer, Stamp::of(kind, used + in_head), fields, fragment);
    if B::FAST_PATHS && has_fragment {
        transport.prefetch_fragment_for(length, proximity);
    }
    Some(length)
}

/// Where the data of a frame lies in the region.
#[derive(Clone, Copy)]
pub(super) struct Payload {
    pub offset: usize,
    pub length: usize,
    /// The sender shares no cache with this rank.
    pub is_far: bool,
    /// Its message would not stay in this rank's cache.
    pub exceeds_cache: bool,
}

impl Payload {
    /// Stores the data at `position`, and drops what does not fit.
    #[inline(always)]
    pub fn deliver<B: Buffer>(
        self,
        fabric: Area<'_, impl Platform>,
        data: &mut Data<B>,
        position: usize,
    ) {
        let (start, room) = match data {
            Data::None => return,
            Data::User(buffer) => (buffer.contiguous(), buffer.length()),
            Data::Unexpected(bytes) => (Some(bytes.start()), bytes.spare_capacity().len()),
        };
        let (offset, length) = (self.offset, self.length.min(room.saturating_sub(position)));
        // SAFETY: `length` fits the target, which is there to be written, and the frame.
        unsafe {
            match (start, data) {
                _ if length == 0 => {}
                (Some(start), _) => {
                    fabric.read_fragment(offset, start.add(position), length, self.exceeds_cache)
                }
                (None, Data::User(buffer)) => {
                    fabric.unpack_fragment(offset, length, self.is_far, |at, from, length| {
                        buffer.unpack(position + at, from, length)
                    })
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
        let room = received.min(buffer.length());
        let length = room.min(bytes.spare_capacity().len());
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
