//! How the members of a communicator agree to use slots, stages and cells.

use core::sync::atomic::Ordering;

use spin::Mutex;

use super::reduce::Job;
use crate::buffer::{BytesMut, Scratch};
use crate::collective::{AllReduce, Audience, Team, block_on};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::op::{Max, Operation};
use crate::shm::{Call, Kind, Offer, Room, Signature, Slots};
use crate::{Error, ErrorClass, Result};

/// A communicator claims slots in its call with this number, so short-lived ones never do.
const FIRST_ATTEMPT: u32 = 8;
/// If that fails it tries again after every so many calls.
const CALLS_BETWEEN_ATTEMPTS: u32 = 256;

/// Runs `body`, a collective of `len` bytes, and gives true if the communicator has slots and `room`.
#[inline]
pub(super) fn with_slots(
    engine: &Engine,
    comm: &Communicator,
    what: (Kind, Room, usize),
    body: impl FnOnce(&mut Call<'_>, &mut Scratch) -> Result<()>,
) -> Result<bool> {
    let slots = match Slots::of(comm) {
        Some(slots) => Some(slots),
        None => claim_slots(engine, comm)?,
    };
    slots.map_or(Ok(false), |slots| {
        on_slots((engine, comm, slots), what, body)
    })
}

/// For a call whose length does not suit the slots. It counts towards a claim like any other, since
/// a rank with a different length would count it.
pub(super) fn decline(engine: &Engine, comm: &Communicator) -> Result<bool> {
    if Slots::of(comm).is_none() {
        claim_slots(engine, comm)?;
    }
    Ok(false)
}

/// Like [`with_slots`], for a communicator that has them.
#[inline(always)]
pub(super) fn on_slots(
    (engine, comm, slots): (&Engine, &Communicator, &Mutex<Slots>),
    (kind, room, len): (Kind, Room, usize),
    body: impl FnOnce(&mut Call<'_>, &mut Scratch) -> Result<()>,
) -> Result<bool> {
    let Some(mut slots) = slots.try_lock() else {
        let cause = "two blocking collectives run on one communicator at once";
        return Err(Error::new(ErrorClass::Other, cause));
    };
    if !(slots.has(room)).map_or_else(|| claim_room(engine, comm, &mut slots, room), Ok)? {
        return Ok(false);
    }
    let number = comm.linux().next_blocking_tag();
    let signature = Signature::new(kind, room, len);
    slots.run((engine, comm), (number, signature), body)?;
    Ok(true)
}

#[cold]
fn claim_slots<'c>(engine: &Engine, comm: &'c Communicator) -> Result<Option<&'c Mutex<Slots>>> {
    let calls = (comm.linux().calls_without_slots).fetch_add(1, Ordering::Relaxed);
    if calls % CALLS_BETWEEN_ATTEMPTS != FIRST_ATTEMPT - 1 || comm.size() == 1 {
        return Ok(None);
    }
    // After a failure here, the others may have the slots all the same.
    let guard = comm.step_guard(engine);
    let vote = |vote| greatest(vote, |all| block_on(all, &Team::blocking(engine, comm)));
    let offer = Offer::new(engine, comm);
    // The greatest vote is a refusal, or else the offset that rank 0 gives.
    let offset = vote(offer.as_ref().map_or(u64::MAX, Offer::offset));
    let agreed = guard.end(offset.and_then(|offset| match &offer {
        Some(offer) if offset != u64::MAX => {
            Ok(vote((!offer.map(engine, comm, offset)).into())? == 0)
        }
        _ => Ok(false),
    }));
    match offer {
        Some(offer) if agreed == Ok(true) => offer.accept(comm),
        Some(offer) => offer.withdraw(engine, agreed.is_err()),
        None => {}
    }
    agreed.map(|_| Slots::of(comm))
}

/// Gives every member a stage, or the cells, unless one of them cannot have it.
#[cold]
fn claim_room(engine: &Engine, comm: &Communicator, slots: &mut Slots, room: Room) -> Result<bool> {
    let vote = |slots: &mut Slots, vote| {
        greatest(vote, |AllReduce(operands)| {
            let job = Job::new(operands, Audience::Everyone, comm);
            slots.run((engine, comm), (0, Signature::VOTE), |call, scratch| {
                job.run(call, scratch)
            })
        })
    };
    let has_room = if room == Room::Stage {
        slots.offer_stage(engine)
    } else {
        let offset = slots.offer_cells(engine);
        let offset = vote(slots, offset)?;
        slots.map_cells(engine, comm, offset)
    };
    let agreed = vote(slots, (!has_room).into()).map(|refusals| refusals == 0);
    // If the vote fails here, another rank may still write in the cells.
    if agreed == Ok(false) || agreed.is_err() && room == Room::Stage {
        slots.refuse(engine, room);
    }
    agreed
}

/// The greatest of all ranks' votes, by an allreduce that `run` carries out.
fn greatest(vote: u64, run: impl FnOnce(&AllReduce<'_>) -> Result<()>) -> Result<u64> {
    let mut vote = [vote];
    let max = Operation::<u64>::reduction(&Max);
    run(&AllReduce::in_place(BytesMut::of(&mut vote).into(), max))?;
    Ok(vote[0])
}
