//! `panics` for a board, where a panic does not unwind.

use crate::engine::Engine;
use crate::{Error, Result};

pub(super) struct Panics;

impl Panics {
    pub const fn new() -> Self {
        Self
    }
}

impl Engine {
    #[inline(always)]
    pub(super) fn catch_panic<T>(&self, body: impl FnOnce() -> T) -> Result<T> {
        Ok(body())
    }

    #[inline(always)]
    pub(in crate::engine) fn resume_panic(&self, _: &Error) {}
}
