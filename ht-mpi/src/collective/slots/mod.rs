//! The channel of Linux ranks in one region: each posts into [slots](crate::shm::Slots) that it
//! alone writes, and reads the others'. `absent.rs` is for boards.
//!
//! Which channel a call takes depends only on values that all members share. In case they disagree,
//! every blocking call is counted whichever it takes, and both posts and messages carry the count.

mod claim;
mod exchange;
mod reduce;
mod tree;

pub(crate) use reduce::small_all_reduce;

use super::packed::pieces;
use super::{Broadcast, Plan};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::{Capability, Engine};
use crate::shm::{Kind, RADIX, Room};
use claim::{decline, with_slots};
use tree::{Turn, climb, descend};

/// A broadcast moves in pieces of this many bytes, so that the copies in and out overlap.
const BROADCAST_PIECE: usize = 32 << 10;

/// From this many bytes, two ranks are better off with a message, which is copied only once.
const PAIR_BROADCAST_LIMIT: usize = 32 << 10;

/// Carries out `plan` and gives true, unless all members find that it must go by messages.
#[inline(always)]
pub(super) fn run(engine: &Engine, comm: &Communicator, plan: Plan<'_>) -> Result<bool> {
    match plan {
        _ if !engine.allows(Capability::SharedSlots) || comm.is_inter() => Ok(false),
        Plan::Idle => Ok(false),
        Plan::Barrier => barrier(engine, comm),
        Plan::Broadcast(plan) => broadcast(engine, comm, plan),
        Plan::Exchange(plan) => exchange::run(engine, comm, plan),
        Plan::Reduce(operands, audience) => reduce::run(engine, comm, operands, audience),
    }
}

fn barrier(engine: &Engine, comm: &Communicator) -> Result<bool> {
    with_slots(engine, comm, (Kind::Barrier, Room::Slot, 0), |call, _| {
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

fn broadcast(engine: &Engine, comm: &Communicator, plan: &Broadcast<'_>) -> Result<bool> {
    let (buffer, root, len) = (&plan.buffer, plan.root, plan.buffer.len());
    if comm.size() == 2 && len >= PAIR_BROADCAST_LIMIT {
        return decline(engine, comm);
    }
    let what = (Kind::Broadcast(root), Room::Stage.for_bytes(len), len);
    with_slots(engine, comm, what, |call, _| {
        if len == 0 {
            return call.skip();
        }
        pieces(len, BROADCAST_PIECE).try_for_each(|piece| {
            let fill = |room| buffer.pack(piece.start, room);
            let take = |bytes| buffer.unpack(piece.start, bytes);
            descend(call, root, piece.len(), fill, take)
        })
    })
}
