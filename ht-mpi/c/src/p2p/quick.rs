//! Sends and receives of predefined types, straight from the program's arguments.
//!
//! Each returns `None`, having done nothing, for any other call and for any that is wrong.

#![cfg(feature = "host")]

use core::cell::Cell;

use ht_host::internal::faults::{Names, note_buffer, note_call, touching};
use ht_mpi::internal::raw::Context;

use crate::datatype::dense::Dense;
use crate::prelude::*;
use crate::request::{ENDED, Origin, Request};
use crate::runtime::engine;

/// The bytes of a buffer that is neither null nor another constant, unless it is empty.
#[inline(always)]
fn bytes(buf: *const u8, count: impl Into<i64>, datatype: MPI_Datatype) -> Option<usize> {
    let bytes = Dense::of(datatype)?.bytes(count)?;
    (buf.addr() > MPI_IN_PLACE.addr() || bytes == 0).then_some(bytes)
}

#[inline(always)]
fn world_rank(comm: &Communicator, rank: i32) -> Option<usize> {
    let rank = rank as u32 as usize;
    (rank < comm.peers().len()).then(|| engine().place_of(comm.peer(rank)))
}

/// # Safety
/// As for `MPI_Send`.
#[inline(always)]
unsafe fn send(
    names: &'static Names,
    (buf, length): (*const u8, usize),
    (dest, tag, comm): (i32, i32, MPI_Comm),
) -> Option<()> {
    let (comm, short) = (comm.find()?, engine().short()?);
    let (peer, tag) = (world_rank(comm, dest)?, u32::try_from(tag).ok()?);
    let _noted = touching(names, [buf], length);
    // SAFETY: the caller's promise.
    unsafe { short.send(peer, comm.context(), tag, (buf.cast_mut(), length)) }.then_some(())
}

#[inline(always)]
pub unsafe fn quick_MPI_Send(
    buf: *const u8,
    count: impl Into<i64>,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
) -> Option<()> {
    let data = (buf, bytes(buf, count, datatype)?);
    // SAFETY: the standard asks this of the program.
    unsafe { send(&Names("MPI_Send", &["buf"]), data, (dest, tag, comm)) }
}

#[inline(always)]
pub unsafe fn quick_MPI_Isend(
    buf: *const u8,
    count: impl Into<i64>,
    datatype: MPI_Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<()> {
    let data = (buf, bytes(buf, count, datatype)?);
    // SAFETY: the standard asks this of the program.
    unsafe {
        let request = request.as_mut()?;
        send(&Names("MPI_Isend", &["buf"]), data, (dest, tag, comm))?;
        *request = ENDED;
    }
    Some(())
}

/// The world rank and the tag that a receive matches, where `None` is any.
#[inline(always)]
fn wanted(comm: MPI_Comm, source: i32, tag: i32) -> Option<(Option<usize>, Context, Option<u32>)> {
    let object = comm.find()?;
    let peer = match source {
        // In any other communicator the status would need the group.
        MPI_ANY_SOURCE if comm == MPI_COMM_WORLD => None,
        _ => Some(world_rank(object, source)?),
    };
    let tag = match tag {
        MPI_ANY_TAG => None,
        _ => Some(u32::try_from(tag).ok()?),
    };
    Some((peer, object.context(), tag))
}

#[inline(always)]
fn origin(source: i32) -> Origin {
    match source {
        MPI_ANY_SOURCE => Origin::World,
        _ => Origin::Known(source),
    }
}

#[inline(always)]
pub unsafe fn quick_MPI_Recv(
    buf: *mut u8,
    count: impl Into<i64>,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    status: *mut MPI_Status,
) -> Option<()> {
    let (length, (peer, context, tag)) = (bytes(buf, count, datatype)?, wanted(comm, source, tag)?);
    let short = engine().short()?;
    // Unlike the others here, it may wait for a moment.
    let _call = engine().enter("MPI_Recv");
    let _noted = touching(&Names("MPI_Recv", &["buf"]), [buf.cast_const()], length);
    // SAFETY: the standard asks this of the program.
    unsafe {
        let received = short.receive(peer, context, tag, (buf, length))?;
        if let Some(status) = status.as_mut() {
            (origin(source).status(&received)).report(Some(Cell::from_mut(status)));
        }
    }
    Some(())
}

#[inline(always)]
pub unsafe fn quick_MPI_Irecv(
    buf: *mut u8,
    count: impl Into<i64>,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<()> {
    let (length, (peer, context, tag)) = (bytes(buf, count, datatype)?, wanted(comm, source, tag)?);
    // SAFETY: the standard asks this of the program, which lends the buffer until the receive
    // ends. The short ways are open only to a program with one thread.
    unsafe {
        let (request, short) = (request.as_mut()?, engine().short()?);
        let place = MPI_Request::table().lone_vacancy()?;
        let posted = short.post(peer, context, tag, (buf, length))?;
        *request = MPI_Request(place.fill(Request::plain(comm.0, posted, origin(source))));
    }
    note_call("MPI_Irecv");
    note_buffer("buf", buf.addr(), length);
    Some(())
}
