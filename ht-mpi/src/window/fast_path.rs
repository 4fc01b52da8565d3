//! The short way to a member's memory in the region, among processes of one machine.
//!
//! Nothing here fails. Where a function returns `None` it has done nothing, and the caller takes
//! the general way, which can wait, and names what is wrong.

use core::sync::atomic::{Ordering::SeqCst, fence};

use ht_core::Region;
use portable_atomic::Ordering::Relaxed;

use super::typed::copy;
use super::{Access, Fence, LockKind, Member, State, Window, stripes};
use crate::engine::Engine;
use crate::op::Kernel;

/// The most stripes that a long accumulate holds at a time.
const STRIDE: usize = 8;

/// Bytes that lie inside a rank's part of a window, and that an open epoch lets this rank use.
#[derive(Clone, Copy)]
pub struct Run<'w> {
    state: &'w State,
    target: &'w Member,
    offset: usize,
    len: usize,
}

impl Window {
    /// The `len` bytes at `displacement` of `rank`, if an operation may start on them at once.
    #[inline(always)]
    pub fn direct(&self, rank: usize, displacement: usize, len: usize) -> Option<Run<'_>> {
        let state = &**self.0;
        let target = state.members.get(rank)?;
        // A signed product takes fewer registers, and a negative one is out of range too.
        let offset = (displacement as isize).checked_mul(target.unit as isize)? as usize;
        (offset.checked_add(len)? < target.near.limit() && state.try_admit(target)).then_some(Run {
            state,
            target,
            offset,
            len,
        })
    }

    /// [`lock`](Self::lock), if the lock is free.
    #[inline(always)]
    pub fn try_lock(&self, engine: &Engine, rank: usize, kind: LockKind) -> Option<()> {
        let state = &**self.0;
        let target = state.near(rank)?;
        let front = target.near.front()?;
        let is_open = target.access.load(Relaxed) != Access::NONE || state.started.load(Relaxed);
        if is_open || state.fence.load(Relaxed) == Fence::USED {
            return None;
        }
        state.try_ticket(engine, rank, front, kind)?;
        state.fence.store(Fence::CLOSED, Relaxed);
        target.access.store(Access::of(kind), Relaxed);
        Some(())
    }

    /// [`unlock`](Self::unlock), if that has nothing else to see to.
    #[inline(always)]
    pub fn try_unlock(&self, engine: &Engine, rank: usize) -> Option<()> {
        let state = &**self.0;
        let target = state.near(rank)?;
        let front = target.near.front()?;
        let access = target.access.load(Relaxed);
        if access < Access::SHARED || state.all_locked.load(Relaxed) {
            return None;
        }
        state.try_tick()?;
        target.access.store(Access::NONE, Relaxed);
        state.return_ticket(engine, rank, front, access);
        Some(())
    }

    /// [`flush`](Self::flush) of one rank, if that has nothing else to see to.
    #[inline(always)]
    pub fn try_flush(&self, engine: &Engine, rank: usize, remotely: bool) -> Option<()> {
        let state = &**self.0;
        if state.near(rank)?.access.load(Relaxed) < Access::ASSUMED {
            return None;
        }
        state.try_tick()?;
        if remotely && state.needs_fence(engine) {
            fence(SeqCst);
        }
        Some(())
    }
}

impl State {
    #[inline(always)]
    fn near(&self, rank: usize) -> Option<&Member> {
        (self.members.get(rank)).filter(|target| target.near.limit() != 0)
    }
}

impl<'w> Run<'w> {
    #[inline(always)]
    fn start(self) -> *mut u8 {
        self.target.memory.wrapping_add(self.offset)
    }

    #[inline(always)]
    fn front(self) -> Region<'w> {
        // SAFETY: only a member that has a front has a limit.
        unsafe { self.target.near.front().unwrap_unchecked() }
    }

    /// # Safety
    /// `from` has as many bytes, apart from the run.
    #[inline(always)]
    pub unsafe fn put(self, from: *const u8) {
        self.state.unfenced.store(true, Relaxed);
        // SAFETY: the caller vouches for one side, and `direct` for the other.
        unsafe { copy(from, self.start(), self.len) }
    }

    /// # Safety
    /// `to` has room for as many bytes, apart from the run.
    #[inline(always)]
    pub unsafe fn get(self, to: *mut u8) {
        self.state.unfenced.store(true, Relaxed);
        // SAFETY: as in `put`.
        unsafe { copy(self.start(), to, self.len) }
    }

    /// Combines `operand` into the run and gives `old`, unless it is null, what was there. It does
    /// so only if the run lies in one stripe, and that is free.
    ///
    /// # Safety
    /// The run is whole elements with no padding, for which `kernel` is. The three are apart and
    /// equally long, except that the kernel of `MPI_NO_OP` reads no operand.
    #[inline(always)]
    pub unsafe fn try_update(self, kernel: Kernel, operand: *const u8, old: *mut u8) -> Option<()> {
        if self.offset % stripes::WIDTH + self.len > stripes::WIDTH {
            return None;
        }
        let _held = stripes::try_lock(self.front(), self.offset)?;
        // SAFETY: the caller's promise.
        unsafe { apply(kernel, operand, self.start(), old, self.len) };
        Some(())
    }

    /// As [`try_update`](Self::try_update) for any run, with elements of `unit` bytes.
    /// It stops at a damaged stripe, for the general path to report.
    ///
    /// # Safety
    /// The same.
    #[inline(never)]
    pub unsafe fn update(
        self,
        engine: &Engine,
        kernel: Kernel,
        unit: usize,
        operand: *const u8,
        old: *mut u8,
    ) -> Option<()> {
        let after = |at: usize| at + stripes::cut(self.offset + at, self.len - at, unit);
        let mut done = 0;
        while done < self.len {
            let _first = stripes::lock(engine.fabric(), self.front(), self.offset + done)?;
            let mut end = after(done);
            let mut others = [const { None }; STRIDE - 1];
            for other in &mut others {
                *other = (end < self.len)
                    .then(|| stripes::try_lock(self.front(), self.offset + end))
                    .flatten();
                if other.is_none() {
                    break;
                }
                end = after(end);
            }
            let old = old.wrapping_add(if old.is_null() { 0 } else { done });
            let (operand, memory) = (operand.wrapping_add(done), self.start().wrapping_add(done));
            // SAFETY: the caller's promise, for a part of the run.
            unsafe { apply(kernel, operand, memory, old, end - done) };
            done = end;
        }
        Some(())
    }

    /// Replaces the run with `new` if it equals `expected`, and returns what it was. It does so
    /// only if its stripe is free.
    ///
    /// # Safety
    /// The run is one `T`, of which any bits are valid.
    #[inline(always)]
    pub unsafe fn try_swap<T: PartialEq>(self, expected: T, new: T) -> Option<T> {
        let memory = self.start().cast::<T>();
        let _held = stripes::try_lock(self.front(), self.offset)?;
        // SAFETY: the caller's promise.
        unsafe {
            let old = memory.read_unaligned();
            if old == expected {
                memory.write_unaligned(new);
            }
            Some(old)
        }
    }
}

/// # Safety
/// As for [`Run::try_update`], and the stripes of `memory` are locked.
#[inline(always)]
unsafe fn apply(kernel: Kernel, operand: *const u8, memory: *mut u8, old: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if !old.is_null() {
            copy(memory, old, len);
        }
        let memory = crate::buffer::BytesMut::new(memory, len);
        kernel.apply(crate::buffer::Bytes::new(operand, len), *memory, memory);
    }
}
