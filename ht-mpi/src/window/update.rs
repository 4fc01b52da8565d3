//! Carries an atomic operation out, by the way that the target's memory allows.

use core::iter::{from_fn, once};
use core::mem::MaybeUninit;

use super::bakery::LockTarget;
use super::change::{Change, PIECE, STEP, STRIPE, cut};
use super::outbox::Operands;
use super::segment::Span;
use super::{Flavor, LockKind, Origin, Route, State};
use crate::Result;
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::engine::Engine;
use crate::shm::Atomics;

/// One accumulate or swap, with its arguments checked.
pub(super) struct Update<'a> {
    pub change: Change,
    /// `None` for `MPI_NO_OP`.
    pub operand: Option<Elements<'a>>,
    pub result: Option<ElementsMut<'a>>,
    pub span: Span<'a>,
    /// Packed bytes.
    pub len: usize,
}

impl State {
    #[inline(never)]
    pub(super) fn update(&self, engine: &Engine, update: &Update<'_>) -> Result<()> {
        let Update { change, len, .. } = *update;
        let rank = update.span.place().rank;
        let target = &self.members[rank];
        if let (Some(atomics), Route::Region(_)) = (target.atomics, target.route)
            && let Some(memory) = target.segment.bytes()
        {
            return update.under_stripes(engine, atomics, memory);
        }
        let operation = change.encode(update.result.is_some());
        if self.has_atomics()
            && let Some((offset, operand, result)) = update.one_run()
            && let Some(outcome) =
                self.try_request(engine, (rank, offset, len), operation, operand, result)
        {
            return outcome;
        }
        self.in_turn(engine, &mut || {
            if self.flavor == Flavor::Dynamic && len > change.primitive.size() {
                let spans = &mut update
                    .runs()
                    .map(|(offset, len)| (offset, change.span(len)));
                self.check_attached(engine, rank, spans)?;
            }
            if !self.has_atomics() {
                return self.update_under_claim(engine, update);
            }
            let operands = Operands {
                send: update.operand,
                receive: update.result,
                unit: change.primitive.size(),
                position: 0,
            };
            let runs = &mut update.runs();
            (runs.next()).map_or(Ok(()), |first| {
                self.request(engine, rank, operation, operands, first, runs)
            })
        })
    }

    /// A get and a put, while others keep off the range. The owner needs no kernel for that.
    fn update_under_claim(&self, engine: &Engine, update: &Update<'_>) -> Result<()> {
        let (change, place) = (update.change, update.span.place());
        let (first, len) = place.datatype.span(place.count);
        let claim = LockTarget::bytes(place.rank, update.span.offset(first), len);
        let kind = match change.only_reads() {
            true => LockKind::Shared,
            false => LockKind::Exclusive,
        };
        self.queue_for(engine, claim, kind)?;
        let mut stage = MaybeUninit::<[u8; PIECE]>::uninit();
        let stage = BytesMut::uninit(&mut stage);
        let outcome = update.in_pieces(&mut |offset, len, operand, old| {
            let stage = stage.part(0, len);
            let transfer =
                |origin| self.move_runs(engine, origin, place.rank, &mut once((offset, len)), len);
            transfer(Origin::Get(stage.into()))?;
            change.apply(operand, stage, old);
            match change.only_reads() {
                true => Ok(()),
                false => transfer(Origin::Put((*stage).into())),
            }
        });
        self.give_up(engine, claim);
        outcome
    }
}

/// Takes the offset and length of a piece of the target, its operand, and where its old value goes.
type Step<'a> = &'a mut dyn FnMut(usize, usize, Bytes<'_>, BytesMut<'_>) -> Result<()>;

impl<'a> Update<'a> {
    /// The target's offset, the operand and the result, if each is one run.
    #[inline]
    fn one_run(&self) -> Option<(usize, Option<Bytes<'a>>, Option<BytesMut<'a>>)> {
        Some((
            self.span.contiguous().filter(|_| !self.change.has_hole())?,
            (self.operand).map_or(Some(None), |operand| operand.contiguous().map(Some))?,
            (self.result).map_or(Some(None), |result| result.contiguous().map(Some))?,
        ))
    }

    /// Changes the target's `memory` in place, each element under the lock of its stripe.
    fn under_stripes(
        &self,
        engine: &Engine,
        atomics: Atomics<'_>,
        memory: BytesMut<'_>,
    ) -> Result<()> {
        let peer = self.span.place().rank;
        let lock = |offset: usize| {
            let stripe = atomics.lock_stripe(offset / STRIPE, engine.fabric().platform().backoff());
            stripe.ok_or(ht_core::Error::Corrupt { peer })
        };
        let in_place = (self.one_run()).filter(|(_, operand, result)| {
            self.change.operation.is_some()
                && operand.map(Bytes::as_ptr) != result.map(|result| result.as_ptr())
        });
        let Some((offset, operand, result)) = in_place else {
            return self.in_pieces(&mut |offset, len, operand, old| {
                let _stripe = lock(offset)?;
                self.change.apply(operand, memory.part(offset, len), old);
                Ok(())
            });
        };
        let after = |at| {
            at + cut(
                STRIPE,
                offset + at,
                self.len - at,
                self.change.primitive.size(),
            )
        };
        let mut done = 0;
        while done < self.len {
            let (_stripe, end) = (lock(offset + done)?, after(done));
            let run = memory.part(offset + done, end - done);
            let operand = operand.map_or(*run, |operand| operand.part(done, run.len()));
            let old = result.map_or(run.part(0, 0), |result| result.part(done, run.len()));
            self.change.apply(operand, run, old);
            done = end;
        }
        Ok(())
    }

    /// The target's runs of whole elements, with their packed lengths.
    fn runs(&self) -> impl Iterator<Item = (usize, usize)> {
        let (place, mut position) = (self.span.place(), 0);
        from_fn(move || {
            let (at, mut len) = match place.datatype.contiguous(place.count) {
                _ if position == self.len => return None,
                Some(first) => (first, self.len),
                None => place.datatype.runs(position..self.len).next()?,
            };
            if self.change.has_hole() {
                len = self.change.primitive.size();
            }
            position += len;
            Some((self.span.offset(at), len))
        })
    }

    /// Calls `step` for each piece of the target that starts in one stripe.
    #[inline]
    fn in_pieces(&self, step: Step<'_>) -> Result<()> {
        let operand = self.operand.map(Elements::buffer).transpose()?;
        let result = self.result.map(ElementsMut::buffer).transpose()?;
        let mut stages = [MaybeUninit::<[u8; PIECE]>::uninit(); 2];
        let [operands, olds] = stages.each_mut().map(BytesMut::uninit);
        let (change, mut position) = (self.change, 0);
        for (mut offset, mut left) in self.runs() {
            while left != 0 {
                let len = cut(STEP, offset, left, change.primitive.size());
                let (operands, olds) =
                    (operands.part(0, change.operand_len(len)), olds.part(0, len));
                (operand.iter()).for_each(|operand| operand.pack(position, operands));
                step(offset, change.span(len), *operands, olds)?;
                (result.iter()).for_each(|result| result.unpack(position, *olds));
                (offset, left, position) = (offset + len, left - len, position + len);
            }
        }
        Ok(())
    }
}
