//! The channel of Linux ranks in one region: each posts into [slots](crate::shm::Slots) that it
//! alone writes, and reads the others'. `absent.rs` is for boards.
//!
//! Which channel a call takes depends only on values that all members share. In case they disagree,
//! every call of a lane is counted whichever it takes, and both posts and messages carry a count.

mod claim;
mod fast_path;
mod listed;
mod pairwise;
mod reduce;
mod tree;
mod turn;

use core::pin::pin;
use core::task::{Context, Poll, Waker};
use std::boxed::Box;

pub(crate) use fast_path::{small_all_reduce, small_barrier};
pub(super) use turn::{OwnLane, Turn};

use super::{Audience, Part, Pattern, Plan, Team};
use crate::Result;
use crate::comm::Communicator;
use crate::engine::{Capability, Engine};
use crate::shm::{CHUNK, Caller, Kind, RADIX, Room, Signature, Slots};
use reduce::Job;

/// From this many bytes, two ranks broadcast faster with a message.
const PAIR_BROADCAST_LIMIT: usize = 32 << 10;

#[inline(always)]
fn may_have_slots(engine: &Engine, comm: &Communicator) -> bool {
    engine.allows(Capability::SharedSlots) && !comm.is_inter() && comm.size() > 1
}

/// The blocking form of [`run`].
#[inline]
pub(super) fn run_blocking(team: &Team<'_>, plan: Plan<'_>) -> Result<bool> {
    if !may_have_slots(team.engine, team.comm) {
        return Ok(false);
    }
    let (part, caller) = (Part::of(team), blocking_caller(team));
    let mut running = pin!(run(team, caller, plan));
    // Its waits for posts are made in place, so only messages make it pend.
    part.end(
        match running
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => team.engine.block_on(running),
        },
    )
}

#[inline(always)]
fn blocking_caller<'a>(team: &Team<'a>) -> Caller<'a> {
    Caller {
        engine: team.engine,
        comm: team.comm,
        number: team.tag.number(),
        ticket: None,
    }
}

/// What `plan` says of itself in posts, and the room that it needs, unless messages are better.
#[inline(always)]
fn describe(plan: Plan<'_>, size: usize) -> Option<(Signature, Room)> {
    let (kind, room, len) = match plan {
        Plan::Idle => return None,
        Plan::Barrier => (Kind::Barrier, Room::Slot, 0),
        Plan::Broadcast(plan) => {
            let len = plan.buffer.len();
            (size > 2 || len < PAIR_BROADCAST_LIMIT).then_some(())?;
            (Kind::Broadcast(plan.root), Room::Stage.for_bytes(len), len)
        }
        Plan::Exchange(plan) => {
            let (kind, most_ranks) = match plan.pattern {
                Pattern::Gather(root) => (Kind::Gather(root), listed::MOST_RANKS),
                Pattern::Scatter(root) => (Kind::Scatter(root), listed::MOST_RANKS),
                Pattern::Neighbors => (Kind::Neighbors, listed::MOST_RANKS),
                Pattern::AllGather => (Kind::AllGather, RADIX),
                Pattern::AllToAll => (Kind::AllToAll, RADIX),
            };
            (size <= most_ranks).then_some(())?;
            match pairwise::even_len(plan) {
                Some(len) if len > pairwise::LARGEST_BLOCK => return None,
                Some(len) => (kind, Room::Cells.for_bytes(len * size), len),
                None => (kind.uneven(), Room::Stage, 0),
            }
        }
        Plan::Reduce(operands, audience) => {
            let kind = match audience {
                _ if operands.reduction.unit() > CHUNK => return None,
                Audience::Root(root) => Kind::Reduce(root),
                Audience::Everyone => Kind::AllReduce,
                Audience::Parts(_) => Kind::ReduceScatter,
                Audience::Prefixes { .. } if size <= RADIX => Kind::Scan,
                Audience::Prefixes { .. } => return None,
            };
            (
                kind,
                Job::room(operands, audience, size),
                operands.send.len(),
            )
        }
    };
    Some((Signature::new(kind, room, len), room))
}

/// Carries out `plan` and gives true, unless all members find that it must go by messages.
#[expect(clippy::manual_async_fn, reason = "it would keep its arguments twice")]
#[inline(always)]
pub(super) fn run(
    team: &Team<'_>,
    caller: Caller<'_>,
    plan: Plan<'_>,
) -> impl Future<Output = Result<bool>> {
    async move {
        let slots = match Slots::of(caller.lane()) {
            Some(slots) => Some(slots),
            None if claim::is_due(team, &caller) => {
                Box::pin(claim::slots(team, &caller)).await?;
                Slots::of(caller.lane())
            }
            None => None,
        };
        let (Some(slots), Some((signature, room))) = (slots, describe(plan, team.comm.size()))
        else {
            return Ok(false);
        };
        let mut slots = Slots::hold(slots)?;
        let has_room = match slots.has(room) {
            Some(has_room) => has_room,
            None => Box::pin(claim::room(&caller, &mut slots, room)).await?,
        };
        if !has_room {
            return Ok(false);
        }
        let (mut call, scratch) = slots.begin(&caller, signature);
        match plan {
            Plan::Idle | Plan::Barrier => tree::barrier(&mut call).await?,
            Plan::Broadcast(plan) => tree::broadcast(&mut call, plan).await?,
            Plan::Exchange(plan) => match pairwise::even_len(plan) {
                Some(len) => pairwise::run(&mut call, plan, len).await?,
                None => listed::run(&mut call, team, plan).await?,
            },
            Plan::Reduce(operands, audience) => {
                let job = Job::new(operands, audience, call.rank, room);
                job.run(&mut call, scratch).await?;
            }
        }
        call.end();
        Ok(true)
    }
}
