//! Partitioned communication (MPI 5.0, chapter 4).

use super::address;
use crate::buffer::{elements, elements_mut, note_elements};
use crate::prelude::*;
use crate::request::hand_out_request;

pub unsafe fn MPI_Psend_init(
    buf: *const u8,
    partitions: usize,
    count: usize,
    datatype: &'static Datatype,
    dest: i32,
    tag: i32,
    comm: MPI_Comm,
    _info: Option<&Info>,
    request: Out<MPI_Request>,
) -> Result<()> {
    let to = address(comm, dest, "dest", tag)?;
    // SAFETY: the program lends the buffer whenever the request is active.
    let data = unsafe { elements(buf, "buf", count.saturating_mul(partitions), datatype) }?;
    note_elements("buf", data);
    let prepared = ops::partitioned_send(engine(), to, data, partitions)?;
    hand_out_request(request, comm.0, prepared)
}

pub unsafe fn MPI_Precv_init(
    buf: *mut u8,
    partitions: usize,
    count: usize,
    datatype: &'static Datatype,
    source: i32,
    tag: i32,
    comm: MPI_Comm,
    _info: Option<&Info>,
    request: Out<MPI_Request>,
) -> Result<()> {
    let from = (address(comm, source, "source", tag)?, source);
    // SAFETY: as above.
    let room = unsafe { elements_mut(buf, "buf", count.saturating_mul(partitions), datatype) }?;
    note_elements("buf", *room);
    let prepared = ops::partitioned_receive(engine(), from, room, partitions)?;
    hand_out_request(request, comm.0, prepared)
}

fn mark_ready(request: MPI_Request, partitions: impl IntoIterator<Item = i32>) -> Result<()> {
    (request.object("request")?.raw).mark_ready(engine(), partitions.into_iter())
}

pub fn MPI_Pready(partition: i32, request: MPI_Request) -> Result<()> {
    mark_ready(request, [partition])
}

pub fn MPI_Pready_range(
    partition_low: i32,
    partition_high: i32,
    request: MPI_Request,
) -> Result<()> {
    mark_ready(request, partition_low..=partition_high)
}

pub fn MPI_Pready_list(
    _length: i32,
    array_of_partitions: &[i32],
    request: MPI_Request,
) -> Result<()> {
    mark_ready(request, array_of_partitions.iter().copied())
}

pub fn MPI_Parrived(request: MPI_Request, partition: usize, flag: Out<i32>) -> Result<()> {
    flag.set(1);
    if request != MPI_REQUEST_NULL {
        let request = &request.object("request")?.raw;
        flag.set(request.has_arrived(engine(), partition)?.into());
    }
    Ok(())
}
