//! The value of an attribute.

use core::cell::Cell;

use ht_core::internal::Shared;

use crate::objects::*;

/// C sets addresses, and Fortran sets integers (MPI 5.0, section 19.3.7).
#[derive(Clone)]
pub enum Value {
    Address(*mut u8),
    /// C reads it through its address, so it does not move. On a little-endian machine that is
    /// also the address of the `int` that `MPI_ATTR_PUT` set.
    Integer(Shared<Cell<*mut u8>>),
}

impl Value {
    pub fn integer(bits: *mut u8) -> Result<Self> {
        Ok(Self::Integer(Shared::new(STORE, Cell::new(bits))?))
    }

    pub fn in_c(&self) -> *mut u8 {
        match self {
            Self::Address(address) => *address,
            Self::Integer(bits) => bits.as_ptr().cast(),
        }
    }

    pub fn in_fortran(&self) -> *mut u8 {
        match self {
            Self::Address(address) => *address,
            Self::Integer(bits) => bits.get(),
        }
    }

    /// An equal value that shares nothing with this one.
    pub fn duplicate(&self) -> Result<Self> {
        match self {
            Self::Address(address) => Ok(Self::Address(*address)),
            Self::Integer(bits) => Self::integer(bits.get()),
        }
    }
}
