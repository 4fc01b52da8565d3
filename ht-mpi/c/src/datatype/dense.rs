//! What the short ways need to know of a predefined datatype, in tables that a handle indexes.

#![cfg(feature = "host")]

use ht_mpi::internal::datatype::{Category, Primitive};
use ht_mpi::internal::op::{Kernel, Op};
use ht_mpi::internal::window::can_swap;

use crate::prelude::*;

/// A predefined datatype whose elements lie end to end.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub struct Dense {
    /// 0 for any other datatype.
    pub size: u8,
    /// Its place in [`Primitive::ALL`].
    row: u8,
    pub can_swap: bool,
    pub is_integer: bool,
}

/// By the distance of their handles from the null handle.
static DENSE: [Dense; 256] = {
    let mut table = [Dense {
        size: 0,
        row: 0,
        can_swap: false,
        is_integer: false,
    }; 256];
    let mut row = 0;
    while row < Primitive::ALL.len() {
        let primitive = Primitive::ALL[row];
        if primitive.datatype().is_dense() {
            table[primitive.code() as usize] = Dense {
                size: primitive.size() as u8,
                row: row as u8,
                can_swap: can_swap(primitive),
                is_integer: matches!(primitive.category(), Category::Signed | Category::Unsigned),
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
}
