//! Who gives what to whom. The channels carry a plan out, and the observers read it.

use core::ops::Range;

use ht_core::internal::{List, Store};

use super::packed::copy;
use crate::Result;
use crate::buffer::{Blocks, BlocksMut, Buffer, BufferMut, too_large};
use crate::op::Reduction;

/// One rank's part in a collective of any kind. Roots and blocks are those of the other group, if
/// there are two.
#[derive(Clone, Copy)]
pub enum Plan<'a> {
    /// See [`Idle`].
    Idle,
    /// See [`Barrier`].
    Barrier,
    /// See [`Broadcast`].
    Broadcast(&'a Broadcast<'a>),
    /// See [`Exchange`].
    Exchange(&'a Exchange<'a>),
    /// All operands are combined, for that audience.
    Reduce(&'a Operands<'a>, Audience<'a>),
}

/// The root of a collective between two groups, as it names itself.
pub const HERE: usize = usize::MAX;

/// The part of the other ranks in that root's group, which have nothing to do.
pub struct Idle;

/// `MPI_Barrier`.
pub struct Barrier;

/// `MPI_Bcast`.
pub struct Broadcast<'a> {
    /// What the root sends, or where another rank receives it.
    pub buffer: BufferMut<'a>,
    /// Who sends.
    pub root: usize,
}

/// Any collective that only moves blocks: a gather, scatter or all-to-all.
pub struct Exchange<'a> {
    /// Which ranks have blocks for which.
    pub pattern: Pattern,
    /// `None` if this rank sends nothing, or if its blocks are in place.
    pub send: Option<Blocks<'a>>,
    /// `None` if this rank receives nothing, or if its block stays in place.
    pub receive: Option<BlocksMut<'a>>,
}

/// Which ranks have blocks for which.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// Every rank has one for this root.
    Gather(usize),
    /// This root has one for every rank.
    Scatter(usize),
    /// Every rank has the same one for all.
    AllGather,
    /// Every rank has one for each.
    AllToAll,
    /// Every rank has one for each of its destinations. Blocks are numbered as in the topology.
    Neighbors,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(
        pattern: Pattern,
        send: Option<Blocks<'a>>,
        receive: Option<BlocksMut<'a>>,
    ) -> Self {
        Self {
            pattern,
            send,
            receive,
        }
    }

    /// An allgather in which this rank's block is in place.
    pub(crate) fn all_gather_in_place(blocks: BlocksMut<'a>) -> Self {
        Self::new(Pattern::AllGather, None, Some(blocks))
    }

    /// The block that this rank, `me`, has for `peer`.
    #[inline]
    pub(super) fn outgoing(&self, me: usize, peer: usize) -> Option<Buffer<'a>> {
        match (self.pattern, &self.send) {
            (Pattern::Gather(root), _) if peer != root => None,
            (_, Some(send)) => Some(send.get(peer)),
            (Pattern::AllGather, None) => self.incoming(me).map(Buffer::from),
            (Pattern::AllToAll, None) => self.incoming(peer).map(Buffer::from),
            _ => None,
        }
    }

    /// Where the block from `peer` goes.
    #[inline]
    pub(super) fn incoming(&self, peer: usize) -> Option<BufferMut<'a>> {
        match self.pattern {
            Pattern::Scatter(root) if peer != root => None,
            _ => Some(self.receive.as_ref()?.get(peer)),
        }
    }

    /// Moves the block that this rank has for itself, unless that is in place.
    pub(super) fn copy_own(&self, me: usize) -> Result<()> {
        match (&self.send, &self.receive) {
            (Some(send), Some(receive)) => copy(&send.get(me), &receive.get(me)),
            _ => Ok(()),
        }
    }
}

/// One rank's side of a reduction. It is in place if both buffers start at the same element.
pub struct Operands<'a> {
    /// This rank's operand.
    pub send: Buffer<'a>,
    /// What it gets of the result. It is empty if the rank gets none.
    pub receive: BufferMut<'a>,
    /// The operation, for the buffers' datatype.
    pub reduction: Reduction<'a>,
}

/// Who gets the result of a reduction.
#[derive(Clone, Copy)]
pub enum Audience<'a> {
    /// That rank.
    Root(usize),
    /// Every rank.
    Everyone,
    /// Each rank gets one part of it.
    Parts(&'a ReduceScatter<'a>),
    /// Each rank gets the result of the ranks before it.
    Prefixes {
        /// Whether that covers its own operand too.
        inclusive: bool,
    },
}

/// `MPI_Reduce` to a root. Between two groups the root's operand does not count.
pub struct Reduce<'a>(pub Operands<'a>, pub usize);

/// `MPI_Allreduce`.
pub struct AllReduce<'a>(pub Operands<'a>);

impl<'a> AllReduce<'a> {
    /// Replaces each rank's `buffer` with the result.
    #[inline(always)]
    pub fn in_place(buffer: BufferMut<'a>, reduction: Reduction<'a>) -> Self {
        Self(Operands {
            send: buffer.clone().into(),
            receive: buffer,
            reduction,
        })
    }
}

/// `MPI_Scan` if the flag is set, or else `MPI_Exscan`.
pub struct Scan<'a>(pub Operands<'a>, pub bool);

/// `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`, with their [`starts`](Self::starts).
pub struct ReduceScatter<'a>(pub Operands<'a>, pub List<usize>);

impl ReduceScatter<'_> {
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
        let Self(Operands { send, .. }, starts) = self;
        let count = starts[starts.len() - 1];
        let size = send.len().checked_div(count).unwrap_or(0);
        starts[rank] * size..starts[rank + 1] * size
    }
}
