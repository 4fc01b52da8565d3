//! A board's job has one machine.

use super::Team;
use super::tree::Flow;
use crate::buffer::BufferMut;
use crate::collective::never::Never;
use crate::collective::{Exchange, Operands, ReduceScatter};

#[inline(always)]
pub(super) fn walk(_: &Team<'_>, _: &BufferMut<'_>, _: usize, _: Flow) -> Option<Never> {
    None
}

#[inline(always)]
pub(super) fn reduce(_: &Team<'_>, _: &Operands<'_>, _: &BufferMut<'_>, _: usize) -> Option<Never> {
    None
}

#[inline(always)]
pub(super) fn all_reduce(_: &Team<'_>, _: &Operands<'_>) -> Option<Never> {
    None
}

#[inline(always)]
pub(super) fn reduce_scatter(_: &Team<'_>, _: &ReduceScatter<'_>) -> Option<Never> {
    None
}

#[inline(always)]
pub(super) fn all_gather(_: &Team<'_>, _: &Exchange<'_>) -> Option<Never> {
    None
}
