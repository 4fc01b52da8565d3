//! Calls that return when their buffers are free.

use super::{Destination, ReceiveBuffer, SendBuffer, Source, Status, Tag};
use crate::buffer::RawBuffer;
use crate::engine::{Mode, Received, Request};
use crate::{Comm, Result};
use ht_core::internal::List;

impl Comm<'_> {
    #[inline(always)]
    pub(crate) fn call<T>(
        &self,
        name: &'static str,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.engine().call(name, body)
    }

    #[inline(always)]
    pub(super) fn wait_for(&self, request: Request) -> Result<Status> {
        Ok(Status::new(self.raw(), self.engine().wait(request)?))
    }

    #[inline(always)]
    fn send_in_mode(&self, to: Destination, tag: u32, buffer: RawBuffer, mode: Mode) -> Result<()> {
        self.engine()
            .wait(
                self.engine()
                    .start_send(self.raw(), to, tag, buffer, mode)?,
            )
            .map(drop)
    }

    /// Sends `data`. It may return before the receive is posted, but a program must not rely on that.
    ///
    /// This is also the ready send: knowing that the receive is posted would not make it faster.
    ///
    /// ```
    /// # ht_mpi::run_threads(2, |mpi| {
    /// let world = mpi.world();
    /// if world.rank() == 0 {
    ///     world.send(1, 7, &[1.5f64, 2.5])?;
    /// } else {
    ///     let mut values = [0.0f64; 4];
    ///     let status = world.receive(ht_mpi::Any, 7, &mut values)?;
    ///     assert_eq!((status.source(), status.count::<f64>()), (Some(0), Some(2)));
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[inline]
    pub fn send(
        &self,
        to: impl Into<Destination>,
        tag: u32,
        data: &(impl SendBuffer + ?Sized),
    ) -> Result<()> {
        self.call("MPI_Send", || {
            // SAFETY: the send ends or is abandoned before this returns.
            let buffer = unsafe { data.to_send() }?;
            self.send_in_mode(to.into(), tag, buffer, Mode::Awaited)
        })
    }

    /// Sends `data`, and returns only once a receive has matched it.
    pub fn send_synchronous(
        &self,
        to: impl Into<Destination>,
        tag: u32,
        data: &(impl SendBuffer + ?Sized),
    ) -> Result<()> {
        self.call("MPI_Ssend", || {
            // SAFETY: the send ends or is abandoned before this returns.
            let buffer = unsafe { data.to_send() }?;
            self.send_in_mode(to.into(), tag, buffer, Mode::Synchronous)
        })
    }

    /// Sends a copy of `data`, and never waits. The copy lies in the rank's storage until it has
    /// gone, which finalizing waits for.
    pub fn send_buffered(
        &self,
        to: impl Into<Destination>,
        tag: u32,
        data: &(impl SendBuffer + ?Sized),
    ) -> Result<()> {
        self.call("MPI_Bsend", || {
            // SAFETY: the buffer is only read here.
            let buffer = unsafe { data.to_send() }?;
            self.send_copy(to.into(), tag, &buffer)
        })
    }

    pub(super) fn send_copy(&self, to: Destination, tag: u32, buffer: &RawBuffer) -> Result<()> {
        let (engine, context) = (self.engine(), self.raw().context());
        if let Some(peer) = to.resolve(self.raw(), tag)? {
            engine.detach(crate::buffered::send_copy(
                engine, peer, context, tag, buffer,
            )?);
        }
        Ok(())
    }

    /// The packed bytes of `buffer`, in a list's spare room, and their number.
    fn copy_of(&self, buffer: &RawBuffer) -> Result<(List<u8>, usize)> {
        let copy = List::with_capacity(self.engine().store(), buffer.len())?;
        // SAFETY: the list has that much room.
        unsafe { buffer.pack_into(copy.start()) };
        Ok((copy, buffer.len()))
    }

    /// Receives into `data`. A longer message fills it and gives an error of class `Truncate`;
    /// the communicator stays usable.
    #[inline]
    pub fn receive(
        &self,
        from: impl Into<Source>,
        tag: impl Into<Tag>,
        data: &mut (impl ReceiveBuffer + ?Sized),
    ) -> Result<Status> {
        self.call("MPI_Recv", || {
            // SAFETY: the receive ends or is abandoned before this returns.
            let buffer = unsafe { data.to_receive() }?;
            let (engine, comm) = (self.engine(), self.raw());
            let Some((peer, tag)) = from.into().resolve(comm, tag.into())? else {
                return Ok(Status::new(comm, Received::NOTHING));
            };
            match engine.receive_now(peer, comm.context(), tag, &buffer) {
                Some(received) => Ok(Status::new(comm, received)),
                None => self.wait_for(engine.irecv(peer, comm.context(), tag, buffer)?),
            }
        })
    }

    /// Sends and receives at once, so that a ring of ranks cannot deadlock.
    pub fn send_receive(
        &self,
        (to, send_tag, outgoing): (impl Into<Destination>, u32, &(impl SendBuffer + ?Sized)),
        (from, tag, incoming): (
            impl Into<Source>,
            impl Into<Tag>,
            &mut (impl ReceiveBuffer + ?Sized),
        ),
    ) -> Result<Status> {
        self.call("MPI_Sendrecv", || {
            // SAFETY: both end or are abandoned before `exchange` returns.
            let (outgoing, incoming) = unsafe { (outgoing.to_send()?, incoming.to_receive()?) };
            self.exchange(
                (to.into(), send_tag, outgoing),
                (from.into(), tag.into(), incoming),
            )
        })
    }

    /// Sends `data`, and receives into the same memory.
    pub fn send_receive_replace(
        &self,
        (to, send_tag): (impl Into<Destination>, u32),
        (from, tag): (impl Into<Source>, impl Into<Tag>),
        data: &mut (impl ReceiveBuffer + ?Sized),
    ) -> Result<Status> {
        self.call("MPI_Sendrecv_replace", || {
            // SAFETY: both end or are abandoned before `exchange` returns.
            let incoming = unsafe { data.to_receive() }?;
            let (copy, length) = self.copy_of(&incoming)?;
            // SAFETY: as above.
            let outgoing = unsafe { RawBuffer::bytes(copy.start(), length) };
            self.exchange(
                (to.into(), send_tag, outgoing),
                (from.into(), tag.into(), incoming),
            )
        })
    }

    fn exchange(
        &self,
        (to, send_tag, outgoing): (Destination, u32, RawBuffer),
        (from, tag, incoming): (Source, Tag, RawBuffer),
    ) -> Result<Status> {
        let engine = self.engine();
        to.resolve(self.raw(), send_tag)?;
        // Posted first, so that a reset which the send finds fails both.
        let receive = engine.start_receive(self.raw(), from, tag, incoming)?;
        match self.send_in_mode(to, send_tag, outgoing, Mode::Awaited) {
            Ok(()) => self.wait_for(receive),
            Err(error) => {
                engine.abandon(receive);
                Err(error)
            }
        }
    }
}
