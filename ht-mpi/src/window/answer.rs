//! Carrying out a peer's request, of which nothing is trusted.

use core::mem::MaybeUninit;
use core::ptr::null_mut;

use ht_core::Features;
use spin::mutex::SpinMutexGuard;

use super::change::{Change, WIDEST};
use super::outbox::{
    self, ASK, Ask, DATA, DONE, NOT_UNDERSTOOD, OUT_OF_RANGE, POSTED, RUN, RUN_COUNT,
};
use super::typed::{Direction, copy};
use super::{Fabric, Location, Ranges, State, Typed, spin_until, stripes};
use crate::datatype::Primitive;
use crate::op::{Op, Reduction};

impl State {
    /// Whoever holds this has the window's memory to itself among those who serve it.
    pub(super) fn lock_ranges(&self, fabric: &Fabric) -> SpinMutexGuard<'_, Ranges> {
        (self.ranges.try_lock()).unwrap_or_else(|| spin_until(fabric, || self.ranges.try_lock()))
    }

    /// Answers every peer that has a request for this rank. False if there was none.
    pub(super) fn answer_all(&self, fabric: &Fabric) -> bool {
        let mut any = false;
        if self.has_knocks() {
            let knocks = self.me().control.knocks(self.members.len());
            knocks.for_each(fabric.region(), |rank| {
                knocks.mark(fabric.region(), rank, false);
                any |= self.answer(fabric, rank);
            });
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
            let direction = match ask {
                Ask::CHECK => {
                    resolve(len)?;
                    continue;
                }
                _ if len > size - data => return Err(NOT_UNDERSTOOD),
                // The origin's put is a get out of the outbox.
                Ask::PUT => Direction::Get,
                Ask::GET => Direction::Put,
                _ if self.is_hosted() => {
                    self.change(fabric, ask, &resolve, location + data, len)?;
                    data += len;
                    continue;
                }
                _ => return Err(NOT_UNDERSTOOD),
            };
            let (memory, shared) = (resolve(len)?, region.pointer(outbox + data, len));
            let _turn = self.core_turn(fabric);
            // SAFETY: the program opened this memory, and the data is inside the outbox.
            unsafe {
                match direction {
                    Direction::Get if self.is_hosted() => copy(shared, memory, len),
                    Direction::Put if self.is_hosted() => copy(memory, shared, len),
                    _ => exchange(fabric, direction, memory, location + data, len),
                }
            }
            data += len;
        }
        Ok(())
    }

    /// Applies the `len` bytes of operands at `data` to one run, and leaves the old values there.
    fn change(
        &self,
        fabric: &Fabric,
        ask: Ask,
        resolve: &dyn Fn(usize) -> Result<*mut u8, u32>,
        data: Location,
        len: usize,
    ) -> Result<(), u32> {
        let [kind, op, primitive, _] = ask.0.to_le_bytes();
        let primitive = Primitive::from_code(primitive).ok_or(NOT_UNDERSTOOD)?;
        let reduction = match kind {
            Ask::SWAP if primitive != Primitive::ShortInt => None,
            Ask::CHANGE | Ask::FETCH_AND_CHANGE => {
                let op = Op::from_code(op).ok_or(NOT_UNDERSTOOD)?;
                Some(
                    Reduction::predefined(op, primitive.datatype(), self.kernels)
                        .map_err(|_| NOT_UNDERSTOOD)?,
                )
            }
            _ => return Err(NOT_UNDERSTOOD),
        };
        let change = Change {
            reduction: reduction.as_ref(),
            primitive,
        };
        if !change.allows(len) {
            return Err(NOT_UNDERSTOOD);
        }
        let memory = resolve(change.span(len))?;
        let (region, data) = data.open(fabric.region());
        let bytes = if kind == Ask::SWAP { 2 * len } else { len };
        if bytes > region.size() - data {
            return Err(NOT_UNDERSTOOD);
        }
        let data = region.pointer(data, bytes);
        let mut old = MaybeUninit::<[u8; stripes::WIDTH + WIDEST]>::uninit();
        let (old, mut done) = (old.as_mut_ptr().cast::<u8>(), 0);
        // SAFETY: the program opened this memory, the data is inside the region, and `old` holds
        // a piece.
        unsafe {
            if kind == Ask::CHANGE {
                change.apply(data, memory, null_mut(), len);
                return Ok(());
            }
            while done < len {
                let piece = stripes::cut(0, len - done, primitive.size());
                change.apply(data.add(done), memory.add(done), old, piece);
                copy(old, data.add(done), piece);
                done += piece;
            }
        }
        Ok(())
    }
}

/// Copies between the outbox at `data` and this rank's `memory`.
///
/// # Safety
/// `memory` is valid for `len` bytes.
unsafe fn exchange(
    fabric: &Fabric,
    direction: Direction,
    memory: *mut u8,
    data: Location,
    len: usize,
) {
    // The memory may itself be in the region, and single bytes are always aligned.
    let is_delicate = fabric.features().has(Features::ALIGNED_ONLY)
        && fabric.region().offset_of(memory, len).is_some();
    let step = if is_delicate { 1 } else { len };
    let mut done = 0;
    while done < len {
        // SAFETY: the caller's promise.
        unsafe {
            Typed::bytes(memory, len).exchange_with_region(
                fabric,
                direction,
                done,
                data + done,
                step,
            )
        };
        done += step;
    }
}
