//! Graphs that every rank knows in full.

use ht_mpi::internal::comm::{Graph, Topology};

use super::{place_among, store};
use crate::comm::hand_out;
use crate::group::{to_rank, to_ranks};
use crate::prelude::*;

/// # Safety
/// `edges` is as long as the last entry of `index` says.
unsafe fn to_graph(comm: &Communicator, index: &[i32], edges: Array<i32>) -> Result<Graph> {
    let total = index
        .iter()
        .try_fold(0, |before, &end| match end >= before {
            true => Ok(end),
            false => Err(Error::argument(
                ErrorClass::Arg,
                "index must not fall: an entry",
                end,
            )),
        })?;
    // SAFETY: `total` is the last entry of `index`.
    let edges = unsafe { edges.take(total as usize) }?;
    let edges = List::collect(STORE, to_ranks(edges, "neighbour")?)?;
    let neighbours = |node: usize| {
        let start = node.checked_sub(1).map_or(0, |before| index[before]);
        edges[start as usize..index[node] as usize].iter().copied()
    };
    Graph::new(STORE, (0..index.len()).map(neighbours), comm.size())
}

fn graph_of(comm: &Communicator) -> Result<&Graph> {
    let graph = comm.topology().and_then(Topology::graph);
    graph.ok_or(Error::new(
        ErrorClass::Topology,
        "the communicator is not a graph",
    ))
}

pub unsafe fn MPI_Graph_create(
    comm_old: MPI_Comm,
    _nnodes: usize,
    index: &[i32],
    edges: Array<i32>,
    _reorder: bool,
    comm_graph: Out<MPI_Comm>,
) -> Result<()> {
    let old = comm_old.object("comm_old")?;
    // SAFETY: the standard has `index` give the length of `edges`.
    let graph = unsafe { to_graph(old, index, edges) }?;
    let made = ops::graph_create(engine(), old, graph)?;
    hand_out(comm_graph, comm_old, made)
}

pub unsafe fn MPI_Graph_map(
    comm: &Communicator,
    _nnodes: usize,
    index: &[i32],
    edges: Array<i32>,
    newrank: Out<i32>,
) -> Result<()> {
    // SAFETY: the standard has `index` give the length of `edges`.
    newrank.set(place_among(
        comm,
        unsafe { to_graph(comm, index, edges) }?.size(),
    )?);
    Ok(())
}

pub fn MPI_Graphdims_get(comm: &Communicator, nnodes: Out<i32>, nedges: Out<i32>) -> Result<()> {
    let (ends, edges) = graph_of(comm)?.arrays();
    nnodes.set(ends.len() as i32);
    nedges.set(edges.len() as i32);
    Ok(())
}

pub fn MPI_Graph_get(
    comm: &Communicator,
    _maxindex: usize,
    _maxedges: usize,
    index: &mut [i32],
    edges: &mut [i32],
) -> Result<()> {
    let (ends, neighbours) = graph_of(comm)?.arrays();
    store(index, ends.iter().copied());
    store(edges, neighbours.iter().map(|&rank| rank.into()));
    Ok(())
}

pub fn MPI_Graph_neighbors_count(
    comm: &Communicator,
    rank: i32,
    nneighbors: Out<i32>,
) -> Result<()> {
    nneighbors.set(graph_of(comm)?.neighbors(to_rank(rank, "rank")?)?.len() as i32);
    Ok(())
}

pub fn MPI_Graph_neighbors(
    comm: &Communicator,
    rank: i32,
    _maxneighbors: usize,
    neighbors: &mut [i32],
) -> Result<()> {
    store(
        neighbors,
        graph_of(comm)?.neighbors(to_rank(rank, "rank")?)?,
    );
    Ok(())
}
