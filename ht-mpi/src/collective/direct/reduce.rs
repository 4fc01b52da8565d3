//! Reductions through the lines, a chunk at a time.

use core::ops::Range;

use ht_core::internal::Buffer as _;

use super::lines::{CHUNK, Call, Ranks};
use super::pool::Room;
use super::signature::Kind;
use super::tree::{Turn, climb, descend};
use super::{RADIX, pool};
use crate::Result;
use crate::buffer::RawBuffer;
use crate::collective::fold::{Fold, spare_pieces};
use crate::collective::packed::{deliver, part, pieces, view};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::op::Reduction;

/// Who gets a result.
#[derive(Clone, Copy)]
pub(crate) enum Audience {
    Root(usize),
    Everyone,
    /// Each rank gets the result of the ranks before it, and perhaps itself.
    Prefixes {
        inclusive: bool,
    },
}

/// Below this many bytes, a second step costs more than the arithmetic that splitting saves.
const LEAST_TO_SPLIT: usize = 2048;
/// The fewest bytes that are worth a rank's part of a split chunk.
const LEAST_PART: usize = 256;

/// `receive` is this rank's buffer, and the position in the packed result that it starts at.
#[inline]
pub(crate) fn reduce(
    engine: &Engine,
    comm: &Communicator,
    send: &RawBuffer,
    receive: Option<(&RawBuffer, usize)>,
    reduction: &Reduction,
    audience: Audience,
) -> Result<bool> {
    let kind = match audience {
        _ if reduction.unit() > CHUNK => return pool::decline(engine, comm),
        Audience::Root(root) => Kind::Reduce(root),
        Audience::Everyone => Kind::AllReduce,
        Audience::Prefixes { .. } if comm.size() <= RADIX => Kind::Scan,
        Audience::Prefixes { .. } => return Ok(false),
    };
    let job = Job {
        send,
        receive,
        reduction,
        audience,
    };
    let room = job.room(comm.size());
    pool::with_lines(engine, comm, (kind, send.len()), room, |call| job.run(call))
}

pub(super) struct Job<'a> {
    pub send: &'a RawBuffer,
    pub receive: Option<(&'a RawBuffer, usize)>,
    pub reduction: &'a Reduction<'a>,
    pub audience: Audience,
}

impl Job<'_> {
    #[inline]
    fn room(&self, size: usize) -> Room {
        match (size, self.audience) {
            (2, Audience::Everyone) => Room::Table,
            _ => Room::Stage,
        }
        .for_bytes(self.send.len())
    }

    #[inline]
    pub fn run(&self, call: &mut Call<'_>) -> Result<()> {
        let (len, size) = (self.send.len(), call.size);
        let most = match len {
            0 => return call.skip(),
            1..=CHUNK => len,
            _ => CHUNK - CHUNK % self.reduction.unit(),
        };
        let may_split = size > 2 && !matches!(self.audience, Audience::Prefixes { .. });
        let splits = may_split && len >= LEAST_TO_SPLIT.max(size * LEAST_PART);
        for chunk in pieces(len, most) {
            // SAFETY: the chunk lies within the operand, and is a whole number of units.
            unsafe {
                match size {
                    _ if splits => self.split(call, chunk),
                    _ if self.room(size) == Room::Table => self.pair(call, chunk),
                    ..=RADIX => self.flat(call, chunk),
                    _ => self.tree(call, chunk),
                }
            }?;
        }
        Ok(())
    }

    /// The part of `range` of the result that this rank receives.
    #[inline]
    fn wanted(&self, range: &Range<usize>) -> Range<usize> {
        self.receive.map_or(0..0, |(buffer, start)| {
            range.start.max(start)..range.end.min(start + buffer.len())
        })
    }

    /// Keeps what this rank wants of `range` of the result, which lies at `bytes`.
    #[inline]
    unsafe fn keep(&self, range: &Range<usize>, bytes: *const u8) {
        let wanted = self.wanted(range);
        if let Some((buffer, start)) = self.receive.filter(|_| !wanted.is_empty()) {
            let bytes = bytes.wrapping_add(wanted.start - range.start);
            // SAFETY: the caller's promise, and the wanted part lies within the buffer.
            unsafe { deliver(buffer, wanted.start - start, bytes, wanted.len()) }
        }
    }

    /// One step: the ranks post their operands, and those who want a result fold them all.
    #[inline]
    unsafe fn flat(&self, call: &mut Call<'_>, chunk: Range<usize>) -> Result<()> {
        let (step, rank, size, whole) = (call.next_step(), call.rank, call.size, chunk.len());
        let (readers, count) = match self.audience {
            Audience::Root(root) if root == rank => (Ranks::default(), size),
            Audience::Root(root) => (Ranks::one(root), 0),
            Audience::Everyone => (call.others(), size),
            Audience::Prefixes { inclusive } => {
                let (first, count) = (rank + 1, size - rank - 1);
                (Ranks { first, count }, rank + usize::from(inclusive))
            }
        };
        let room = call.open(step, whole)?;
        // SAFETY: the caller's promise. Every operand holds the chunk, of which `wanted` is a part.
        unsafe {
            let own = view(self.send, chunk.clone(), room);
            if readers.count != 0 {
                if own != room {
                    self.send.pack(chunk.start, room, whole);
                }
                call.post(step, readers);
            }
            let operand = |call: &mut Call<'_>, peer| match peer == rank {
                true => Ok(own),
                false => call.read(step, peer, whole),
            };
            self.fold_wanted(call, &chunk, count, operand)?;
        }
        call.finish(step, 0..count);
        Ok(())
    }

    /// Like [`flat`](Self::flat) for two ranks that both want the result, and so can trade.
    unsafe fn pair(&self, call: &mut Call<'_>, chunk: Range<usize>) -> Result<()> {
        let (step, table, rank) = (call.next_step(), call.next_table()?, call.rank);
        let (other, whole) = (1 - rank, chunk.len());
        call.open(step, 0)?;
        // SAFETY: the caller's promise. A pair's cells hold a chunk, and so does the scratch
        // memory past what the fold takes of it.
        unsafe {
            self.send.pack(chunk.start, table.cell(rank, other), whole);
            call.post(step, Ranks::one(other));
            // The other rank may fill the cell again before this one has folded.
            let for_fold = (1 + spare_pieces(2)) * whole;
            let spare = call.scratch(for_fold + whole)?.add(for_fold);
            let own = view(self.send, chunk.clone(), spare);
            call.read(step, other, 0)?;
            self.fold_wanted(call, &chunk, 2, |_, peer| match peer == rank {
                true => Ok(own),
                false => Ok(table.cell(other, rank).cast_const()),
            })?;
        }
        call.finish(step, [other]);
        Ok(())
    }

    /// Folds what this rank wants of `chunk`, from the first `count` ranks' operands for it.
    #[inline(always)]
    unsafe fn fold_wanted(
        &self,
        call: &mut Call<'_>,
        chunk: &Range<usize>,
        count: usize,
        mut operand: impl FnMut(&mut Call<'_>, usize) -> Result<*const u8>,
    ) -> Result<()> {
        let wanted = self.wanted(chunk);
        if wanted.is_empty() {
            return Ok(());
        }
        let (skip, len) = (wanted.start - chunk.start, wanted.len());
        let scratch = call.scratch((1 + spare_pieces(count)) * len)?;
        // A buffer that starts further on in the result may overlap the operand.
        let home = match self.receive {
            Some((buffer, 0)) => buffer.contiguous(),
            _ => None,
        };
        let mut fold = Fold {
            reduction: self.reduction,
            len,
            operand: |peer| Ok(operand(call, peer)?.wrapping_add(skip)),
        };
        // SAFETY: every operand holds the chunk, of which `wanted` is a part.
        unsafe {
            let out = home.map_or(scratch, |home| home.add(wanted.start));
            self.keep(&wanted, fold.run(0, count, out, scratch.add(len))?);
        }
        Ok(())
    }

    /// Two steps: each rank folds one part of everyone's operand, and posts that.
    unsafe fn split(&self, call: &mut Call<'_>, chunk: Range<usize>) -> Result<()> {
        let (rank, size, whole, others) = (call.rank, call.size, chunk.len(), call.others());
        let share = whole.div_ceil(size).max(LEAST_PART);
        let share = share.next_multiple_of(self.reduction.unit());
        let workers = whole.div_ceil(share);
        let (operands, results) = (call.next_step(), call.next_step());
        let mine = part(whole, share, rank);
        let in_result = |part: Range<usize>| chunk.start + part.start..chunk.start + part.end;
        // SAFETY: the caller's promise. Parts are whole units, and lie within the chunk.
        unsafe {
            let room = call.open(operands, whole)?;
            for theirs in [0..mine.start, mine.end..whole] {
                (self.send).pack(
                    chunk.start + theirs.start,
                    room.add(theirs.start),
                    theirs.len(),
                );
            }
            let own = view(self.send, in_result(mine.clone()), room.add(mine.start));
            call.post(
                operands,
                Ranks {
                    first: 0,
                    count: workers,
                },
            );

            let len = mine.len();
            let result = call.open(results, len)?;
            if len != 0 {
                let spare = call.scratch(spare_pieces(size) * len)?;
                let operand = |peer| match peer == rank {
                    true => Ok(own),
                    false => Ok(call.read(operands, peer, whole)?.add(mine.start)),
                };
                let reduction = self.reduction;
                Fold {
                    reduction,
                    len,
                    operand,
                }
                .run(0, size, result, spare)?;
            }
            call.finish(operands, others.iter(size));
            match self.audience {
                _ if len == 0 => {}
                Audience::Root(root) => call.post(results, Ranks::one(root)),
                _ => call.post(results, others),
            }
            self.keep(&in_result(mine), result);
            for worker in others.iter(size) {
                let range = in_result(part(whole, share, worker));
                if !self.wanted(&range).is_empty() {
                    self.keep(&range, call.read(results, worker, range.len())?);
                }
            }
        }
        call.finish(results, others.iter(size));
        Ok(())
    }

    /// For many ranks: up a tree, and down again if all want the result.
    unsafe fn tree(&self, call: &mut Call<'_>, chunk: Range<usize>) -> Result<()> {
        let (rank, len, reduction) = (call.rank, chunk.len(), self.reduction);
        let root = match self.audience {
            Audience::Root(root) => root,
            _ => 0,
        };
        let sum = call.scratch((1 + spare_pieces(RADIX)) * len)?;
        // SAFETY: the caller's promise. The sum and every operand hold the chunk.
        unsafe {
            self.send.pack(chunk.start, sum, len);
            climb(call, root, len, |call, step, turn| match turn {
                Turn::Collect(holders) => {
                    let operand = |index| match holders.get(index) {
                        peer if peer == rank => Ok(sum.cast_const()),
                        peer => call.read(step, peer, len),
                    };
                    let mut fold = Fold {
                        reduction,
                        len,
                        operand,
                    };
                    fold.run(0, holders.count, sum, sum.add(len)).map(drop)
                }
                Turn::Hand(room) => {
                    room.copy_from_nonoverlapping(sum, len);
                    Ok(())
                }
            })?;
            if let Audience::Everyone = self.audience {
                let fill = |room: *mut u8| room.copy_from_nonoverlapping(sum, len);
                descend(call, root, len, fill, |bytes| self.keep(&chunk, bytes))?;
            }
            if rank == root {
                self.keep(&chunk, sum);
            }
        }
        Ok(())
    }
}
