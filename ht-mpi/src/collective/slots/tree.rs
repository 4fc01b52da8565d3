//! One step up or down a tree with [`RADIX`] branches.

use crate::Result;
use crate::buffer::{Bytes, BytesMut};
use crate::collective::packed::wrap;
use crate::shm::{Call, RADIX, Ranks};

/// The ranks that hold the partial results of neighbouring blocks of ranks. A block's holder is
/// the root if that is in it, or else its first rank.
#[derive(Clone, Copy)]
pub(super) struct Holders {
    first: usize,
    /// Ranks in a block.
    width: usize,
    root: usize,
    pub count: usize,
}

impl Holders {
    pub fn get(self, index: usize) -> usize {
        holder(self.first + index * self.width, self.width, self.root)
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |index| self.get(index))
    }
}

fn holder(first: usize, width: usize, root: usize) -> usize {
    if root.wrapping_sub(first) < width {
        root
    } else {
        first
    }
}

/// What a rank does on the way up.
pub(super) enum Turn<'a> {
    /// Read these ranks' posts. It is one of them itself.
    Collect(Holders),
    /// Write what it has collected here, for its parent.
    Hand(BytesMut<'a>),
}

/// Gathers posts of `len` bytes at `root`, through ever larger aligned blocks of ranks.
pub(super) fn climb<'a>(
    call: &mut Call<'a>,
    root: usize,
    len: usize,
    mut take: impl FnMut(&mut Call<'a>, u64, Turn<'a>) -> Result<()>,
) -> Result<()> {
    let (step, rank, size) = (call.next_step(), call.rank, call.size);
    let holders_at = |width: usize| {
        let first = rank & !(width * RADIX - 1);
        let count = (size - first).div_ceil(width).min(RADIX);
        Holders {
            first,
            width,
            root,
            count,
        }
    };
    let widths = core::iter::successors(Some(1), |width| Some(width * RADIX));
    let levels = widths.take_while(|&width| width < size).map(holders_at);
    let mut collected = 0;
    for holders in levels.clone() {
        let parent = holder(holders.first, holders.width * RADIX, root);
        if parent != rank {
            let room = call.open(step, len)?;
            take(call, step, Turn::Hand(room))?;
            call.post(step, Ranks::one(parent));
            break;
        }
        take(call, step, Turn::Collect(holders))?;
        collected += 1;
    }
    call.finish(step, levels.take(collected).flat_map(Holders::iter));
    Ok(())
}

/// Hands `len` bytes down a tree. The root is asked to `fill` them in, and the rest `take` them.
pub(super) fn descend<'a>(
    call: &mut Call<'a>,
    root: usize,
    len: usize,
    fill: impl FnOnce(BytesMut<'a>),
    take: impl FnOnce(Bytes<'a>),
) -> Result<()> {
    let (step, size) = (call.next_step(), call.size);
    let me = wrap(call.rank + size - root, size);
    let first_child = (RADIX * me + 1).min(size);
    let children = Ranks {
        first: wrap(first_child + root, size),
        count: RADIX.min(size - first_child),
    };
    if me == 0 {
        fill(call.open(step, len)?);
        call.post(step, children);
        call.finish(step, []);
        return Ok(());
    }
    let parent = wrap((me - 1) / RADIX + root, size);
    let bytes = call.read(step, parent, len)?;
    if children.count != 0 {
        call.open(step, len)?.copy_from(bytes);
        call.post(step, children);
    }
    take(bytes);
    call.finish(step, [parent]);
    Ok(())
}
