//! The fast paths of a blocking barrier and allreduce among few ranks.
//!
//! Each posts and reads just what the general path would, so a rank can choose for itself. It gives
//! `None`, having done nothing, if it does not apply.

use core::mem::MaybeUninit;

use super::blocking_caller;
use crate::Result;
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::collective::Team;
use crate::collective::fold::{fold, spare_pieces};
use crate::comm::Communicator;
use crate::engine::Engine;
use crate::op::Reduction;
use crate::shm::{Call, INLINE, Kind, RADIX, Room, Signature, Slots};

/// One step, in which every rank posts `own` in its slot, and then `reads` the others' posts.
#[inline(always)]
fn in_one_step(
    (engine, comm): (&Engine, &Communicator),
    (kind, own): (Kind, Bytes<'_>),
    reads: impl FnOnce(&mut Call<'_>, u64) -> Result<()>,
) -> Option<Result<()>> {
    let slots = Slots::of(&comm.linux().blocking)?;
    if comm.size() > RADIX || engine.is_observed() || comm.is_out_of_step() {
        return None;
    }
    Some(Slots::hold(slots).and_then(
        #[inline(always)]
        |mut slots| {
            let caller = blocking_caller(&Team::blocking(engine, comm));
            let (mut call, _) = slots.begin(&caller, Signature::new(kind, Room::Slot, own.len()));
            let (step, others) = (call.next_step(), call.others());
            let room = call.open_now(step, own.len())?;
            // One value of the commonest size is copied without a call.
            match own.len() {
                8 => room.copy_from(own.part(0, 8)),
                _ => room.copy_from(own),
            }
            call.post(step, others);
            reads(&mut call, step)?;
            call.finish(step, others.iter(call.size));
            call.end();
            Ok(())
        },
    ))
}

#[inline(always)]
pub(crate) fn small_barrier(parts: (&Engine, &Communicator)) -> Option<Result<()>> {
    in_one_step(
        parts,
        (Kind::Barrier, Bytes::of::<u8>(&[])),
        #[inline(always)]
        |call, step| {
            for peer in call.others().iter(call.size) {
                call.read_now(step, peer, 0)?;
            }
            Ok(())
        },
    )
}

#[inline(always)]
pub(crate) fn small_all_reduce(
    parts: (&Engine, &Communicator),
    (send, receive): (Elements<'_>, ElementsMut<'_>),
    reduction: &Reduction<'_>,
) -> Option<Result<()>> {
    let (from, to) = (send.contiguous()?, receive.contiguous()?);
    let len = Some(from.len()).filter(|&len| (1..=INLINE).contains(&len) && to.len() == len)?;
    in_one_step(
        parts,
        (Kind::AllReduce, from),
        #[inline(always)]
        |call, step| {
            let (rank, size) = (call.rank, call.size);
            let mut spare = MaybeUninit::<[u8; spare_pieces(RADIX) * INLINE]>::uninit();
            let spare = BytesMut::uninit(&mut spare);
            let mut operand = inlined(
                #[inline(always)]
                |peer| match peer == rank {
                    true => Ok(from),
                    false => call.read_now(step, peer, len),
                },
            );
            fold(reduction, 0..size, (to, spare), &mut operand).map(drop)
        },
    )
}

/// Only an argument can have an attribute.
#[inline(always)]
fn inlined<F>(closure: F) -> F {
    closure
}
