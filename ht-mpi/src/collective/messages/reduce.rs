//! Reductions by messages.

use core::ops::Range;

use super::exchange::exchange;
use super::tree::{Flow, walk};
use super::{Payload, Team, large_scratch, machines};
use crate::Result;
use crate::buffer::{Buffer, BufferMut, Scratch};
use crate::collective::fold::{fold, spare_pieces};
use crate::collective::packed::{deliver, home_apart_from, part, pieces, view};
use crate::collective::{
    AllReduce, Audience, Collective, Operands, Plan, Reduce, ReduceScatter, block_on,
};

impl Collective for Reduce<'_> {
    #[inline(always)]
    fn plan(&self) -> Plan<'_> {
        Plan::Reduce(&self.0, Audience::Root(self.1))
    }

    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        up_the_tree(team, &self.0, &self.0.receive, self.1)
    }
}

impl Collective for AllReduce<'_> {
    #[inline(always)]
    fn plan(&self) -> Plan<'_> {
        Plan::Reduce(&self.0, Audience::Everyone)
    }

    #[expect(clippy::manual_async_fn, reason = "it would keep its arguments twice")]
    fn by_messages(&self, team: &Team<'_>) -> impl Future<Output = Result<()>> {
        async move {
            if let Some(across) = machines::all_reduce(team, &self.0) {
                return across.await;
            }
            if let Some(faster) = large_scratch::all_reduce(team, &self.0) {
                return faster.await;
            }
            up_the_tree(team, &self.0, &self.0.receive, 0).await?;
            walk(team, &self.0.receive, 0, Flow::FromRoot).await
        }
    }

    #[inline(never)]
    fn block_on_messages(&self, team: &Team<'_>) -> Result<()> {
        block_on(self, team)
    }
}

impl Collective for ReduceScatter<'_> {
    #[inline(always)]
    fn plan(&self) -> Plan<'_> {
        Plan::Reduce(&self.0, Audience::Parts(self))
    }

    async fn by_messages(&self, team: &Team<'_>) -> Result<()> {
        if let Some(across) = machines::reduce_scatter(team, self) {
            return across.await;
        }
        reduce_parts(team, &self.0, &|rank| self.part_of(rank), &self.0.receive).await
    }
}

/// Room for a packed copy of `buffer`, if it has gaps.
pub(super) fn room_to_pack(team: &Team<'_>, buffer: &Buffer<'_>) -> Result<Scratch> {
    let len = buffer.contiguous().map_or(buffer.len(), |_| 0);
    Scratch::new(team.store(), len)
}

/// Reduces into `receive` at `root`, a piece at a time. An aligned block of ranks has its partial
/// result at the root if that is one of them, or else at the first.
#[expect(clippy::manual_async_fn, reason = "it would keep its arguments twice")]
#[inline(always)]
pub(super) fn up_the_tree(
    team: &Team<'_>,
    operands: &Operands<'_>,
    receive: &BufferMut<'_>,
    root: usize,
) -> impl Future<Output = Result<()>> {
    async move {
        if let Some(across) = machines::reduce(team, operands, receive, root) {
            return across.await;
        }
        let (rank, total) = (team.rank(), operands.send.len());
        let most = team.piece(operands.reduction.unit(), 2).min(total);
        let scratch = Scratch::new(team.store(), 2 * most)?;
        for piece in pieces(total, most) {
            let (sum, incoming) = scratch.bytes().part(0, 2 * piece.len()).halves();
            let mut partial = view(&operands.send, piece.start, sum);
            let mut width = 1;
            while width < team.size() {
                let sibling = (rank ^ width) & !(width - 1);
                let has_root = root.wrapping_sub(sibling) < width;
                width *= 2;
                if sibling >= team.size() {
                    continue;
                }
                let collects = rank == root || !has_root && rank < sibling;
                let peer = if has_root { root } else { sibling };
                let message = match collects {
                    true => Payload::In(incoming.into()),
                    false => Payload::Out(partial.into()),
                };
                team.pass(peer, message).await?;
                if !collects {
                    break;
                }
                let (left, right) = match rank < sibling {
                    true => (partial, *incoming),
                    false => (*incoming, partial),
                };
                operands.reduction.apply(left, right, sum)?;
                partial = *sum;
            }
            if rank == root {
                deliver(receive, piece.start, partial);
            }
        }
        Ok(())
    }
}

/// Every rank sends each other rank that rank's part of its operand, a piece at a time, and
/// folds its own part into `receive`.
pub(super) async fn reduce_parts(
    team: &Team<'_>,
    operands: &Operands<'_>,
    part_of: &dyn Fn(usize) -> Range<usize>,
    receive: &BufferMut<'_>,
) -> Result<()> {
    let (send, reduction) = (&operands.send, &operands.reduction);
    let (rank, size) = (team.rank(), team.size());
    let longest = (0..size).map(|rank| part_of(rank).len()).max().unwrap_or(0);
    let most = team.piece(reduction.unit(), size).min(longest);
    let packed = room_to_pack(team, send)?;
    let operand = (send.contiguous()).unwrap_or_else(|| view(send, 0, packed.bytes()));
    let room = most.min(part_of(rank).len());
    let scratch = Scratch::new(team.store(), room.saturating_mul(size + spare_pieces(size)))?;
    let spare = (scratch.bytes()).part(size * room, spare_pieces(size) * room);
    for round in 0..pieces(longest, most).count() {
        let piece_of = |rank| {
            let piece = part(part_of(rank).len(), most, round);
            operand.part(part_of(rank).start + piece.start, piece.len())
        };
        let mine = piece_of(rank);
        let room_of = |peer| scratch.bytes().part(peer * room, mine.len());
        let outgoing = |peer| (peer != rank).then(|| piece_of(peer).into());
        let incoming = |peer| (peer != rank).then(|| room_of(peer).into());
        exchange(team, &outgoing, &incoming).await?;
        if mine.len() == 0 {
            continue;
        }
        let out = home_apart_from(mine, receive, round * most).unwrap_or(room_of(rank));
        let mut operand = |peer| Ok(if peer == rank { mine } else { *room_of(peer) });
        let result = fold(reduction, 0..size, (out, spare), &mut operand)?;
        deliver(receive, round * most, result);
    }
    Ok(())
}
