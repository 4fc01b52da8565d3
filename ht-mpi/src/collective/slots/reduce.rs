//! Reductions through the slots, a chunk at a time.

use core::ops::Range;
use std::boxed::Box;

use super::tree::{Duty, climb, descend};
use crate::Result;
use crate::buffer::{Bytes, BytesMut, Scratch};
use crate::collective::fold::{fold, spare_pieces};
use crate::collective::packed::{deliver, home_apart_from, part, pieces, view};
use crate::collective::{Audience, Operands, ReduceScatter};
use crate::shm::{CHUNK, Call, INLINE, RADIX, Ranks, Room, cell_bytes};

/// Below this many bytes, a second step costs more than the arithmetic that splitting saves.
const LEAST_TO_SPLIT: usize = 2048;
/// The fewest bytes that are worth a rank's part of a split chunk.
const LEAST_PART: usize = 256;

/// Between two ranks a stage is filled in such pieces, so that the copy and the fold overlap.
const PAIR_PIECE: usize = 16 << 10;

pub(super) struct Job<'a> {
    operands: &'a Operands<'a>,
    audience: Audience<'a>,
    /// The part of the packed result that this rank receives.
    share: Range<usize>,
    room: Room,
}

impl<'a> Job<'a> {
    /// Where a reduction among so many ranks puts its data.
    #[inline(always)]
    pub fn room(operands: &Operands<'_>, audience: Audience<'_>, size: usize) -> Room {
        match audience {
            _ if operands.send.len() <= INLINE => Room::Slot,
            Audience::Everyone if size == 2 => Room::Cells,
            Audience::Parts(_)
                if size <= RADIX && operands.reduction.unit() <= cell_bytes(size) =>
            {
                Room::Cells
            }
            _ => Room::Stage,
        }
    }

    #[inline(always)]
    pub fn new(
        operands: &'a Operands<'a>,
        audience: Audience<'a>,
        rank: usize,
        room: Room,
    ) -> Self {
        let share = match audience {
            Audience::Parts(parts) => parts.part_of(rank),
            Audience::Prefixes { inclusive: false } if rank == 0 => 0..0,
            _ => 0..operands.receive.len(),
        };
        Self {
            operands,
            audience,
            share,
            room,
        }
    }

    pub async fn run(&self, call: &mut Call<'_>, scratch: &mut Scratch) -> Result<()> {
        let (len, size) = (self.operands.send.len(), call.size);
        let unit = self.operands.reduction.unit();
        let most = match (self.audience, self.room) {
            _ if len == 0 => return call.skip().await,
            (Audience::Parts(parts), Room::Cells) => return self.parts(call, scratch, parts).await,
            (_, Room::Stage) if size == 2 => PAIR_PIECE.max(unit),
            _ => CHUNK,
        };
        let most = if len <= most { len } else { most - most % unit };
        let may_split = size > 2 && !matches!(self.audience, Audience::Prefixes { .. });
        let splits = may_split && len >= LEAST_TO_SPLIT.max(size * LEAST_PART);
        for chunk in pieces(len, most) {
            // Those for long data or many ranks are boxed, to keep every task small.
            match size {
                _ if splits => Box::pin(self.split(call, scratch, chunk)).await?,
                _ if self.room == Room::Cells => self.pair(call, scratch, chunk).await?,
                ..=RADIX => self.flat(call, scratch, chunk).await?,
                _ => Box::pin(self.tree(call, scratch, chunk)).await?,
            }
        }
        Ok(())
    }

    /// The part of `range` of the result that this rank receives.
    #[inline]
    fn wanted(&self, range: Range<usize>) -> Range<usize> {
        range.start.max(self.share.start)..range.end.min(self.share.end)
    }

    /// Keeps what this rank wants of `bytes`, which are the result from `position` on.
    #[inline]
    fn keep(&self, position: usize, bytes: Bytes<'_>) {
        let wanted = self.wanted(position..position + bytes.len());
        if !wanted.is_empty() {
            let bytes = bytes.part(wanted.start - position, wanted.len());
            let offset = wanted.start - self.share.start;
            deliver(&self.operands.receive, offset, bytes);
        }
    }

    /// One step: the ranks post their operands, and those who want a result fold them all.
    async fn flat(
        &self,
        call: &mut Call<'_>,
        scratch: &mut Scratch,
        chunk: Range<usize>,
    ) -> Result<()> {
        let (step, rank, size, whole) = (call.next_step(), call.rank, call.size, chunk.len());
        let (readers, count) = match self.audience {
            Audience::Root(root) if root == rank => (Ranks::default(), size),
            Audience::Root(root) => (Ranks::one(root), 0),
            Audience::Everyone | Audience::Parts(_) => (call.others(), size),
            Audience::Prefixes { inclusive } => {
                let (first, count) = (rank + 1, size - rank - 1);
                (Ranks { first, count }, rank + usize::from(inclusive))
            }
        };
        let room = call.open(step, whole).await?;
        let own = view(&self.operands.send, chunk.start, room);
        if readers.count != 0 {
            if own.as_ptr() != room.as_ptr() {
                call.fill(room, &self.operands.send, chunk.start);
            }
            call.post(step, readers);
        }
        let wanted = self.wanted(chunk.clone()).len();
        if wanted != 0 {
            (call.await_posts(step, (0..count).filter(move |&peer| peer != rank))).await?;
            let spare = scratch.resize((1 + spare_pieces(count)) * wanted)?;
            let operand = |peer| match peer == rank {
                true => Ok(own),
                false => call.read_now(step, peer, whole),
            };
            self.fold_wanted(chunk, count, spare, operand)?;
        }
        call.finish(step, 0..count);
        Ok(())
    }

    /// Like [`flat`](Self::flat) for two ranks that both want the result, and so exchange cells.
    async fn pair(
        &self,
        call: &mut Call<'_>,
        scratch: &mut Scratch,
        chunk: Range<usize>,
    ) -> Result<()> {
        let (step, cells, rank) = (call.next_step(), call.next_cells()?, call.rank);
        let (send, other, whole) = (&self.operands.send, 1 - rank, chunk.len());
        call.open(step, 0).await?;
        send.pack(chunk.start, cells.get(rank, other, whole));
        call.post(step, Ranks::one(other));
        // The other rank may fill the cell again before this one has folded.
        let scratch = scratch.resize(2 * whole)?;
        let own = view(send, chunk.start, scratch.part(whole, whole));
        call.read(step, other, 0).await?;
        let operand = |peer| match peer == rank {
            true => Ok(own),
            false => Ok(*cells.get(other, rank, whole)),
        };
        self.fold_wanted(chunk, 2, scratch.part(0, whole), operand)?;
        call.finish(step, [other]);
        Ok(())
    }

    /// A pairwise exchange: in each step, a rank gives each other one piece of that rank's part.
    async fn parts(
        &self,
        call: &mut Call<'_>,
        scratch: &mut Scratch,
        parts: &ReduceScatter<'_>,
    ) -> Result<()> {
        let Operands {
            send,
            receive,
            reduction,
        } = self.operands;
        let (rank, size, others) = (call.rank, call.size, call.others());
        let most = cell_bytes(size) - cell_bytes(size) % reduction.unit();
        let longest = (0..size)
            .map(|rank| parts.part_of(rank).len())
            .max()
            .unwrap_or(0);
        for round in 0..longest.div_ceil(most) {
            let piece_of = |rank| {
                let whole = parts.part_of(rank);
                let piece = part(whole.len(), most, round);
                (whole.start + piece.start, piece.len())
            };
            let (step, cells) = (call.next_step(), call.next_cells()?);
            call.open(step, 0).await?;
            for peer in others.iter(size) {
                let (position, len) = piece_of(peer);
                send.pack(position, cells.get(rank, peer, len));
            }
            call.post(step, others);
            call.await_posts(step, others.iter(size)).await?;
            let (position, len) = piece_of(rank);
            if len != 0 {
                let scratch = scratch.resize((2 + spare_pieces(size)) * len)?;
                let own = view(send, position, scratch.part(0, len));
                let out =
                    home_apart_from(own, receive, round * most).unwrap_or(scratch.part(len, len));
                let room = (out, scratch.part(2 * len, scratch.len() - 2 * len));
                let mut operand = |peer| {
                    Ok(if peer == rank {
                        own
                    } else {
                        *cells.get(peer, rank, len)
                    })
                };
                deliver(
                    receive,
                    round * most,
                    fold(reduction, 0..size, room, &mut operand)?,
                );
            }
            call.finish(step, others.iter(size));
        }
        Ok(())
    }

    /// Folds what this rank wants of `chunk`, from the first `count` ranks' operands for it.
    #[inline(always)]
    fn fold_wanted<'b>(
        &'b self,
        chunk: Range<usize>,
        count: usize,
        scratch: BytesMut<'b>,
        mut operand: impl FnMut(usize) -> Result<Bytes<'b>>,
    ) -> Result<()> {
        let wanted = self.wanted(chunk.clone());
        if wanted.is_empty() {
            return Ok(());
        }
        let (skip, len) = (wanted.start - chunk.start, wanted.len());
        // A buffer that starts further on in the result may overlap the operand.
        let home = (self.operands.receive.contiguous()).filter(|_| self.share.start == 0);
        let out = home.map_or(scratch.part(0, len), |home| home.part(wanted.start, len));
        let room = (out, scratch.part(len, scratch.len() - len));
        let mut operand = |peer| Ok(operand(peer)?.part(skip, len));
        let result = fold(&self.operands.reduction, 0..count, room, &mut operand)?;
        self.keep(wanted.start, result);
        Ok(())
    }

    /// Two steps: each rank folds one part of everyone's operand, and posts that.
    async fn split(
        &self,
        call: &mut Call<'_>,
        scratch: &mut Scratch,
        chunk: Range<usize>,
    ) -> Result<()> {
        let (send, reduction) = (&self.operands.send, &self.operands.reduction);
        let (rank, size, whole, others) = (call.rank, call.size, chunk.len(), call.others());
        let share = (whole.div_ceil(size).max(LEAST_PART)).next_multiple_of(reduction.unit());
        let (operands, results) = (call.next_step(), call.next_step());
        let mine = part(whole, share, rank);
        let (position, len) = (chunk.start + mine.start, mine.len());

        let room = call.open(operands, whole).await?;
        call.fill(room.part(0, mine.start), send, chunk.start);
        call.fill(room.part(mine.end, whole - mine.end), send, position + len);
        let own = view(send, position, room.part(mine.start, len));
        let (first, count) = (0, whole.div_ceil(share));
        call.post(operands, Ranks { first, count });

        let result = call.open(results, len).await?;
        if len != 0 {
            call.await_posts(operands, others.iter(size)).await?;
            let spare = scratch.resize(spare_pieces(size) * len)?;
            let mut operand = |peer| match peer == rank {
                true => Ok(own),
                false => Ok(call.read_now(operands, peer, whole)?.part(mine.start, len)),
            };
            fold(reduction, 0..size, (result, spare), &mut operand)?;
        }
        call.finish(operands, others.iter(size));
        match self.audience {
            _ if len == 0 => {}
            Audience::Root(root) => call.post(results, Ranks::one(root)),
            _ => call.post(results, others),
        }
        self.keep(position, *result);
        for worker in others.iter(size) {
            let theirs = part(whole, share, worker);
            let position = chunk.start + theirs.start;
            if !self.wanted(position..position + theirs.len()).is_empty() {
                self.keep(position, call.read(results, worker, theirs.len()).await?);
            }
        }
        call.finish(results, others.iter(size));
        Ok(())
    }

    /// For many ranks: up a tree, and down again if all want the result.
    async fn tree(
        &self,
        call: &mut Call<'_>,
        scratch: &mut Scratch,
        chunk: Range<usize>,
    ) -> Result<()> {
        let (rank, len, reduction) = (call.rank, chunk.len(), &self.operands.reduction);
        let (root, is_for_all) = match self.audience {
            Audience::Root(root) => (root, false),
            _ => (0, true),
        };
        let scratch = scratch.resize((1 + spare_pieces(RADIX)) * len)?;
        let (sum, spare) = (scratch.part(0, len), scratch.part(len, scratch.len() - len));
        self.operands.send.pack(chunk.start, sum);
        climb(call, root, len, |call, step, duty| match duty {
            Duty::Collect(holders) => {
                let mut operand = |index| match holders.get(index) {
                    peer if peer == rank => Ok(*sum),
                    peer => call.read_now(step, peer, len),
                };
                fold(reduction, 0..holders.count, (sum, spare), &mut operand).map(drop)
            }
            Duty::Hand(room) => {
                room.copy_from(*sum);
                Ok(())
            }
        })
        .await?;
        if is_for_all {
            let take = |bytes| self.keep(chunk.start, bytes);
            descend(call, 0, len, (&(*sum).into(), 0), take).await?;
        }
        if rank == root {
            self.keep(chunk.start, *sum);
        }
        Ok(())
    }
}
