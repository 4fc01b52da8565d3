//! Reductions by messages. A result is in place when the same buffer is sent and received.

use core::ops::Range;

use ht_core::internal::Buffer as _;
use ht_core::internal::{List, Store};

use super::blocks::too_large;
use super::exchange::exchange;
use super::fold::{Fold, spare_pieces};
use super::packed::{Flat, Scratch, deliver, part, pieces, view};
use super::team::Way;
use super::tree::{Flow, walk};
use super::{Collective, Team};
use crate::Result;
use crate::buffer::RawBuffer;
use crate::op::Reduction;
#[cfg(feature = "host")]
use {
    super::direct::{self, Audience},
    crate::{comm::Communicator, engine::Engine},
};

/// `MPI_Reduce`.
pub struct Reduce {
    /// This rank's operand.
    pub send: RawBuffer,
    /// Present at the root, and as long as the operand.
    pub receive: Option<RawBuffer>,
    /// The operation, for the buffers' datatype.
    pub reduction: Reduction<'static>,
    /// A rank of the team.
    pub root: usize,
}

impl Collective for Reduce {
    fn on(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        let receive = self.receive.as_ref();
        up_the_tree(team, &self.send, receive, &self.reduction, self.root)
    }

    #[cfg(feature = "host")]
    #[inline]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        let receive = self.receive.as_ref().map(|receive| (receive, 0));
        let audience = Audience::Root(self.root);
        direct::reduce(engine, comm, &self.send, receive, &self.reduction, audience)
    }
}

/// `MPI_Allreduce`.
pub struct AllReduce {
    /// This rank's operand.
    pub send: RawBuffer,
    /// As long as the operand.
    pub receive: RawBuffer,
    /// The operation, for the buffers' datatype.
    pub reduction: Reduction<'static>,
}

/// A reduction is split among the ranks once each gets this many bytes.
#[cfg(feature = "host")]
const SPLIT_SHARE: usize = 4096;

impl Collective for AllReduce {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        // A future links all that it might await, whatever the condition.
        #[cfg(feature = "host")]
        if team.is_roomy() && self.send.len() >= team.size() * SPLIT_SHARE {
            return self.split(team).await;
        }
        up_the_tree(team, &self.send, Some(&self.receive), &self.reduction, 0).await?;
        walk(team, &self.receive, 0, Flow::FromRoot).await
    }

    #[cfg(feature = "host")]
    #[inline]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        if let (Some((from, len)), Some((to, _))) = (run(&self.send), run(&self.receive)) {
            let data = (from.cast_const(), to, len);
            // SAFETY: the buffers are equally long, and are the same or apart.
            let short = unsafe { direct::all_reduce_short(engine, comm, data, &self.reduction) };
            if let Some(outcome) = short {
                return outcome.map(|()| true);
            }
        }
        let receive = Some((&self.receive, 0));
        let audience = Audience::Everyone;
        direct::reduce(engine, comm, &self.send, receive, &self.reduction, audience)
    }
}

#[cfg(feature = "host")]
impl AllReduce {
    /// Each rank reduces one part, and then sends it to all.
    async fn split(&self, team: &Team<'_>) -> Result<()> {
        let (len, unit, rank) = (self.send.len(), self.reduction.unit(), team.rank());
        let share = len.div_ceil(team.size()).next_multiple_of(unit);
        let part_of = |rank| part(len, share, rank);
        let result = Flat::blank(team.store(), &self.receive)?;
        // SAFETY: a part lies within the result, which outlives the messages.
        let block =
            |rank| unsafe { RawBuffer::bytes(result.at(part_of(rank).start), part_of(rank).len()) };
        reduce_parts(team, &self.send, &part_of, &block(rank), &self.reduction).await?;
        let plan =
            |way, peer| (peer != rank).then(|| block(if way == Way::In { peer } else { rank }));
        exchange(team, &plan).await?;
        // SAFETY: the result is complete, and as long as the buffer.
        unsafe { deliver(&self.receive, 0, result.at(0), len) };
        Ok(())
    }
}

/// `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`.
pub struct ReduceScatter {
    /// This rank's operand, with elements for all ranks. In place, it starts where `receive` does.
    pub send: RawBuffer,
    /// This rank's part of the result, of the same datatype.
    pub receive: RawBuffer,
    /// The operation, for the buffers' datatype.
    pub reduction: Reduction<'static>,
    /// From [`starts`](Self::starts).
    pub starts: List<usize>,
}

impl ReduceScatter {
    /// The element at which each rank's part starts, given their counts, and then the total.
    pub fn starts(
        store: Store,
        counts: impl Iterator<Item = Result<usize>>,
    ) -> Result<List<usize>> {
        let mut starts = List::with_capacity(store, counts.size_hint().0 + 1)?;
        let mut total = 0;
        starts.push(total)?;
        for count in counts {
            let count = count?;
            total = count.checked_add(total).ok_or_else(|| too_large(count))?;
            starts.push(total)?;
        }
        Ok(starts)
    }

    /// The packed bytes of the result that go to `rank`.
    pub(crate) fn part_of(&self, rank: usize) -> Range<usize> {
        let size = (self
            .send
            .len()
            .checked_div(self.starts[self.starts.len() - 1]))
        .unwrap_or(0);
        self.starts[rank] * size..self.starts[rank + 1] * size
    }
}

impl Collective for ReduceScatter {
    async fn on(&self, team: &Team<'_>) -> Result<()> {
        let part_of = |rank| self.part_of(rank);
        reduce_parts(team, &self.send, &part_of, &self.receive, &self.reduction).await
    }

    #[cfg(feature = "host")]
    fn through_region(&self, engine: &Engine, comm: &Communicator) -> Result<bool> {
        let receive = Some((&self.receive, self.part_of(comm.rank()).start));
        let audience = Audience::Everyone;
        direct::reduce(engine, comm, &self.send, receive, &self.reduction, audience)
    }
}

/// Reduces to `root`, a piece at a time. An aligned block of ranks has its partial result at the
/// root if that is one of them, or else at the first.
pub(super) async fn up_the_tree(
    team: &Team<'_>,
    send: &RawBuffer,
    receive: Option<&RawBuffer>,
    reduction: &Reduction<'_>,
    root: usize,
) -> Result<()> {
    let rank = team.rank();
    let most = team.piece(reduction.unit(), 2).min(send.len());
    let scratch = Scratch::new(team.store(), 2, most)?;
    let (sum, incoming) = (scratch.at(0), scratch.at(most));
    for piece in pieces(send.len(), most) {
        let (position, len) = (piece.start, piece.len());
        // SAFETY: the piece lies within the buffer, and fits either half of the scratch memory.
        let mut partial = unsafe { view(send, piece, sum) };
        let mut width = 1;
        while width < team.size() {
            let sibling = (rank ^ width) & !(width - 1);
            let has_root = root.wrapping_sub(sibling) < width;
            width *= 2;
            if sibling >= team.size() {
                continue;
            }
            let (way, at) = match rank == root || !has_root && rank < sibling {
                true => (Way::In, incoming),
                false => (Way::Out, partial.cast_mut()),
            };
            // SAFETY: both hold `len` bytes, and outlive the message.
            let message = unsafe { RawBuffer::bytes(at, len) };
            (team.pass(way, if has_root { root } else { sibling }, message)).await?;
            if way == Way::Out {
                break;
            }
            let (left, right) = match rank < sibling {
                true => (partial, incoming.cast_const()),
                false => (incoming.cast_const(), partial),
            };
            // SAFETY: all three hold `len` bytes, a whole number of units.
            unsafe { reduction.combine(left, right, sum, len) }?;
            partial = sum;
        }
        if let Some(receive) = receive.filter(|_| rank == root) {
            // SAFETY: the result is as long as the operand.
            unsafe { deliver(receive, position, partial, len) }
        }
    }
    Ok(())
}

/// Every rank sends each other rank that rank's part of its operand, a piece at a time, and
/// folds its own part into `receive`.
async fn reduce_parts(
    team: &Team<'_>,
    send: &RawBuffer,
    part_of: &dyn Fn(usize) -> Range<usize>,
    receive: &RawBuffer,
    reduction: &Reduction<'_>,
) -> Result<()> {
    let (rank, size) = (team.rank(), team.size());
    let longest = (0..size).map(|rank| part_of(rank).len()).max().unwrap_or(0);
    let most = team.piece(reduction.unit(), size).min(longest);
    let operand = Flat::filled(team.store(), send)?;
    let room = most.min(part_of(rank).len());
    let scratch = Scratch::new(team.store(), size + spare_pieces(size), room)?;
    for round in 0..pieces(longest, most).count() {
        let piece_of = |rank| {
            let (whole, start) = (part_of(rank).len(), part_of(rank).start);
            let piece = part(whole, most, round);
            (operand.at(start + piece.start), piece.len())
        };
        let (mine, len) = piece_of(rank);
        let plan = |way, peer| {
            let (at, len) = match way {
                Way::In => (scratch.at(peer * room), len),
                Way::Out => piece_of(peer),
            };
            // SAFETY: both lie in memory that outlives the messages.
            (peer != rank).then(|| unsafe { RawBuffer::bytes(at, len) })
        };
        exchange(team, &plan).await?;
        if len == 0 {
            continue;
        }
        let at = |peer| {
            if peer == rank {
                mine
            } else {
                scratch.at(peer * room)
            }
        };
        let operand = |peer| Ok(at(peer).cast_const());
        let mut fold = Fold {
            reduction,
            len,
            operand,
        };
        // In place, the result overwrites no operand of a later round: those lie further on. If it
        // partly overlaps this round's, it goes by way of the scratch memory.
        let home = receive.contiguous().map(|at| at.wrapping_add(round * most));
        let home = home.filter(|&home| home == mine || home.addr().abs_diff(mine.addr()) >= len);
        let out = home.unwrap_or(scratch.at(rank * room));
        // SAFETY: every operand holds `len` bytes, and the spare room follows them.
        unsafe {
            let result = fold.run(0, size, out, scratch.at(size * room))?;
            deliver(receive, round * most, result, len);
        }
    }
    Ok(())
}

fn run(buffer: &RawBuffer) -> Option<(*mut u8, usize)> {
    Some((ht_core::internal::Buffer::contiguous(buffer)?, buffer.len()))
}
