//! One object's attributes.

use core::cell::Cell;

use ht_core::internal::{Map, Shared};

use super::keyval::Key;

use ht_mpi::Result;

use crate::system::STORE;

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

#[derive(Clone)]
pub struct Attribute {
    pub key: Key,
    pub value: Value,
    /// Whether its delete function is running.
    pub is_going: bool,
}

pub struct Cache(Map<[u8; 4], Attribute>);

impl Cache {
    pub const fn new() -> Self {
        Self(Map::new(STORE))
    }

    /// The oldest first.
    pub fn keys(&self) -> impl DoubleEndedIterator<Item = i32> {
        self.0.iter().map(|(_, attribute)| attribute.key.number())
    }

    pub fn find(&mut self, key: i32) -> Option<&mut Attribute> {
        self.0.get_mut(&key.to_ne_bytes())
    }

    pub fn add(&mut self, attribute: Attribute) -> Result<()> {
        let key = attribute.key.number().to_ne_bytes();
        Ok(self.0.insert(key, attribute)?)
    }

    pub fn remove(&mut self, key: i32) -> Option<Attribute> {
        self.0.remove(&key.to_ne_bytes())
    }
}
