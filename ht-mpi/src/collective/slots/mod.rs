//! The channel of Linux ranks in one region: each posts into [slots](crate::shm::Slots) that it
//! alone writes, and reads the others'. `absent.rs` is for boards.
//!
//! Which channel a call takes depends only on values that all members share. In case they disagree,
//! every call of a lane is counted whichever it takes, and both posts and messages carry a count.

mod claim;
mod listed;
mod pairwise;
mod reduce;
mod tree;
mod turn;

pub(crate) use reduce::small_all_reduce;
pub(super) use turn::{OwnLane, Turn};

use super::{Audience, Broadcast, Exchange, Part, Pattern, Plan, Team};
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
    part.end(team.engine.block_on(run(team, caller, plan)))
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

enum Algorithm<'a> {
    Barrier,
    Broadcast(&'a Broadcast<'a>),
    /// With the length of each block.
    Pairwise(&'a Exchange<'a>, usize),
    Listed(&'a Exchange<'a>),
    Reduce(Job<'a>),
}

impl<'a> Algorithm<'a> {
    /// The one for `plan` with what it says of itself in posts, unless messages are better.
    #[inline(always)]
    fn choose(plan: Plan<'a>, comm: &Communicator) -> Option<(Self, Kind, Room, usize)> {
        let size = comm.size();
        Some(match plan {
            Plan::Idle => return None,
            Plan::Barrier => (Self::Barrier, Kind::Barrier, Room::Slot, 0),
            Plan::Broadcast(plan) => {
                let (kind, len) = (Kind::Broadcast(plan.root), plan.buffer.len());
                (size > 2 || len < PAIR_BROADCAST_LIMIT).then_some(())?;
                (Self::Broadcast(plan), kind, Room::Stage.for_bytes(len), len)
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
                    Some(len) => {
                        let room = Room::Cells.for_bytes(len * size);
                        (Self::Pairwise(plan, len), kind, room, len)
                    }
                    None => (Self::Listed(plan), kind.uneven(), Room::Stage, 0),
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
                let job = Job::new(operands, audience, comm);
                let room = job.room;
                (Self::Reduce(job), kind, room, operands.send.len())
            }
        })
    }
}

/// Carries out `plan` and gives true, unless all members find that it must go by messages.
async fn run(team: &Team<'_>, caller: Caller<'_>, plan: Plan<'_>) -> Result<bool> {
    if Slots::of(caller.lane()).is_none() && claim::is_due(caller) {
        std::boxed::Box::pin(claim::slots(team, caller)).await?;
    }
    let Some((slots, (algorithm, kind, room, len))) =
        Slots::of(caller.lane()).zip(Algorithm::choose(plan, team.comm))
    else {
        return Ok(false);
    };
    let mut slots = Slots::hold(slots)?;
    let has_room = match slots.has(room) {
        Some(has_room) => has_room,
        None => std::boxed::Box::pin(claim::room(caller, &mut slots, room)).await?,
    };
    if !has_room {
        return Ok(false);
    }
    let (mut call, scratch) = slots.begin(caller, Signature::new(kind, room, len));
    // A mistake is this rank's alone, and leaves the slots in step.
    let (mut mistake, mut messages) = (Ok(()), None);
    match algorithm {
        Algorithm::Barrier => tree::barrier(&mut call).await?,
        Algorithm::Broadcast(plan) => tree::broadcast(&mut call, plan).await?,
        Algorithm::Pairwise(plan, len) => mistake = pairwise::run(&mut call, plan, len).await?,
        Algorithm::Listed(plan) => {
            mistake = listed::run(&mut call, team, plan, &mut messages).await?;
        }
        Algorithm::Reduce(job) => job.run(&mut call, scratch).await?,
    }
    call.end();
    mistake?;
    if let Some(messages) = messages {
        messages.await?;
    }
    Ok(true)
}
