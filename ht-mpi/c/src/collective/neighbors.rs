//! Collectives between the neighbours of a topology (MPI 5.0, section 8.6).

use ht_mpi::internal::raw::Blocks;

use super::side::Shape::{Even, Typed, Varied};
use super::side::{Side, sides};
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Even(recvcount, recvtype))) };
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Varied(recvcounts, displs, recvtype))) };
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Even(recvcount, recvtype))) };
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
    let send = (sendbuf, Varied(sendcounts, sdispls, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Varied(recvcounts, rdispls, recvtype))) };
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
    let send = (sendbuf, Typed(sendcounts, sdispls, sendtypes));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Typed(recvcounts, rdispls, recvtypes))) };
    all_to_all(Call::new(comm, form)?, sides)
}
