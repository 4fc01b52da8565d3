//! Probes, and receiving what a matching probe took (MPI 5.0, section 3.8).

use ht_mpi::internal::raw::{self, Claimed, Received};

use super::{Wanted, await_receive};
use crate::buffer::buffer;
use crate::prelude::*;
use crate::request::{Origin, hand_out_receive};
use crate::runtime::engine;

pub struct Message {
    /// Absent for a message from `MPI_PROC_NULL`.
    claimed: Option<Claimed>,
    source: i32,
    comm: Held,
}

impl Message {
    pub fn owner(&self) -> usize {
        self.comm.number()
    }
}

const NO_PROC: Message = Message {
    claimed: None,
    source: MPI_PROC_NULL,
    comm: Held::SELF,
};

handle!(MPI_Message => Message, Kind::Message, MPI_MESSAGE_NULL, ErrorClass::Request, |handle| {
    static MESSAGE: Message = NO_PROC;
    (handle == MPI_MESSAGE_NO_PROC).then_some(&MESSAGE)
});

/// Looks once if there is a `flag` to set, and otherwise waits. Takes the message if there is a
/// place for its handle.
fn probe(
    source: i32,
    tag: i32,
    handle: MPI_Comm,
    flag: Option<Out<i32>>,
    message: Option<Out<MPI_Message>>,
    status: StatusOut,
) -> Result<()> {
    let comm = handle.object("comm")?;
    let (wanted, origin) = (
        Wanted::new(comm, source, tag)?,
        Origin::new(source, handle, comm),
    );
    let look = || -> Result<_> {
        let Some(Wanted { peer, context, tag }) = wanted else {
            return Ok(Some((None, Received::NOTHING)));
        };
        Ok(match message {
            Some(_) => engine()
                .claim(peer, context, tag)?
                .map(|(claimed, found)| (Some(claimed), found)),
            None => engine()
                .probe(peer, context, tag)?
                .map(|found| (None, found)),
        })
    };
    let found = match flag {
        Some(flag) => {
            engine().progress();
            let found = look()?;
            flag.set(found.is_some().into());
            found
        }
        None => Some(engine().wait_near(wanted.and_then(|w| w.peer), || look().transpose())??),
    };
    let found = found.map(|(claimed, found)| (claimed, origin.status(&found)));
    if let Some((_, found)) = found {
        found.report(status);
    }
    if let Some(message) = message {
        message.set(match found {
            None => MPI_MESSAGE_NULL,
            Some((None, _)) => MPI_MESSAGE_NO_PROC,
            Some((claimed, found)) => MPI_Message::create(Message {
                claimed,
                source: found.source,
                comm: Held::new(handle.0),
            })?,
        });
    }
    Ok(())
}

pub fn MPI_Probe(source: i32, tag: i32, comm: MPI_Comm, status: StatusOut) -> Result<()> {
    probe(source, tag, comm, None, None, status)
}

pub fn MPI_Iprobe(
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    flag: Out<i32>,
    status: StatusOut,
) -> Result<()> {
    probe(source, tag, comm, Some(flag), None, status)
}

pub fn MPI_Mprobe(
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    message: Out<MPI_Message>,
    status: StatusOut,
) -> Result<()> {
    probe(source, tag, comm, None, Some(message), status)
}

pub fn MPI_Improbe(
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    flag: Out<i32>,
    message: Out<MPI_Message>,
    status: StatusOut,
) -> Result<()> {
    probe(source, tag, comm, Some(flag), Some(message), status)
}

/// Starts to receive the message, and passes that on to `then` with the communicator's number.
///
/// # Safety
/// As for [`buffer`].
unsafe fn receive(
    buf: *mut u8,
    count: usize,
    datatype: &Datatype,
    place: Out<MPI_Message>,
    then: impl FnOnce(usize, raw::Request, Origin) -> Result<()>,
) -> Result<(), Failure> {
    place.get().object("message")?;
    // SAFETY: the caller's promise.
    let room = unsafe { buffer(buf, "buf", count, datatype) }?;
    // SAFETY: no reference to the object is held here.
    let taken =
        unsafe { MPI_Message::table().remove(Kind::Message, place.replace(MPI_MESSAGE_NULL).0) };
    let Message {
        claimed,
        source,
        comm,
    } = taken.unwrap_or(NO_PROC);
    let request = claimed.map_or(raw::Request::ENDED, |claimed| {
        engine().receive_claimed(claimed, room)
    });
    then(comm.number(), request, Origin::Known(source)).map_err(|error| Failure::On(comm, error))
}

pub unsafe fn MPI_Mrecv(
    buf: *mut u8,
    count: usize,
    datatype: &Datatype,
    message: Out<MPI_Message>,
    status: StatusOut,
) -> Result<(), Failure> {
    let wait = |_, started, origin| await_receive(started, &origin, status);
    // SAFETY: the program lends the buffer until the receive ends.
    unsafe { receive(buf, count, datatype, message, wait) }
}

pub unsafe fn MPI_Imrecv(
    buf: *mut u8,
    count: usize,
    datatype: &Datatype,
    message: Out<MPI_Message>,
    request: Out<MPI_Request>,
) -> Result<(), Failure> {
    let hand_out = |owner, started, origin| hand_out_receive(request, owner, started, origin);
    // SAFETY: as above.
    unsafe { receive(buf, count, datatype, message, hand_out) }
}
