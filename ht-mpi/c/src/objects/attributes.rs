//! Storing, copying and deleting attributes.

#[allow(unsafe_code)]
pub mod keyval;
mod value;

use core::mem::replace;

use ht_core::internal::Map;

use super::*;
use crate::runtime::DELETE_ATTRIBUTES;
use keyval::Key;
pub use value::Value;

#[derive(Clone)]
pub struct Attribute {
    key: Key,
    pub value: Value,
    /// Whether its delete function is running.
    is_deleting: bool,
}

/// An object's attributes by their keys, the oldest first.
pub type Cache = Map<[u8; 4], Attribute>;

fn keys(extras: &extras::Extras) -> impl DoubleEndedIterator<Item = i32> {
    extras.attributes.iter().map(|(_, it)| it.key.number())
}

// A callback may change any attribute or key. So none runs under a lock, and what was seen before
// it is looked up again afterwards.

pub fn with<R>(owner: usize, key: i32, body: impl FnOnce(&mut Attribute) -> R) -> Option<R> {
    extras::find(owner, |extras| {
        extras.attributes.get_mut(&key.to_ne_bytes()).map(body)
    })
}

/// Calls the delete function of the attribute, if there is one, and drops it if that succeeds.
/// One whose function is running already is only dropped.
pub fn delete(owner: usize, key: i32) -> Result<()> {
    let claim = |it: &mut Attribute| (replace(&mut it.is_deleting, true), it.clone());
    let Some((was_deleting, old)) = with(owner, key, claim) else {
        return Ok(());
    };
    if !was_deleting {
        let keep = |_: &Error| _ = with(owner, key, |attribute| attribute.is_deleting = false);
        old.key.call_delete(owner, &old.value).inspect_err(keep)?;
    }
    extras::find(owner, |extras| {
        let (attributes, key) = (&mut extras.attributes, &key.to_ne_bytes());
        (attributes.get(key)?.is_deleting).then(|| attributes.remove(key))
    });
    Ok(())
}

/// Deletes an object's attributes, the newest first.
pub fn delete_all(owner: usize) -> Result<()> {
    while let Some(key) = extras::find(owner, |extras| keys(extras).next_back()) {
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
        is_deleting: false,
    };
    let number = attribute.key.number();
    let add_if_absent = |extras: &mut extras::Extras| {
        let is_absent = extras.attributes.get(&number.to_ne_bytes()).is_none();
        if is_absent {
            (extras.attributes).insert(number.to_ne_bytes(), attribute.clone())?;
        }
        Ok(is_absent)
    };
    while !extras::update(owner, add_if_absent)? {
        delete(owner, number)?;
    }
    Ok(())
}

/// Gives the duplicate `to` the attributes that the copy functions of `from` ask for.
pub fn copy<H: Handle>(from: H, to: H) -> Result<()> {
    let snapshot = |extras: &mut extras::Extras| Some(List::collect(STORE, keys(extras)));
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
