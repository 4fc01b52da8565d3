//! The transfers.
//!
//! A send, a receive or a reduction is one ordinary operation on its whole range, so the other ranks
//! need know nothing of the bridge. Only puts and gets, which no rank matches, go in pieces.

use std::future::poll_fn;
use std::ops::Range;
use std::ptr::NonNull;
use std::task::Poll;

use ht_mpi::internal::collective::{AllReduce, Reservation, start_borrowing};
use ht_mpi::internal::raw::{self, Engine, Mode, Received, RequestId};
use ht_mpi::internal::{ops, parts_of};
use ht_mpi::{Destination, Source};
use ht_mpi::{Element, ErrorClass, MAX_TAG, Operation, Target};
use opencl3::event::Event;
use opencl3::memory::Buffer;

use crate::pipe::{Pipe, Use};
use crate::worker::Lane;
use crate::{Result, Scope};

/// # Safety
/// `piece` stays valid until the operation that gets it has ended or is abandoned.
unsafe fn lend<T: Element>(piece: NonNull<[T]>) -> ht_mpi::Result<raw::BufferMut<'static>> {
    // SAFETY: `piece` outlasts the operation, and any bytes are a `T`.
    unsafe { raw::BufferMut::new(piece.as_ptr().cast(), piece.len(), T::DATATYPE) }
}

/// As [`Engine::transfer`], but a message that is too long is no error.
async fn arrival(engine: &Engine, request: RequestId) -> ht_mpi::Result<Received> {
    struct Posted<'e>(&'e Engine, RequestId);

    impl Drop for Posted<'_> {
        fn drop(&mut self) {
            (self.0).abandon(std::mem::replace(&mut self.1, RequestId::ENDED));
        }
    }

    let mut posted = Posted(engine, request);
    poll_fn(|_| match engine.is_done(&posted.1) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
    engine.finish_lenient(std::mem::replace(&mut posted.1, RequestId::ENDED))
}

impl<'env> Scope<'env> {
    fn check_address(&self, rank: Option<usize>, tag: u32) -> ht_mpi::Result<()> {
        match rank {
            _ if tag > MAX_TAG => Err(ht_mpi::Error::argument(ErrorClass::Tag, "tag", tag)),
            Some(rank) if rank >= self.bridge.comm.size() => {
                Err(ht_mpi::Error::argument(ErrorClass::Rank, "rank", rank))
            }
            _ => Ok(()),
        }
    }

    /// Sends a range of `buffer` to a rank, or to `None`, the null rank. Sends with one rank and
    /// tag go in the order of their calls.
    ///
    /// # Safety
    /// See [`Scope`]; this reads the buffer.
    #[doc(alias = "MPI_Send")]
    pub unsafe fn send<T: Element>(
        &self,
        to: impl Into<Option<usize>>,
        tag: u32,
        buffer: &'env Buffer<T>,
        range: Range<usize>,
        after: &[&Event],
    ) -> Result<Event> {
        let (to, (engine, comm)) = (to.into(), parts_of(&self.bridge.comm));
        self.enqueue("Scope::send", after, || {
            self.check_address(to, tag)?;
            let mut pipe = Pipe::new(self.bridge, buffer, range, Use::Read)?.whole();
            let transfer = async move {
                let Some(to) = to else { return Ok(()) };
                // SAFETY: the send ends, or is abandoned, before the pipe goes.
                let data = unsafe { lend(pipe.take(0).await?) }?;
                let request = ops::start_send(
                    engine,
                    Destination::from(to).resolve(comm, tag)?,
                    data.into(),
                    Mode::Standard,
                )?;
                engine.transfer(request).await?;
                pipe.close().await
            };
            Ok((to.map(|to| Lane::Send(to, tag)), transfer))
        })
    }

    /// Receives into a range of `buffer` from a rank, or from `None`, the null rank. Receives with
    /// one rank and tag go in the order of their calls.
    ///
    /// A shorter message leaves the rest of the range as it is. A longer one fills it, and is an
    /// error of class `Truncate`.
    ///
    /// # Safety
    /// See [`Scope`]; this writes the buffer.
    #[doc(alias = "MPI_Recv")]
    pub unsafe fn receive<T: Element>(
        &self,
        from: impl Into<Option<usize>>,
        tag: u32,
        buffer: &'env Buffer<T>,
        range: Range<usize>,
        after: &[&Event],
    ) -> Result<Event> {
        let (from, (engine, comm)) = (from.into(), parts_of(&self.bridge.comm));
        self.enqueue("Scope::receive", after, || {
            self.check_address(from, tag)?;
            let mut pipe = Pipe::new(self.bridge, buffer, range, Use::Write)?.whole();
            let transfer = async move {
                let Some(from) = from else { return Ok(()) };
                // SAFETY: the receive ends, or is abandoned, before the pipe goes.
                let room = unsafe { lend(pipe.take(0).await?) }?;
                let request = ops::start_receive(
                    engine,
                    Source::from(from).resolve(comm, tag.into())?,
                    room,
                )?;
                let received = arrival(engine, request).await?;
                let (size, sent, kept) =
                    (T::DATATYPE.size(), received.sent_length, received.length);
                pipe.give_back(0, kept / size)?;
                pipe.close().await?;
                let class = match kept {
                    _ if kept < sent => ErrorClass::Truncate,
                    _ if kept % size != 0 => ErrorClass::Type,
                    _ => return Ok(()),
                };
                let error = ht_mpi::Error::argument(class, "bytes in the message", sent);
                Err(error.with_peer(from).into())
            };
            Ok((from.map(|from| Lane::Receive(from, tag)), transfer))
        })
    }

    /// Combines a range of `buffer` with those of all other ranks, in place. It is a nonblocking
    /// all-reduce, which takes its place among the communicator's collectives now.
    ///
    /// # Safety
    /// See [`Scope`]; this writes the buffer.
    #[doc(alias = "MPI_Allreduce")]
    pub unsafe fn all_reduce<T: Element>(
        &self,
        buffer: &'env Buffer<T>,
        range: Range<usize>,
        op: impl Operation<T> + Send + 'env,
        after: &[&Event],
    ) -> Result<Event> {
        let (engine, comm) = parts_of(&self.bridge.comm);
        self.enqueue("Scope::all_reduce", after, || {
            let mut pipe = Pipe::new(self.bridge, buffer, range, Use::Update)?.whole();
            // As for a persistent collective, its place is fixed now, and it starts later.
            let turn = Reservation::next(engine, comm);
            let transfer = async move {
                let data = pipe.take(0).await?;
                // SAFETY: the collective ends before the pipe or the operation goes, since
                // abandoning one waits for it.
                let request = unsafe {
                    let plan = AllReduce::in_place(lend(data)?, op.reduction());
                    start_borrowing((engine, comm), turn, plan)
                }?;
                engine.transfer(request).await?;
                pipe.give_back(0, data.len())?;
                pipe.close().await
            };
            Ok((None, transfer))
        })
    }

    /// Writes a range of `buffer` to `target` at `offset`. When its event is complete, the data is
    /// there. The epoch lasts longer than the scope.
    ///
    /// # Safety
    /// See [`Scope`]; this reads the buffer. The window is one of the bridge's own rank, and the
    /// range is not the memory that it goes to.
    #[doc(alias = "MPI_Put")]
    pub unsafe fn put<'kept: 'env, T: Element>(
        &self,
        (target, offset): (Target<'env, 'kept, T>, usize),
        buffer: &'env Buffer<T>,
        range: Range<usize>,
        after: &[&Event],
    ) -> Result<Event> {
        self.enqueue("Scope::put", after, || {
            let mut pipe = Pipe::new(self.bridge, buffer, range, Use::Read)?;
            let transfer = async move {
                for index in 0..pipe.len().div_ceil(pipe.piece) {
                    // SAFETY: the piece holds elements until the next is taken.
                    let piece = unsafe { pipe.take(index).await?.as_ref() };
                    target.put(piece, offset.saturating_add(index * pipe.piece))?;
                }
                target.flush()?;
                pipe.close().await
            };
            Ok((None, transfer))
        })
    }

    /// Fills a range of `buffer` from `target` at `offset`. The epoch lasts longer than the scope.
    ///
    /// # Safety
    /// See [`Scope`]; this writes the buffer. The window is one of the bridge's own rank, and the
    /// range is not the memory that it comes from.
    #[doc(alias = "MPI_Get")]
    pub unsafe fn get<'kept: 'env, T: Element>(
        &self,
        (target, offset): (Target<'env, 'kept, T>, usize),
        buffer: &'env Buffer<T>,
        range: Range<usize>,
        after: &[&Event],
    ) -> Result<Event> {
        self.enqueue("Scope::get", after, || {
            let mut pipe = Pipe::new(self.bridge, buffer, range, Use::Write)?;
            let transfer = async move {
                for index in 0..pipe.len().div_ceil(pipe.piece) {
                    // SAFETY: the piece is this transfer's alone until the next is taken.
                    let piece = unsafe { pipe.take(index).await?.as_mut() };
                    target.read(piece, offset.saturating_add(index * pipe.piece))?;
                    pipe.give_back(index, piece.len())?;
                }
                pipe.close().await
            };
            Ok((None, transfer))
        })
    }
}
