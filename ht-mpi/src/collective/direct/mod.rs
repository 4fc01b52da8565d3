//! Blocking barriers, broadcasts, reductions and all-to-alls through the region, with no messages.
//!
//! A communicator that is used often claims lines from a bounded `pool`. There each rank has a
//! few slots that it alone writes (`lines`), and the algorithms here post into them and read each
//! other's. Nonblocking collectives never match blocking ones, so they need not know of this.
//!
//! Which way a call takes depends only on values that all members share. In case they do not,
//! every call is counted whichever way it takes, and both posts and messages carry the count.

mod lines;
mod pool;
mod reduce;
mod short;
mod signature;
mod trade;
mod tree;

pub(crate) use pool::Claim;
pub(super) use reduce::{Audience, reduce};
pub use short::all_reduce_short;
pub(super) use trade::{all_gather, all_to_all};

use ht_core::internal::Buffer as _;

use super::packed::pieces;
use crate::Result;
use crate::buffer::RawBuffer;
use crate::comm::Communicator;
use crate::engine::Engine;
use pool::Room;
use signature::Kind;
use tree::{Turn, climb, descend};

/// Up to this many ranks all read each other's lines. More form a tree with this many branches.
const RADIX: usize = 8;

/// A broadcast moves in pieces of this many bytes, so that the copies in and out overlap.
const BROADCAST_PIECE: usize = 32 << 10;

/// From this many bytes, two ranks are better off with a message, which is copied only once.
const PAIR_BROADCAST_LIMIT: usize = 32 << 10;

pub(super) fn barrier(engine: &Engine, comm: &Communicator) -> Result<bool> {
    pool::with_lines(engine, comm, (Kind::Barrier, 0), Room::Slot, |call| {
        if call.size > RADIX {
            climb(call, 0, 0, |call, step, turn| match turn {
                Turn::Collect(holders) => {
                    let mut others = holders.iter().skip(1);
                    others.try_for_each(|peer| call.read(step, peer, 0).map(drop))
                }
                Turn::Hand(_) => Ok(()),
            })?;
            return descend(call, 0, 0, |_| (), |_| ());
        }
        let (step, others) = (call.next_step(), call.others());
        call.open(step, 0)?;
        call.post(step, others);
        for peer in others.iter(call.size) {
            call.read(step, peer, 0)?;
        }
        call.finish(step, others.iter(call.size));
        Ok(())
    })
}

pub(super) fn broadcast(
    engine: &Engine,
    comm: &Communicator,
    buffer: &RawBuffer,
    root: usize,
) -> Result<bool> {
    if comm.size() == 2 && buffer.len() >= PAIR_BROADCAST_LIMIT {
        return pool::decline(engine, comm);
    }
    let what = (Kind::Broadcast(root), buffer.len());
    let room = Room::Stage.for_bytes(buffer.len());
    pool::with_lines(engine, comm, what, room, |call| {
        if buffer.len() == 0 {
            return call.skip();
        }
        pieces(buffer.len(), BROADCAST_PIECE).try_for_each(|piece| {
            let (position, len) = (piece.start, piece.len());
            // SAFETY: the piece lies within the buffer, and `descend` gives room for it.
            unsafe {
                let fill = |room| buffer.pack(position, room, len);
                let take = |bytes| buffer.unpack(position, bytes, len);
                descend(call, root, len, fill, take)
            }
        })
    })
}
