//! Cartesian topologies.

use ht_mpi::internal::comm::{Dimension, Grid, balance_dimensions};

use super::{place_among, store};
use crate::comm::hand_out;
use crate::group::{rank_or, to_rank};
use crate::prelude::*;

fn lengths(dims: &[i32]) -> Result<List<usize>> {
    match dims.iter().find(|&&len| len < 0) {
        Some(&len) => Err(Error::argument(
            ErrorClass::Dims,
            "a dimension's length",
            len,
        )),
        None => Ok(List::collect(STORE, dims.iter().map(|&len| len as usize))?),
    }
}

fn to_grid(comm: &Communicator, dims: &[i32], periods: &[i32]) -> Result<Grid> {
    let dimension = |(&len, &period): (&usize, &i32)| Dimension {
        len,
        periodic: period != 0,
    };
    Grid::new(
        STORE,
        lengths(dims)?.iter().zip(periods).map(dimension),
        comm.size(),
    )
}

/// The grid of `comm`, which must have no more than `maxdims` dimensions.
fn grid_within(comm: &Communicator, maxdims: usize) -> Result<&Grid> {
    let grid = comm.grid()?;
    match grid.dimensions().len() <= maxdims {
        true => Ok(grid),
        false => Err(Error::argument(ErrorClass::Arg, "maxdims", maxdims)),
    }
}

pub fn MPI_Dims_create(nnodes: usize, _ndims: usize, dims: &mut [i32]) -> Result<()> {
    let mut lengths = lengths(dims)?;
    balance_dimensions(nnodes, &mut lengths)?;
    store(dims, lengths.iter().copied());
    Ok(())
}

pub fn MPI_Cart_create(
    comm_old: MPI_Comm,
    _ndims: usize,
    dims: &[i32],
    periods: &[i32],
    _reorder: bool,
    comm_cart: Out<MPI_Comm>,
) -> Result<()> {
    let old = comm_old.object("comm_old")?;
    let made = ops::cart_create(engine(), old, to_grid(old, dims, periods)?)?;
    hand_out(comm_cart, comm_old, made)
}

pub fn MPI_Cart_map(
    comm: &Communicator,
    _ndims: usize,
    dims: &[i32],
    periods: &[i32],
    newrank: Out<i32>,
) -> Result<()> {
    newrank.set(place_among(comm, to_grid(comm, dims, periods)?.size())?);
    Ok(())
}

pub unsafe fn MPI_Cart_sub(
    comm: MPI_Comm,
    remain_dims: Array<i32>,
    newcomm: Out<MPI_Comm>,
) -> Result<()> {
    let old = comm.object("comm")?;
    // SAFETY: there is a flag for each dimension.
    let flags = unsafe { remain_dims.take(old.grid()?.dimensions().len()) }?;
    let keep = List::collect(STORE, flags.iter().map(|&flag| flag != 0))?;
    hand_out(newcomm, comm, Some(ops::cart_sub(engine(), old, &keep)?))
}

pub fn MPI_Cartdim_get(comm: &Communicator, ndims: Out<i32>) -> Result<()> {
    ndims.set(comm.grid()?.dimensions().len() as i32);
    Ok(())
}

pub fn MPI_Cart_get(
    comm: &Communicator,
    maxdims: usize,
    dims: &mut [i32],
    periods: &mut [i32],
    coords: &mut [i32],
) -> Result<()> {
    let grid = grid_within(comm, maxdims)?;
    store(
        dims,
        grid.dimensions().iter().map(|dimension| dimension.len),
    );
    store(
        periods,
        grid.dimensions()
            .iter()
            .map(|dimension| dimension.periodic.into()),
    );
    store(coords, grid.coordinates(comm.rank())?);
    Ok(())
}

pub fn MPI_Cart_coords(
    comm: &Communicator,
    rank: i32,
    maxdims: usize,
    coords: &mut [i32],
) -> Result<()> {
    store(
        coords,
        grid_within(comm, maxdims)?.coordinates(to_rank(rank, "rank")?)?,
    );
    Ok(())
}

pub unsafe fn MPI_Cart_rank(comm: &Communicator, coords: Array<i32>, rank: Out<i32>) -> Result<()> {
    let grid = comm.grid()?;
    // SAFETY: there is a coordinate for each dimension.
    let coords = unsafe { coords.take(grid.dimensions().len()) }?;
    let coords = List::collect(STORE, coords.iter().map(|&coordinate| coordinate as isize))?;
    rank.set(grid.rank_at(&coords)? as i32);
    Ok(())
}

pub fn MPI_Cart_shift(
    comm: &Communicator,
    direction: i32,
    disp: i32,
    rank_source: Out<i32>,
    rank_dest: Out<i32>,
) -> Result<()> {
    let grid = comm.grid()?;
    let dimension = usize::try_from(direction)
        .map_err(|_| Error::argument(ErrorClass::Dims, "direction", direction))?;
    let (source, destination) = grid.shift(comm.rank(), dimension, disp as isize)?;
    rank_source.set(rank_or(source, MPI_PROC_NULL));
    rank_dest.set(rank_or(destination, MPI_PROC_NULL));
    Ok(())
}
