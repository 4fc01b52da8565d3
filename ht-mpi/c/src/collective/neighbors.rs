//! Collectives between the neighbours of a topology (MPI 5.0, section 8.6).

use ht_mpi::internal::ops;
use ht_mpi::internal::raw::Blocks;

use super::side::{RECEIVE, SEND, Side};
use super::{Call, Form};
use crate::prelude::*;

fn all_gather(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let send = |destinations| match destinations {
        0 => send.blocks_to_send(0),
        _ => send.one_to_send().map(Blocks::same),
    };
    ops::neighbor_exchange(call, send, |sources| receive.blocks(sources))
}

fn all_to_all(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let send = |destinations| send.blocks_to_send(destinations);
    ops::neighbor_exchange(call, send, |sources| receive.blocks(sources))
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
    // SAFETY: the standard has these arguments describe the program's buffers.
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
    // SAFETY: the standard has these arguments describe the program's buffers.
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
    // SAFETY: the standard has these arguments describe the program's buffers.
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
    // SAFETY: the standard has these arguments describe the program's buffers.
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
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe {
        (
            Side::typed(&SEND, sendbuf, sendcounts, sdispls, sendtypes),
            Side::typed(&RECEIVE, recvbuf, recvcounts, rdispls, recvtypes),
        )
    };
    all_to_all(Call::new(comm, form)?, sides)
}
