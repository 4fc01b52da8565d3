//! Barrier and broadcast, along a binomial tree.

use super::team::Way;
use super::{Collective, Team};
use crate::Result;
use crate::engine::Buffer;
#[cfg(feature = "host")]
use crate::{comm::Communicator, engine::Engine};

/// `MPI_Barrier`.
pub struct Barrier;

impl Collective for Barrier {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        for flow in [Flow::ToRoot, Flow::FromRoot] {
            walk(team, &Buffer::EMPTY, 0, flow).await?;
        }
        Ok(())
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
    pub buffer: Buffer,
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
    FromRoot,
}

/// Passes `buffer` over every edge of the tree, each after those that lead to it.
pub(super) async fn walk(team: &Team<'_>, buffer: &Buffer, root: usize, flow: Flow) -> Result<()> {
    let size = team.size();
    let me = wrap(team.rank() + size - root, size);
    let (mut rising, mut falling) = (1, size.next_power_of_two() / 2);
    while falling != 0 {
        let bit = match flow {
            Flow::ToRoot => rising,
            Flow::FromRoot => falling,
        };
        if me & (bit - 1) == 0 && me ^ bit < size {
            let sends = (me & bit != 0) == (flow == Flow::ToRoot);
            let way = if sends { Way::Out } else { Way::In };
            let peer = wrap((me ^ bit) + root, size);
            team.pass(way, peer, buffer.clone()).await?;
        }
        (rising, falling) = (rising * 2, falling / 2);
    }
    Ok(())
}

/// `rank % size` for a rank below twice the size. Small cores cannot divide.
#[inline]
pub(super) fn wrap(rank: usize, size: usize) -> usize {
    if rank < size { rank } else { rank - size }
}
