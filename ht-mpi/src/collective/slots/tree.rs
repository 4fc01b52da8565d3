//! Barrier and broadcast, and their steps up and down a tree with [`RADIX`] branches.

use std::boxed::Box;

use crate::Result;
use crate::buffer::{Buffer, Bytes, BytesMut};
use crate::collective::Broadcast;
use crate::collective::packed::{pieces, wrap};
use crate::shm::{Call, RADIX, Ranks};

/// A broadcast moves in pieces of this many bytes, so that the copies in and out overlap.
const BROADCAST_PIECE: usize = 32 << 10;

pub(super) async fn barrier(call: &mut Call<'_>) -> Result<()> {
    if call.size > RADIX {
        return Box::pin(async {
            climb(call, 0, 0, |_, _, _| Ok(())).await?;
            descend(call, 0, 0, (&Buffer::EMPTY, 0), |_| ()).await
        })
        .await;
    }
    let (step, others) = (call.next_step(), call.others());
    call.open(step, 0).await?;
    call.post(step, others);
    call.await_posts(step, others.iter(call.size)).await?;
    call.finish(step, others.iter(call.size));
    Ok(())
}

pub(super) async fn broadcast(call: &mut Call<'_>, plan: &Broadcast<'_>) -> Result<()> {
    let buffer = &plan.buffer;
    if buffer.len() == 0 {
        return call.skip().await;
    }
    for piece in pieces(buffer.len(), BROADCAST_PIECE) {
        let take = |bytes| buffer.unpack(piece.start, bytes);
        descend(call, plan.root, piece.len(), (buffer, piece.start), take).await?;
    }
    Ok(())
}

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
pub(super) enum Duty<'a> {
    /// Read these ranks' posts, which have come. It is one of them itself.
    Collect(Holders),
    /// Write what it has collected here, for its parent.
    Hand(BytesMut<'a>),
}

/// Gathers posts of `len` bytes at `root`, through ever larger aligned blocks of ranks.
pub(super) async fn climb<'a>(
    call: &mut Call<'a>,
    root: usize,
    len: usize,
    mut take: impl FnMut(&mut Call<'a>, u64, Duty<'a>) -> Result<()>,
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
            let room = call.open(step, len).await?;
            take(call, step, Duty::Hand(room))?;
            call.post(step, Ranks::one(parent));
            break;
        }
        call.await_posts(step, holders.iter().filter(|&peer| peer != rank))
            .await?;
        take(call, step, Duty::Collect(holders))?;
        collected += 1;
    }
    call.finish(step, levels.take(collected).flat_map(Holders::iter));
    Ok(())
}

/// Hands `len` bytes down a tree. They are the root's `buffer` from `position` on, and the
/// other ranks `take` them.
pub(super) async fn descend<'a>(
    call: &mut Call<'a>,
    root: usize,
    len: usize,
    (buffer, position): (&Buffer<'_>, usize),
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
        let room = call.open(step, len).await?;
        call.fill(room, buffer, position);
        call.post(step, children);
        call.finish(step, []);
        return Ok(());
    }
    let parent = wrap((me - 1) / RADIX + root, size);
    let bytes = call.read(step, parent, len).await?;
    if children.count != 0 {
        call.open(step, len).await?.copy_from(bytes);
        call.post(step, children);
    }
    take(bytes);
    call.finish(step, [parent]);
    Ok(())
}
