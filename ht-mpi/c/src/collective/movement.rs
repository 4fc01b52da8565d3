//! Gathers, scatters and all-to-alls.

use ht_mpi::internal::collective::{AllGather, AllToAll, Blocks, Gather, Inter, Role, Scatter};
use ht_mpi::internal::raw::RawBuffer;

use super::side::{RECEIVE, SEND, Side};
use super::{Call, Form};
use crate::prelude::*;

/// The root, this rank's own block and, at the root, the blocks of all ranks.
type Rooted = (usize, Option<RawBuffer>, Option<Blocks>);

/// The arguments that matter on this rank, if it takes part.
fn rooted(call: Call, mine: Side, all: Side, root: i32) -> Result<Option<Rooted>> {
    Ok(match call.role(root)? {
        Role::Idle => None,
        Role::Member(root) => Some((root, Some(mine.one()?), None)),
        Role::Root(root) => {
            let mine = mine.unless_in_place().filter(|_| !call.comm.is_inter());
            let mine = mine.map(Side::one).transpose()?;
            Some((root, mine, Some(all.blocks(call.peers())?)))
        }
    })
}

fn gather(call: Call, (send, receive): (Side, Side), root: i32) -> Result<()> {
    match rooted(call, send, receive, root)? {
        Some((root, send, receive)) => call.run_either(Gather {
            send,
            receive,
            root,
        }),
        None => call.run(Inter(())),
    }
}

fn scatter(call: Call, (send, receive): (Side, Side), root: i32) -> Result<()> {
    match rooted(call, receive, send, root)? {
        Some((root, receive, send)) => call.run_either(Scatter {
            send,
            receive,
            root,
        }),
        None => call.run(Inter(())),
    }
}

fn all_gather(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let receive = receive.blocks(call.peers())?;
    let send = send.unless_in_place().map(Side::one).transpose()?;
    call.run_either(AllGather { send, receive })
}

fn all_to_all(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let blocks = |side: Side| side.blocks(call.peers());
    let receive = blocks(receive)?;
    let send = send.unless_in_place().map(blocks).transpose()?;
    call.run_either(AllToAll { send, receive })
}

pub unsafe fn MPI_Gather(
    sendbuf: *const u8,
    sendcount: i64,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcount: i64,
    recvtype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::even(&SEND, sendbuf, sendcount, sendtype),
            Side::even(&RECEIVE, recvbuf, recvcount, recvtype),
        )
    };
    gather(Call::new(comm, form)?, sides, root)
}

pub unsafe fn MPI_Gatherv(
    sendbuf: *const u8,
    sendcount: i64,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcounts: CountArray,
    displs: CountArray,
    recvtype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::even(&SEND, sendbuf, sendcount, sendtype),
            Side::varied(&RECEIVE, recvbuf, recvcounts, displs, recvtype),
        )
    };
    gather(Call::new(comm, form)?, sides, root)
}

pub unsafe fn MPI_Scatter(
    sendbuf: *const u8,
    sendcount: i64,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcount: i64,
    recvtype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::even(&SEND, sendbuf, sendcount, sendtype),
            Side::even(&RECEIVE, recvbuf, recvcount, recvtype),
        )
    };
    scatter(Call::new(comm, form)?, sides, root)
}

pub unsafe fn MPI_Scatterv(
    sendbuf: *const u8,
    sendcounts: CountArray,
    displs: CountArray,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcount: i64,
    recvtype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::varied(&SEND, sendbuf, sendcounts, displs, sendtype),
            Side::even(&RECEIVE, recvbuf, recvcount, recvtype),
        )
    };
    scatter(Call::new(comm, form)?, sides, root)
}

pub unsafe fn MPI_Allgather(
    sendbuf: *const u8,
    sendcount: i64,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcount: i64,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::even(&SEND, sendbuf, sendcount, sendtype),
            Side::even(&RECEIVE, recvbuf, recvcount, recvtype),
        )
    };
    all_gather(Call::new(comm, form)?, sides)
}

pub unsafe fn MPI_Allgatherv(
    sendbuf: *const u8,
    sendcount: i64,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcounts: CountArray,
    displs: CountArray,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::even(&SEND, sendbuf, sendcount, sendtype),
            Side::varied(&RECEIVE, recvbuf, recvcounts, displs, recvtype),
        )
    };
    all_gather(Call::new(comm, form)?, sides)
}

pub unsafe fn MPI_Alltoall(
    sendbuf: *const u8,
    sendcount: i64,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcount: i64,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    if sendbuf == recvbuf && sendbuf != MPI_IN_PLACE && sendtype == recvtype && sendcount > 0 {
        let cause = "sendbuf and recvbuf are the same: pass MPI_IN_PLACE as sendbuf";
        return Err(Error::new(ErrorClass::Buffer, cause));
    }
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::even(&SEND, sendbuf, sendcount, sendtype),
            Side::even(&RECEIVE, recvbuf, recvcount, recvtype),
        )
    };
    all_to_all(Call::new(comm, form)?, sides)
}

pub unsafe fn MPI_Alltoallv(
    sendbuf: *const u8,
    sendcounts: CountArray,
    sdispls: CountArray,
    sendtype: MPI_Datatype,
    recvbuf: *mut u8,
    recvcounts: CountArray,
    rdispls: CountArray,
    recvtype: MPI_Datatype,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::varied(&SEND, sendbuf, sendcounts, sdispls, sendtype),
            Side::varied(&RECEIVE, recvbuf, recvcounts, rdispls, recvtype),
        )
    };
    all_to_all(Call::new(comm, form)?, sides)
}

pub unsafe fn MPI_Alltoallw(
    sendbuf: *const u8,
    sendcounts: CountArray,
    sdispls: CountArray,
    sendtypes: Array<MPI_Datatype>,
    recvbuf: *mut u8,
    recvcounts: CountArray,
    rdispls: CountArray,
    recvtypes: Array<MPI_Datatype>,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    // SAFETY: the program's promise.
    let sides = unsafe {
        (
            Side::typed(&SEND, sendbuf, sendcounts, sdispls, sendtypes),
            Side::typed(&RECEIVE, recvbuf, recvcounts, rdispls, recvtypes),
        )
    };
    all_to_all(Call::new(comm, form)?, sides)
}
