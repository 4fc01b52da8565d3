//! One collective's use of the slots.

use core::cell::OnceCell;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use ht_core::Features;
use ht_core::internal::Proximity;

use super::caller::LaneGuard;
use super::pool::{Block, OUTSIDE};
use super::protocol::{CHUNKS, Header, Members, Place, Protocol, RankWords};
#[cfg(test)]
use super::transfers;
use super::{CHUNK, Caller, Cells, INLINE, Ranks, STAGE_BYTES, Signature, Slots};
use crate::buffer::{Buffer, Bytes, BytesMut, Scratch};
use crate::{Error, ErrorClass, Result};

/// How many steps ahead a rank prefetches its slot.
const WRITE_AHEAD: u64 = 2;
const LINGERING_POLLS: u32 = 24;

const NO_ROOM: Error = Error::new(ErrorClass::Intern, "a post has no room");

impl Slots {
    /// Begins a call, which must [`end`](Call::end). The scratch memory is kept from call to call.
    #[inline(always)]
    pub fn begin<'a>(
        &'a mut self,
        caller: &'a Caller<'a>,
        signature: Signature,
    ) -> (Call<'a>, &'a mut Scratch) {
        let state = (self.protocol.step as u32) << 1 | u32::from(self.is_swapped);
        let call = Call {
            rank: self.protocol.rank,
            size: self.protocol.size(),
            members: InRegion {
                caller,
                block: &self.words,
                words: self.words.words(),
            },
            header: Header {
                signature: signature.0,
                position: u64::from(caller.place()) << 32 | u64::from(state),
            },
            protocol: &mut self.protocol,
            stage: &self.stage,
            cells: (&self.cells, &mut self.is_swapped),
            peer_stages: &self.peer_stages,
            proximity: &mut self.proximity,
            guard: Some(caller.guard()),
        };
        (call, &mut self.scratch)
    }
}

/// Like `poll_fn`, which is not inlined.
struct Polled<F>(F);

impl<T, F: FnMut() -> Poll<T> + Unpin> Future for Polled<F> {
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        (self.0)()
    }
}

struct InRegion<'a> {
    caller: &'a Caller<'a>,
    block: &'a Block,
    words: &'a [RankWords],
}

impl Members for InRegion<'_> {
    #[inline(always)]
    fn words(&self) -> &[RankWords] {
        self.words
    }

    #[inline(always)]
    fn sleeper_fences(&self) -> bool {
        (self.caller.engine.fabric().features()).has(Features::SLEEPER_FENCES)
    }

    #[inline(always)]
    fn notify(&self, rank: usize) {
        self.caller.engine.notify(self.caller.comm.peer(rank));
    }

    #[inline(always)]
    fn wait(&self, rank: usize, look: impl Fn() -> Option<u64>) -> Result<u64> {
        self.caller.wait(rank, look)
    }

    fn linger(&self, is_done: impl Fn() -> bool) {
        (self.caller.engine).spin(LINGERING_POLLS, |_| is_done().then_some(()));
    }
}

/// Its methods that end in `now` are for a blocking call, or for a task that has awaited what they need.
pub struct Call<'a> {
    pub rank: usize,
    pub size: usize,
    members: InRegion<'a>,
    header: Header,
    protocol: &'a mut Protocol,
    stage: &'a Option<Block>,
    cells: (&'a Option<Block>, &'a mut bool),
    peer_stages: &'a [OnceCell<Block>],
    proximity: &'a mut Proximity,
    guard: Option<LaneGuard<'a>>,
}

impl<'a> Call<'a> {
    /// Leaves the lane in step.
    #[inline(always)]
    pub fn end(&mut self) {
        if let Some(guard) = self.guard.take() {
            guard.disarm();
        }
    }

    /// Every rank but this one.
    #[inline]
    pub fn others(&self) -> Ranks {
        Ranks {
            first: self.rank + 1,
            count: self.size - 1,
        }
    }

    /// Begins a step, which every rank does whether or not it has a part in it.
    #[inline]
    pub fn next_step(&mut self) -> u64 {
        self.protocol.step += 1;
        self.protocol.step
    }

    /// The cells for one exchange.
    #[inline]
    pub fn next_cells(&mut self) -> Result<Cells<'a>> {
        let (block, is_swapped) = &mut self.cells;
        **is_swapped ^= true;
        Ok(Cells {
            block: block.as_ref().ok_or(NO_ROOM)?,
            ranks: self.size,
            is_swapped: **is_swapped,
        })
    }

    /// The one step of a collective with no data. It waits for nobody, and posts only so that a
    /// rank which expects data finds out.
    pub async fn skip(&mut self) -> Result<()> {
        let step = self.next_step();
        self.open(step, 0).await?;
        self.post(step, Ranks::default());
        self.finish(step, []);
        (self.others().iter(self.size)).for_each(|rank| self.members.notify(rank));
        Ok(())
    }

    /// Room for this rank's post in `step`, of at most [`CHUNK`] bytes.
    #[inline(always)]
    pub fn open(&mut self, step: u64, len: usize) -> impl Future<Output = Result<BytesMut<'a>>> {
        Polled(
            #[inline(always)]
            move || {
                if self.members.caller.ticket.is_some() && !self.protocol.has_room(step, len) {
                    ready!(self.poll_room(step, len))?;
                }
                Poll::Ready(self.open_now(step, len))
            },
        )
    }

    #[inline(never)]
    fn poll_room(&mut self, step: u64, len: usize) -> Poll<Result<()>> {
        let members = &self.members;
        let mut late = || Some(self.protocol.late_reader(members, step, len)?.0);
        while let Some(reader) = late() {
            ready!((members.caller).poll(reader, || (late() != Some(reader)).then_some(())))?;
        }
        Poll::Ready(Ok(()))
    }

    #[inline(always)]
    pub fn open_now(&mut self, step: u64, len: usize) -> Result<BytesMut<'a>> {
        match (self.protocol.open(&self.members, step, len)?, self.stage) {
            (Place::Slot(word), _) => Ok(self.members.block.bytes(word * size_of::<u64>(), len)),
            (Place::Chunk(chunk), Some(stage)) if len <= CHUNK => {
                Ok(stage.bytes(chunk * CHUNK, len))
            }
            _ => Err(NO_ROOM),
        }
    }

    /// Packs `buffer`, from `position` on, into a part of what [`open`](Self::open) gave.
    #[inline(always)]
    pub fn fill(&mut self, room: BytesMut<'_>, buffer: &Buffer<'_>, position: usize) {
        let Some(bytes) = buffer.contiguous().filter(|_| room.len() > INLINE) else {
            return buffer.pack(position, room);
        };
        let (fabric, next) = (
            self.members.caller.engine.fabric(),
            if self.rank == 0 { 1 } else { 0 },
        );
        self.proximity.count_write(room.len());
        if self.proximity.is_due(fabric.platform()) {
            let read_line = || self.protocol.hear_from(self.members.words(), next);
            self.proximity.measure(fabric.platform(), read_line);
        }
        room.fill_for_peer(fabric, bytes.part(position, room.len()), *self.proximity);
    }

    /// Shows `readers` what was written since [`open`](Self::open).
    #[inline(always)]
    pub fn post(&mut self, step: u64, readers: Ranks) {
        #[cfg(test)]
        transfers::note(transfers::Event::Post { step });
        (self.protocol).post(&self.members, step, self.header, readers);
        // So a rank that runs ahead of its readers does not wait for each slot's line in turn.
        if let Some(later) = self.protocol.free_slot(step + WRITE_AHEAD) {
            (self.members.block).prefetch_to_write(later * size_of::<u64>());
        }
    }

    #[inline(always)]
    fn poll_post(&self, step: u64, peer: usize) -> Poll<Result<()>> {
        let (caller, words) = (self.members.caller, self.members.words());
        let look = move || Protocol::has_post(words, step, peer).then_some(());
        match caller.ticket.is_none() || look().is_some() {
            true => Poll::Ready(Ok(())),
            false => caller.poll(peer, look),
        }
    }

    /// Waits until `peers` have posted in `step`.
    #[inline(always)]
    pub fn await_posts(
        &mut self,
        step: u64,
        mut peers: impl Iterator<Item = usize> + Unpin,
    ) -> impl Future<Output = Result<()>> {
        let mut next = peers.next();
        Polled(
            #[inline(always)]
            move || {
                while let Some(peer) = next {
                    ready!(self.poll_post(step, peer))?;
                    self.place_of(step, peer)?;
                    next = peers.next();
                }
                Poll::Ready(Ok(()))
            },
        )
    }

    /// Waits for the `len` bytes that `peer` posts in `step`. They stay until this rank finishes it.
    #[inline(always)]
    pub fn read(
        &mut self,
        step: u64,
        peer: usize,
        len: usize,
    ) -> impl Future<Output = Result<Bytes<'a>>> {
        Polled(
            #[inline(always)]
            move || {
                ready!(self.poll_post(step, peer))?;
                Poll::Ready(self.read_now(step, peer, len))
            },
        )
    }

    /// Like [`read`](Self::read), for a post of unknown length: it gives all the post's room.
    #[inline(always)]
    pub fn read_all(&mut self, step: u64, peer: usize) -> impl Future<Output = Result<Bytes<'a>>> {
        Polled(
            #[inline(always)]
            move || {
                ready!(self.poll_post(step, peer))?;
                Poll::Ready(self.room_of(step, peer))
            },
        )
    }

    #[inline(always)]
    pub fn read_now(&mut self, step: u64, peer: usize, len: usize) -> Result<Bytes<'a>> {
        match self.room_of(step, peer)? {
            room if len <= room.len() => Ok(room.part(0, len)),
            _ => Err(OUTSIDE.with_peer(peer)),
        }
    }

    #[inline(always)]
    fn place_of(&mut self, step: u64, peer: usize) -> Result<Place> {
        #[cfg(test)]
        transfers::note(transfers::Event::Read { step, from: peer });
        let place = (self.protocol).read(&self.members, (step, self.header), peer)?;
        place.map_err(|theirs| self.mismatch(peer, theirs))
    }

    #[inline(always)]
    fn room_of(&mut self, step: u64, peer: usize) -> Result<Bytes<'a>> {
        match self.place_of(step, peer)? {
            Place::Slot(word) => Ok(*self.members.block.bytes(word * size_of::<u64>(), INLINE)),
            Place::Chunk(chunk) if chunk < CHUNKS => {
                let stage = self.peer_stages[peer].get();
                let stage = stage.map_or_else(|| self.map_stage(peer), Ok)?;
                Ok(*stage.bytes(chunk * CHUNK, CHUNK))
            }
            Place::Chunk(_) => Err(OUTSIDE.with_peer(peer)),
        }
    }

    /// Lets the `writers` that this rank has read in `step` use that room again.
    #[inline(always)]
    pub fn finish(&mut self, step: u64, writers: impl IntoIterator<Item = usize>) {
        (self.protocol).finish(&self.members, step, writers.into_iter());
    }

    #[cold]
    fn map_stage(&self, peer: usize) -> Result<&'a Block> {
        let Caller { engine, comm, .. } = *self.members.caller;
        let offset = Protocol::stage_of(self.members.words(), peer);
        let stage = Block::map(engine, comm.peer(peer), offset, STAGE_BYTES);
        let stage = stage.map_err(|error| error.with_peer(peer))?;
        Ok(self.peer_stages[peer].get_or_init(|| stage))
    }

    /// The error for a post of `peer` that is not the one that this rank wants.
    #[cold]
    fn mismatch(&mut self, peer: usize, theirs: Header) -> Error {
        if theirs.position != self.header.position {
            let cause = "the ranks disagree about this collective or an earlier one";
            return Error::new(ErrorClass::Other, cause).with_peer(peer);
        }
        let [ours, theirs] = [self.header.signature, theirs.signature].map(Signature);
        if ours == theirs {
            // No rank posts over what its readers still need.
            return ht_core::Error::Corrupt { peer }.into();
        }
        if ours.ends_alike(theirs, self.size) {
            self.end();
            self.finish(self.protocol.step, self.others().iter(self.size));
        }
        ours.disagreement(theirs).with_peer(peer)
    }
}
