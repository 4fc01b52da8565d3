//! Barrier and broadcast, along a binomial tree.

use super::team::Way;
use super::{Collective, Team};
use crate::Result;
use crate::buffer::RawBuffer;
#[cfg(feature = "host")]
use crate::{comm::Communicator, engine::Engine};

/// `MPI_Barrier`.
pub struct Barrier;

impl Collective for Barrier {
    fn on(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        walk(team, const { &RawBuffer::EMPTY }, 0, Flow::ToRootAndBack)
    }

    #[cfg(feature = "host")]
    #[inline]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        super::direct::barrier(engine, comm)
    }
}

/// `MPI_Bcast`.
pub struct Broadcast {
    /// What the root sends, or where another rank receives it.
    pub buffer: RawBuffer,
    /// A rank of the team.
    pub root: usize,
}

impl Collective for Broadcast {
    fn on(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        walk(team, &self.buffer, self.root, Flow::FromRoot)
    }

    #[cfg(feature = "host")]
    #[inline]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        super::direct::broadcast(engine, comm, &self.buffer, self.root)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    ToRoot,
    ToRootAndBack,
    FromRoot,
}

/// Passes `buffer` over every edge of the tree, each after those that lead to it.
pub(super) async fn walk(
    team: &Team<'_>,
    buffer: &RawBuffer,
    root: usize,
    flow: Flow,
) -> Result<()> {
    let size = team.size();
    let me = wrap(team.rank() + size - root, size);
    let (mut bit, mut rising) = (1, true);
    while bit != 0 {
        rising &= bit < size;
        let other_way = if rising { Flow::FromRoot } else { Flow::ToRoot };
        if me & (bit - 1) == 0 && me ^ bit < size && flow != other_way {
            let sends = (me & bit != 0) == rising;
            let way = if sends { Way::Out } else { Way::In };
            let peer = wrap((me ^ bit) + root, size);
            team.pass(way, peer, buffer.clone()).await?;
        }
        bit = if rising { bit * 2 } else { bit / 2 };
    }
    Ok(())
}

/// `rank % size` for a rank below twice the size. Small cores cannot divide.
#[inline]
pub(super) fn wrap(rank: usize, size: usize) -> usize {
    if rank < size { rank } else { rank - size }
}
