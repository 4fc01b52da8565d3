//! The order in which a reduction combines its operands.
//!
//! Neighbours in rank order are combined in pairs, then the pairs in pairs, and so on:
//! `((0 1) (2 3)) ((4 5) 6)`. That suits operations that do not commute, and depends on nothing
//! but the number of ranks. The trees of both channels have this shape too.

use core::ops::Range;

use crate::Result;
use crate::buffer::{Bytes, BytesMut};
use crate::op::Reduction;

/// How many operands' worth of spare room a fold of `count` needs.
pub(super) const fn spare_pieces(count: usize) -> usize {
    2 * count.next_power_of_two().trailing_zeros() as usize
}

/// Combines the operands of `ranks`, at least one, each as long as `out`. It asks for each once, in
/// order. The result is in `out`, which may be an operand, unless there is only one.
#[cfg_attr(feature = "inlining", inline(always))]
pub(super) fn fold<'a>(
    reduction: &Reduction<'_>,
    ranks: Range<usize>,
    (out, spare): (BytesMut<'a>, BytesMut<'a>),
    operand: &mut impl FnMut(usize) -> Result<Bytes<'a>>,
) -> Result<Bytes<'a>> {
    let (left, right) = match ranks.len() {
        1 => return operand(ranks.start),
        2 => (operand(ranks.start)?, operand(ranks.start + 1)?),
        _ => fold_halves(reduction, ranks, out.len(), spare, operand)?,
    };
    reduction.apply(left, right, out).map(|()| *out)
}

fn fold_halves<'a>(
    reduction: &Reduction<'_>,
    ranks: Range<usize>,
    len: usize,
    spare: BytesMut<'a>,
    operand: &mut impl FnMut(usize) -> Result<Bytes<'a>>,
) -> Result<(Bytes<'a>, Bytes<'a>)> {
    let middle = ranks.start + ranks.len().next_power_of_two() / 2;
    let deeper = spare.part(2 * len, spare.len() - 2 * len);
    let room = |at| (spare.part(at, len), deeper);
    let left = fold(reduction, ranks.start..middle, room(0), operand)?;
    let right = fold(reduction, middle..ranks.end, room(len), operand)?;
    Ok((left, right))
}
