//! A board's windows have no members on other machines.

use core::convert::Infallible;

use super::control::Control;
use super::{Fabric, LockKind, Member, State};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::group::Peer;

#[derive(Default)]
pub(super) struct Remotes {}

/// It cannot be made, so code that has one is not linked.
#[derive(Clone, Copy)]
pub(super) struct Remote(Infallible);

#[derive(Clone, Copy)]
pub(super) enum Word {
    Fence,
    Posts,
    Completes,
}

impl Remotes {
    #[inline(always)]
    pub fn of(_: &Engine, _: &Communicator) -> Self {
        Self {}
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        false
    }

    #[inline(always)]
    pub fn release(&self, _: &Engine) {}
}

impl State {
    #[inline(always)]
    pub(super) fn prepare_remotes(&mut self, _: &Engine) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    pub(super) fn mirror_of(&self, _: &Engine, _: (usize, Peer)) -> Option<Control> {
        None
    }

    #[inline(always)]
    pub(super) fn remote(&self, _: &Member) -> Option<Remote> {
        None
    }

    #[inline(always)]
    pub(super) fn have_remotes_caught_up(&self, _: &Engine) -> bool {
        true
    }

    #[inline(always)]
    pub(super) fn await_remotes(&self, _: &Engine, _: Option<usize>) -> Result<()> {
        Ok(())
    }

    #[inline(always)]
    pub(super) fn has_waiting_proxies(&self) -> bool {
        false
    }

    #[inline(always)]
    pub(super) fn advance_proxies(&self, _: &Fabric) -> bool {
        false
    }
}

impl Remote {
    pub fn tell(self, _: &Engine, _: Word, _: u32) {}

    pub fn request(self, _: &Engine, _: usize, _: (bool, bool)) -> Result<()> {
        match self.0 {}
    }

    pub fn lock(self, _: &Engine, _: LockKind) -> Result<()> {
        match self.0 {}
    }

    pub fn advance_lock(self, _: &Engine, _: LockKind) -> Option<Result<()>> {
        match self.0 {}
    }

    pub fn unlock(self, _: &Engine) {}
}

#[inline(always)]
pub(super) fn take_parcels<'a>(
    _: &Fabric,
    _: impl FnMut(&dyn Fn(&State) -> bool) -> Option<&'a State>,
) -> bool {
    false
}
