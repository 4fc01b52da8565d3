//! Probes, and receiving what a matching probe took (MPI 5.0, section 3.8).

use ht_mpi::internal::ops::{self, Origin, Probed};
use ht_mpi::internal::raw::{BufferMut, Claimed};

use super::{pattern, report};
use crate::buffer::{elements_mut, note_elements};
use crate::prelude::*;
use crate::request::hand_out_request;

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
    let (from, comm) = pattern(handle, source, tag)?;
    let origin = Origin::new(comm, source);
    let found = match flag {
        Some(_) => ops::iprobe(engine(), from, message.is_some())?,
        None => Some(ops::probe(engine(), from, message.is_some())?),
    };
    flag.inspect(|flag| flag.set(found.is_some().into()));
    let found = found.map(|Probed { claimed, found }| (claimed, origin.status(&found)));
    if let Some((_, found)) = found {
        MPI_Status::from(found).report(status);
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

/// Frees the handle, and gives `then` the communicator's number, the message and its buffer.
///
/// # Safety
/// The program lends the buffer until the receive ends.
unsafe fn receive(
    buf: *mut u8,
    count: usize,
    datatype: &'static Datatype,
    place: Out<MPI_Message>,
    then: impl FnOnce(usize, (Option<Claimed>, Origin), BufferMut<'static>) -> Result<()>,
) -> Result<(), Failure> {
    place.get().object("message")?;
    // SAFETY: the program lends the buffer until the receive ends.
    let room = unsafe { elements_mut(buf, "buf", count, datatype) }?;
    note_elements("buf", *room);
    let room = room.buffer()?;
    let number = place.replace(MPI_MESSAGE_NULL).0;
    // SAFETY: no reference to the object is held here.
    let taken = unsafe { MPI_Message::table().remove(Kind::Message, number) }.unwrap_or(NO_PROC);
    let message = (taken.claimed, Origin::Known(taken.source));
    then(taken.comm.number(), message, room).map_err(|error| Failure::On(taken.comm, error))
}

pub unsafe fn MPI_Mrecv(
    buf: *mut u8,
    count: usize,
    datatype: &'static Datatype,
    message: Out<MPI_Message>,
    status: StatusOut,
) -> Result<(), Failure> {
    let wait = |_, (claimed, origin), room| {
        let received = ops::receive_matched(engine(), claimed, room)?;
        report(received, || origin, status)
    };
    // SAFETY: the program lends the buffer until the receive ends.
    unsafe { receive(buf, count, datatype, message, wait) }
}

pub unsafe fn MPI_Imrecv(
    buf: *mut u8,
    count: usize,
    datatype: &'static Datatype,
    message: Out<MPI_Message>,
    request: Out<MPI_Request>,
) -> Result<(), Failure> {
    let hand_out = |owner, (claimed, origin), room| {
        let started = ops::irecv_matched(engine(), claimed, room);
        hand_out_request(request, owner, ops::Request::new(started, origin))
    };
    // SAFETY: as above.
    unsafe { receive(buf, count, datatype, message, hand_out) }
}
