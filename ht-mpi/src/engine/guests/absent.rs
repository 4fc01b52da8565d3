//! The twin of `guests` where all peers are of one job. None of it takes any room.

use super::Engine;
use crate::group::{Context, Group};

#[derive(Default)]
pub(super) struct OtherJobs {}

#[cfg(feature = "observers")]
impl OtherJobs {
    pub fn of(_: &ht_host::Host) -> Self {
        Self {}
    }

    pub fn name_of(&self, peer: crate::group::Peer) -> (usize, Option<&'static str>) {
        (peer.world_rank(), None)
    }
}

impl Engine {
    #[inline(always)]
    pub(crate) fn new_context_for(&self, _: &Group) -> Context {
        self.new_context()
    }
}
