//! The arguments that describe what a collective sends, or what it receives.
//!
//! They are checked only when asked for, since many matter only at the root or when not in place.

use ht_mpi::internal::ops::NOT_IN_PLACE;
use ht_mpi::internal::raw::{Blocks, BlocksMut, Buffer, BufferMut};

use crate::buffer::{elements_mut, note_elements};
use crate::prelude::*;

/// The names of a side's arguments, for error messages.
pub struct Names {
    buffer: &'static str,
    count: &'static str,
    counts: &'static str,
    datatype: &'static str,
}

pub const SEND: Names = Names {
    buffer: "sendbuf",
    count: "sendcount",
    counts: "sendcounts",
    datatype: "sendtype",
};
pub const RECEIVE: Names = Names {
    buffer: "recvbuf",
    count: "recvcount",
    counts: "recvcounts",
    datatype: "recvtype",
};
pub const BUFFER: Names = Names {
    buffer: "buffer",
    count: "count",
    counts: "counts",
    datatype: "datatype",
};

/// A buffer with its counts and types.
#[derive(Clone, Copy)]
pub struct Side {
    names: &'static Names,
    base: *mut u8,
    shape: Shape,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Even(i64, MPI_Datatype),
    /// Counts, and displacements in extents.
    Varied(CountArray, CountArray, MPI_Datatype),
    /// Counts, and displacements in bytes.
    Typed(CountArray, CountArray, Array<MPI_Datatype>),
}

impl Side {
    /// # Safety
    /// The arguments describe memory that the program lends to the collective, for as many blocks
    /// as the side is then asked for.
    #[inline(always)]
    pub unsafe fn new(names: &'static Names, base: *const u8, shape: Shape) -> Self {
        let base = base.cast_mut();
        Self { names, base, shape }
    }

    /// The side, unless it is `MPI_IN_PLACE`.
    pub fn unless_in_place(self) -> Option<Self> {
        (self.base != MPI_IN_PLACE).then_some(self)
    }

    /// Whether both are even, with one address and datatype, and this one is not empty.
    pub fn is_same_buffer(self, other: Self) -> bool {
        let shapes = (self.shape, other.shape);
        self.base == other.base
            && matches!(shapes, (Shape::Even(1.., a), Shape::Even(_, b)) if a == b)
    }

    /// The one block of an even side.
    #[inline(always)]
    pub fn one(self) -> Result<BufferMut<'static>> {
        let Shape::Even(count, datatype) = self.shape else {
            unreachable!()
        };
        let count = non_negative(count, self.names.count)?;
        let datatype = datatype.object(self.names.datatype)?;
        // SAFETY: a side is made only of a call's arguments, and what it sends is only read.
        unsafe { block(self.base, self.names.buffer, 0, count, datatype) }
    }

    /// [`one`](Self::one), only to be read.
    pub fn one_to_send(self) -> Result<Buffer<'static>> {
        self.one().map(Buffer::from)
    }

    /// [`blocks`](Self::blocks), only to be read.
    pub fn blocks_to_send(self, ranks: usize) -> Result<Blocks<'static>> {
        self.blocks(ranks).map(Blocks::from)
    }

    /// A block for each of `ranks` ranks.
    pub fn blocks(self, ranks: usize) -> Result<BlocksMut<'static>> {
        let Self { names, base, shape } = self;
        let count_at = |counts: Counts, rank| non_negative(counts.get(rank), names.counts);
        // SAFETY: as in `one`. Its arrays have an entry for each rank, as the standard requires.
        unsafe {
            match shape {
                _ if ranks == 0 => BlocksMut::listed(STORE, core::iter::empty()),
                Shape::Even(count, datatype) => {
                    let count = non_negative(count, names.count)?;
                    let datatype = datatype.object(names.datatype)?;
                    let all = lent(base, names.buffer, 0, count.saturating_mul(ranks), datatype)?;
                    let blocks = BlocksMut::even(base, count, datatype, ranks)?;
                    note_elements(names.buffer, *all);
                    Ok(blocks)
                }
                Shape::Varied(counts, displacements, datatype) => {
                    let (counts, displacements) = (counts.take(ranks)?, displacements.take(ranks)?);
                    let datatype = datatype.object(names.datatype)?;
                    let blocks = (0..ranks).map(
                        #[inline(always)]
                        |rank| {
                            let count = count_at(counts, rank)?;
                            let offset = offset(displacements.get(rank), datatype.extent(), count)?;
                            block(base, names.buffer, offset, count, datatype)
                        },
                    );
                    BlocksMut::listed(STORE, blocks)
                }
                Shape::Typed(counts, displacements, datatypes) => {
                    let (counts, displacements) = (counts.take(ranks)?, displacements.take(ranks)?);
                    let datatypes = datatypes.take(ranks)?;
                    let blocks = (0..ranks).map(
                        #[inline(always)]
                        |rank| {
                            let count = count_at(counts, rank)?;
                            // Programs leave the types of empty blocks null.
                            let datatype = match count {
                                0 => Datatype::BYTE,
                                _ => datatypes[rank].object(names.datatype)?,
                            };
                            let offset = offset(displacements.get(rank), 1, count)?;
                            block(base, names.buffer, offset, count, datatype)
                        },
                    );
                    BlocksMut::listed(STORE, blocks)
                }
            }
        }
    }
}

/// A displacement in bytes. That of an empty block may be anything.
#[inline(always)]
fn offset(displacement: i64, unit: isize, count: usize) -> Result<isize> {
    let cause = "too large for memory: displacement";
    let bytes = isize::try_from(displacement).ok();
    match bytes.and_then(|bytes| bytes.checked_mul(unit)) {
        _ if count == 0 => Ok(0),
        Some(bytes) => Ok(bytes),
        None => Err(Error::argument(ErrorClass::Arg, cause, displacement)),
    }
}

/// The `count` elements at `offset` in the buffer argument called `name`.
///
/// # Safety
/// The program lends them to the collective, which writes them only if it receives into them.
#[inline(always)]
pub unsafe fn block(
    base: *mut u8,
    name: &'static str,
    offset: isize,
    count: usize,
    datatype: &'static Datatype,
) -> Result<BufferMut<'static>> {
    // SAFETY: the program lends those elements.
    let elements = unsafe { lent(base, name, offset, count, datatype) }?;
    note_elements(name, *elements);
    elements.buffer()
}

/// # Safety
/// As for [`block`].
#[inline(always)]
unsafe fn lent(
    base: *mut u8,
    name: &'static str,
    offset: isize,
    count: usize,
    datatype: &'static Datatype,
) -> Result<ElementsMut<'static>> {
    if base == MPI_IN_PLACE {
        return Err(NOT_IN_PLACE);
    }
    // SAFETY: the program lends the elements at that offset.
    unsafe { elements_mut(base.wrapping_offset(offset), name, count, datatype) }
}
