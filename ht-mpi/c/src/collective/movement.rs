//! Gathers, scatters and all-to-alls.

use super::side::Shape::{Even, Typed, Varied};
use super::side::{Side, sides};
use super::{Call, Form};
use crate::prelude::*;

fn gather(call: Call, (send, receive): (Side, Side), root: i32) -> Result<()> {
    let send = send
        .unless_in_place()
        .map(|send| move || send.one_to_send());
    ops::gather(call, call.root(root), send, |ranks| receive.blocks(ranks))
}

fn scatter(call: Call, (send, receive): (Side, Side), root: i32) -> Result<()> {
    let receive = receive
        .unless_in_place()
        .map(|receive| move || receive.one());
    ops::scatter(
        call,
        call.root(root),
        |ranks| send.blocks_to_send(ranks),
        receive,
    )
}

fn all_gather(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let send = send.unless_in_place().map(Side::one_to_send).transpose()?;
    ops::all_gather(call, send, |ranks| receive.blocks(ranks))
}

fn all_to_all(call: Call, (send, receive): (Side, Side)) -> Result<()> {
    let send = send
        .unless_in_place()
        .map(|send| move |ranks| send.blocks_to_send(ranks));
    ops::all_to_all(call, send, |ranks| receive.blocks(ranks))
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Even(recvcount, recvtype))) };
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Varied(recvcounts, displs, recvtype))) };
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Even(recvcount, recvtype))) };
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
    let send = (sendbuf, Varied(sendcounts, displs, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Even(recvcount, recvtype))) };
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Even(recvcount, recvtype))) };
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Varied(recvcounts, displs, recvtype))) };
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
    let send = (sendbuf, Even(sendcount, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Even(recvcount, recvtype))) };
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
    let send = (sendbuf, Varied(sendcounts, sdispls, sendtype));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Varied(recvcounts, rdispls, recvtype))) };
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
    let send = (sendbuf, Typed(sendcounts, sdispls, sendtypes));
    // SAFETY: the standard has these arguments describe the program's buffers.
    let sides = unsafe { sides(send, (recvbuf, Typed(recvcounts, rdispls, recvtypes))) };
    all_to_all(Call::new(comm, form)?, sides)
}
