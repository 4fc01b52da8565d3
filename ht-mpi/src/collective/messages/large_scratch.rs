//! Algorithms that use more memory to be faster. `large_scratch/absent.rs` is for boards, since a
//! future links all that it might await, whatever the condition.

use super::Team;
use super::exchange::{exchange, swap};
use super::reduce::{reduce_parts, room_to_pack};
use crate::Result;
use crate::buffer::{BlocksMut, BufferMut, Scratch};
use crate::collective::packed::{deliver, part, wrap};
use crate::collective::{Exchange, Operands, Pattern};

/// A reduction is split among the ranks once each gets this many bytes.
const SPLIT_SHARE: usize = 4096;
/// Up to this many ranks, each may as well talk to every other.
const FEW_RANKS: usize = 8;
/// Blocks of up to this many bytes, on average, cost less to copy than to send one by one.
const SMALL_BLOCK: usize = 4096;

/// The algorithm for a long allreduce, if this is one.
pub(super) fn all_reduce(
    team: &Team<'_>,
    operands: &Operands<'_>,
) -> Option<impl Future<Output = Result<()>>> {
    let is_long = operands.send.len() >= team.size() * SPLIT_SHARE;
    (is_long && team.has_large_scratch()).then(|| split(team, operands))
}

/// The algorithm for an allgather of small blocks among many ranks, if this is one.
pub(super) fn all_gather(
    team: &Team<'_>,
    plan: &Exchange<'_>,
) -> Option<impl Future<Output = Result<()>>> {
    let (all, size) = (plan.receive.as_ref()?, team.size());
    let total = || (0..size).fold(0usize, |sum, rank| sum.saturating_add(all.len_of(rank)));
    let suits = plan.pattern == Pattern::AllGather && !team.comm.is_inter() && size > FEW_RANKS;
    (suits && team.has_large_scratch() && total() <= size * SMALL_BLOCK)
        .then(|| gather_by_doubling(team, all))
}

/// An allreduce in which each rank reduces one part, and then sends it to all.
async fn split(team: &Team<'_>, operands: &Operands<'_>) -> Result<()> {
    let (receive, len, rank) = (&operands.receive, operands.send.len(), team.rank());
    let share = (len.div_ceil(team.size())).next_multiple_of(operands.reduction.unit());
    let part_of = |rank| part(len, share, rank);
    let scratch = room_to_pack(team, receive)?;
    let result = receive.contiguous().unwrap_or(scratch.bytes());
    let block = |rank| BufferMut::from(result.part(part_of(rank).start, part_of(rank).len()));
    reduce_parts(team, operands, &part_of, &block(rank)).await?;
    let outgoing = |peer| (peer != rank).then(|| block(rank).into());
    exchange(team, &outgoing, &|peer| (peer != rank).then(|| block(peer))).await?;
    deliver(receive, 0, *result);
    Ok(())
}

/// Bruck's algorithm: a rank holds the blocks from its own onwards, and each round doubles them.
async fn gather_by_doubling(team: &Team<'_>, all: &BlocksMut<'_>) -> Result<()> {
    let (rank, size) = (team.rank(), team.size());
    let owner = |index| wrap(rank + index, size);
    let bytes_of_first = |count| (0..count).map(|i| all.len_of(owner(i))).sum::<usize>();
    let scratch = Scratch::new(team.store(), bytes_of_first(size))?;
    let row = scratch.bytes();
    all.get(rank).pack(0, row);
    let mut held = 1;
    while held < size {
        let more = held.min(size - held);
        let (start, end) = (bytes_of_first(held), bytes_of_first(held + more));
        let outgoing = (*row.part(0, bytes_of_first(more))).into();
        let incoming = row.part(start, end - start).into();
        let (to, from) = (owner(size - held), owner(held));
        swap(team, (to, outgoing), (from, incoming)).await?;
        held += more;
    }
    let mut offset = all.len_of(rank);
    for block in (1..size).map(|index| all.get(owner(index))) {
        block.unpack(0, *row.part(offset, block.len()));
        offset += block.len();
    }
    Ok(())
}
