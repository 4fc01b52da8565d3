//! The single copy of a large message: a cooperative copy that the receiver leads.
//!
//! If the receiver's copy fails the data comes in pieces instead, and a bad buffer then faults in
//! the rank that owns it.

use core::ops::Range;

use super::record::{Record, State, Work};
use super::wire::Finish;
use super::{Buffer, Id, Matcher, Messenger};
use crate::cooperative::{CooperativeCopy, Role, Step};
use crate::fabric::Capability::SingleCopy;
use crate::{CopyError, Fabric, Features, Platform, Reach, Transport};

/// Marks an address as an offset in the region.
const IN_REGION: u64 = 1 << 63;
/// Marks an address whose sender would rather stream, for as long as it is in a call.
const PREFERS_STREAM: u64 = 1 << 62;

/// A range of this rank's memory, and one of `peer` that it is copied to or from.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// The other rank.
    pub peer: usize,
    /// Whether the bytes go to the peer.
    pub is_put: bool,
    /// The start of this rank's range.
    pub local: *mut u8,
    /// The start of the peer's range, as the peer names it.
    pub remote: u64,
    /// The bytes in each range.
    pub length: usize,
}

impl Transfer {
    /// The transfer of some of its bytes.
    #[inline]
    #[must_use]
    pub fn part(self, bytes: Range<usize>) -> Self {
        Self {
            local: self.local.wrapping_add(bytes.start),
            remote: self.remote.wrapping_add(bytes.start as u64),
            length: bytes.len(),
            ..self
        }
    }

    /// Copies the bytes: with loads and stores if the peer's range is `mapped`, or else through
    /// the platform.
    ///
    /// # Safety
    /// This rank's range and `mapped` are valid, and the peer keeps its range during the call.
    #[inline]
    pub unsafe fn copy(
        self,
        platform: &impl Platform,
        mapped: Option<*mut u8>,
    ) -> core::result::Result<(), CopyError> {
        let (peer, local, remote, length) = (self.peer, self.local, self.remote, self.length);
        // SAFETY: each arm touches only the two ranges, and `copy_to` lets them overlap.
        unsafe {
            match (mapped, self.is_put) {
                (None, true) => return platform.write_peer(peer, local, remote, length),
                (None, false) => return platform.read_peer(peer, remote, local, length),
                (Some(mapped), true) => local.copy_to(mapped, length),
                (Some(mapped), false) => mapped.copy_to(local, length),
            }
        }
        Ok(())
    }
}

/// The single copy of `record`, unless its buffer has been given up or is not one long enough run.
fn single_copy<'r, B: Buffer>(
    transport: &'r Transport<impl Platform>,
    record: &Record<B>,
    role: Role,
) -> Option<(CooperativeCopy<'r>, Transfer)> {
    let buffer = (record.buffer()).filter(|buffer| record.copy_end <= buffer.length())?;
    let (peer, length) = (record.peer.into(), record.copy_end - record.end);
    let transfer = Transfer {
        peer,
        is_put: role == Role::Helper,
        local: buffer.contiguous()?.wrapping_add(record.end),
        remote: record.address.wrapping_add(record.end as u64),
        length,
    };
    let claims = CooperativeCopy::new(transport.claims_word(role, peer), length);
    Some((claims, transfer))
}

/// Copies a part of what [`single_copy`] gave. False if that failed.
fn copy(fabric: &Fabric<impl Platform>, part: Transfer) -> bool {
    // SAFETY: the part lies within the local buffer. The peer has lent its own until the `Finish`
    // frame, and `in_chunks` checks that an offset in the region lies in window memory.
    let copy = |part: Transfer, mapped| unsafe { part.copy(fabric.platform(), mapped).is_ok() };
    if part.remote & IN_REGION == 0 {
        return copy(part, None);
    }
    let each = |mapped, done, piece| _ = copy(part.part(done..done + piece), Some(mapped));
    usize::try_from(part.remote & !IN_REGION).is_ok_and(|offset| {
        fabric
            .in_chunks(part.peer, offset, part.length, each)
            .is_ok()
    })
}

/// How a peer names the buffer, or 0 if there is none or it is scattered.
fn address_of<B: Buffer>(fabric: &Fabric<impl Platform>, buffer: Option<&B>) -> u64 {
    let Some((buffer, start)) = buffer.zip(buffer.and_then(B::contiguous)) else {
        return 0;
    };
    match fabric.offset_of(start, buffer.length()) {
        Some(offset) => offset as u64 | IN_REGION,
        None => start.expose_provenance() as u64,
    }
}

fn reaches(fabric: &Fabric<impl Platform>, peer: usize, address: u64, needed: Reach) -> bool {
    address != 0 && (address & IN_REGION != 0 || fabric.platform().reach(peer) >= needed)
}

impl<P: Platform, M: Matcher, B: Buffer> Messenger<P, M, B> {
    /// The address for a send's rendezvous request, or 0 if there is to be no single copy.
    pub(super) fn address_to_lend(&mut self, id: Id) -> u64 {
        (self.pulled, self.last_rendezvous) = (0, id);
        let (fabric, record) = (self.transport.fabric(), &self.records[id]);
        let large = |buffer: &&B| buffer.length() >= self.settings.min_rdma_pipeline_size as usize;
        let buffer = (record.buffer()).filter(|buffer| large(buffer) && fabric.allows(SingleCopy));
        let streams = fabric.features().has(Features::STREAMS);
        match address_of(fabric, buffer) {
            // A remote peer need only know that there is one.
            address if self.is_remote(record.peer.into()) => address.min(1),
            address @ 1..PREFERS_STREAM if streams => address | PREFERS_STREAM,
            address => address,
        }
    }

    /// Leaves the tail of a matched message to a single copy, if that can work.
    pub(super) fn plan_single_copy(&mut self, peer: usize, id: Id) -> bool {
        let (fabric, record) = (self.transport.fabric(), &mut self.records[id]);
        let streamed = self.settings.rdma_pipeline_send_length as usize;
        let start = record.cursor.saturating_add(streamed);
        let copies = fabric.allows(SingleCopy)
            && start < record.copy_end
            && record.buffer().and_then(B::contiguous).is_some()
            && reaches(fabric, peer, record.address, Reach::Read);
        if copies {
            record.end = start;
            CooperativeCopy::new(self.transport.claims_word(Role::Leader, peer), 0).prefetch();
        }
        copies
    }

    /// Asks for the first of the pulls as a stream, if its sender prefers that.
    pub(super) fn try_stream(&mut self, peer: usize, id: Id) -> bool {
        let record = &mut self.records[id];
        let streams = record.address & PREFERS_STREAM != 0 && record.buffer().is_some();
        record.address &= !PREFERS_STREAM;
        if streams {
            self.ask_for_stream(peer, id);
        }
        streams
    }

    /// Takes the first single copy from `peer` one step further.
    #[inline]
    pub(super) fn pull(&mut self, peer: usize, has_room: bool) -> bool {
        (self.first(peer, Work::Pull)).is_some_and(|id| self.pull_step(peer, id, has_room))
    }

    fn pull_step(&mut self, peer: usize, id: Id, has_room: bool) -> bool {
        match self.records[id].state {
            _ if self.is_remote(peer) => return self.finish_bulk(peer),
            State::ReceivingLent => return self.watch_stream(peer, id),
            State::Pulling => {}
            _ if !has_room => return false,
            _ => {}
        }
        if self.try_stream(peer, id) {
            return true;
        }
        let exchanging =
            self.last_rendezvous != Id::NONE && self.records[self.last_rendezvous].lent;
        let (fabric, record) = (self.transport.fabric(), &mut self.records[id]);
        self.pulled = self.pulled.max(record.copy_end);
        match (
            record.state,
            single_copy(&self.transport, record, Role::Leader),
        ) {
            // The sender has a copy of its own to do, so splitting this one would gain nothing.
            (State::Clearing, Some((claims, transfer))) if exchanging && claims.chunks() <= 2 => {
                // The answer asks for pieces only if the copy has failed.
                match copy(fabric, transfer) {
                    true => record.copy_end = record.end,
                    false => record.end = record.copy_end,
                }
                self.send_clear_to_send(peer, id, 0);
                self.end_pull(id);
            }
            (State::Clearing, Some((claims, _))) => {
                let generation = claims.start();
                let address = address_of(fabric, record.buffer());
                (record.state, record.number, record.lent) = (State::Pulling, generation, true);
                self.send_clear_to_send(peer, id, address);
            }
            (State::Pulling, Some((claims, transfer))) => match claims.lead(record.number) {
                // An address of 0 marks a copy that has failed; its other chunks are only claimed.
                Step::Copy(bytes) => {
                    if record.address != 0 && !copy(fabric, transfer.part(bytes)) {
                        record.address = 0;
                    }
                }
                Step::Wait => return false,
                Step::Done => (record.state, record.lent) = (State::Finishing, false),
                Step::Corrupt => {
                    self.transport.close_as_corrupt(peer);
                    self.fail(peer);
                }
            },
            (state, _) => {
                if state == State::Clearing {
                    // The buffer was given up while it waited for its turn.
                    (record.end, record.copy_end) = (record.cursor, record.cursor);
                    self.send_clear_to_send(peer, id, 0);
                } else {
                    if record.address == 0 {
                        record.end = record.copy_end;
                    }
                    let finish = Finish {
                        send: record.remote,
                        stream_end: record.end as u64,
                    };
                    self.send_head(peer, &finish);
                }
                self.end_pull(id);
            }
        }
        true
    }

    fn end_pull(&mut self, id: Id) {
        self.dequeue(id, Work::Pull);
        self.await_pieces(id);
    }

    /// Copies one chunk of the send that `peer` is pulling.
    #[inline]
    pub(super) fn help(&mut self, peer: usize) -> bool {
        let id = self.peer(peer).helping;
        if id == Id::NONE {
            return false;
        }
        if self.help_step(peer, id) != Some(true) {
            self.peer(peer).helping = Id::NONE;
        }
        true
    }

    /// Whether the copy of a chunk succeeded, if this rank took one.
    fn help_step(&self, peer: usize, id: Id) -> Option<bool> {
        let (fabric, record) = (self.transport.fabric(), &self.records[id]);
        // In an exchange each rank has its own copy to do. Helping would only take the lines of
        // the receiver's buffer out of its cache.
        let (claims, transfer) = single_copy(&self.transport, record, Role::Helper)
            .filter(|_| self.pulled < record.copy_end / 2)
            .filter(|_| reaches(fabric, peer, record.address, Reach::ReadWrite))?;
        let copy = |bytes| copy(fabric, transfer.part(bytes));
        (claims.help(record.number, copy)).inspect(|_| self.transport.notify(peer))
    }
}
