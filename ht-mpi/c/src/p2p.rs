//! Sends and receives (MPI 5.0, chapter 3).

pub mod exchange;
pub mod probe;
pub mod quick;

use ht_mpi::internal::raw::Peer;
use ht_mpi::internal::raw::{self, Mode, RawBuffer};

use crate::buffer::buffer;
use crate::buffered;
use crate::prelude::*;
use crate::request::{Origin, hand_out, hand_out_persistent, hand_out_receive};
use crate::runtime::engine;

#[cold]
fn bad(class: ErrorClass, name: &'static str, value: i32) -> Error {
    Error::argument(class, name, value)
}

#[inline(always)]
fn checked_tag(tag: i32) -> Result<u32> {
    u32::try_from(tag).map_err(|_| bad(ErrorClass::Tag, "tag", tag))
}

/// The world rank, or `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn world_rank(comm: &Communicator, rank: i32, name: &'static str) -> Result<Option<Peer>> {
    match rank {
        _ if (rank as u32 as usize) < comm.peers().len() => Ok(Some(comm.peer(rank as usize))),
        MPI_PROC_NULL => Ok(None),
        _ => Err(bad(ErrorClass::Rank, name, rank)),
    }
}

/// Whom a message is for, checked.
#[derive(Clone, Copy)]
pub struct To {
    /// A world rank, or `None` for `MPI_PROC_NULL`.
    pub peer: Option<Peer>,
    pub context: raw::Context,
    pub tag: u32,
}

impl To {
    #[inline(always)]
    pub fn new(comm: &Communicator, dest: i32, tag: i32) -> Result<Self> {
        Self::named(comm, dest, "dest", tag)
    }

    #[inline(always)]
    pub fn named(comm: &Communicator, rank: i32, name: &'static str, tag: i32) -> Result<Self> {
        Ok(Self {
            peer: world_rank(comm, rank, name)?,
            context: comm.context(),
            tag: checked_tag(tag)?,
        })
    }

    #[inline(always)]
    fn start(self, buffer: RawBuffer, mode: Mode) -> Result<raw::Request> {
        match self.peer {
            Some(peer) => engine().isend(peer, self.context, self.tag, buffer, mode),
            None => Ok(raw::Request::ENDED),
        }
    }
}

/// What a receive is to match, checked. `None` matches anything.
#[derive(Clone, Copy)]
struct Wanted {
    peer: Option<Peer>,
    context: raw::Context,
    tag: Option<u32>,
}

impl Wanted {
    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn new(comm: &Communicator, source: i32, tag: i32) -> Result<Option<Self>> {
        let tag = (tag != MPI_ANY_TAG).then(|| checked_tag(tag)).transpose()?;
        let context = comm.context();
        let peer = match source {
            MPI_ANY_SOURCE => Some(None),
            _ => world_rank(comm, source, "source")?.map(Some),
        };
        Ok(peer.map(|peer| Self { peer, context, tag }))
    }

    #[inline(always)]
    fn start(this: Option<Self>, buffer: RawBuffer) -> Result<raw::Request> {
        match this {
            Some(Self { peer, context, tag }) => engine().irecv(peer, context, tag, buffer),
            None => Ok(raw::Request::ENDED),
        }
    }
}

#[inline(always)]
fn await_send(request: raw::Request) -> Result<()> {
    if request == raw::Request::ENDED {
        return Ok(());
    }
    engine().wait(request).map(drop)
}

#[inline(always)]
fn await_receive(request: raw::Request, origin: &Origin, status: StatusOut) -> Result<()> {
    let received = engine().wait_lenient(request)?;
    if status.is_some() {
        origin.status(&received).report(status);
    }
    received.whole().map(drop)
}

/// The blocking, nonblocking and persistent functions of one mode. `$start` starts one send, and
/// `$awaited` the one that the call waits for.
macro_rules! sends {
    ($awaited:expr, $start:expr, fn $blocking:ident, fn $nonblocking:ident, fn $persistent:ident) => {
        #[inline(always)]
        pub unsafe fn $blocking(
            buf: *const u8,
            count: usize,
            datatype: &Datatype,
            dest: i32,
            tag: i32,
            comm: MPI_Comm,
        ) -> Result<()> {
            // SAFETY: the program lends the buffer until the send ends.
            let (to, data) = unsafe { message(buf, count, datatype, dest, tag, comm) }?;
            await_send($awaited(comm, to, data)?)
        }

        #[inline(always)]
        pub unsafe fn $nonblocking(
            buf: *const u8,
            count: usize,
            datatype: &Datatype,
            dest: i32,
            tag: i32,
            comm: MPI_Comm,
            request: Out<MPI_Request>,
        ) -> Result<()> {
            // SAFETY: as above.
            let (to, data) = unsafe { message(buf, count, datatype, dest, tag, comm) }?;
            hand_out(request, comm.0, $start(comm, to, data)?)
        }

        pub unsafe fn $persistent(
            buf: *const u8,
            count: usize,
            datatype: &Datatype,
            dest: i32,
            tag: i32,
            comm: MPI_Comm,
            request: Out<MPI_Request>,
        ) -> Result<()> {
            // SAFETY: as above, each time that it is started.
            let (to, data) = unsafe { message(buf, count, datatype, dest, tag, comm) }?;
            let start = move || $start(comm, to, data.clone());
            hand_out_persistent(request, comm.0, (Origin::NONE, Held::NONE), start)
        }
    };
}

/// # Safety
/// As for [`buffer`].
#[inline(always)]
unsafe fn message(
    buf: *const u8,
    count: usize,
    datatype: &Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
) -> Result<(To, RawBuffer)> {
    let to = To::new(comm.object("comm")?, dest, tag)?;
    // SAFETY: the caller's promise.
    Ok((to, unsafe { buffer(buf, "buf", count, datatype) }?))
}

#[inline(always)]
fn standard(_: MPI_Comm, to: To, data: RawBuffer) -> Result<raw::Request> {
    to.start(data, Mode::Standard)
}

#[inline(always)]
fn awaited(_: MPI_Comm, to: To, data: RawBuffer) -> Result<raw::Request> {
    to.start(data, Mode::Awaited)
}

fn synchronous(_: MPI_Comm, to: To, data: RawBuffer) -> Result<raw::Request> {
    to.start(data, Mode::Synchronous)
}

sends!(awaited, standard, fn MPI_Send, fn MPI_Isend, fn MPI_Send_init);
sends!(awaited, standard, fn MPI_Rsend, fn MPI_Irsend, fn MPI_Rsend_init);
sends!(synchronous, synchronous, fn MPI_Ssend, fn MPI_Issend, fn MPI_Ssend_init);
sends!(buffered::send, buffered::send, fn MPI_Bsend, fn MPI_Ibsend, fn MPI_Bsend_init);

/// A receive, checked and not started.
struct Receive {
    wanted: Option<Wanted>,
    room: RawBuffer,
    origin: Origin,
}

impl Receive {
    /// # Safety
    /// As for [`buffer`].
    #[inline(always)]
    unsafe fn new(
        (buf, name): (*mut u8, &'static str),
        count: usize,
        datatype: &Datatype,
        source: i32,
        tag: i32,
        handle: MPI_Comm,
    ) -> Result<Self> {
        let comm = handle.object("comm")?;
        Ok(Self {
            wanted: Wanted::new(comm, source, tag)?,
            // SAFETY: the caller's promise.
            room: unsafe { buffer(buf, name, count, datatype) }?,
            origin: Origin::new(source, handle, comm),
        })
    }
}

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
    // SAFETY: the program lends the buffer until the receive ends.
    let Receive {
        wanted,
        room,
        origin,
    } = unsafe { Receive::new((buf, "buf"), count, datatype, source, tag, comm) }?;
    await_receive(Wanted::start(wanted, room)?, &origin, status)
}

#[inline(always)]
pub unsafe fn MPI_Irecv(
    buf: *mut u8,
    count: usize,
    datatype: &Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: as above.
    let Receive {
        wanted,
        room,
        origin,
    } = unsafe { Receive::new((buf, "buf"), count, datatype, source, tag, comm) }?;
    hand_out_receive(request, comm.0, Wanted::start(wanted, room)?, origin)
}

pub unsafe fn MPI_Recv_init(
    buf: *mut u8,
    count: usize,
    datatype: &Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    // SAFETY: as above, each time that it is started.
    let Receive {
        wanted,
        room,
        origin,
    } = unsafe { Receive::new((buf, "buf"), count, datatype, source, tag, comm) }?;
    hand_out_persistent(request, comm.0, (origin, Held::NONE), move || {
        Wanted::start(wanted, room.clone())
    })
}
