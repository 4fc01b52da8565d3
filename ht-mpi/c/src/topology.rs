//! Virtual topologies (MPI 5.0, chapter 8). HT never reorders ranks.

pub mod distributed;
pub mod graph;
pub mod grid;

use crate::prelude::*;

/// Stores as many of `values` as there is room for.
fn store(into: &mut [i32], values: impl Iterator<Item = usize>) {
    (into.iter_mut().zip(values)).for_each(|(place, value)| *place = value as i32);
}

/// This rank's place in a topology of the first `size` ranks.
fn place_among(comm: &Communicator, size: usize) -> Result<i32> {
    comm.check_intra()?;
    Ok(if comm.rank() < size {
        comm.rank() as i32
    } else {
        MPI_UNDEFINED
    })
}

pub fn MPI_Topo_test(comm: &Communicator, status: Out<i32>) {
    status.set(match comm.topology() {
        None => MPI_UNDEFINED,
        Some(topology) if topology.grid().is_some() => MPI_CART,
        Some(topology) if topology.graph().is_some() => MPI_GRAPH,
        Some(_) => MPI_DIST_GRAPH,
    });
}
