//! The fast paths of one-frame messages, which are read and written in place.
//!
//! Each declines, having done nothing, whatever it is not made for.

use core::ops::ControlFlow::{Break, Continue};

use super::record::{ANY_PEER, Data, Ending, Records, State};
use super::send::TINY;
use super::wire::{OVERHEAD, Whole, Wire};
use super::{Buffer, Envelope, Id, Matcher, Message, Messenger, Mode};
use crate::fabric::Capability::{InPlaceFrames, PermanentLinks};
use crate::{Platform, region::Line, storage::List, tuning::copy_short};

const FIELDS: usize = size_of::<Whole>();

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Sends a message that fits in one frame now, with no record.
    #[inline(always)]
    pub fn try_send(
        &mut self,
        peer: usize,
        envelope: Envelope,
        data: impl Buffer,
        mode: Mode,
    ) -> bool {
        let length = data.length();
        if mode == Mode::Synchronous {
            return false;
        }
        if length > TINY {
            let fits = B::FAST_PATHS && length <= self.transport.fragment_size();
            return fits && self.try_send_in_fragment(peer, envelope, data);
        }
        if !(self.may_send_in_place(peer, length) && self.charge(peer, length)) {
            return false;
        }
        self.transport.push_in_place(
            peer,
            (Whole::KIND, FIELDS + length),
            None,
            #[inline(always)]
            |slot| {
                write_envelope(slot, envelope);
                let to = slot.pointer(4 + FIELDS, length);
                // SAFETY: the buffer has `length` bytes, and the slot has room for them.
                unsafe {
                    match data.contiguous() {
                        Some(start) => copy_short(start, to, length),
                        None => data.pack(0, to, length),
                    }
                }
            },
        );
        true
    }

    #[inline(never)]
    fn try_send_in_fragment(&mut self, peer: usize, envelope: Envelope, data: impl Buffer) -> bool {
        let length = data.length();
        if !self.may_send_in_place(peer, length) {
            return false;
        }
        let Some(fragment) = self.transport.take_fragment(peer, length) else {
            return false;
        };
        if !self.charge(peer, length) {
            self.transport.free(fragment);
            return false;
        }
        let proximity = self.transport.count_write(peer, length);
        let fabric = self.transport.fabric();
        let to = fabric.region().pointer(fragment.offset, length);
        // SAFETY: the buffer has `length` bytes, and the fragment is this rank's to write.
        unsafe {
            match data.contiguous() {
                Some(start) => fabric.copy_for_peer(start, to, length, proximity),
                None => data.pack(0, to, length),
            }
        }
        self.transport.push_in_place(
            peer,
            (Whole::KIND, FIELDS),
            Some(fragment),
            #[inline(always)]
            |slot| write_envelope(slot, envelope),
        );
        self.transport.prefetch_fragment_for(length, proximity);
        true
    }

    #[inline(always)]
    fn may_send_in_place(&self, peer: usize, length: usize) -> bool {
        let is_clear =
            |state: &super::PeerState| state.has_announced_all() && state.unreported.is_none();
        self.transport.fabric().allows(InPlaceFrames)
            && length <= self.settings.eager_limit as usize
            && self.peers.get(peer).is_some_and(is_clear)
            && self.transport.has_room(peer)
    }

    /// The id that a receive from `peer` would get, if it would need no memory and not fail.
    #[inline(always)]
    pub fn next_receive(&self, peer: Option<usize>) -> Option<Id> {
        match peer {
            Some(peer) if !self.is_sound(peer) => None,
            _ => self.records.vacancy(),
        }
    }

    /// Makes the [`next_receive`](Self::next_receive).
    #[inline(always)]
    pub fn post_next(&mut self, peer: Option<usize>, buffer: impl FnOnce() -> B) {
        let peer = peer.map_or(ANY_PEER, |peer| peer as u16);
        (self.records).fill_vacancy(State::Posted, peer, || Data::User(buffer()));
    }

    /// Receives an unexpected message that has all come and fits in `room`, and frees it.
    #[inline(always)]
    pub fn receive_unexpected(&mut self, id: Id, room: impl Buffer) -> Option<Message> {
        let (to, room) = (room.contiguous()?, room.length());
        let (message, record) = (self.message(id), &mut self.records[id]);
        let (State::UnexpectedEager, Data::Unexpected(bytes)) = (record.state, &mut record.data)
        else {
            return None;
        };
        if record.claimed || record.length > room {
            return None;
        }
        // SAFETY: the whole message lies in the list's spare room, and fits the buffer.
        unsafe { copy_short(bytes.start(), to, record.length) };
        let (is_tiny, charge) = (bytes.spare_capacity().len() == TINY, record.charge);
        self.release_budget(message.peer, charge);
        self.matcher.forget(id);
        // The next tiny message to be kept can have its memory.
        if is_tiny {
            self.records.vacate(id);
        } else {
            self.records.remove(id);
        }
        Some(message)
    }

    /// Whether some rank but `peer` has sent something. It looks at one ring, in turn.
    #[inline]
    pub fn has_other_news(&mut self, peer: usize) -> bool {
        (self.next_in_turn()).is_some_and(|other| other != peer && self.transport.has_stamp(other))
    }

    /// Whether nothing is under way, and no failure of `peer` is still to be reported.
    #[inline(always)]
    pub fn may_receive_next(&self, peer: usize) -> bool {
        let fabric = self.transport.fabric();
        // Without coherence, a look at the ring could not see the frame come.
        self.is_idle()
            && (fabric.allows(PermanentLinks)
                || fabric.allows(InPlaceFrames) && self.is_sound(peer))
    }

    /// Receives the next frame from `peer` with no record, if that is a whole message which
    /// `accepts` takes and which fits in `room`. No receive may be posted, and it [may](Self::may_receive_next).
    #[inline(always)]
    pub fn receive_next(
        &mut self,
        peer: usize,
        accepts: impl Fn(&Envelope) -> bool,
        room: impl Buffer,
    ) -> Option<Message> {
        let (to, room) = (room.contiguous()?, room.length());
        let (mut received, copier) = (None, self.transport.fabric().copier());
        let taken = self.transport.take_burst(
            peer,
            (Whole::KIND, FIELDS),
            #[inline(always)]
            |slot, data, length| {
                let envelope = envelope_in(slot);
                if length > room || !accepts(&envelope) {
                    return None;
                }
                // SAFETY: `length` fits both sides.
                unsafe { copier.read(data, to, length, false) };
                received = Some(Message {
                    peer,
                    envelope,
                    length,
                });
                Some(Break(()))
            },
        );
        let received = received.filter(|_| taken != 0)?;
        self.end_burst(peer, received.length as u32 + OVERHEAD);
        Some(received)
    }

    /// Delivers one-frame messages straight into their posted receives, and keeps tiny ones that
    /// have none. Returns how many, and whether the last of them ended `until`.
    #[inline(always)]
    pub(super) fn drain_whole(&mut self, peer: usize, until: Id) -> (u32, bool) {
        // It ends a receive before a reset could be noticed.
        if !self.transport.fabric().allows(PermanentLinks) {
            return (0, false);
        }
        let (records, matcher) = (&mut self.records, &mut self.matcher);
        let (mut released, mut ended) = (0, false);
        let copier = self.transport.fabric().copier();
        let taken = self.transport.take_burst(
            peer,
            (Whole::KIND, FIELDS),
            #[inline(always)]
            |slot, data, length| {
                let envelope = envelope_in(slot);
                let Some(id) = matcher.find_receive(peer, &envelope) else {
                    // SAFETY: the frame has that much data.
                    let held =
                        unsafe { keep_tiny(records, matcher, (peer, envelope), data, length) };
                    return held.map(Continue);
                };
                let record = &mut records[id];
                if record.state != State::Posted || record.detached {
                    return None;
                }
                let buffer = record.buffer()?;
                let to = buffer.contiguous().filter(|_| length <= buffer.length())?;
                // SAFETY: `length` fits both sides, and the buffer is there to be written.
                unsafe { copier.read(data, to, length, false) };
                (record.state, record.peer) = (State::Done(Ending::Delivered), peer as u16);
                (record.envelope, record.length) = (envelope, length);
                matcher.forget(id);
                released += length as u32 + OVERHEAD;
                ended = id == until;
                Some(if ended { Break(()) } else { Continue(()) })
            },
        );
        if taken != 0 {
            self.end_burst(peer, released);
        }
        (taken, ended)
    }

    #[inline(always)]
    fn end_burst(&mut self, peer: usize, released: u32) {
        let state = self.peers.at(peer);
        state.released = state.released.wrapping_add(released);
        self.transport.acknowledge_in_place(peer, state.released);
        if B::FAST_PATHS {
            self.transport.end_run(peer);
        }
    }
}

#[inline(always)]
fn envelope_in(slot: Line<'_>) -> Envelope {
    Envelope([slot.get(4), slot.get(8), slot.get(12)])
}

/// Word by word: a wider copy would wait for every earlier store to land.
#[inline(always)]
fn write_envelope(slot: Line<'_>, Envelope([low, high, tag]): Envelope) {
    slot.set(4, low);
    slot.set(8, high);
    slot.set(12, tag);
}

/// # Safety
/// `data` is valid for reading `length` bytes.
#[inline(never)]
unsafe fn keep_tiny<B: Buffer>(
    records: &mut Records<B>,
    matcher: &mut impl Matcher,
    (peer, envelope): (usize, Envelope),
    data: *const u8,
    length: usize,
) -> Option<()> {
    let id = records.vacancy().filter(|_| length <= TINY)?;
    let bytes = match core::mem::replace(&mut records[id].data, Data::None) {
        Data::Unexpected(kept) => kept,
        _ => List::with_capacity(records.store(), TINY).ok()?,
    };
    matcher.keep_unexpected(id, peer, &envelope).ok()?;
    // SAFETY: a free record keeps only a list with room for a tiny message.
    unsafe { copy_short(data, bytes.start(), length) };
    let kept = || Data::Unexpected(bytes);
    records.fill_vacancy(State::UnexpectedEager, peer as u16, kept);
    let record = &mut records[id];
    (record.envelope, record.charge) = (envelope, length as u32 + OVERHEAD);
    (record.length, record.cursor, record.end) = (length, length, length);
    Some(())
}
