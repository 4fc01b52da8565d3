//! On a board all collectives count one series of tags, and no rank gives notices.

use core::pin::Pin;
use core::task::{self, Poll};

use super::{Tag, Team};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::{Engine, Received, Transfer};
use crate::group::{Context, Peer};

#[inline(always)]
pub(super) fn blocking_tag(_: &Engine, comm: &Communicator) -> Tag {
    Tag::next(comm)
}

pub(super) struct Watch;

impl Watch {
    #[inline(always)]
    pub fn new(_: Option<Peer>, _: (Context, u32)) -> Self {
        Self
    }

    #[inline(always)]
    pub fn of_collective(_: Peer, _: &Team<'_>) -> Self {
        Self
    }

    #[inline(always)]
    pub fn poll(
        &self,
        transfer: &mut Transfer<'_>,
        context: &mut task::Context<'_>,
    ) -> Poll<Result<Received>> {
        Pin::new(transfer).poll(context)
    }
}
