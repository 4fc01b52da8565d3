//! The buffers of buffered sends: the process's, sessions' and communicators' (MPI 5.0, 3.6).

use ht_core::internal::{List, Map, Store};

use super::p2p::address::Address;
use super::request::{Origin, Plan, Request};
use crate::buffer::{Buffer, BytesMut};
use crate::buffered::AttachedBuffer;
use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};
use crate::os::Mutex;
use crate::{Error, ErrorClass, Result};

/// What a buffer is attached to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BufferOwner {
    /// A communicator's context, or [`NO_COMM`].
    context: u64,
    /// The id of the session, which is 0 for the world model.
    pub(super) session: u64,
}

const NO_COMM: u64 = u64::MAX;

impl BufferOwner {
    /// The owner of the buffer of `MPI_Buffer_attach`.
    pub const PROCESS: Self = Self::session(0);

    pub(super) const fn session(session: u64) -> Self {
        let context = NO_COMM;
        Self { context, session }
    }

    /// A communicator of this session, or of the world model if this is the process.
    #[must_use]
    pub fn comm(self, comm: &Communicator) -> Self {
        let context = comm.context().bits();
        Self { context, ..self }
    }

    fn key(self) -> [u8; 16] {
        bytemuck::cast([self.context, self.session])
    }
}

/// All the buffers that a rank has attached.
pub struct SendBuffers(Mutex<Map<[u8; 16], (BufferOwner, AttachedBuffer)>>);

impl SendBuffers {
    pub(super) const fn new(store: Store) -> Self {
        Self(Mutex::new(Map::new(store)))
    }

    fn with<R>(
        &self,
        owner: BufferOwner,
        body: impl FnOnce(&mut AttachedBuffer) -> R,
    ) -> Option<R> {
        Some(body(&mut self.0.lock().get_mut(&owner.key())?.1))
    }

    pub(super) fn attach(&self, owner: BufferOwner, buffer: AttachedBuffer) -> Result<()> {
        let mut all = self.0.lock();
        if all.get(&owner.key()).is_some() {
            let cause = "a buffer is attached already";
            return Err(Error::new(ErrorClass::Buffer, cause));
        }
        Ok(all.insert(owner.key(), (owner, buffer))?)
    }

    /// `MPI_Bsend`: copies the message into the buffer of `comm`, or else its session's, or else
    /// the process's.
    pub fn send(
        &self,
        engine: &Engine,
        comm: BufferOwner,
        to: Address,
        data: &Buffer<'_>,
    ) -> Result<()> {
        let Some(to) = to.get() else {
            return Ok(());
        };
        engine.progress();
        let session = BufferOwner::session(comm.session);
        let owners = [comm, session, BufferOwner::PROCESS];
        let send = |owner| self.with(owner, |buffer| buffer.send(engine, to, data));
        (owners.into_iter().find_map(send))
            .ok_or(Error::new(ErrorClass::Buffer, "no buffer is attached"))?
    }

    /// `MPI_Bsend_init`.
    pub fn send_init(
        &'static self,
        engine: &Engine,
        comm: BufferOwner,
        to: Address,
        data: Buffer<'static>,
    ) -> Result<Request> {
        Request::persistent(engine, Origin::NONE, move |engine| {
            self.send(engine, comm, to, &data)
                .map(|()| RequestId::ENDED)
        })
    }

    fn mark(&self, owner: BufferOwner) -> u64 {
        self.with(owner, |buffer| buffer.mark()).unwrap_or(0)
    }

    fn has_sent(&self, engine: &Engine, owner: BufferOwner, mark: u64) -> bool {
        (self.with(owner, |buffer| buffer.has_sent(engine, mark))).unwrap_or(true)
    }

    /// `MPI_Buffer_flush`.
    pub fn flush(&self, engine: &Engine, owner: BufferOwner) -> Result<()> {
        let mark = self.mark(owner);
        engine.wait_until(|| self.has_sent(engine, owner, mark).then_some(()))?;
        (self.with(owner, |buffer| buffer.reclaim(engine))).unwrap_or(Ok(()))
    }

    /// `MPI_Buffer_iflush`.
    pub fn iflush(&'static self, engine: &Engine, owner: BufferOwner) -> Result<Request> {
        Request::of_plan(engine, Flush(self, owner, self.mark(owner)))
    }

    /// `MPI_Buffer_detach`: what was attached, if anything. `Some(None)` is an automatic buffer.
    pub fn detach(
        &self,
        engine: &Engine,
        owner: BufferOwner,
    ) -> Result<Option<Option<BytesMut<'static>>>> {
        self.flush(engine, owner)?;
        Ok((self.0.lock().remove(&owner.key())).map(|(_, buffer)| buffer.memory()))
    }

    /// Detaches the buffers that end with the session of `scope`, or with the world model. The
    /// process's ends with the last of them, though `MPI_Finalize` always empties it.
    pub(super) fn end_scope(
        &self,
        engine: &Engine,
        scope: BufferOwner,
        is_last: bool,
    ) -> Result<()> {
        let owners = List::collect(engine.store(), self.0.lock().iter().map(|(_, it)| it.0))?;
        for &owner in owners.iter() {
            let is_inside = owner.session == scope.session;
            match owner {
                BufferOwner::PROCESS if is_last => _ = self.detach(engine, owner)?,
                BufferOwner::PROCESS if is_inside => self.flush(engine, owner)?,
                _ if is_inside => _ = self.detach(engine, owner)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// The wait for the messages that were in a buffer at one mark.
struct Flush(&'static SendBuffers, BufferOwner, u64);

impl Plan for Flush {
    fn has_ended(&self, engine: &Engine) -> bool {
        self.0.has_sent(engine, self.1, self.2)
    }
}
