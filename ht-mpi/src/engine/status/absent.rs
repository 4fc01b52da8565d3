//! The twin of `line` for builds that have no launcher to tell. None of it takes any room.

use crate::engine::{Awaited, Engine, Observer};
use crate::group::Context;

/// No request is an observer's.
pub(crate) type Serial = core::convert::Infallible;

#[derive(Default)]
pub(in crate::engine) struct Status {}

impl Status {
    #[inline(always)]
    pub fn observer(&self) -> Option<&dyn Observer> {
        None
    }

    #[inline(always)]
    pub fn enter(&self, _: &Engine, _: &'static str) {}

    #[inline(always)]
    pub fn leave(&self, _: &Engine) {}

    #[inline(always)]
    pub fn sleep(&self, _: &Engine) {}

    #[inline(always)]
    pub fn resume(&self) {}
}

#[derive(Default)]
pub(in crate::engine) struct Report {}

impl Report {
    #[inline(always)]
    pub fn is_asking(&self) -> bool {
        false
    }

    #[inline(always)]
    pub fn ask(&mut self, _: bool) {}

    #[inline(always)]
    pub fn answer(&mut self, _: Awaited) {}

    #[inline(always)]
    pub fn name(&mut self, _: Context, _: &str) {}
}
