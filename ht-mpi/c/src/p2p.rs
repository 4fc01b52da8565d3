//! Sends and receives (MPI 5.0, chapter 3).

pub mod exchange;
pub mod partitioned;
pub mod probe;

use ht_mpi::internal::ops::{self, Address, Attempt, Origin, Pattern};
use ht_mpi::internal::raw::{Elements, ElementsMut, Mode, Received, RequestId};

use crate::buffer::{elements, elements_mut, leaving, note_elements, using};
use crate::objects::session::buffer_owner;
use crate::prelude::*;
use crate::request::{hand_out, hand_out_request, hand_out_with};
use crate::runtime::engine;
use crate::scopes::sessions;
use crate::system::faults::Names;

/// `name` is the rank's parameter.
#[inline(always)]
pub fn address(comm: MPI_Comm, rank: i32, name: &'static str, tag: i32) -> Result<Address> {
    let rank = (rank != MPI_PROC_NULL).then_some(rank);
    Address::new(comm.object("comm")?, (rank, name), tag)
}

#[inline(always)]
fn pattern(comm: MPI_Comm, source: i32, tag: i32) -> Result<(Pattern, &'static Communicator)> {
    let comm = comm.object("comm")?;
    let tag = (tag != MPI_ANY_TAG).then_some(tag);
    let pattern = match source {
        MPI_ANY_SOURCE => Pattern::new(comm, Some(None::<i32>), tag),
        MPI_PROC_NULL => Pattern::new(comm, None::<Option<i32>>, tag),
        _ => Pattern::new(comm, Some(Some(source)), tag),
    }?;
    Ok((pattern, comm))
}

/// A message that was truncated has a status as well as an error.
#[inline(always)]
fn report(received: Received, origin: impl FnOnce() -> Origin, status: StatusOut) -> Result<()> {
    if status.is_some() {
        MPI_Status::from(origin().status(&received)).report(status);
    }
    received.whole().map(drop)
}

/// The mode of the sends that copy into an attached buffer.
#[derive(Clone, Copy)]
struct Buffered;

/// The three forms of a send.
trait SendMode: Copy {
    fn send(self, attempt: Attempt, message: Message) -> Result<()>;
    fn start(self, attempt: Attempt, message: Message) -> Result<RequestId>;
    fn prepare(self, message: Message) -> Result<ops::Request>;
}

type Message = (MPI_Comm, Address, Elements<'static>);

impl SendMode for Mode {
    #[inline(always)]
    fn send(self, attempt: Attempt, (_, to, data): Message) -> Result<()> {
        ops::send(engine(), attempt, to, data, self)
    }

    #[inline(always)]
    fn start(self, attempt: Attempt, (_, to, data): Message) -> Result<RequestId> {
        ops::isend(engine(), attempt, to, data, self)
    }

    fn prepare(self, (_, to, data): Message) -> Result<ops::Request> {
        ops::send_init(engine(), to, data.buffer()?, self)
    }
}

impl SendMode for Buffered {
    fn send(self, attempt: Attempt, (comm, to, data): Message) -> Result<()> {
        attempt.leave_fast_path()?;
        (sessions().buffers).send(engine(), buffer_owner(comm)?, to, &data.buffer()?)
    }

    fn start(self, attempt: Attempt, message: Message) -> Result<RequestId> {
        self.send(attempt, message).map(|()| RequestId::ENDED)
    }

    fn prepare(self, (comm, to, data): Message) -> Result<ops::Request> {
        (sessions().buffers).send_init(engine(), buffer_owner(comm)?, to, data.buffer()?)
    }
}

/// The blocking, nonblocking and persistent functions of one mode.
macro_rules! sends {
    ($mode:expr, fn $blocking:ident(attempt: _), fn $nonblocking:ident(attempt: _), fn $persistent:ident) => {
        #[inline(always)]
        pub unsafe fn $blocking(
            buf: *const u8,
            count: usize,
            datatype: &'static Datatype,
            dest: i32,
            tag: i32,
            comm: MPI_Comm,
            attempt: Attempt,
        ) -> Result<()> {
            let to = address(comm, dest, "dest", tag)?;
            // SAFETY: the program lends the buffer until the send ends.
            let data = unsafe { Elements::new(buf, count, datatype) };
            using(
                &Names(stringify!($blocking), &["buf"]),
                attempt,
                [data],
                #[inline(always)]
                || $mode.send(attempt, (comm, to, data)),
            )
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
            attempt: Attempt,
        ) -> Result<()> {
            let to = address(comm, dest, "dest", tag)?;
            // SAFETY: as above.
            let data = unsafe { Elements::new(buf, count, datatype) };
            let names = &Names(stringify!($nonblocking), &["buf"]);
            let started = using(
                names,
                attempt,
                [data],
                #[inline(always)]
                || $mode.start(attempt, (comm, to, data)),
            )?;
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

sends!(Mode::Standard, fn MPI_Send(attempt: _), fn MPI_Isend(attempt: _), fn MPI_Send_init);
sends!(Mode::Standard, fn MPI_Rsend(attempt: _), fn MPI_Irsend(attempt: _), fn MPI_Rsend_init);
sends!(Mode::Synchronous, fn MPI_Ssend(attempt: _), fn MPI_Issend(attempt: _), fn MPI_Ssend_init);
sends!(Buffered, fn MPI_Bsend(attempt: _), fn MPI_Ibsend(attempt: _), fn MPI_Bsend_init);

#[inline(always)]
pub unsafe fn MPI_Recv(
    buf: *mut u8,
    count: usize,
    datatype: &Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: StatusOut,
    attempt: Attempt,
) -> Result<()> {
    let (from, comm) = pattern(comm, source, tag)?;
    // SAFETY: the program lends the buffer until the receive ends.
    let room = unsafe { ElementsMut::new(buf, count, datatype) };
    let received = using(
        &Names("MPI_Recv", &["buf"]),
        attempt,
        [*room],
        #[inline(always)]
        || ops::receive(engine(), attempt, from, room),
    )?;
    report(received, || Origin::new(comm, source), status)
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
    attempt: Attempt,
) -> Result<()> {
    const NAMES: &Names = &Names("MPI_Irecv", &["buf"]);
    let (from, object) = pattern(comm, source, tag)?;
    // SAFETY: as above.
    let room = unsafe { ElementsMut::new(buf, count, datatype) };
    leaving(NAMES, attempt, *room)?;
    let started = ops::irecv(engine(), attempt, from, room)?;
    let origin = Origin::new(object, source);
    hand_out_with(request, comm.0, || ops::Request::new(started, origin))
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
    let (from, object) = pattern(comm, source, tag)?;
    // SAFETY: as above, each time that it is started.
    let room = unsafe { elements_mut(buf, "buf", count, datatype) }?;
    note_elements("buf", *room);
    let from = (from, Origin::new(object, source));
    let prepared = ops::receive_init(engine(), from, room.buffer()?)?;
    hand_out_request(request, comm.0, prepared)
}
