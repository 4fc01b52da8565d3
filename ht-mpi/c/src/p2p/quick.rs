//! Sends and receives of predefined types, straight from the program's arguments.
//!
//! Each returns `None`, having done nothing, for any other call and for any that is wrong.

#![cfg(feature = "host")]

use ht_host::internal::faults::{Names, note_buffer, note_call, touching};

use crate::datatype::dense::Dense;
use crate::prelude::*;
use crate::request::{ENDED, Origin, hand_out_if};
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
    (rank < comm.peers().len()).then(|| comm.peer(rank))
}

/// # Safety
/// As for `MPI_Send`.
#[inline(always)]
unsafe fn send(
    names: &'static Names,
    (buf, length): (*const u8, usize),
    (dest, tag, comm): (i32, i32, MPI_Comm),
) -> Option<()> {
    let comm = comm.find()?;
    let (peer, tag) = (world_rank(comm, dest)?, u32::try_from(tag).ok()?);
    let _noted = touching(names, [buf], length);
    // SAFETY: the caller's promise.
    unsafe { engine().send_short(peer, comm.context(), tag, (buf.cast_mut(), length)) }
        .then_some(())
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

#[inline(always)]
pub unsafe fn quick_MPI_Irecv(
    buf: *mut u8,
    count: impl Into<i64>,
    datatype: MPI_Datatype,
    source: i32,
    tag: i32,
    handle: MPI_Comm,
    request: *mut MPI_Request,
) -> Option<()> {
    // SAFETY: the standard asks this of the program.
    let request = unsafe { request.as_mut() }?;
    let (length, comm) = (bytes(buf, count, datatype)?, handle.find()?);
    let (peer, origin) = match source {
        MPI_ANY_SOURCE if handle == MPI_COMM_WORLD => (None, Origin::World),
        _ => (Some(world_rank(comm, source)?), Origin::Known(source)),
    };
    let tag = match tag {
        MPI_ANY_TAG => None,
        _ => Some(u32::try_from(tag).ok()?),
    };
    // SAFETY: the program lends the buffer until the receive ends.
    let start = || unsafe { engine().receive_short(peer, comm.context(), tag, (buf, length)) };
    *request = hand_out_if(handle.0, origin, start)?;
    note_call("MPI_Irecv");
    note_buffer("buf", buf.addr(), length);
    Some(())
}
