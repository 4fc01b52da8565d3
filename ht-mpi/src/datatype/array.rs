//! Parts of many-dimensional arrays (MPI 5.0, sections 5.1.3 and 5.1.4).

use super::builder::{Builder, Piece, product};
use super::construct::Values;
use crate::{Error, ErrorClass, Result};

/// Which index of an array runs fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last, as in C and Rust.
    RowMajor = 12,
    /// The first, as in Fortran.
    ColumnMajor = 15,
}

/// How one dimension of an array is dealt out, numbered as in the standard ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Not at all.
    None = 16,
    /// One block a process.
    Block,
    /// Blocks in turn.
    Cyclic,
}

/// `MPI_DISTRIBUTE_DFLT_DARG`. The standard ABI's number for it is also a possible block size.
pub const DEFAULT_BLOCK: isize = 19;

fn require(holds: bool, name: &'static str, value: isize) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::argument(ErrorClass::Arg, name, value))
    }
}

fn dimensions(values: &mut Values) -> Result<usize> {
    let count = values.one()?;
    if count < 1 {
        return Err(Error::argument(ErrorClass::Dims, "ndims", count));
    }
    Ok(count as usize)
}

/// The dimensions, from the one that runs fastest.
fn fastest_first(count: usize, order: isize) -> Result<impl Iterator<Item = usize>> {
    let reversed = order == Order::RowMajor as isize;
    require(
        reversed || order == Order::ColumnMajor as isize,
        "order",
        order,
    )?;
    Ok((0..count).map(move |index| if reversed { count - 1 - index } else { index }))
}

pub(super) fn subarray(
    builder: &mut Builder,
    values: &mut Values,
    mut piece: Piece,
) -> Result<Piece> {
    let count = dimensions(values)?;
    let (sizes, subsizes, starts) = (
        values.take(count)?,
        values.take(count)?,
        values.take(count)?,
    );
    for dimension in fastest_first(count, values.one()?)? {
        let (size, subsize, start) = (sizes[dimension], subsizes[dimension], starts[dimension]);
        // Empty parts are allowed: a rank often has none of an array.
        require(size >= 0, "array_of_sizes[]", size)?;
        require(
            (0..=size).contains(&subsize),
            "array_of_subsizes[]",
            subsize,
        )?;
        require(
            (0..=size - subsize).contains(&start),
            "array_of_starts[]",
            start,
        )?;
        let step = piece.extent();
        piece = builder
            .repeat(piece, subsize as usize, step)?
            .shifted(product(start, step)?)?
            .resized(0, product(size, step)?)?;
    }
    Ok(piece)
}

pub(super) fn darray(
    builder: &mut Builder,
    values: &mut Values,
    mut piece: Piece,
) -> Result<Piece> {
    let (ranks, rank) = (values.one()?, values.one()?);
    require(ranks >= 1, "size", ranks)?;
    require((0..ranks).contains(&rank), "rank", rank)?;
    let count = dimensions(values)?;
    let (sizes, distributions) = (values.take(count)?, values.take(count)?);
    let (arguments, grid) = (values.take(count)?, values.take(count)?);
    let mut cells = Some(1isize);
    for &processes in grid {
        require(processes >= 1, "array_of_psizes[]", processes)?;
        cells = cells.and_then(|cells| cells.checked_mul(processes));
    }
    require(
        cells == Some(ranks),
        "differs from size: the product of array_of_psizes",
        cells.unwrap_or(isize::MAX),
    )?;

    // The grid is row-major in either order.
    let order = values.one()?;
    let mut passed = 1;
    for dimension in fastest_first(count, order)? {
        let (size, processes) = (sizes[dimension], grid[dimension]);
        require(size >= 0, "array_of_gsizes[]", size)?;
        let after = if order == Order::RowMajor as isize {
            passed
        } else {
            ranks / passed / processes
        };
        passed *= processes;
        let block = block_size(
            distributions[dimension],
            arguments[dimension],
            size,
            processes,
        )?;
        piece = dealt(
            builder,
            piece,
            size,
            block,
            rank / after % processes,
            processes,
        )?;
    }
    Ok(piece)
}

/// Every distribution is cyclic, with some size of block.
fn block_size(
    distribution: isize,
    argument: isize,
    size: isize,
    processes: isize,
) -> Result<isize> {
    const NONE: isize = Distribution::None as isize;
    const BLOCK: isize = Distribution::Block as isize;
    const CYCLIC: isize = Distribution::Cyclic as isize;
    let even = (size as usize).div_ceil(processes as usize).max(1) as isize;
    match (distribution, argument) {
        (NONE, _) => Ok(size.max(1)),
        (BLOCK, DEFAULT_BLOCK) => Ok(even),
        (CYCLIC, DEFAULT_BLOCK) => Ok(1),
        (BLOCK, _) => require(argument >= even, "array_of_dargs[]", argument).map(|()| argument),
        (CYCLIC, _) => require(argument >= 1, "array_of_dargs[]", argument).map(|()| argument),
        _ => Err(Error::argument(
            ErrorClass::Arg,
            "array_of_distribs[]",
            distribution,
        )),
    }
}

/// The share of process `index` when `size` items are dealt to `processes` in blocks.
fn dealt(
    builder: &mut Builder,
    item: Piece,
    size: isize,
    block: isize,
    index: isize,
    processes: isize,
) -> Result<Piece> {
    let step = item.extent();
    let extent = product(size, step)?;
    let (full, rest) = (size / block, size % block);
    let own = full / processes + isize::from(index < full % processes);
    let mut share = builder.sequence();
    // Each offset below is of an item inside the array, so it is less than `extent`.
    if own > 0 {
        let one = builder.repeat(item, block as usize, step)?;
        let stride = if own > 1 { processes * block * step } else { 0 };
        share.push(
            builder
                .repeat(one, own as usize, stride)?
                .shifted(index * block * step)?,
        )?;
    }
    if rest > 0 && full % processes == index {
        share.push(
            builder
                .repeat(item, rest as usize, step)?
                .shifted(full * block * step)?,
        )?;
    }
    builder.close(share)?.resized(0, extent)
}
