//! Collectives whose members are on several machines. `absent.rs` is for boards.
//!
//! The members of a machine meet at its *head*, through their region, and only the heads use the
//! network. Each function gives `None` if the members are on one machine. The futures are boxed, so
//! that those of other jobs stay small.

mod movement;
mod partials;
mod reductions;
mod shape;

use std::boxed::Box;

use super::Team;
use super::tree::Flow;
use crate::Result;
use crate::buffer::BufferMut;
use crate::collective::{Exchange, Operands, Pattern, ReduceScatter};
use crate::comm::Placement;

#[inline(always)]
fn placement<'a>(team: &Team<'a>) -> Option<&'a Placement> {
    team.comm.placement(team.engine)
}

/// The same, unless each member has a machine to itself, and so would pass on nothing.
#[inline(always)]
fn crowded_placement<'a>(team: &Team<'a>) -> Option<&'a Placement> {
    placement(team).filter(|it| it.machines() < team.size())
}

#[inline(always)]
pub(super) fn walk(
    team: &Team<'_>,
    buffer: &BufferMut<'_>,
    root: usize,
    flow: Flow,
) -> Option<impl Future<Output = Result<()>>> {
    placement(team).map(|it| Box::pin(movement::walk(team, it, buffer, root, flow)))
}

#[inline(always)]
pub(super) fn reduce(
    team: &Team<'_>,
    operands: &Operands<'_>,
    receive: &BufferMut<'_>,
    root: usize,
) -> Option<impl Future<Output = Result<()>>> {
    placement(team).map(|it| Box::pin(reductions::reduce(team, it, operands, receive, root)))
}

#[inline(always)]
pub(super) fn all_reduce(
    team: &Team<'_>,
    operands: &Operands<'_>,
) -> Option<impl Future<Output = Result<()>>> {
    placement(team).map(|it| Box::pin(reductions::all_reduce(team, it, operands)))
}

#[inline(always)]
pub(super) fn reduce_scatter(
    team: &Team<'_>,
    plan: &ReduceScatter<'_>,
) -> Option<impl Future<Output = Result<()>>> {
    crowded_placement(team).map(|it| Box::pin(reductions::reduce_scatter(team, it, plan)))
}

#[inline(always)]
pub(super) fn all_gather(
    team: &Team<'_>,
    plan: &Exchange<'_>,
) -> Option<impl Future<Output = Result<()>>> {
    (plan.pattern == Pattern::AllGather && !team.comm.is_inter()).then_some(())?;
    let (placement, all) = (crowded_placement(team)?, plan.receive.as_ref()?);
    Some(Box::pin(movement::all_gather(team, placement, all)))
}
