//! Gathers, scatters and all-to-alls, also between the neighbours of a topology (MPI 5.0, section
//! 8.6). Each function serves its `v` and `w` forms too: the [`Side`]s hold the difference.

use ht_mpi::internal::raw::Blocks;

use super::side::Side;
use super::{Call, Form};
use crate::prelude::*;

pub fn MPI_Gather(send: Side, receive: Side, root: i32, comm: MPI_Comm, form: Form) -> Result<()> {
    let (call, send) = (Call::new(comm, form)?, send.unless_in_place());
    let send = send.map(|send| move || send.one_to_send());
    ops::gather(call, call.root(root), send, |ranks| receive.blocks(ranks))
}

pub fn MPI_Scatter(send: Side, receive: Side, root: i32, comm: MPI_Comm, form: Form) -> Result<()> {
    let (call, receive) = (Call::new(comm, form)?, receive.unless_in_place());
    let send = |ranks| send.blocks_to_send(ranks);
    let receive = receive.map(|receive| move || receive.one());
    ops::scatter(call, call.root(root), send, receive)
}

pub fn MPI_Allgather(send: Side, receive: Side, comm: MPI_Comm, form: Form) -> Result<()> {
    let call = Call::new(comm, form)?;
    let send = send.unless_in_place().map(Side::one_to_send).transpose()?;
    ops::all_gather(call, send, |ranks| receive.blocks(ranks))
}

pub fn MPI_Alltoall(send: Side, receive: Side, comm: MPI_Comm, form: Form) -> Result<()> {
    let send = send.unless_in_place();
    if send.is_some_and(|send| send.is_same_buffer(receive)) {
        let cause = "sendbuf and recvbuf are the same: pass MPI_IN_PLACE as sendbuf";
        return Err(Error::new(ErrorClass::Buffer, cause));
    }
    let send = send.map(|send| move |ranks| send.blocks_to_send(ranks));
    ops::all_to_all(Call::new(comm, form)?, send, |ranks| receive.blocks(ranks))
}

pub fn MPI_Neighbor_allgather(send: Side, receive: Side, comm: MPI_Comm, form: Form) -> Result<()> {
    let send = |destinations| match destinations {
        0 => send.blocks_to_send(0),
        _ => send.one_to_send().map(Blocks::same),
    };
    ops::neighbor_exchange(Call::new(comm, form)?, send, |ranks| receive.blocks(ranks))
}

pub fn MPI_Neighbor_alltoall(send: Side, receive: Side, comm: MPI_Comm, form: Form) -> Result<()> {
    let send = |destinations| send.blocks_to_send(destinations);
    ops::neighbor_exchange(Call::new(comm, form)?, send, |ranks| receive.blocks(ranks))
}
