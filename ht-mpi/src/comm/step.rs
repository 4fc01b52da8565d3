//! Whether the members still count their collectives alike.
//!
//! After most failures they do, since the next collective has another tag. But a persistent
//! collective uses its tag again, slots count steps, and some calls are made of several
//! collectives. A rank that fails in those is *out of step*: it refuses all blocking and persistent
//! collectives from then on, since they could take an earlier call's data.

use super::Communicator;
use crate::engine::{Capability, Engine};
use crate::group::Context;
use crate::{Error, ErrorClass, Result};

pub(super) const OUT_OF_STEP: &Error =
    &Error::new(ErrorClass::Other, "an earlier collective failed half way");

/// Puts a communicator out of step when it is dropped, unless the work that it guards ends well.
#[must_use]
pub struct StepGuard<'a> {
    engine: &'a Engine,
    comm: &'a Communicator,
    is_armed: bool,
}

impl StepGuard<'_> {
    /// Leaves the communicator in step, however the work ends.
    #[inline(always)]
    pub fn disarm(&mut self) {
        self.is_armed = false;
    }

    /// Ends the work with `outcome`.
    #[inline(always)]
    pub fn end<T>(mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_ok() {
            self.disarm();
        }
        outcome
    }
}

impl Drop for StepGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_armed {
            self.comm.fall_out_of_step(self.engine);
        }
    }
}

impl Context {
    /// The context and tag of the notice that a rank is out of step.
    #[inline]
    pub(crate) fn out_of_step(self) -> (Self, u32) {
        (self.channel(Self::USER), 0)
    }
}

impl Communicator {
    #[inline(always)]
    pub(crate) fn step_guard<'a>(&'a self, engine: &'a Engine) -> StepGuard<'a> {
        StepGuard {
            engine,
            comm: self,
            is_armed: true,
        }
    }

    #[cfg_attr(feature = "inlining", inline(never))]
    #[cfg_attr(not(feature = "inlining"), inline)]
    fn fall_out_of_step(&self, engine: &Engine) {
        if engine.allows(Capability::Notices) && !self.is_out_of_step() {
            self.give_notice(engine, self.context().out_of_step());
        }
        self.set_out_of_step();
    }

    #[inline(always)]
    pub(crate) fn check_in_step(&self) -> Result<()> {
        match self.is_out_of_step() {
            true => Err(*OUT_OF_STEP),
            false => Ok(()),
        }
    }

    /// Tells all members, on both sides, to expect nothing more under that context and tag.
    #[cold]
    pub(crate) fn give_notice(&self, engine: &Engine, address: (Context, u32)) {
        let groups = [Some(self.group()), self.remote_group()];
        let peers = (groups.into_iter().flatten()).flat_map(|group| group.peers());
        engine.give_notice(peers, address);
    }
}
