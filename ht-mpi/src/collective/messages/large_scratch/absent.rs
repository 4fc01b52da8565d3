//! A board has no memory to spare.

use super::Team;
use crate::collective::never::Never;
use crate::collective::{Exchange, Operands};

#[inline(always)]
pub(super) fn all_reduce(_: &Team<'_>, _: &Operands<'_>) -> Option<Never> {
    None
}

#[inline(always)]
pub(super) fn all_gather(_: &Team<'_>, _: &Exchange<'_>) -> Option<Never> {
    None
}
