//! The owner's side of a [`Request`] in a peer's outbox, of which nothing is trusted.

use core::mem::MaybeUninit;

use ht_core::Features;
use ht_core::internal::{Operation, Refusal, Request, Run};
use spin::mutex::SpinMutexGuard;

use super::change::{Change, PIECE, STEP, STRIPE, cut};
use super::outbox::{self, DONE, POSTED};
use super::segment::copy;
use super::{Fabric, Location, Member, Ranges, Route, State, spin_until};
use crate::buffer::BytesMut;

impl State {
    /// A thread holds this while it carries out a request, or changes what is attached.
    pub(super) fn lock_ranges(&self, fabric: &Fabric) -> SpinMutexGuard<'_, Ranges> {
        (self.ranges.try_lock()).unwrap_or_else(|| spin_until(fabric, || self.ranges.try_lock()))
    }

    /// Answers every peer that has a request for this rank. False if there was none.
    pub(super) fn answer_all(&self, fabric: &Fabric) -> bool {
        let mut any = self.advance_proxies(fabric);
        if let Some(atomics) = self.me().atomics.filter(|_| self.lists_requesters()) {
            atomics.take_requesters(self.members.len(), |rank| any |= self.answer(fabric, rank));
        } else {
            for rank in (0..self.members.len()).filter(|&rank| rank != self.rank) {
                any |= self.answer(fabric, rank);
            }
        }
        any
    }

    /// Answers `rank` if it has a request for this one. Only one thread at a time may do so.
    #[inline]
    pub(super) fn answer(&self, fabric: &Fabric, rank: usize) -> bool {
        let origin = &self.members[rank];
        let is_asked = self.is_asked_by(fabric, origin);
        if is_asked {
            self.answer_request(fabric, origin);
        }
        is_asked
    }

    #[cfg_attr(feature = "inlining", inline(always))]
    fn is_asked_by(&self, fabric: &Fabric, origin: &Member) -> bool {
        !origin.outbox.is_nowhere(fabric) && origin.outbox.load(fabric) == POSTED + self.rank as u32
    }

    fn answer_request(&self, fabric: &Fabric, origin: &Member) {
        let outbox = origin.outbox;
        let held = (self.lock_ranges(fabric), self.me().lock_requests(fabric));
        // It may have been cancelled.
        if self.is_asked_by(fabric, origin) {
            let refusal = self.carry_out(fabric, &held.0, outbox).err();
            outbox.store(fabric, refusal.map_or(DONE, |refusal| refusal as u32));
        }
        drop(held);
        fabric.notify(fabric.platform().place_of(origin.peer));
    }

    #[inline(never)]
    pub(super) fn carry_out(
        &self,
        fabric: &Fabric,
        ranges: &Ranges,
        outbox: Location,
    ) -> Result<(), Refusal> {
        let request = outbox::request_in(fabric, outbox);
        fabric.refresh(request.start, request.size);
        let operation = request.operation();
        request.for_each_run(operation, request.size - Request::DATA, |run, position| {
            let data = outbox + (Request::DATA + position);
            let memory = || (ranges.resolve(run.address, run.length)).ok_or(Refusal::OutOfRange);
            match operation {
                Operation::CHECK => _ = memory()?,
                Operation::PUT | Operation::GET => {
                    self.exchange(fabric, operation, memory()?, data)
                }
                _ if self.has_atomics() => self.change(fabric, operation, ranges, run, data)?,
                _ => return Err(Refusal::NotUnderstood),
            }
            Ok(())
        })
    }

    /// Carries out a put or a get, between the outbox at `data` and this rank's `memory`.
    fn exchange(
        &self,
        fabric: &Fabric,
        operation: Operation,
        memory: BytesMut<'_>,
        data: Location,
    ) {
        let (len, _lock) = (memory.len(), self.lock_for_copy(fabric));
        if self.has_atomics() {
            return match operation {
                Operation::PUT => copy(*data.bytes(fabric, len), memory),
                _ => copy(*memory, data.bytes(fabric, len)),
            };
        }
        // The memory may itself be in the region, and single bytes are always aligned.
        let is_device_memory = fabric.features().has(Features::ALIGNED_ONLY)
            && fabric.region().offset_of(memory.as_ptr(), len).is_some();
        let (step, mut done) = (if is_device_memory { 1 } else { len }, 0);
        while done < len {
            match operation {
                Operation::PUT => (data + done).read(fabric, &memory.into(), done, step),
                _ => (data + done).write(fabric, &(*memory).into(), done, step),
            }
            done += step;
        }
    }

    /// Applies the operands at `data` to one run, and leaves the old values there if they are wanted.
    fn change(
        &self,
        fabric: &Fabric,
        operation: Operation,
        ranges: &Ranges,
        run: Run,
        data: Location,
    ) -> Result<(), Refusal> {
        let (len, decoded) = (run.length, Change::decode(operation, self.kernels));
        let (change, fetch) =
            (decoded.filter(|(change, _)| change.allows(len))).ok_or(Refusal::NotUnderstood)?;
        let memory = (ranges.resolve(run.address, change.span(len))).ok_or(Refusal::OutOfRange)?;
        let data = data.bytes(fabric, change.operand_len(len));
        // The members of this machine change such memory themselves.
        let stripes = self
            .me()
            .atomics
            .filter(|_| self.me().route != Route::Served);
        if !fetch && stripes.is_none() {
            change.apply(*data, memory, data.part(0, 0));
            return Ok(());
        }
        let mut old = MaybeUninit::<[u8; PIECE]>::uninit();
        let (old, mut done) = (BytesMut::uninit(&mut old), 0);
        while done < len {
            let offset = memory.as_ptr().addr() - self.base.addr() + done;
            let piece = cut(STEP, offset, len - done, change.primitive.size());
            let _stripe =
                stripes.and_then(|it| it.lock_stripe(offset / STRIPE, fabric.platform().backoff()));
            let (data, old) = (
                data.part(done, change.operand_len(piece)),
                old.part(0, if fetch { piece } else { 0 }),
            );
            change.apply(*data, memory.part(done, change.span(piece)), old);
            copy(*old, data);
            done += piece;
        }
        Ok(())
    }
}
