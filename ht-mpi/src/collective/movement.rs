//! Gathers, scatters and all-to-alls, with blocks of any kind.

use ht_core::internal::Buffer as _;

use super::exchange::{exchange, swap};
use super::packed::{Scratch, copy};
use super::team::Way;
use super::tree::wrap;
use super::{Blocks, Collective, Team};
use crate::Result;
use crate::buffer::RawBuffer;
#[cfg(feature = "host")]
use {
    super::direct,
    crate::{comm::Communicator, engine::Engine},
};

/// `MPI_Gather` and `MPI_Gatherv`.
pub struct Gather {
    /// This rank's block, unless it is the root's and in place.
    pub send: Option<RawBuffer>,
    /// Present at the root.
    pub receive: Option<Blocks>,
    /// A rank of the team.
    pub root: usize,
}

impl Collective for Gather {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (mine, all) = (self.send.as_ref(), self.receive.as_ref());
        let copied = (mine.zip(all)).map_or(Ok(()), |(mine, all)| copy(mine, &all.get(self.root)));
        copied.and(rooted(team, Way::In, mine, all, self.root).await)
    }
}

/// `MPI_Scatter` and `MPI_Scatterv`.
pub struct Scatter {
    /// Present at the root.
    pub send: Option<Blocks>,
    /// This rank's block, unless it is the root's and stays in place.
    pub receive: Option<RawBuffer>,
    /// A rank of the team.
    pub root: usize,
}

impl Collective for Scatter {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (mine, all) = (self.receive.as_ref(), self.send.as_ref());
        let copied = (mine.zip(all)).map_or(Ok(()), |(mine, all)| copy(&all.get(self.root), mine));
        copied.and(rooted(team, Way::Out, mine, all, self.root).await)
    }
}

/// Passes `all` the root's blocks `way`, and each other rank's block the opposite way. A block in
/// `all` with the number `root` is the root's own, and stays.
pub(super) async fn rooted(
    team: &Team<'_>,
    way: Way,
    mine: Option<&RawBuffer>,
    all: Option<&Blocks>,
    root: usize,
) -> Result<()> {
    if let Some(all) = all {
        let plan = |asked, peer| (asked == way && peer != root).then(|| all.get(peer));
        return exchange(team, &plan).await;
    }
    if let Some(mine) = mine.filter(|mine| mine.len() != 0) {
        let way = if way == Way::In { Way::Out } else { Way::In };
        team.pass(way, root, mine.clone()).await?;
    }
    Ok(())
}

/// `MPI_Allgather` and `MPI_Allgatherv`.
pub struct AllGather {
    /// This rank's block, unless it is in place.
    pub send: Option<RawBuffer>,
    /// A block for each rank.
    pub receive: Blocks,
}

/// Up to this many ranks, each may as well talk to every other.
const FEW_RANKS: usize = 8;
/// Blocks of up to this many bytes, on average, cost less to copy than to send one by one.
const SMALL_BLOCK: usize = 4096;

impl Collective for AllGather {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (rank, size, all) = (team.rank(), team.size(), &self.receive);
        let mine = all.get(rank);
        let copied = self.send.as_ref().map_or(Ok(()), |send| copy(send, &mine));
        let total = (0..size).fold(0usize, |sum, rank| sum.saturating_add(all.len_of(rank)));
        if team.is_roomy() && size > FEW_RANKS && total <= size * SMALL_BLOCK {
            return copied.and(gather_by_doubling(team, all, total).await);
        }
        let plan = |way, peer| match way {
            _ if peer == rank => None,
            Way::In => Some(all.get(peer)),
            Way::Out => Some(mine.clone()),
        };
        copied.and(exchange(team, &plan).await)
    }

    #[cfg(feature = "host")]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        direct::all_gather(engine, comm, self.send.as_ref(), &self.receive)
    }
}

/// Bruck's algorithm: a rank holds the blocks from its own onwards, and each round doubles them.
async fn gather_by_doubling(team: &Team<'_>, all: &Blocks, total: usize) -> Result<()> {
    let (rank, size) = (team.rank(), team.size());
    let owner = |index| wrap(rank + index, size);
    let bytes_of_first = |count| (0..count).map(|i| all.len_of(owner(i))).sum::<usize>();
    let row = Scratch::new(team.store(), 1, total)?;
    // SAFETY: the row has room for every block, and only those that it holds are read.
    unsafe {
        all.get(rank).pack(0, row.at(0), all.len_of(rank));
        let mut held = 1;
        while held < size {
            let more = held.min(size - held);
            let (start, end) = (bytes_of_first(held), bytes_of_first(held + more));
            let outgoing = RawBuffer::bytes(row.at(0), bytes_of_first(more));
            let incoming = RawBuffer::bytes(row.at(start), end - start);
            swap(
                team,
                (owner(size - held), outgoing),
                (owner(held), incoming),
            )
            .await?;
            held += more;
        }
        let mut offset = all.len_of(rank);
        for block in (1..size).map(|index| all.get(owner(index))) {
            block.unpack(0, row.at(offset), block.len());
            offset += block.len();
        }
    }
    Ok(())
}

/// `MPI_Alltoall`, `MPI_Alltoallv` and `MPI_Alltoallw`.
pub struct AllToAll {
    /// A block for each rank, unless they are in place.
    pub send: Option<Blocks>,
    /// A block from each rank.
    pub receive: Blocks,
}

impl Collective for AllToAll {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let (rank, receive) = (team.rank(), &self.receive);
        let Some(send) = &self.send else {
            return swap_in_place(team, receive).await;
        };
        let copied = copy(&send.get(rank), &receive.get(rank));
        let plan = |way, peer| match way {
            _ if peer == rank => None,
            Way::In => Some(receive.get(peer)),
            Way::Out => Some(send.get(peer)),
        };
        copied.and(exchange(team, &plan).await)
    }

    #[cfg(feature = "host")]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        direct::all_to_all(engine, comm, self.send.as_ref(), &self.receive)
    }
}

/// Pairs the ranks off in rounds, so that a copy of one block is all the memory needed.
async fn swap_in_place(team: &Team<'_>, blocks: &Blocks) -> Result<()> {
    let (rank, size) = (team.rank(), team.size());
    let others = (0..size).map(|round| wrap(round + size - rank, size));
    let others = others.filter(|&peer| peer != rank && blocks.len_of(peer) != 0);
    let largest = others.clone().map(|peer| blocks.len_of(peer)).max();
    let saved = Scratch::new(team.store(), 1, largest.unwrap_or(0))?;
    for peer in others {
        let block = blocks.get(peer);
        // SAFETY: the scratch memory has room for the block, and outlives the message.
        let outgoing = unsafe {
            block.pack(0, saved.at(0), block.len());
            RawBuffer::bytes(saved.at(0), block.len())
        };
        swap(team, (peer, outgoing), (peer, block)).await?;
    }
    Ok(())
}
