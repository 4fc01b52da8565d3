//! Distributed graphs.

use core::{iter, slice};

use ht_mpi::internal::comm::{Edge, Topology};

use super::store;
use crate::comm::{hand_out, keep_hints};
use crate::group::to_ranks;
use crate::prelude::*;

fn is_weighted(weights: *const i32) -> bool {
    weights != MPI_UNWEIGHTED.cast_const()
}

/// Whether a list of weights is there to be read or written.
fn is_present(weights: *const i32, count: usize, name: &'static str) -> Result<bool> {
    let is_needed = is_weighted(weights) && count > 0;
    match is_needed && (weights.is_null() || weights == MPI_WEIGHTS_EMPTY.cast_const()) {
        true => Err(Error::argument(ErrorClass::Arg, name, weights.addr())),
        false => Ok(is_needed),
    }
}

/// Pairs of rank and weight.
///
/// # Safety
/// `weights` is a special value, or has an entry for each rank during the call.
unsafe fn weighted(
    ranks: &[i32],
    weights: *const i32,
    name: &'static str,
) -> Result<impl Iterator<Item = (usize, u32)>> {
    let weights = match is_present(weights, ranks.len(), name)? {
        // SAFETY: a list that is present has a weight for each rank.
        true => unsafe { slice::from_raw_parts(weights, ranks.len()) },
        false => &[],
    };
    (weights.iter()).try_for_each(|&weight| non_negative(weight.into(), "a weight").map(drop))?;
    let weights = weights
        .iter()
        .map(|&weight| weight as u32)
        .chain(iter::repeat(1));
    Ok(to_ranks(ranks, "neighbour")?.zip(weights))
}

fn distributed(comm: &Communicator) -> Result<&Topology> {
    let topology = comm
        .topology()
        .filter(|found| found.grid().is_none() && found.graph().is_none());
    topology.ok_or(Error::new(
        ErrorClass::Topology,
        "the communicator is not a distributed graph",
    ))
}

pub unsafe fn MPI_Dist_graph_create_adjacent(
    comm_old: MPI_Comm,
    _indegree: usize,
    sources: &[i32],
    sourceweights: *const i32,
    _outdegree: usize,
    destinations: &[i32],
    destweights: *const i32,
    info: Option<&Info>,
    _reorder: bool,
    comm_dist_graph: Out<MPI_Comm>,
) -> Result<()> {
    let old = comm_old.object("comm_old")?;
    // A list with no entries says nothing either way, unless both are such.
    let has_weights = |ranks: &[i32], weights| is_weighted(weights) || ranks.is_empty();
    let is_weighted = (is_weighted(sourceweights) || is_weighted(destweights))
        && has_weights(sources, sourceweights)
        && has_weights(destinations, destweights);
    // SAFETY: the standard gives each list of weights the length of its list of ranks.
    let (sources, destinations) = unsafe {
        (
            weighted(sources, sourceweights, "sourceweights")?,
            weighted(destinations, destweights, "destweights")?,
        )
    };
    let made = ops::dist_graph_create_adjacent(engine(), old, sources, destinations, is_weighted)?;
    keep_hints(&made, info)?;
    hand_out(comm_dist_graph, comm_old, Some(made))
}

pub unsafe fn MPI_Dist_graph_create(
    comm_old: MPI_Comm,
    _n: usize,
    sources: &[i32],
    degrees: &[i32],
    destinations: Array<i32>,
    weights: *const i32,
    info: Option<&Info>,
    _reorder: bool,
    comm_dist_graph: Out<MPI_Comm>,
) -> Result<()> {
    let old = comm_old.object("comm_old")?;
    let total: Result<usize> = degrees
        .iter()
        .map(|&degree| non_negative(degree.into(), "a degree"))
        .sum();
    // SAFETY: both arrays have an entry for each edge.
    let destinations = unsafe { weighted(destinations.take(total?)?, weights, "weights") }?;
    let sources = to_ranks(sources, "source")?.zip(degrees);
    let sources = sources.flat_map(|(source, &degree)| iter::repeat_n(source, degree as usize));
    let edges = sources
        .zip(destinations)
        .map(|(from, (to, weight))| Edge { from, to, weight });
    let made = ops::dist_graph_create(engine(), old, edges, is_weighted(weights))?;
    keep_hints(&made, info)?;
    hand_out(comm_dist_graph, comm_old, Some(made))
}

pub fn MPI_Dist_graph_neighbors_count(
    comm: &Communicator,
    indegree: Out<i32>,
    outdegree: Out<i32>,
    weighted: Out<i32>,
) -> Result<()> {
    let topology = distributed(comm)?;
    indegree.set(topology.incoming().len() as i32);
    outdegree.set(topology.outgoing().len() as i32);
    weighted.set(topology.weights().is_some().into());
    Ok(())
}

pub unsafe fn MPI_Dist_graph_neighbors(
    comm: &Communicator,
    maxindegree: usize,
    sources: &mut [i32],
    sourceweights: *mut i32,
    maxoutdegree: usize,
    destinations: &mut [i32],
    destweights: *mut i32,
) -> Result<()> {
    let topology = distributed(comm)?;
    store(sources, topology.incoming().flatten());
    store(destinations, topology.outgoing().flatten());
    let (incoming, outgoing) = topology.weights().unwrap_or_default();
    for (weights, into, room, name) in [
        (incoming, sourceweights, maxindegree, "sourceweights"),
        (outgoing, destweights, maxoutdegree, "destweights"),
    ] {
        let count = room.min(weights.len());
        if is_present(into, count, name)? {
            // SAFETY: the program says that there is this much room. Weights came in as `int`s.
            unsafe { into.copy_from(weights.as_ptr().cast(), count) };
        }
    }
    Ok(())
}
