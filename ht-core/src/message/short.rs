//! The short ways of one-frame messages in a zeroed region, which are read and written in place.
//!
//! Each declines, having done nothing, whatever it is not made for.

use core::ops::ControlFlow;

use super::piece::copy_short;
use super::record::{ANY_PEER, Data, Ending, Record, State};
use super::send::TINY;
use super::wire::{OVERHEAD, Whole, Wire};
use super::{Buffer, Envelope, Id, Matcher, Messenger};
use crate::Platform;

const FIELDS: usize = size_of::<Whole>();

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// Sends a tiny message now, with no record.
    ///
    /// # Safety
    /// `start` is valid for reading `length` bytes.
    #[inline(always)]
    pub unsafe fn send_in_place(
        &mut self,
        peer: usize,
        envelope: Envelope,
        start: *const u8,
        length: usize,
    ) -> bool {
        let goes = length <= TINY
            && self.transport.is_plain()
            && self.may_send_at_once(peer, length)
            && self.charge(peer, length);
        if goes {
            let fill = |head: *mut u8| {
                // SAFETY: a head has room for the fields and a tiny message.
                unsafe {
                    head.cast::<Envelope>().write(envelope);
                    copy_short(start, head.add(FIELDS), length);
                }
            };
            (self.transport).push_in_place(peer, Whole::KIND, FIELDS + length, fill);
        }
        goes
    }

    /// Like [`receive`](Self::receive), if that needs no memory and `post` takes the id.
    #[inline(always)]
    pub fn receive_at_once(
        &mut self,
        peer: Option<usize>,
        post: impl FnOnce(&mut M, Id) -> bool,
        buffer: impl FnOnce() -> B,
    ) -> Option<Id> {
        let sound = peer.is_none_or(|peer| self.is_sound(peer));
        let id = self.records.vacancy().filter(|_| sound)?;
        let peer = peer.map_or(ANY_PEER, |peer| peer as u16);
        let record = || Record::new(State::Posted, peer, Data::User(buffer()));
        post(&mut self.matcher, id).then(|| self.records.fill_vacancy(record))
    }

    /// Delivers one-frame messages straight into their posted receives. False if the first
    /// frame is something else.
    #[inline(always)]
    pub(super) fn drain_whole(&mut self, peer: usize, until: Id) -> bool {
        let (records, matcher) = (&mut self.records, &mut self.matcher);
        let (mut released, mut ended) = (0, false);
        let taken = self.transport.take_burst(
            peer,
            (Whole::KIND, FIELDS),
            #[inline(always)]
            |slot, data, length| {
                let envelope = Envelope([slot.load(4), slot.load(8), slot.load(12)]);
                let id = matcher.find_receive(peer, &envelope)?;
                let record = &mut records[id];
                if record.state != State::Posted || record.detached {
                    return None;
                }
                let buffer = record.buffer()?;
                let to = buffer.contiguous().filter(|_| length <= buffer.length())?;
                // SAFETY: `length` fits both sides, and the buffer is there to be written.
                unsafe { copy_short(data, to, length) };
                (record.state, record.peer) = (State::Done(Ending::Delivered), peer as u16);
                (record.envelope, record.length) = (envelope, length);
                matcher.forget(id);
                released += length as u32 + OVERHEAD;
                ended = id == until;
                Some(if ended {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            },
        );
        if taken == 0 {
            return false;
        }
        self.release_budget(peer, released);
        self.transport.acknowledge(peer);
        if !ended && self.transport.may_have_frame(peer) {
            self.drain_any(peer, until);
        }
        true
    }
}
