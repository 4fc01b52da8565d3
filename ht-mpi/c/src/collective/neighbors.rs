//! Collectives between the neighbours of a topology (MPI 5.0, section 8.6).

use ht_mpi::internal::collective::{Blocks, Neighbors};

use super::side::{RECEIVE, SEND, Side};
use super::{Call, Form};
use crate::prelude::*;

fn all_gather(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let (destinations, sources) = Neighbors::degrees(call.comm)?;
    let send = match destinations {
        0 => send.blocks(0)?,
        _ => Blocks::same(send.one()?),
    };
    let receive = receive.blocks(sources)?;
    call.run(Neighbors { send, receive })
}

fn all_to_all(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let (destinations, sources) = Neighbors::degrees(call.comm)?;
    let (send, receive) = (send.blocks(destinations)?, receive.blocks(sources)?);
    call.run(Neighbors { send, receive })
}

pub unsafe fn MPI_Neighbor_allgather(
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

pub unsafe fn MPI_Neighbor_allgatherv(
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

pub unsafe fn MPI_Neighbor_alltoall(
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
    all_to_all(Call::new(comm, form)?, sides)
}

pub unsafe fn MPI_Neighbor_alltoallv(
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

pub unsafe fn MPI_Neighbor_alltoallw(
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
