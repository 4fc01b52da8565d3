//! Looking at a message before receiving it (MPI 5.0, section 3.8).

use super::{ReceiveBuffer, Source, Status, Tag};
use crate::buffer::RawBuffer;
use crate::engine::{Claimed, Engine, Received, Request};
use crate::group::Context;
use crate::group::Peer;
use crate::{Comm, Error, ErrorClass, Result};

/// A message that no other receive can get. Dropping it discards the message.
///
/// ```
/// # let mpi = ht_mpi::init()?;
/// let world = mpi.world();
/// assert!(world.try_matched_probe(0, 0)?.is_none());
/// world.send(0, 0, &[4u16, 5, 6])?;
///
/// let message = world.try_matched_probe(0, 0)?.unwrap();
/// let room = vec![0u16; message.status().count::<u16>().unwrap()];
/// let mut receive = world.start_receive_matched(message, room)?;
/// receive.wait()?;
/// assert_eq!(receive.into_buffer(), [4, 5, 6]);
/// # Ok::<(), ht_mpi::Error>(())
/// ```
#[must_use]
pub struct Matched<'c> {
    comm: &'c Comm<'c>,
    /// `None` for the null rank.
    message: Option<Claimed>,
    status: Status,
}

impl Matched<'_> {
    /// Its source, tag and size.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Receives it into `data`.
    pub fn receive(mut self, data: &mut (impl ReceiveBuffer + ?Sized)) -> Result<Status> {
        let comm = self.comm;
        comm.call("MPI_Mrecv", || {
            // SAFETY: the receive ends or is abandoned before this returns.
            let buffer = unsafe { data.to_receive() }?;
            let start = |message| comm.engine().receive_claimed(message, buffer);
            comm.wait_for(self.message.take().map_or(Request::ENDED, start))
        })
    }

    pub(super) fn take_for(mut self, comm: &Comm<'_>) -> Result<Option<Claimed>> {
        if !self.comm.raw().is(comm.raw()) {
            return Err(Error::new(
                ErrorClass::Comm,
                "the message was matched on another communicator",
            ));
        }
        Ok(self.message.take())
    }
}

impl Drop for Matched<'_> {
    fn drop(&mut self) {
        if let Some(message) = self.message.take() {
            let engine = self.comm.engine();
            engine.detach(engine.receive_claimed(message, RawBuffer::EMPTY));
        }
    }
}

type Look<T> = fn(&Engine, Option<Peer>, Context, Option<u32>) -> Result<Option<T>>;

impl Comm<'_> {
    /// Waits for a message, and describes it without receiving it.
    pub fn probe(&self, from: impl Into<Source>, tag: impl Into<Tag>) -> Result<Status> {
        let found = self.call("MPI_Probe", || {
            self.await_look(from.into(), tag.into(), Engine::probe)
        })?;
        Ok(Status::new(self.raw(), found.unwrap_or(Received::NOTHING)))
    }

    /// Describes a message if one has come.
    pub fn try_probe(
        &self,
        from: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Option<Status>> {
        let found = self.call("MPI_Iprobe", || {
            self.look_once(from.into(), tag.into(), Engine::probe)
        })?;
        Ok(found.map(|found| Status::new(self.raw(), found.unwrap_or(Received::NOTHING))))
    }

    /// Waits for a message, and takes it out of reach of other receives.
    pub fn matched_probe(
        &self,
        from: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Matched<'_>> {
        let found = self.call("MPI_Mprobe", || {
            self.await_look(from.into(), tag.into(), Engine::claim)
        })?;
        Ok(self.matched(found))
    }

    /// Takes a message out of reach of other receives, if one has come.
    pub fn try_matched_probe(
        &self,
        from: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<Option<Matched<'_>>> {
        let found = self.call("MPI_Improbe", || {
            self.look_once(from.into(), tag.into(), Engine::claim)
        })?;
        Ok(found.map(|found| self.matched(found)))
    }

    fn matched(&self, found: Option<(Claimed, Received)>) -> Matched<'_> {
        let (message, received) = found.unzip();
        Matched {
            comm: self,
            message,
            status: Status::new(self.raw(), received.unwrap_or(Received::NOTHING)),
        }
    }

    /// `None` for the null rank.
    fn await_look<T>(&self, from: Source, tag: Tag, look: Look<T>) -> Result<Option<T>> {
        let Some((peer, tag)) = from.resolve(self.raw(), tag)? else {
            return Ok(None);
        };
        let engine = self.engine();
        engine
            .wait_near(peer, || {
                look(engine, peer, self.raw().context(), tag).transpose()
            })?
            .map(Some)
    }

    /// `Some(None)` for the null rank.
    fn look_once<T>(&self, from: Source, tag: Tag, look: Look<T>) -> Result<Option<Option<T>>> {
        let Some((peer, tag)) = from.resolve(self.raw(), tag)? else {
            return Ok(Some(None));
        };
        self.engine().progress();
        Ok(look(self.engine(), peer, self.raw().context(), tag)?.map(Some))
    }
}
