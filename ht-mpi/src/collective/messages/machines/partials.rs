//! What some ranks' operands come to, as far as the order of a reduction lets them be combined.
//!
//! That order is a tree over the ranks, whatever machines they are on. A set of ranks covers some
//! whole subtrees, and has one partial result for each. An exact operation needs only one.

use core::ops::Range;
use std::vec::Vec;

use ht_core::Store;

use crate::Result;
use crate::buffer::{Bytes, BytesMut, Scratch};
use crate::op::Reduction;

/// The subtree over the ranks from `first`, a multiple of `width`, which is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Subtree {
    first: usize,
    width: usize,
}

impl Subtree {
    /// The largest that has the same ranks, among so many.
    fn widened(mut self, size: usize) -> Self {
        while self.first.is_multiple_of(2 * self.width)
            && self.first + self.width >= size
            && self.width < size
        {
            self.width *= 2;
        }
        self
    }

    /// The parent, if `right` is the sibling that follows.
    fn joined(self, right: Self, size: usize) -> Option<Self> {
        let (first, width) = (self.first, 2 * self.width);
        let is_sibling = right.width == self.width && right.first == first + self.width;
        (is_sibling && first.is_multiple_of(width)).then(|| Self { first, width }.widened(size))
    }
}

/// The subtrees that `ranks` cover, of so many in all, in order.
pub(super) fn subtrees_of(ranks: &[usize], size: usize) -> Vec<Subtree> {
    let mut sorted = ranks.to_vec();
    sorted.sort_unstable();
    let mut whole: Vec<Subtree> = Vec::new();
    for first in sorted {
        let mut next = Subtree { first, width: 1 }.widened(size);
        while let Some(joined) = whole.last().and_then(|left| left.joined(next, size)) {
            (_, next) = (whole.pop(), joined);
        }
        whole.push(next);
    }
    whole
}

/// Where a partial result lies.
#[derive(Clone, Copy)]
enum Place {
    Operand,
    /// In that room, so many bytes in.
    Room(usize, usize),
    Result,
}

/// One rank's partial results, for one piece of the buffers.
pub(super) struct Partials<'a> {
    reduction: &'a Reduction<'a>,
    store: Store,
    size: usize,
    operand: Bytes<'a>,
    /// As long as the operand, unless this rank will not have the result. It may be the operand.
    result: BytesMut<'a>,
    /// The bytes of the piece that it still works on.
    range: Range<usize>,
    values: Vec<(Subtree, Place)>,
    rooms: Vec<Scratch>,
}

impl<'a> Partials<'a> {
    pub fn new(
        (reduction, store): (&'a Reduction<'a>, Store),
        (rank, size): (usize, usize),
        operand: Bytes<'a>,
        result: BytesMut<'a>,
    ) -> Self {
        let leaf = Subtree {
            first: rank,
            width: 1,
        };
        Self {
            reduction,
            store,
            size,
            operand,
            result,
            range: 0..operand.len(),
            values: std::vec![(leaf.widened(size), Place::Operand)],
            rooms: Vec::new(),
        }
    }

    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// What the partial results of other `ranks` are for.
    pub fn shape_of(&self, ranks: &[usize]) -> Vec<Subtree> {
        match self.reduction.is_exact() {
            true => std::vec![self.values[0].0],
            false => subtrees_of(ranks, self.size),
        }
    }

    /// Memory for so many values of `len` bytes.
    pub fn room(&self, count: usize, len: usize) -> Result<Scratch> {
        Scratch::new(self.store, count.saturating_mul(len))
    }

    fn writable(&self, place: Place) -> Option<BytesMut<'_>> {
        match place {
            Place::Operand => None,
            Place::Room(room, offset) => {
                Some(self.rooms[room].bytes().part(offset, self.range.len()))
            }
            Place::Result => Some(self.result.part(self.range.start, self.range.len())),
        }
    }

    fn bytes(&self, place: Place) -> Bytes<'_> {
        let operand = || self.operand.part(self.range.start, self.range.len());
        self.writable(place).map_or_else(operand, |it| *it)
    }

    /// Those `bytes` of each value, one after another. Several are copied into `spare` for that.
    pub fn packed<'s>(
        &'s self,
        bytes: Range<usize>,
        spare: &'s mut Option<Scratch>,
    ) -> Result<Bytes<'s>> {
        let part = |place| {
            self.bytes(place)
                .part(bytes.start - self.range.start, bytes.len())
        };
        if let [(_, only)] = self.values[..] {
            return Ok(part(only));
        }
        let row = spare
            .insert(self.room(self.values.len(), bytes.len())?)
            .bytes();
        for (index, &(_, place)) in self.values.iter().enumerate() {
            row.part(index * bytes.len(), bytes.len())
                .copy_from(part(place));
        }
        Ok(*row)
    }

    /// From now on it works only on those `bytes`.
    pub fn narrow(&mut self, bytes: Range<usize>) {
        for (_, place) in &mut self.values {
            if let Place::Room(_, offset) = place {
                *offset += bytes.start - self.range.start;
            }
        }
        self.range = bytes;
    }

    /// Takes in the values in `room`, which have that `shape`. If they are the last, all comes to the result.
    pub fn merge(&mut self, shape: &[Subtree], room: Scratch, is_last: bool) -> Result<()> {
        let (number, len) = (self.rooms.len(), self.range.len());
        self.rooms.push(room);
        let mut all = core::mem::take(&mut self.values);
        all.extend(
            (shape.iter().enumerate()).map(|(index, &it)| (it, Place::Room(number, index * len))),
        );
        all.sort_by_key(|(subtree, _)| subtree.first);
        let (mut joins_left, is_exact) = (all.len() - 1, self.reduction.is_exact());
        for (mut subtree, mut right) in all {
            while let Some(&(before, left)) = self.values.last()
                && let Some(joined) = is_exact
                    .then_some(before)
                    .or_else(|| before.joined(subtree, self.size))
            {
                joins_left -= 1;
                let out = match left {
                    _ if is_last && joins_left == 0 => Place::Result,
                    Place::Operand => right,
                    _ => left,
                };
                let room = self.writable(out).expect("only one value is the operand");
                self.reduction
                    .apply(self.bytes(left), self.bytes(right), room)?;
                (_, subtree, right) = (self.values.pop(), joined, out);
            }
            self.values.push((subtree, right));
        }
        Ok(())
    }
}
