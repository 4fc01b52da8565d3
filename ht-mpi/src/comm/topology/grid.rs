//! Cartesian grids (MPI 5.0, sections 8.5.1 and 8.5.5 to 8.5.7).

use ht_core::internal::{List, Store};

use crate::{Error, ErrorClass, Result};

/// One dimension of a [`Grid`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    /// The number of ranks along it.
    pub len: usize,
    /// Whether its two ends are neighbours.
    pub periodic: bool,
}

impl Dimension {
    /// A line of `len` ranks.
    pub const fn bounded(len: usize) -> Self {
        Self {
            len,
            periodic: false,
        }
    }

    /// A ring of `len` ranks.
    pub const fn periodic(len: usize) -> Self {
        Self {
            len,
            periodic: true,
        }
    }

    /// Where `steps` up, or down, from `start` lead.
    fn walk(self, start: usize, steps: usize, down: bool) -> Option<usize> {
        let end = match (self.periodic, down) {
            (true, false) => (start + steps % self.len) % self.len,
            (true, true) => (start + self.len - steps % self.len) % self.len,
            (false, false) => start.checked_add(steps)?,
            (false, true) => start.checked_sub(steps)?,
        };
        (end < self.len).then_some(end)
    }
}

/// Ranks laid out in row-major order: the last coordinate changes fastest.
#[derive(Debug)]
pub struct Grid {
    dimensions: List<Dimension>,
    size: usize,
}

impl Grid {
    /// A grid that must fit in `ranks` ranks.
    #[doc(hidden)]
    pub fn new(
        store: Store,
        dimensions: impl IntoIterator<Item = Dimension>,
        ranks: usize,
    ) -> Result<Self> {
        let dimensions = List::collect(store, dimensions)?;
        let size = (dimensions.iter()).fold(1usize, |size, next| size.saturating_mul(next.len));
        if size == 0 {
            return Err(Error::argument(ErrorClass::Dims, "a dimension's length", 0));
        }
        if size > ranks {
            let cause = "the grid is larger than the communicator: its size";
            return Err(Error::argument(ErrorClass::Arg, cause, size));
        }
        Ok(Self { dimensions, size })
    }

    /// The dimensions, the slowest first.
    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The coordinates of `rank`.
    pub fn coordinates(&self, rank: usize) -> Result<impl Iterator<Item = usize>> {
        self.check(rank)?;
        Ok(self.axes(rank).map(|axis| axis.coordinate))
    }

    /// The rank at these coordinates, which wrap around in periodic dimensions.
    pub fn rank_at(&self, coordinates: &[isize]) -> Result<usize> {
        self.check_count(coordinates.len(), "the number of coordinates")?;
        (self.dimensions.iter().zip(coordinates)).try_fold(0, |rank, (dimension, &given)| {
            let place = dimension.walk(0, given.unsigned_abs(), given < 0);
            let place = place.ok_or(Error::argument(ErrorClass::Arg, "coordinate", given))?;
            Ok(rank * dimension.len + place)
        })
    }

    /// The source and the destination of `rank` when data moves `by` steps along `dimension`.
    /// Beyond the edge of a bounded dimension there is none.
    pub fn shift(
        &self,
        rank: usize,
        dimension: usize,
        by: isize,
    ) -> Result<(Option<usize>, Option<usize>)> {
        self.check(rank)?;
        let axis = self.axes(rank).nth(dimension);
        let axis = axis.ok_or(Error::argument(ErrorClass::Dims, "direction", dimension))?;
        Ok(axis.shift(by).into())
    }

    /// For each dimension, the neighbour below and then the one above.
    pub(crate) fn neighbors(&self, rank: usize) -> impl Iterator<Item = Option<usize>> {
        self.axes(rank).flat_map(|axis| axis.shift(1))
    }

    /// The grid of the dimensions to `keep`, and the ranks of this grid in the one through `rank`.
    pub(crate) fn slice(&self, rank: usize, keep: &[bool]) -> Result<(Self, List<usize>)> {
        self.check_count(keep.len(), "the number of dimensions")?;
        let store = self.dimensions.store();
        let kept = || (self.axes(rank).zip(keep)).filter_map(|(axis, &keep)| keep.then_some(axis));
        let grid = Self::new(store, kept().map(|axis| axis.dimension), self.size)?;
        let offset: usize = kept().map(|axis| axis.coordinate * axis.stride).sum();
        let members = (0..grid.size).map(|member| {
            let axes = grid.axes(member).zip(kept());
            let steps = axes.map(|(new, old)| new.coordinate * old.stride);
            rank - offset + steps.sum::<usize>()
        });
        let members = List::collect(store, members)?;
        Ok((grid, members))
    }

    fn check_count(&self, count: usize, name: &'static str) -> Result<()> {
        match count == self.dimensions.len() {
            true => Ok(()),
            false => Err(Error::argument(ErrorClass::Dims, name, count)),
        }
    }

    fn check(&self, rank: usize) -> Result<()> {
        match rank < self.size {
            true => Ok(()),
            false => Err(Error::argument(ErrorClass::Rank, "rank", rank)),
        }
    }

    fn axes(&self, rank: usize) -> impl Iterator<Item = Axis> {
        (self.dimensions.iter()).scan(self.size, move |stride, &dimension| {
            *stride /= dimension.len;
            Some(Axis {
                rank,
                dimension,
                stride: *stride,
                coordinate: rank / *stride % dimension.len,
            })
        })
    }
}

/// The line through one rank along one dimension.
struct Axis {
    rank: usize,
    dimension: Dimension,
    /// How far apart the ranks on it are.
    stride: usize,
    coordinate: usize,
}

impl Axis {
    /// The ranks `by` steps back and forth.
    fn shift(&self, by: isize) -> [Option<usize>; 2] {
        let steps = by.unsigned_abs();
        [by >= 0, by < 0].map(|down| {
            let end = self.dimension.walk(self.coordinate, steps, down)?;
            Some(self.rank - self.coordinate * self.stride + end * self.stride)
        })
    }
}
