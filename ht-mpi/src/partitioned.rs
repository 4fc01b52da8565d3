//! Partitioned communication (MPI 5.0, chapter 4), for the C binding.
//!
//! The two sides are paired by a greeting, sent and received as each is made. It names a context
//! of their own, in which each of the sender's partitions is a message tagged with its number.

use core::mem::{ManuallyDrop, replace};
use core::task::Poll;

use ht_core::internal::{Boxed, List, Shared};
use portable_atomic::{AtomicUsize, Ordering};

use crate::buffer::RawBuffer;
use crate::datatype::Datatype;
use crate::engine::{Engine, Mode, Request};
use crate::group::Context;
use crate::group::Peer;
use crate::{Error, ErrorClass, MAX_TAG, Result};

/// A buffer in equal parts.
pub struct Partitions {
    base: *const u8,
    len: usize,
    count: usize,
    datatype: Datatype,
}

impl Partitions {
    /// `len` parts of `count` elements each.
    ///
    /// # Safety
    /// The memory is lent as for [`RawBuffer::new`] whenever the operation is active.
    pub unsafe fn new(
        base: *const u8,
        len: usize,
        count: usize,
        datatype: &Datatype,
    ) -> Result<Self> {
        datatype.bytes(count.saturating_mul(len))?;
        let datatype = datatype.clone();
        Ok(Self {
            base,
            len,
            count,
            datatype,
        })
    }

    /// The packed size of the whole.
    pub fn bytes(&self) -> usize {
        self.len * self.count * self.datatype.size()
    }

    fn check(&self, partition: usize) -> Result<()> {
        match partition < self.len {
            true => Ok(()),
            false => Err(Error::argument(ErrorClass::Arg, "partition", partition)),
        }
    }

    /// Piece `index` of pieces of `count` elements, which the callers keep within the whole.
    fn piece(&self, index: usize, count: usize) -> Result<RawBuffer> {
        let start = self
            .base
            .wrapping_offset((index * count) as isize * self.datatype.extent());
        // SAFETY: it is part of what `new` was lent.
        unsafe { RawBuffer::new(start, count, &self.datatype) }
    }
}

/// The pair's context, the sender's number of partitions, and the bytes in each.
type Words = [[u8; 8]; 3];

struct Greeting<'e> {
    engine: &'e Engine,
    words: ManuallyDrop<Boxed<Words>>,
    request: Request,
}

impl<'e> Greeting<'e> {
    fn new(
        engine: &'e Engine,
        words: [u64; 3],
        start: impl FnOnce(RawBuffer) -> Result<Request>,
    ) -> Result<Self> {
        let words = Boxed::new(engine.store(), words.map(u64::to_le_bytes))?;
        // SAFETY: the words are not read or freed until the request is done.
        let request = start(unsafe {
            RawBuffer::bytes(Boxed::as_ptr(&words).as_ptr().cast(), size_of::<Words>())
        })?;
        let words = ManuallyDrop::new(words);
        Ok(Self {
            engine,
            words,
            request,
        })
    }

    async fn heard(&self) -> Result<[u64; 3]> {
        let outcome = || self.engine.outcome(&self.request);
        core::future::poll_fn(|_| outcome().map_or(Poll::Pending, Poll::Ready)).await?;
        Ok(self.words.map(u64::from_le_bytes))
    }
}

impl Drop for Greeting<'_> {
    /// One that is still under way must go on, or later ones would be paired wrongly. Its 24
    /// bytes are then never freed.
    fn drop(&mut self) {
        if self.engine.is_done(&self.request) {
            // SAFETY: nothing uses the words now.
            unsafe { ManuallyDrop::drop(&mut self.words) };
        }
        self.engine
            .detach(replace(&mut self.request, Request::ENDED));
    }
}

/// The sending side.
pub struct Sender<'e> {
    greeting: Greeting<'e>,
    peer: Option<Peer>,
    context: Context,
    data: Partitions,
    /// For each partition that is ready.
    sends: List<Option<Request>>,
    /// While it is active: how many partitions, from the first, are known to have gone.
    gone: Option<usize>,
}

impl<'e> Sender<'e> {
    /// An inactive sender to the world rank `peer`, or to nobody. `context` is the communicator's.
    pub fn new(
        engine: &'e Engine,
        peer: Option<Peer>,
        context: Context,
        tag: u32,
        data: Partitions,
    ) -> Result<Self> {
        let sends = List::collect(engine.store(), (0..data.len).map(|_| None))?;
        let own = engine.new_context();
        let words = [
            own.bits(),
            data.len as u64,
            (data.count * data.datatype.size()) as u64,
        ];
        let greeting = Greeting::new(engine, words, |words| match peer {
            Some(peer) => engine.isend(
                peer,
                context.channel(Context::PARTITIONED),
                tag,
                words,
                Mode::Standard,
            ),
            None => Ok(Request::ENDED),
        })?;
        Ok(Self {
            greeting,
            peer,
            context: own,
            data,
            sends,
            gone: None,
        })
    }

    /// Begins a round, in which no partition is ready yet.
    pub fn start(&mut self) {
        self.gone = Some(0);
    }

    /// Whether a round has been started and not finished.
    pub fn is_active(&self) -> bool {
        self.gone.is_some()
    }

    /// Starts to send one partition.
    pub fn ready(&mut self, partition: usize) -> Result<()> {
        self.data.check(partition)?;
        if !self.is_active() {
            return Err(Error::new(
                ErrorClass::Request,
                "the request has not been started",
            ));
        }
        if self.sends[partition].is_some() {
            return Err(Error::argument(
                ErrorClass::Arg,
                "ready already: partition",
                partition,
            ));
        }
        let (engine, piece) = (
            self.greeting.engine,
            self.data.piece(partition, self.data.count)?,
        );
        self.sends[partition] = Some(match self.peer {
            Some(peer) => {
                engine.isend(peer, self.context, partition as u32, piece, Mode::Standard)?
            }
            None => Request::ENDED,
        });
        // Another thread may be waiting for the whole.
        engine.wake();
        Ok(())
    }

    /// Whether every partition of this round has gone.
    pub fn is_done(&mut self) -> bool {
        let has_gone = |send: &&Option<Request>| {
            send.as_ref()
                .is_some_and(|send| self.greeting.engine.is_done(send))
        };
        let Some(gone) = &mut self.gone else {
            return true;
        };
        *gone += self.sends[*gone..].iter().take_while(has_gone).count();
        *gone == self.sends.len()
    }

    /// Ends the round. Partitions that are still on their way go on by themselves.
    pub fn finish(&mut self) -> Result<()> {
        let (engine, mut result) = (self.greeting.engine, Ok(()));
        for send in self.sends.iter_mut().filter_map(Option::take) {
            result = result.and(engine.outcome(&send).transpose().map(drop));
            engine.detach(send);
        }
        self.gone = None;
        result
    }
}

/// The receiving side.
pub struct Receiver<'e>(Shared<Incoming<'e>>);

struct Incoming<'e> {
    greeting: Greeting<'e>,
    peer: Option<Peer>,
    room: Partitions,
    /// The bytes of this round, from the start, that are in the buffer.
    arrived: AtomicUsize,
}

impl<'e> Receiver<'e> {
    /// An inactive receiver from the world rank `peer`, or from nobody.
    pub fn new(
        engine: &'e Engine,
        peer: Option<Peer>,
        context: Context,
        tag: u32,
        room: Partitions,
    ) -> Result<Self> {
        let greeting = Greeting::new(engine, [0; 3], |words| match peer {
            Some(_) => engine.irecv(
                peer,
                context.channel(Context::PARTITIONED),
                Some(tag),
                words,
            ),
            None => Ok(Request::ENDED),
        })?;
        let arrived = AtomicUsize::new(0);
        Ok(Self(Shared::new(
            engine.store(),
            Incoming {
                greeting,
                peer,
                room,
                arrived,
            },
        )?))
    }

    /// Starts a round. The one before must have ended.
    pub fn start(&self) -> Result<Request> {
        if self.0.peer.is_none() {
            return Ok(Request::ENDED);
        }
        self.0.arrived.store(0, Ordering::Relaxed);
        let incoming = self.0.clone();
        // SAFETY: the task borrows only the engine, and shares only what is atomic or constant.
        unsafe {
            self.0
                .greeting
                .engine
                .spawn(async move { incoming.receive().await })
        }
    }

    /// Whether this partition, and all before it, are in the buffer. Empty ones never are.
    pub fn has_arrived(&self, partition: usize) -> Result<bool> {
        let room = &self.0.room;
        room.check(partition)?;
        let end = (partition + 1) * room.count * room.datatype.size();
        // Acquire pairs with the release in `receive`.
        Ok(self.0.arrived.load(Ordering::Acquire) >= end.max(1))
    }
}

impl Incoming<'_> {
    async fn receive(&self) -> Result<()> {
        let (engine, room) = (self.greeting.engine, &self.room);
        let [context, pieces, bytes] = self.greeting.heard().await?;
        if pieces > MAX_TAG.into() {
            return Err(Error::argument(
                ErrorClass::Count,
                "the sender's partitions",
                pieces,
            ));
        }
        let total = usize::try_from(pieces.saturating_mul(bytes)).unwrap_or(usize::MAX);
        let (pieces, bytes) = (pieces as usize, bytes as usize);

        // Pieces that cut elements, or do not fit, are gathered apart first.
        let element = room.datatype.size().max(1);
        let direct = total == room.bytes() && bytes.is_multiple_of(element);
        let staging = List::<u8>::with_capacity(engine.store(), if direct { 0 } else { total })?;
        let mut transfers = List::with_capacity(engine.store(), pieces)?;
        for index in 0..pieces {
            let piece = match direct {
                true => room.piece(index, bytes / element)?,
                // SAFETY: the staging area has room for every piece, and outlives the transfers.
                false => unsafe { RawBuffer::bytes(staging.start().add(index * bytes), bytes) },
            };
            let request = engine.irecv(
                self.peer,
                Context::from_bits(context),
                Some(index as u32),
                piece,
            )?;
            transfers.push(engine.transfer(request))?;
        }
        for (index, transfer) in transfers.iter_mut().enumerate() {
            transfer.await?;
            if direct {
                self.arrived.store((index + 1) * bytes, Ordering::Release);
            }
        }
        if total != room.bytes() {
            let class = if total > room.bytes() {
                ErrorClass::Truncate
            } else {
                ErrorClass::Count
            };
            return Err(Error::argument(
                class,
                "the two sides differ in size: bytes sent",
                total,
            ));
        }
        if !direct {
            let whole = room.piece(0, room.len * room.count)?;
            // SAFETY: the staging area holds as many bytes as the buffer takes.
            unsafe { ht_core::internal::Buffer::unpack(&whole, 0, staging.start(), total) };
        }
        Ok(())
    }
}
