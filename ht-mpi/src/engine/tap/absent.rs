//! The twin of `tap` for builds with no tools. None of it takes any room.

use super::{Claimed, Engine, Label, Received, RequestId};
use crate::Result;
use crate::group::Context;

#[derive(Default)]
pub(super) struct Tap {}

impl Engine {
    #[inline(always)]
    pub(crate) fn tap_send(
        &self,
        _: Label,
        _: usize,
        send: Result<RequestId>,
    ) -> Result<RequestId> {
        send
    }

    #[inline(always)]
    pub(super) fn tap_receive(&self, _: Context, receive: Result<RequestId>) -> Result<RequestId> {
        receive
    }

    #[inline(always)]
    pub(super) fn tap_claimed(
        &self,
        message: Claimed,
        start: impl FnOnce(Claimed) -> RequestId,
    ) -> RequestId {
        start(message)
    }

    #[inline(always)]
    pub(super) fn tap_finish(
        &self,
        request: RequestId,
        finish: impl FnOnce(RequestId) -> Result<Received>,
    ) -> Result<Received> {
        finish(request)
    }
}
