//! A build without observers counts and checks nothing.

use super::never::Never;
use super::{Collective, Team};
use crate::Result;
use crate::buffer::Buffer;
use crate::comm::Communicator;
use crate::engine::{Engine, RequestId};

pub(crate) enum Form {
    Blocking,
    Nonblocking,
}

#[inline(always)]
pub(crate) fn check(_: &Team<'_>, _: &impl Collective, _: Form) -> Option<Never> {
    None
}

#[inline(always)]
pub(super) fn before_blocking(_: &Engine, _: &Communicator, _: &impl Collective) -> Result<()> {
    Ok(())
}

pub(super) struct Sent;

#[inline(always)]
pub(super) fn before_start(
    _: (&Engine, &Communicator),
    _: &impl Collective,
    _: fn(Buffer<'_>) -> Buffer<'static>,
) -> Result<Sent> {
    Ok(Sent)
}

impl Sent {
    #[inline(always)]
    pub fn watch(self, _: &Engine, _: &Communicator, request: RequestId) -> RequestId {
        request
    }
}
