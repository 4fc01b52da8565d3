//! The twin of `link` where all peers are of one job.

use super::meeting::Meeting;
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::group::{Group, Peer};
use crate::{Error, ErrorClass, Result};

pub type Note = [u32; 0];
pub type Channel<'a> = &'a mut dyn FnMut(&Note) -> Result<Note>;

/// Whether any side may have guests.
pub(super) const IS_POSSIBLE: bool = false;

/// There are none to let go of.
#[inline(always)]
pub fn release_guests(_: &Engine) {}

pub fn await_parting(_: &Engine, _: &Communicator) -> Result<()> {
    Ok(())
}

pub(super) fn link_in(
    _: &Engine,
    _: &Meeting<'_>,
    _: (&Communicator, usize),
    _: Option<Result<Channel<'_>>>,
) -> Result<Communicator> {
    let cause = "ranks of other jobs need the feature `dynamic-processes`";
    Err(Error::new(ErrorClass::UnsupportedOperation, cause))
}

#[inline(always)]
pub(super) fn is_needed(_: &Engine, _: &Group, _: Peer) -> bool {
    false
}
