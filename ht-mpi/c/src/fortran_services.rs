//! What the Fortran binding needs and the ABI does not offer. Its `services.h` explains each entry.
//!
//! The library exports only the ABI, so the binding finds this table as an attribute of datatypes.

use crate::datatype::named;
use crate::objects::attributes::{self, Value, keyval};
use crate::prelude::*;
use crate::request::watched::{self, Watcher};

/// No key that a program makes has this number.
const KEY: i32 = 0x0048_5446;

#[repr(C)]
struct Services {
    mark_integer: extern "C" fn(usize, i32) -> bool,
    read_attribute: extern "C" fn(usize, i32, Out<*mut u8>),
    mark_keyval: extern "C" fn(i32),
    for_each_block: extern "C" fn(MPI_Datatype, usize, BlockVisitor, *mut u8) -> bool,
    watch: extern "C" fn(Out<MPI_Request>, Watcher, *mut u8) -> bool,
}

type BlockVisitor = extern "C" fn(*mut u8, isize, isize, MPI_Datatype, isize) -> bool;

pub fn attribute(key: i32) -> Option<*mut u8> {
    static SERVICES: Services = Services {
        mark_integer,
        read_attribute,
        mark_keyval,
        for_each_block,
        watch,
    };
    (key == KEY).then_some((&raw const SERVICES).cast_mut().cast())
}

extern "C" fn mark_integer(owner: usize, key: i32) -> bool {
    let marked = attributes::with(owner, key, |attribute| {
        Value::integer(attribute.value.in_fortran()).map(|value| attribute.value = value)
    });
    marked.is_none_or(|marked| marked.is_ok())
}

extern "C" fn read_attribute(owner: usize, key: i32, value: Out<*mut u8>) {
    attributes::with(owner, key, |attribute| {
        value.set(attribute.value.in_fortran())
    });
}

extern "C" fn mark_keyval(key: i32) {
    keyval::KEYVALS.with(key as usize, |keyval| keyval.callbacks.in_fortran = true);
}

extern "C" fn for_each_block(
    handle: MPI_Datatype,
    count: usize,
    visit: BlockVisitor,
    state: *mut u8,
) -> bool {
    let usable = |datatype: &&Datatype| datatype.bytes(count).is_ok();
    let Some(datatype) = handle.find().filter(usable) else {
        return false;
    };
    let mut end = 0;
    let visited = datatype.for_each_scalar(count, |scalar, scalars| {
        let (start, size) = (end, scalar.size());
        end += scalars * size;
        let mut runs = datatype.runs(start..end);
        Ok(runs.all(|(at, len)| visit(state, at, len as isize, named(scalar), size as isize)))
    });
    visited.is_ok()
}

extern "C" fn watch(request: Out<MPI_Request>, watcher: Watcher, state: *mut u8) -> bool {
    watched::watch(request, watcher, state).is_ok()
}
