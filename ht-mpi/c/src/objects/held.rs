//! Keeping a communicator or datatype for what is pending on it (MPI 5.0, section 2.5.1).
//!
//! The engine has clones of the objects. The handle must last too: an error goes to the handler of
//! a request's communicator, and a user operation is given the handle of its datatype.

use core::cell::Cell;

use super::*;
use crate::table::{Holds, is_predefined};

/// The number of an object. A communicator's or a datatype's is valid until this is dropped.
pub struct Held(usize);

impl Held {
    /// Stands for no object.
    pub const NONE: Self = Self(0);
    pub const SELF: Self = Self(MPI_COMM_SELF.0);

    #[inline(always)]
    pub fn new(number: usize) -> Self {
        if !is_predefined(number) {
            hold(number);
        }
        Self(number)
    }

    #[inline(always)]
    pub fn number(&self) -> usize {
        self.0
    }
}

impl Clone for Held {
    fn clone(&self) -> Self {
        Self::new(self.0)
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        if !is_predefined(self.0) {
            let_go(self.0);
        }
    }
}

fn holds_on(number: usize) -> Option<&'static Holds> {
    (MPI_Comm::table().holds(number)).or_else(|| MPI_Datatype::table().holds(number))
}

#[inline(never)]
fn hold(number: usize) {
    holds_on(number).inspect(|holds| holds.add());
}

#[inline(never)]
fn let_go(number: usize) {
    if holds_on(number).is_some_and(Holds::remove) {
        DESTROY.with(|hook| *hook)(number);
    }
}

/// It is set on first use, so the linker drops it from firmware that frees nothing in use.
static DESTROY: Locked<fn(usize)> = Locked::new(|_| {});

fn destroy_either(number: usize) {
    match MPI_Comm::table().get(number) {
        Some(_) => destroy(MPI_Comm(number), "MPI_Comm_free"),
        None => destroy(MPI_Datatype(number), "MPI_Type_free"),
    }
}

/// Ends what `call` began. Only a function that deletes an attribute can fail.
#[cold]
fn destroy<H: Handle>(handle: H, call: &'static str) {
    // SAFETY: the program has freed it, and nothing holds it.
    if let Err(error) = unsafe { H::free(&Cell::new(handle), "the object") } {
        errhandlers::raise(&error.in_call(call), handle.number());
    }
}

/// Frees an object, or leaves that to the last operation that holds it. A datatype keeps its
/// attributes until then, since a user operation may read them.
pub fn free<H: Handle>(place: Out<H>, name: &'static str) -> Result<()> {
    let number = place.get().number();
    let Some(holds) = H::table().holds(number).filter(|holds| holds.any()) else {
        // SAFETY: the standard forbids freeing an object that another call is using, and what is
        // pending has clones of it, not references.
        return unsafe { H::free(place, name) }.map(drop);
    };
    if holds.is_freed() {
        return Err(handle::invalid(H::CLASS, name, number, false));
    }
    let _last_perhaps = Held::new(number);
    if H::KIND == Kind::Comm {
        attributes::delete_all(number)?;
    }
    DESTROY.with(|hook| *hook = destroy_either);
    holds.mark_freed();
    place.set(H::NULL);
    Ok(())
}
