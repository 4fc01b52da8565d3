//! Communicators that a rank can make alone, and checks of a communicator's kind.

use super::{Communicator, Grid, Topology};
use crate::engine::Engine;
use crate::group::{Context, Group};
use crate::{Error, ErrorClass, Result};

/// Both groups of an intercommunicator, in an order that both sides find.
pub(crate) fn both(local: &Group, remote: &Group) -> Result<Group> {
    match local.precedes(remote) {
        true => local.union(remote),
        false => remote.union(local),
    }
}

impl Communicator {
    /// Its ranks, on both sides if it has two, with the same context.
    pub(crate) fn as_one_group(&self, engine: &Engine) -> Result<Self> {
        let Some(remote) = self.remote_group() else {
            return Ok(self.clone());
        };
        Self::including_me(engine, self.context(), both(self.group(), remote)?, None)
    }

    /// This rank's side of a new communicator, if it is in `group`.
    pub(crate) fn of_member(
        engine: &Engine,
        context: Context,
        group: Group,
        remote: Option<Group>,
    ) -> Result<Option<Self>> {
        let rank = group.rank_of_peer(engine.me());
        rank.map(|rank| Self::new(engine.store(), context, rank, group, remote))
            .transpose()
    }

    /// The same, where it must be.
    pub(crate) fn including_me(
        engine: &Engine,
        context: Context,
        group: Group,
        remote: Option<Group>,
    ) -> Result<Self> {
        let outside = Error::new(ErrorClass::Group, "the calling rank is not in the group");
        Self::of_member(engine, context, group, remote)?.ok_or(outside)
    }

    /// The same members under another context, with nothing else copied.
    pub(crate) fn with_context(&self, context: Context) -> Result<Self> {
        let (group, remote) = (self.group().clone(), self.remote_group().cloned());
        Self::new(self.store(), context, self.rank(), group, remote)
    }

    /// Whether it has ranks of other jobs, on either side.
    #[inline]
    pub fn has_guests(&self) -> bool {
        self.group().has_guests() || self.peers().has_guests()
    }

    /// Whether a member of its local group is on another machine.
    #[inline]
    pub fn spans_machines(&self, engine: &Engine) -> bool {
        let is_remote = |peer| engine.fabric().is_remote(engine.place_of(peer));
        engine.fabric().network().is_some() && self.group().peers().any(is_remote)
    }

    /// The colour by which a split gives each machine a communicator. It is not negative as an `i32`.
    pub fn machine_colour(&self, engine: &Engine) -> u32 {
        let own = engine.machine_of(engine.me());
        let mut members = self.group().peers().chain(self.peers().peers());
        // Members that have no network know no number for the one machine that all are then on.
        match engine.fabric().network().is_some() && members.any(|it| engine.machine_of(it) != own)
        {
            true => own as u32 & i32::MAX as u32,
            false => 0,
        }
    }

    /// Fails for an intercommunicator.
    pub fn check_intra(&self) -> Result<()> {
        let cause = "an intercommunicator is not allowed here";
        match self.is_inter() {
            true => Err(Error::new(ErrorClass::Comm, cause)),
            false => Ok(()),
        }
    }

    /// The other group of what must be an intercommunicator.
    pub fn check_inter(&self) -> Result<&Group> {
        let none = Error::new(ErrorClass::Comm, "it is not an intercommunicator");
        self.remote_group().ok_or(none)
    }

    /// The grid, which there must be.
    pub fn grid(&self) -> Result<&Grid> {
        let none = Error::new(ErrorClass::Topology, "the communicator is not Cartesian");
        self.topology().and_then(Topology::grid).ok_or(none)
    }

    /// The topology, which there must be.
    pub(crate) fn check_topology(&self) -> Result<&Topology> {
        let none = Error::new(ErrorClass::Topology, "the communicator has no topology");
        self.topology().ok_or(none)
    }
}
