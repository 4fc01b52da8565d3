//! How the members of a lane agree to use slots, stages and cells.

use super::reduce::Job;
use crate::Result;
use crate::buffer::BytesMut;
use crate::collective::{AllReduce, Audience, Collective, Team};
use crate::op::{Max, Operation};
use crate::shm::{Caller, Offer, Room, Signature, Slots};

/// A lane claims slots in its call with this number, so short-lived ones never do.
const FIRST_ATTEMPT: u32 = 8;
/// A persistent collective that is started twice will be started often.
const FIRST_PERSISTENT_ATTEMPT: u32 = 2;
/// If that fails it tries again after every so many calls.
const CALLS_BETWEEN_ATTEMPTS: u32 = 256;

#[inline]
pub(super) fn is_due(team: &Team<'_>, caller: &Caller<'_>) -> bool {
    let first = match team.tag.is_persistent() {
        true => FIRST_PERSISTENT_ATTEMPT,
        false => FIRST_ATTEMPT,
    };
    caller.place() % CALLS_BETWEEN_ATTEMPTS == first - 1
        && team.comm.placement(team.engine).is_none()
}

/// Gives the lane slots, unless a member cannot have them.
pub(super) async fn slots(team: &Team<'_>, caller: &Caller<'_>) -> Result<()> {
    // After a failure here, the others may have the slots all the same.
    let guard = caller.guard();
    let vote = async |vote| {
        let mut vote = [vote];
        greatest(&mut vote).by_messages(team).await?;
        Result::<u64>::Ok(vote[0])
    };
    let offer = Offer::new(caller);
    // The greatest vote is a refusal, or else the offset that rank 0 gives.
    let offset = vote(offer.as_ref().map_or(u64::MAX, Offer::offset)).await?;
    match offer {
        Some(offer) if offset != u64::MAX && vote((!offer.map(offset)).into()).await? == 0 => {
            offer.accept();
        }
        Some(offer) => offer.withdraw(),
        None => {}
    }
    guard.disarm();
    Ok(())
}

/// Gives every member a stage, or the cells, unless one of them cannot have it.
pub(super) async fn room(caller: &Caller<'_>, slots: &mut Slots, room: Room) -> Result<bool> {
    let Caller { engine, comm, .. } = *caller;
    let vote = async |slots: &mut Slots, vote| {
        let mut vote = [vote];
        {
            let AllReduce(operands) = &greatest(&mut vote);
            let (mut call, scratch) = slots.begin(caller, Signature::VOTE);
            let job = Job::new(operands, Audience::Everyone, comm.rank(), Room::Slot);
            job.run(&mut call, scratch).await?;
            call.end();
        }
        Result::<u64>::Ok(vote[0])
    };
    let has_room = if room == Room::Stage {
        slots.offer_stage(engine)
    } else {
        let offset = slots.offer_cells(engine);
        let offset = vote(slots, offset).await?;
        slots.map_cells(engine, comm, offset)
    };
    let agreed = (vote(slots, (!has_room).into()).await).map(|refusals| refusals == 0);
    // If the vote fails here, another rank may still write in the cells.
    if agreed == Ok(false) || agreed.is_err() && room == Room::Stage {
        slots.refuse(engine, room);
    }
    agreed
}

/// The plan that replaces each rank's `vote` with the greatest.
fn greatest(vote: &mut [u64; 1]) -> AllReduce<'_> {
    AllReduce::in_place(BytesMut::of(vote).into(), Operation::<u64>::reduction(&Max))
}
