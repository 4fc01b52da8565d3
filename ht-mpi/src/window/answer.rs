//! Carrying out a peer's request, of which nothing is trusted.

use core::mem::MaybeUninit;

use ht_core::Features;
use spin::mutex::SpinMutexGuard;

use super::change::{Change, PIECE, cut};
use super::outbox::{
    self, ASK, Ask, DATA, DONE, NOT_UNDERSTOOD, OUT_OF_RANGE, POSTED, RUN, RUN_COUNT,
};
use super::segment::copy;
use super::{Fabric, Location, Ranges, State, spin_until};
use crate::buffer::BytesMut;
use crate::datatype::Primitive;
use crate::op::Op;

impl State {
    /// Whoever holds this has the window's memory to itself among those who serve it.
    pub(super) fn lock_ranges(&self, fabric: &Fabric) -> SpinMutexGuard<'_, Ranges> {
        (self.ranges.try_lock()).unwrap_or_else(|| spin_until(fabric, || self.ranges.try_lock()))
    }

    /// Answers every peer that has a request for this rank. False if there was none.
    pub(super) fn answer_all(&self, fabric: &Fabric) -> bool {
        let mut any = false;
        if let Some(atomics) = self.me().atomics.filter(|_| self.has_knocks()) {
            atomics.take_knocks(self.members.len(), |rank| any |= self.answer(fabric, rank));
        } else {
            for rank in (0..self.members.len()).filter(|&rank| rank != self.rank) {
                any |= self.answer(fabric, rank);
            }
        }
        any
    }

    /// Answers `rank` if it has a request for this one. Only one thread at a time may do so.
    pub(super) fn answer(&self, fabric: &Fabric, rank: usize) -> bool {
        let origin = &self.members[rank];
        let outbox = origin.outbox;
        let is_asking =
            || !outbox.is_nowhere(fabric) && outbox.load(fabric) == POSTED + self.rank as u32;
        if !is_asking() {
            return false;
        }
        let held = (self.lock_ranges(fabric), self.me().lock_requests(fabric));
        // It may have been withdrawn.
        if is_asking() {
            let state = self.carry_out(fabric, &held.0, outbox).err();
            outbox.store(fabric, state.unwrap_or(DONE));
        }
        drop(held);
        fabric.notify(fabric.platform().place_of(origin.peer));
        true
    }

    #[inline(never)]
    fn carry_out(&self, fabric: &Fabric, ranges: &Ranges, location: Location) -> Result<(), u32> {
        let ((region, outbox), size) = (location.open(fabric.region()), outbox::size(fabric));
        fabric.refresh(outbox, size);
        let (ask, count) = (
            Ask(region.load(outbox + ASK)),
            region.load(outbox + RUN_COUNT) as usize,
        );
        if count > size / RUN {
            return Err(NOT_UNDERSTOOD);
        }
        let mut data = DATA;
        for index in 0..count {
            let mut run = [0; 3];
            region.load_words(outbox + outbox::run_at(size, index), &mut run);
            let (len, address) = (run[0] as usize, u64::from(run[2]) << 32 | u64::from(run[1]));
            let resolve = |len| ranges.resolve(address, len).ok_or(OUT_OF_RANGE);
            match ask {
                Ask::CHECK => {
                    resolve(len)?;
                    continue;
                }
                _ if len > size - data => return Err(NOT_UNDERSTOOD),
                Ask::PUT | Ask::GET => self.exchange(fabric, ask, resolve(len)?, location + data),
                _ if self.has_atomics() => {
                    self.change(fabric, ask, &resolve, location + data, len)?
                }
                _ => return Err(NOT_UNDERSTOOD),
            }
            data += len;
        }
        Ok(())
    }

    /// Carries out a put or a get, between the outbox at `data` and this rank's `memory`.
    fn exchange(&self, fabric: &Fabric, ask: Ask, memory: BytesMut<'_>, data: Location) {
        let (len, _lock) = (memory.len(), self.lock_for_copy(fabric));
        if self.has_atomics() {
            return match ask {
                Ask::PUT => copy(*data.bytes(fabric, len), memory),
                _ => copy(*memory, data.bytes(fabric, len)),
            };
        }
        // The memory may itself be in the region, and single bytes are always aligned.
        let is_device_memory = fabric.features().has(Features::ALIGNED_ONLY)
            && fabric.region().offset_of(memory.as_ptr(), len).is_some();
        let (step, mut done) = (if is_device_memory { 1 } else { len }, 0);
        while done < len {
            match ask {
                Ask::PUT => (data + done).read(fabric, &memory.into(), done, step),
                _ => (data + done).write(fabric, &(*memory).into(), done, step),
            }
            done += step;
        }
    }

    /// Applies the `len` bytes of operands at `data` to one run, and leaves the old values there.
    fn change<'r>(
        &self,
        fabric: &Fabric,
        ask: Ask,
        resolve: &dyn Fn(usize) -> Result<BytesMut<'r>, u32>,
        data: Location,
        len: usize,
    ) -> Result<(), u32> {
        let [kind, op, primitive, _] = ask.0.to_le_bytes();
        let primitive = Primitive::from_code(primitive).ok_or(NOT_UNDERSTOOD)?;
        let operation = match kind {
            Ask::SWAP => None,
            Ask::CHANGE | Ask::FETCH_AND_CHANGE => {
                let op = Op::from_code(op).ok_or(NOT_UNDERSTOOD)?;
                Some((
                    op,
                    op.kernel(primitive, self.kernels).ok_or(NOT_UNDERSTOOD)?,
                ))
            }
            _ => return Err(NOT_UNDERSTOOD),
        };
        let change = Change {
            operation,
            primitive,
        };
        let (region, offset) = data.open(fabric.region());
        if !change.allows(len) || change.operand_len(len) > region.size() - offset {
            return Err(NOT_UNDERSTOOD);
        }
        let memory = resolve(change.span(len))?;
        let data = data.bytes(fabric, change.operand_len(len));
        if kind == Ask::CHANGE {
            change.apply(*data, memory, data.part(0, 0));
            return Ok(());
        }
        let mut old = MaybeUninit::<[u8; PIECE]>::uninit();
        let (old, mut done) = (BytesMut::uninit(&mut old), 0);
        while done < len {
            let piece = cut(0, len - done, primitive.size());
            let (data, old) = (
                data.part(done, change.operand_len(piece)),
                old.part(0, piece),
            );
            change.apply(*data, memory.part(done, change.span(piece)), old);
            copy(*old, data);
            done += piece;
        }
        Ok(())
    }
}
