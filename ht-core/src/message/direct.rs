//! The single copy of a large message, shared between its sender and its receiver.
//!
//! Both claim chunks from one word, the lower rank from the front and the higher from the back,
//! so that each core keeps to the same half of a buffer that is used again. The receiver finishes
//! alone if the sender is busy. If the receiver's copy fails the data comes in pieces instead,
//! and a bad buffer then faults in the rank that owns it.

use super::record::{Record, State};
use super::wire::{Finish, Wire};
use super::{Buffer, Id, Matcher, Messenger, at};
use crate::fabric::Capability::SingleCopy;
use crate::{Fabric, Platform, Reach, Result};

/// Marks an address as an offset in the region.
const IN_REGION: u64 = 1 << 63;
const PAGE: usize = 4096;
/// Large enough to hide a system call, and small enough that neither side waits long at the end.
const LARGEST_CHUNK: usize = 512 << 10;
const MOST_CHUNKS: usize = 1023;

/// The claims word: the unclaimed chunks, whether the sender is copying, and which copy this is.
#[derive(Clone, Copy)]
struct Claims(u32);

impl Claims {
    const FRONT: u32 = 1;
    const BACK: u32 = 1 << 10;
    const HELPING: u32 = 1 << 20;
    const GENERATION_SHIFT: u32 = 21;

    fn front(self) -> usize {
        (self.0 % Self::BACK) as usize
    }

    fn back(self) -> usize {
        (self.0 % Self::HELPING / Self::BACK) as usize
    }

    fn generation(self) -> u32 {
        self.0 >> Self::GENERATION_SHIFT
    }
}

/// One side's view of a single copy.
struct Share {
    word: usize,
    peer: usize,
    from_front: bool,
    generation: u32,
    local: *mut u8,
    remote: u64,
    start: usize,
    end: usize,
    chunk: usize,
}

impl Share {
    fn new<B: Buffer>(
        fabric: &Fabric<impl Platform>,
        record: &Record<B>,
        receiving: bool,
    ) -> Option<Self> {
        let (rank, peer) = (fabric.rank(), usize::from(record.peer));
        let buffer = record
            .buffer()
            .filter(|buffer| record.copy_end <= buffer.length())?;
        let length = record.copy_end - record.end;
        let pairs = length.div_ceil(2 * LARGEST_CHUNK).clamp(1, MOST_CHUNKS / 2);
        let (sender, receiver) = if receiving {
            (peer, rank)
        } else {
            (rank, peer)
        };
        Some(Self {
            word: fabric.layout().chunk_claims(sender, receiver),
            peer,
            from_front: rank < peer || rank == peer && receiving,
            generation: record.number,
            local: buffer.contiguous()?,
            remote: record.address,
            start: record.end,
            end: record.copy_end,
            chunk: length.div_ceil(2 * pairs).next_multiple_of(PAGE),
        })
    }

    fn chunks(&self) -> usize {
        (self.end - self.start).div_ceil(self.chunk)
    }

    fn step(&self) -> u32 {
        if self.from_front {
            Claims::FRONT
        } else {
            Claims::BACK.wrapping_neg()
        }
    }

    /// Asks for the claims word's line to write to it, which a load and then a swap would do in
    /// two transfers.
    fn take_line(&self, fabric: &Fabric<impl Platform>) {
        fabric.region().prefetch_to_write(self.word);
    }

    /// Claims the next chunk and sets `flags`, or returns the word if there is none.
    fn claim(
        &self,
        fabric: &Fabric<impl Platform>,
        flags: u32,
    ) -> core::result::Result<usize, Claims> {
        let mut claims = Claims(fabric.region().load(self.word));
        loop {
            if claims.generation() != self.generation
                || claims.front() >= claims.back()
                || claims.back() > self.chunks()
            {
                return Err(claims);
            }
            match fabric.region().compare_and_swap(
                self.word,
                claims.0,
                claims.0.wrapping_add(self.step()) | flags,
            ) {
                Ok(()) => {
                    return Ok(if self.from_front {
                        claims.front()
                    } else {
                        claims.back() - 1
                    });
                }
                Err(found) => claims = Claims(found),
            }
        }
    }

    /// Copies one chunk, towards this rank if `receiving`. False if that failed.
    fn copy(&self, fabric: &Fabric<impl Platform>, chunk: usize, receiving: bool) -> bool {
        let position = self.start + chunk * self.chunk;
        let length = self.chunk.min(self.end - position);
        let (local, remote) = (
            self.local.wrapping_add(position),
            self.remote.wrapping_add(position as u64),
        );
        let platform = fabric.platform();
        // SAFETY: the chunk lies within the local buffer. The peer has lent its own until the
        // `Finish` frame, and an offset in the region is checked to lie in window memory.
        unsafe {
            if self.remote & IN_REGION == 0 {
                return if receiving {
                    platform.read_peer(self.peer, remote, local, length)
                } else {
                    platform.write_peer(self.peer, local, remote, length)
                }
                .is_ok();
            }
            let copy = |shared: *mut u8, done, piece| match receiving {
                true => local.add(done).copy_from(shared, piece),
                false => shared.copy_from(local.add(done), piece),
            };
            usize::try_from(remote & !IN_REGION)
                .is_ok_and(|offset| fabric.in_chunks(offset, length, copy).is_ok())
        }
    }
}

/// How a peer names the buffer, or 0 if it is scattered.
fn address_of(fabric: &Fabric<impl Platform>, buffer: &impl Buffer) -> u64 {
    let Some(start) = buffer.contiguous() else {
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
    /// The address for a send's offer, or 0 if it is not to be copied directly.
    pub(super) fn address_to_lend(&mut self, peer: usize, id: Id) -> u64 {
        (self.pulled, self.last_offered) = (0, id);
        let fabric = self.transport.fabric();
        let large = |buffer: &&B| buffer.length() >= self.settings.min_rdma_pipeline_size as usize;
        let buffer = self.records[id]
            .buffer()
            .filter(large)
            .filter(|_| fabric.allows(SingleCopy));
        let streams =
            self.records[id].mode == super::Mode::Awaited && self.peers[peer].proximity.is_near();
        match buffer.map_or(0, |buffer| address_of(fabric, buffer)) {
            address if address & IN_REGION == 0 && streams => 0,
            address => address,
        }
    }

    /// Leaves the tail of an accepted message to a single copy, if that can work.
    pub(super) fn plan_single_copy(&mut self, peer: usize, id: Id) -> bool {
        let (fabric, record) = (self.transport.fabric(), &mut self.records[id]);
        let start = record
            .cursor
            .saturating_add(self.settings.rdma_pipeline_send_length as usize);
        let copies = fabric.allows(SingleCopy)
            && start < record.copy_end
            && record
                .buffer()
                .is_some_and(|buffer| buffer.contiguous().is_some())
            && reaches(fabric, peer, record.address, Reach::Read);
        if copies {
            record.end = start;
            let claims = fabric.layout().chunk_claims(peer, fabric.rank());
            fabric.region().prefetch_to_write(claims);
        }
        copies
    }

    /// Takes the first single copy from `peer` one step further.
    #[inline]
    pub(super) fn pull(&mut self, peer: usize) -> Result<bool> {
        match self.peer(peer).pulls.first() {
            Some(id) => self.pull_step(peer, id),
            None => Ok(false),
        }
    }

    fn pull_step(&mut self, peer: usize, id: Id) -> Result<bool> {
        if self.records[id].state != State::Pulling {
            self.transport.check_room(peer)?;
        }
        let exchanging = self.last_offered != Id::NONE && self.records[self.last_offered].lent;
        let (fabric, record) = (self.transport.fabric(), &mut self.records[id]);
        self.pulled = self.pulled.max(record.copy_end);
        match (record.state, Share::new(fabric, record, true)) {
            // The sender has a copy of its own to do, so splitting this one would gain nothing.
            (State::Accepting, Some(share)) if exchanging && share.chunks() <= 2 => {
                let whole = Share {
                    chunk: share.end - share.start,
                    ..share
                };
                // The answer asks for pieces only if the copy has failed.
                match whole.copy(fabric, 0, true) {
                    true => record.copy_end = record.end,
                    false => record.end = record.copy_end,
                }
                self.send_accept(peer, id, 0);
                self.end_pull(peer, id);
            }
            (State::Accepting, Some(share)) => {
                let generation = Claims(
                    fabric
                        .region()
                        .load(share.word)
                        .wrapping_add(1 << Claims::GENERATION_SHIFT),
                )
                .generation();
                fabric.region().store(
                    share.word,
                    (generation << Claims::GENERATION_SHIFT)
                        | (share.chunks() as u32 * Claims::BACK),
                );
                let address = record
                    .buffer()
                    .map_or(0, |buffer| address_of(fabric, buffer));
                (record.state, record.number, record.lent) = (State::Pulling, generation, true);
                self.send_accept(peer, id, address);
            }
            (State::Pulling, Some(share)) => match share.claim(fabric, 0) {
                // An address of 0 marks a copy that has failed; its chunks are only claimed away.
                Ok(chunk) if record.address == 0 || share.copy(fabric, chunk, true) => {}
                Ok(_) => record.address = 0,
                Err(claims)
                    if claims.generation() != share.generation
                        || claims.front() != claims.back() =>
                {
                    return Err(self.transport.corrupt_peer_error(peer));
                }
                Err(claims) if claims.0 & Claims::HELPING != 0 => return Ok(false),
                Err(_) => (record.state, record.lent) = (State::Finishing, false),
            },
            (state, _) => {
                if state == State::Accepting {
                    // The buffer was given up while it waited for its turn.
                    (record.end, record.copy_end) = (record.cursor, record.cursor);
                    self.send_accept(peer, id, 0);
                } else {
                    if record.address == 0 {
                        record.end = record.copy_end;
                    }
                    let finish = Finish {
                        send: record.remote,
                        stream_end: record.end as u64,
                    };
                    self.transport.push(peer, &finish.head(), None);
                }
                self.end_pull(peer, id);
            }
        }
        Ok(true)
    }

    fn end_pull(&mut self, peer: usize, id: Id) {
        at(&mut self.peers, peer)
            .pulls
            .remove(&mut self.records, id);
        self.await_pieces(id);
    }

    /// Copies one chunk of the send that `peer` is pulling.
    #[inline]
    pub(super) fn help(&mut self, peer: usize) -> bool {
        let id = self.peer(peer).helping;
        if id == Id::NONE {
            return false;
        }
        if !self.help_step(peer, id) {
            self.peer(peer).helping = Id::NONE;
        }
        true
    }

    fn help_step(&self, peer: usize, id: Id) -> bool {
        let (fabric, record) = (self.transport.fabric(), &self.records[id]);
        // In an exchange each rank has its own copy to do. Helping would only take the lines of
        // the receiver's buffer out of its cache.
        let share = Share::new(fabric, record, false)
            .filter(|share| self.pulled < share.end / 2)
            .filter(|_| reaches(fabric, peer, record.address, Reach::ReadWrite));
        let Some(share) = share else { return false };
        share.take_line(fabric);
        let Ok(chunk) = share.claim(fabric, Claims::HELPING) else {
            return false;
        };
        let copied = share.copy(fabric, chunk, false);
        let give_back = if copied { 0 } else { share.step() };
        share.take_line(fabric);
        let mut word = fabric.region().load(share.word);
        while let Err(found) = fabric.region().compare_and_swap(
            share.word,
            word,
            word.wrapping_sub(give_back) & !Claims::HELPING,
        ) {
            word = found;
        }
        fabric.notify(peer);
        copied
    }
}
