//! What the binding keeps beside an object: its name, attributes, error handler and session.
//!
//! They are found by the handle's number, so that predefined objects can be constants.

use super::attributes::Cache;
use super::*;
use crate::system::Optional;
use crate::table::index_of;

pub struct Extras {
    owner: usize,
    pub name: Option<List<u8>>,
    pub attributes: Cache,
    pub errhandler: MPI_Errhandler,
    pub session: MPI_Session,
}

/// By the owner's index. A bucket has one entry for each kind, or the predefined objects.
static BUCKETS: Locked<List<List<Extras>>> = Locked::new(List::new(STORE));

/// Runs `body` on the extras of `owner`, if it has any.
pub fn find<R>(owner: usize, body: impl FnOnce(&mut Extras) -> Option<R>) -> Option<R> {
    BUCKETS.with(|buckets| {
        let bucket = buckets.get_mut(index_of(owner))?;
        body(bucket.iter_mut().find(|extras| extras.owner == owner)?)
    })
}

/// Runs `body` on the extras of `owner`, which are made if need be.
pub fn update<R>(owner: usize, body: impl FnOnce(&mut Extras) -> Result<R>) -> Result<R> {
    FORGET.link(remove);
    BUCKETS.with(|buckets| body(entry(buckets, owner)?))
}

fn entry(buckets: &mut List<List<Extras>>, owner: usize) -> Result<&mut Extras> {
    while buckets.len() <= index_of(owner) {
        buckets.push(List::new(STORE))?;
    }
    let bucket = &mut buckets[index_of(owner)];
    let place = bucket.iter().position(|extras| extras.owner == owner);
    let place = place.unwrap_or(bucket.len());
    if place == bucket.len() {
        bucket.push(Extras {
            owner,
            name: None,
            attributes: Cache::new(STORE),
            errhandler: MPI_ERRHANDLER_NULL,
            session: MPI_SESSION_NULL,
        })?;
    }
    Ok(&mut bucket[place])
}

/// Drops the extras of an object that is going. Its attributes have been deleted.
#[inline]
pub fn forget(owner: usize) {
    FORGET.get()(owner);
}

static FORGET: Optional<fn(usize)> = Optional::new(|_| {}, remove);

fn remove(owner: usize) {
    let removed = BUCKETS.with(|buckets| {
        let bucket = buckets.get_mut(index_of(owner))?;
        let place = bucket.iter().position(|extras| extras.owner == owner)?;
        Some(bucket.swap_remove(place))
    });
    if let Some(extras) = removed {
        super::errhandlers::release(extras.errhandler);
    }
}
