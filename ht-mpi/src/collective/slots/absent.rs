//! Boards have no slots, so every plan goes by messages.

use super::Plan;
use crate::Result;
use crate::buffer::{Elements, ElementsMut};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::op::Reduction;

#[inline(always)]
pub(super) fn run(_: &Engine, _: &Communicator, _: Plan<'_>) -> Result<bool> {
    Ok(false)
}

#[inline(always)]
pub(crate) fn small_all_reduce(
    _: (&Engine, &Communicator),
    _: (Elements<'_>, ElementsMut<'_>),
    _: &Reduction<'_>,
) -> Option<Result<()>> {
    None
}
