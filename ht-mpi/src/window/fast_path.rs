//! The first branch of the entries in `ops::window`: short operations on memory in the region, in
//! a window with shared atomics that nothing observes.
//!
//! Nothing here fails or waits. A function that returns `None` has done nothing, and the entry goes
//! on to the general path, which names what is wrong.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::fence;

use super::change::{STRIPE, can_swap, swap};
use super::segment::copy;
use super::transfer::OriginRun;
use super::{Access, Fence, LockKind, Member, Origin, Place, State, Window};
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::datatype::Category::{Signed, Unsigned};
use crate::datatype::Primitive;
use crate::engine::Engine;
use crate::op::{Kernel, Op};
use crate::shm::Stripe;

/// A copy of so many bytes lasts long enough for the status line to show its call.
const LONG: usize = 64 << 10;

/// An accumulate over more stripes takes them in turn, on the general path.
const MOST_STRIPES: usize = 8;

/// By a primitive's code: whether it is an integer of 64 bits.
static IS_WORD: [bool; 256] = {
    let (mut table, mut left) = ([false; 256], Primitive::ALL);
    while let [primitive, rest @ ..] = left {
        let is_integer = matches!(primitive.category(), Signed | Unsigned);
        (table[primitive.code() as usize], left) = (is_integer && primitive.size() == 8, rest);
    }
    table
};

/// Whether `elements` are given just as `place` is.
#[inline(always)]
fn is_like(elements: Elements<'_>, place: Place<'_>) -> Option<()> {
    let (datatype, count) = (elements.datatype(), elements.count());
    (core::ptr::eq(datatype, place.datatype) && count == place.count).then_some(())
}

/// Whether `place` is one run from its displacement.
#[inline(always)]
fn is_one_run(place: Place<'_>) -> Option<()> {
    let is_scalar = place.datatype.scalar_bytes(place.count).is_some();
    (is_scalar || place.datatype.contiguous(place.count) == Some(0)).then_some(())
}

/// The operand of an accumulate, and where the old values go, if each is one run.
#[inline(always)]
fn runs_of<'a>(
    operand: Elements<'a>,
    result: Option<ElementsMut<'a>>,
    place: Place<'_>,
    op: Op,
) -> Option<(Bytes<'a>, Option<BytesMut<'a>>)> {
    let old = match result {
        Some(result) if op == Op::NoOp || result.base() != operand.base() => {
            is_like(*result, place)?;
            Some(result.contiguous()?)
        }
        Some(_) => return None,
        None => None,
    };
    let operand = match op {
        Op::NoOp => *old?,
        _ => is_like(operand, place).and(operand.contiguous())?,
    };
    Some((operand, old))
}

#[inline(always)]
fn combine(operand: Bytes<'_>, run: BytesMut<'_>, old: Option<BytesMut<'_>>, kernel: Kernel) {
    if let Some(old) = old {
        copy(*run, old);
    }
    kernel.apply(operand, *run, run);
}

impl Window {
    #[inline(always)]
    pub(crate) fn try_transfer(&self, origin: Origin<'_>, place: Place<'_>) -> Option<()> {
        is_like(origin.elements(), place).and(is_one_run(place))?;
        let here = origin.contiguous()?;
        // A constant length saves checks.
        match here.len() {
            8 => self.0.copy_fast(here, place, 8),
            len @ ..LONG => self.0.copy_fast(here, place, len),
            _ => None,
        }
    }

    /// A sum of one 64-bit integer, which needs no kernel to be found or called.
    #[inline(always)]
    pub(crate) fn try_add(
        &self,
        operand: Elements<'_>,
        result: Option<ElementsMut<'_>>,
        place: Place<'_>,
    ) -> Option<()> {
        let is_word = IS_WORD[usize::from(place.datatype.named()?.code())];
        (is_word && place.count == 1).then_some(())?;
        let (operand, old) = runs_of(operand, result, place, Op::Sum)?;
        (operand.len() == 8 && old.is_none_or(|old| old.len() == 8)).then_some(())?;
        self.0.combine_fast(operand, old, place, Kernel::ADD_WORD)
    }

    #[inline(always)]
    pub(crate) fn try_accumulate(
        &self,
        operand: Elements<'_>,
        result: Option<ElementsMut<'_>>,
        place: Place<'_>,
        (op, kernel): (Op, Kernel),
    ) -> Option<()> {
        place.datatype.primitive().and(is_one_run(place))?;
        let (operand, old) = runs_of(operand, result, place, op)?;
        match operand.len() {
            ..=STRIPE => self.0.combine_fast(operand, old, place, kernel),
            _ => self.0.combine_across_stripes(operand, old, place, kernel),
        }
    }

    #[inline(always)]
    pub(crate) fn try_swap(
        &self,
        [new, expected]: [Elements<'_>; 2],
        result: ElementsMut<'_>,
        place: Place<'_>,
    ) -> Option<()> {
        let len = place
            .datatype
            .named()
            .filter(|&named| can_swap(named))?
            .size();
        let (new, expected) = (new.contiguous()?, expected.contiguous()?);
        let old = result.contiguous()?;
        let (_stripe, run) = self.0.lock_fast_run(place, len)?;
        swap(new, expected, run, old);
        Some(())
    }

    #[inline(always)]
    pub(crate) fn try_lock(&self, engine: &Engine, rank: usize, kind: LockKind) -> Option<()> {
        // A constant kind saves tests.
        match kind {
            LockKind::Exclusive => self.0.lock_fast(engine, rank, LockKind::Exclusive),
            LockKind::Shared => self.0.lock_fast(engine, rank, LockKind::Shared),
        }
    }

    #[inline(always)]
    pub(crate) fn try_unlock(&self, engine: &Engine, rank: usize) -> Option<()> {
        let (state, target) = (&**self.0, self.0.fast_member(rank)?);
        let (atomics, access) = (target.atomics?, target.access.load(Relaxed));
        if access < Access::SHARED || state.all_locked.load(Relaxed) {
            return None;
        }
        state.try_tick()?;
        target.access.store(Access::NONE, Relaxed);
        atomics.unlock((engine, &state.comm), access == Access::EXCLUSIVE);
        Some(())
    }

    #[inline(always)]
    pub(crate) fn try_flush(
        &self,
        engine: &Engine,
        rank: Option<usize>,
        remotely: bool,
    ) -> Option<()> {
        let state = &**self.0;
        match rank {
            Some(rank) => state.fast_member(rank)?.is_locked().then_some(())?,
            None => state.has_fast_sync.get()?.then_some(())?,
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
    fn fast_member(&self, rank: usize) -> Option<&Member> {
        self.has_fast_sync.get()?.then(|| self.members.get(rank))?
    }

    #[inline(always)]
    fn lock_fast(&self, engine: &Engine, rank: usize, kind: LockKind) -> Option<()> {
        let target = self.fast_member(rank)?;
        let is_open = target.access.load(Relaxed) != Access::NONE || self.started.load(Relaxed);
        if is_open || self.fence.load(Relaxed) == Fence::USED {
            return None;
        }
        (target.atomics?).try_lock((engine, &self.comm), kind == LockKind::Exclusive)?;
        self.fence.store(Fence::CLOSED, Relaxed);
        target.access.store(Access::of(kind), Relaxed);
        Some(())
    }

    /// The target of `place`, its `len` bytes there and their offset, if an epoch allows their use.
    #[inline(always)]
    fn fast_run(&self, place: Place<'_>, len: usize) -> Option<(&Member, BytesMut<'_>, usize)> {
        let target = self.members.get(place.rank)?;
        let (run, offset) = target.segment.fast_run(place.displacement, len)?;
        self.try_admit(target).then_some((target, run, offset))
    }

    /// Those bytes and their lock, if they lie in one stripe and that is free.
    #[inline(always)]
    fn lock_fast_run(&self, place: Place<'_>, len: usize) -> Option<(Stripe<'_>, BytesMut<'_>)> {
        let (target, run, offset) = self.fast_run(place, len)?;
        (offset % STRIPE + len <= STRIPE).then_some(())?;
        Some((target.atomics?.try_lock_stripe(offset / STRIPE)?, run))
    }

    #[inline(always)]
    fn combine_fast(
        &self,
        operand: Bytes<'_>,
        old: Option<BytesMut<'_>>,
        place: Place<'_>,
        kernel: Kernel,
    ) -> Option<()> {
        let (_stripe, run) = self.lock_fast_run(place, operand.len())?;
        combine(operand, run, old, kernel);
        Some(())
    }

    /// Like [`combine_fast`](Self::combine_fast), under the locks of a few stripes at once.
    #[inline(never)]
    fn combine_across_stripes(
        &self,
        operand: Bytes<'_>,
        old: Option<BytesMut<'_>>,
        place: Place<'_>,
        kernel: Kernel,
    ) -> Option<()> {
        let (target, run, offset) = self.fast_run(place, operand.len())?;
        let stripes = offset / STRIPE..(offset + run.len()).div_ceil(STRIPE);
        let mut held = heapless::Vec::<_, MOST_STRIPES>::new();
        (stripes.len() <= MOST_STRIPES).then_some(())?;
        for stripe in stripes {
            held.push(target.atomics?.try_lock_stripe(stripe)?).ok()?;
        }
        combine(operand, run, old, kernel);
        Some(())
    }

    #[inline(always)]
    fn copy_fast(&self, here: OriginRun<'_>, place: Place<'_>, len: usize) -> Option<()> {
        let (_, run, _) = self.fast_run(place, len)?;
        self.unfenced.store(true, Relaxed);
        here.copy(run);
        Some(())
    }

    /// Counts a call as [`tick`](Self::tick) does, unless it is time to give way.
    #[inline(always)]
    fn try_tick(&self) -> Option<()> {
        let ticks = self.ticks.load(Relaxed).wrapping_add(1);
        (ticks != 0).then(|| self.ticks.store(ticks, Relaxed))
    }
}
