//! What the short ways need to know of a predefined datatype, in tables that a handle indexes.

#![cfg(feature = "host")]

use ht_mpi::internal::datatype::Primitive;
use ht_mpi::internal::op::{Kernel, Op, Reduction};

use crate::prelude::*;

/// A predefined datatype whose elements lie end to end.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub struct Dense {
    /// 0 for any other datatype.
    pub size: u8,
    /// Its place in [`Primitive::ALL`].
    row: u8,
}

/// By the distance of their handles from the null handle.
static DENSE: [Dense; 256] = {
    let mut table = [Dense { size: 0, row: 0 }; 256];
    let mut row = 0;
    while row < Primitive::ALL.len() {
        let primitive = Primitive::ALL[row];
        if primitive.datatype().is_dense() {
            table[primitive.code() as usize] = Dense {
                size: primitive.size() as u8,
                row: row as u8,
            };
        }
        row += 1;
    }
    table
};

impl Dense {
    #[inline(always)]
    pub fn of(datatype: MPI_Datatype) -> Option<Self> {
        let found = DENSE.get(datatype.0.wrapping_sub(MPI_DATATYPE_NULL.0))?;
        (found.size != 0).then_some(*found)
    }

    #[inline(always)]
    pub fn bytes(self, count: impl Into<i64>) -> Option<usize> {
        (u32::try_from(count.into()).ok()? as usize).checked_mul(self.size.into())
    }

    #[inline(always)]
    pub fn kernel(self, op: MPI_Op) -> Option<Kernel> {
        let op = Op::from_code(op.0.try_into().ok()?)?;
        op.kernel(*Primitive::ALL.get(usize::from(self.row))?, None)
    }

    /// For a collective, which the one-sided operations are not for.
    #[inline(always)]
    pub fn reduction(self, op: Op) -> Option<Reduction<'static>> {
        let kernel = self.kernel(MPI_Op(op.code() as usize))?;
        let reduces = !matches!(op, Op::Replace | Op::NoOp);
        reduces.then(|| Reduction::of_kernel(op, kernel, self.size.into()))
    }
}
