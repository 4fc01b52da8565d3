//! Sends and receives (MPI 5.0, chapter 3).

pub mod exchange;
pub mod partitioned;
pub mod probe;

use ht_mpi::internal::ops::{self, Address, Origin, Pattern};
use ht_mpi::internal::raw::{Elements, Mode, Received, RequestId};

use crate::buffer::{elements, elements_mut, note_elements, note_pending, touching};
use crate::objects::session::buffer_owner;
use crate::prelude::*;
use crate::request::{hand_out, hand_out_request};
use crate::runtime::{SESSIONS, engine};
use crate::system::faults::Names;

/// `name` is the rank's parameter.
#[inline(always)]
pub fn address(comm: MPI_Comm, rank: i32, name: &'static str, tag: i32) -> Result<Address> {
    let rank = (rank != MPI_PROC_NULL).then_some(rank);
    Address::new(comm.object("comm")?, (rank, name), tag)
}

#[inline(always)]
fn pattern(comm: MPI_Comm, source: i32, tag: i32) -> Result<(Pattern, Origin)> {
    let comm = comm.object("comm")?;
    let rank = match source {
        0.. => Some(Some(source)),
        MPI_ANY_SOURCE => Some(None),
        MPI_PROC_NULL => None,
        _ => Some(Some(source)),
    };
    let pattern = Pattern::new(comm, rank, (tag != MPI_ANY_TAG).then_some(tag))?;
    Ok((pattern, Origin::new(comm, source)))
}

/// A message that was truncated has a status as well as an error.
#[inline(always)]
fn report(received: Received, origin: &Origin, status: StatusOut) -> Result<()> {
    if status.is_some() {
        MPI_Status::from(origin.status(&received)).report(status);
    }
    received.whole().map(drop)
}

/// The mode of the sends that copy into an attached buffer.
#[derive(Clone, Copy)]
struct Buffered;

/// The three forms of a send.
trait SendMode: Copy {
    fn send(self, call: &'static str, message: Message) -> Result<()>;
    fn start(self, call: &'static str, message: Message) -> Result<RequestId>;
    fn prepare(self, message: Message) -> Result<ops::Request>;
}

type Message = (MPI_Comm, Address, Elements<'static>);

impl SendMode for Mode {
    #[inline(always)]
    fn send(self, call: &'static str, (_, to, data): Message) -> Result<()> {
        let mode = if self == Self::Standard {
            Self::Awaited
        } else {
            self
        };
        ops::send(engine(), call, to, data, mode)
    }

    #[inline(always)]
    fn start(self, call: &'static str, (_, to, data): Message) -> Result<RequestId> {
        ops::isend(engine(), call, to, data, self)
    }

    fn prepare(self, (_, to, data): Message) -> Result<ops::Request> {
        ops::send_init(engine(), to, data.buffer()?, self)
    }
}

impl SendMode for Buffered {
    fn send(self, call: &'static str, (comm, to, data): Message) -> Result<()> {
        let _call = engine().enter(call);
        (SESSIONS.buffers).send(engine(), buffer_owner(comm)?, to, &data.buffer()?)
    }

    fn start(self, call: &'static str, message: Message) -> Result<RequestId> {
        self.send(call, message).map(|()| RequestId::ENDED)
    }

    fn prepare(self, (comm, to, data): Message) -> Result<ops::Request> {
        (SESSIONS.buffers).send_init(engine(), buffer_owner(comm)?, to, data.buffer()?)
    }
}

/// The blocking, nonblocking and persistent functions of one mode.
macro_rules! sends {
    ($mode:expr, fn $blocking:ident(call: _), fn $nonblocking:ident(call: _), fn $persistent:ident) => {
        #[inline(always)]
        pub unsafe fn $blocking(
            buf: *const u8,
            count: usize,
            datatype: &'static Datatype,
            dest: i32,
            tag: i32,
            comm: MPI_Comm,
            call: &'static str,
        ) -> Result<()> {
            let to = address(comm, dest, "dest", tag)?;
            // SAFETY: the program lends the buffer until the send ends.
            let data = unsafe { elements(buf, "buf", count, datatype) }?;
            let _noted = touching(&Names(stringify!($blocking), &["buf"]), data);
            $mode.send(call, (comm, to, data))
        }

        #[inline(always)]
        pub unsafe fn $nonblocking(
            buf: *const u8,
            count: usize,
            datatype: &'static Datatype,
            dest: i32,
            tag: i32,
            comm: MPI_Comm,
            request: Out<MPI_Request>,
            call: &'static str,
        ) -> Result<()> {
            let to = address(comm, dest, "dest", tag)?;
            // SAFETY: as above.
            let data = unsafe { elements(buf, "buf", count, datatype) }?;
            let _noted = touching(&Names(stringify!($nonblocking), &["buf"]), data);
            let started = $mode.start(call, (comm, to, data))?;
            if started != RequestId::ENDED {
                note_pending(call, "buf", data);
            }
            hand_out(request, comm.0, started)
        }

        pub unsafe fn $persistent(
            buf: *const u8,
            count: usize,
            datatype: &'static Datatype,
            dest: i32,
            tag: i32,
            comm: MPI_Comm,
            request: Out<MPI_Request>,
        ) -> Result<()> {
            let to = address(comm, dest, "dest", tag)?;
            // SAFETY: as above, each time that it is started.
            let data = unsafe { elements(buf, "buf", count, datatype) }?;
            note_elements("buf", data);
            hand_out_request(request, comm.0, $mode.prepare((comm, to, data))?)
        }
    };
}

sends!(Mode::Standard, fn MPI_Send(call: _), fn MPI_Isend(call: _), fn MPI_Send_init);
sends!(Mode::Standard, fn MPI_Rsend(call: _), fn MPI_Irsend(call: _), fn MPI_Rsend_init);
sends!(Mode::Synchronous, fn MPI_Ssend(call: _), fn MPI_Issend(call: _), fn MPI_Ssend_init);
sends!(Buffered, fn MPI_Bsend(call: _), fn MPI_Ibsend(call: _), fn MPI_Bsend_init);

#[inline(always)]
pub unsafe fn MPI_Recv(
    buf: *mut u8,
    count: usize,
    datatype: &Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: StatusOut,
) -> Result<()> {
    let (from, origin) = pattern(comm, source, tag)?;
    // SAFETY: the program lends the buffer until the receive ends.
    let room = unsafe { elements_mut(buf, "buf", count, datatype) }?;
    let _noted = touching(&Names("MPI_Recv", &["buf"]), *room);
    report(ops::receive(engine(), from, room)?, &origin, status)
}

#[inline(always)]
pub unsafe fn MPI_Irecv(
    buf: *mut u8,
    count: usize,
    datatype: &'static Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
    call: &'static str,
) -> Result<()> {
    let (from, origin) = pattern(comm, source, tag)?;
    // SAFETY: as above.
    let room = unsafe { elements_mut(buf, "buf", count, datatype) }?;
    note_pending(call, "buf", *room);
    let started = ops::irecv(engine(), call, from, room)?;
    hand_out_request(request, comm.0, ops::Request::new(started, origin))
}

pub unsafe fn MPI_Recv_init(
    buf: *mut u8,
    count: usize,
    datatype: &'static Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let from = pattern(comm, source, tag)?;
    // SAFETY: as above, each time that it is started.
    let room = unsafe { elements_mut(buf, "buf", count, datatype) }?;
    note_elements("buf", *room);
    let prepared = ops::receive_init(engine(), from, room.buffer()?)?;
    hand_out_request(request, comm.0, prepared)
}
