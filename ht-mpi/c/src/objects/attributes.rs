//! Storing, copying and deleting attributes.

mod cache;
#[allow(unsafe_code)]
pub mod keyval;

use core::mem::replace;

use ht_core::internal::List;
use ht_mpi::{Error, Result};

use super::extras;
use super::handle::Handle;
use crate::abi::{MPI_COMM_SELF, MPI_COMM_WORLD};
use crate::runtime::DELETE_ATTRIBUTES;
use crate::system::STORE;
use cache::Attribute;
pub use cache::{Cache, Value};
use keyval::Key;

// A callback may change any attribute or key. So none runs under a lock, and what was seen before
// it is looked up again afterwards.

pub fn with<R>(owner: usize, key: i32, body: impl FnOnce(&mut Attribute) -> R) -> Option<R> {
    extras::find(owner, |extras| extras.attributes.find(key).map(body))
}

/// Calls the delete function of the attribute, if there is one, and drops it if that succeeds.
/// One whose function is running already is only dropped.
pub fn delete(owner: usize, key: i32) -> Result<()> {
    let claim = |attribute: &mut Attribute| {
        let is_going = true;
        replace(
            attribute,
            Attribute {
                is_going,
                ..attribute.clone()
            },
        )
    };
    let Some(old) = with(owner, key, claim) else {
        return Ok(());
    };
    if !old.is_going {
        let keep = |_: &Error| _ = with(owner, key, |attribute| attribute.is_going = false);
        old.key.call_delete(owner, &old.value).inspect_err(keep)?;
    }
    extras::find(owner, |extras| {
        let attributes = &mut extras.attributes;
        attributes
            .find(key)?
            .is_going
            .then(|| attributes.remove(key))
    });
    Ok(())
}

/// Deletes an object's attributes, the newest first.
pub fn delete_all(owner: usize) -> Result<()> {
    while let Some(key) = extras::find(owner, |extras| extras.attributes.keys().next_back()) {
        delete(owner, key)?;
    }
    Ok(())
}

/// Deletes any value that `key` has, and gives it this one.
pub fn store(owner: usize, key: Key, value: Value) -> Result<()> {
    let delete_predefined =
        || delete_all(MPI_COMM_SELF.0).and_then(|()| delete_all(MPI_COMM_WORLD.0));
    DELETE_ATTRIBUTES.with(|cleanup| *cleanup = delete_predefined);
    let attribute = Attribute {
        key,
        value,
        is_going: false,
    };
    let number = attribute.key.number();
    let add_if_absent = |extras: &mut extras::Extras| match extras.attributes.find(number) {
        Some(_) => Ok(false),
        None => extras.attributes.add(attribute.clone()).map(|()| true),
    };
    while !extras::update(owner, add_if_absent)? {
        delete(owner, number)?;
    }
    Ok(())
}

/// Gives the duplicate `to` the attributes that the copy functions of `from` ask for.
pub fn copy<H: Handle>(from: H, to: H) -> Result<()> {
    let snapshot =
        |extras: &mut extras::Extras| Some(List::collect(STORE, extras.attributes.keys()));
    let Some(keys) = extras::find(from.number(), snapshot).transpose()? else {
        return Ok(());
    };
    for &key in keys.iter() {
        if let Some(old) = with(from.number(), key, |attribute| attribute.clone())
            && let Some(value) = old.key.call_copy(from.number(), &old.value)?
        {
            store(to.number(), old.key, value)?;
        }
    }
    Ok(())
}
