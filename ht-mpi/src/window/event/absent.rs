//! A build without observers has nobody to tell.

use crate::Result;
use crate::engine::{Engine, RequestId};

pub(super) fn tell(_: &crate::window::State, _: &Engine, _: super::Event<'_>) {}

/// Runs a one-sided `operation`, and gives a request that has ended.
pub fn with_request(_: &Engine, operation: &dyn Fn() -> Result<()>) -> Result<RequestId> {
    operation().map(|()| RequestId::ENDED)
}
