//! Boards have no slots, so every plan goes by messages.

use core::convert::Infallible;

use super::never::Never;
use super::{Plan, Team};
use crate::Result;
use crate::buffer::{Elements, ElementsMut};
use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};
use crate::op::Reduction;

#[inline(always)]
pub(super) fn run_blocking(_: &Team<'_>, _: Plan<'_>) -> Result<bool> {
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

#[inline(always)]
pub(crate) fn small_barrier(_: (&Engine, &Communicator)) -> Option<Result<()>> {
    None
}

#[inline(always)]
pub(super) fn run(_: &Team<'_>, caller: Infallible, _: Plan<'_>) -> Never<bool> {
    match caller {}
}

#[derive(Default)]
pub(super) struct OwnLane {}

pub(super) struct Turn<'e>(core::marker::PhantomData<&'e ()>);

impl<'e> Turn<'e> {
    #[inline(always)]
    pub fn next(_: &'e Engine, _: &Communicator, _: Option<&OwnLane>) -> Self {
        Self(core::marker::PhantomData)
    }

    #[inline(always)]
    pub fn parking(&self) -> Option<fn(&RequestId)> {
        None
    }

    #[inline(always)]
    pub fn wait(&mut self) -> Option<Never> {
        None
    }

    #[inline(always)]
    pub fn caller(&self, _: &Team<'_>) -> Option<Infallible> {
        None
    }

    #[inline(always)]
    pub fn pass(&mut self) {}

    #[inline(always)]
    pub fn aside<F: Future>(messages: F) -> F {
        messages
    }
}
