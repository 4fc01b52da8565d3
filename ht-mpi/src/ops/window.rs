//! One-sided communication (MPI 5.0, chapter 12).
//!
//! An entry with a fast path takes the name of its `call`, unless the caller has put that in the
//! status line. It does so itself once it is past that path.

use crate::buffer::{Elements, ElementsMut};
use crate::engine::Engine;
use crate::op::Reduction;
pub use crate::shm::refusal;
use crate::window::Origin;
pub use crate::window::{
    Assertions, Backing, Flavor, LockKind, Place, Sorted, Window, complete, fence, lock_all, post,
    release, room_for, start, sync, test, try_allocate, unlock_all, wait, with_request,
};
pub(crate) use crate::window::{Event, patiently};
use crate::{Error, ErrorClass, Result};

/// Runs the part of an entry after its fast path. Inlining it lets a board, which has no fast path,
/// leave out the code for datatypes that its program does not use.
#[cfg_attr(feature = "shm", inline(never))]
#[cfg_attr(not(feature = "shm"), inline(always))]
fn general(
    engine: &Engine,
    call: Option<&'static str>,
    body: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let _call = call.map(|name| engine.enter(name));
    body().map_err(|error| call.map_or(error, |name| error.in_call(name)))
}

/// Copies `origin` to `target`.
#[inline(always)]
pub fn put(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    origin: Elements<'_>,
    target: Place<'_>,
) -> Result<()> {
    if window.try_transfer(Origin::Put(origin), target).is_some() {
        return Ok(());
    }
    general(
        engine,
        call,
        #[inline(always)]
        move || window.transfer(engine, Origin::Put(origin), target),
    )
}

/// Copies `target` to `origin`.
#[inline(always)]
pub fn get(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    origin: ElementsMut<'_>,
    target: Place<'_>,
) -> Result<()> {
    if window.try_transfer(Origin::Get(origin), target).is_some() {
        return Ok(());
    }
    general(
        engine,
        call,
        #[inline(always)]
        move || window.transfer(engine, Origin::Get(origin), target),
    )
}

/// Combines `operand` into `target`, each element atomically, and gives `result` what was there.
/// The `reduction` is for the target's datatype. `MPI_NO_OP` ignores `operand`.
#[inline(always)]
pub fn accumulate(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    (operand, result): (Elements<'_>, Option<ElementsMut<'_>>),
    target: Place<'_>,
    reduction: &Reduction<'_>,
) -> Result<()> {
    const NOT_PREDEFINED: Error =
        Error::new(ErrorClass::Op, "an accumulate needs a predefined operation");
    let operation = reduction.kernel();
    if operation.is_some_and(|it| window.try_accumulate(operand, result, target, it).is_some()) {
        return Ok(());
    }
    general(engine, call, move || {
        window.accumulate(
            engine,
            operand,
            result,
            target,
            operation.ok_or(NOT_PREDEFINED)?,
        )
    })
}

/// [`accumulate`] on one element of a predefined type. The operand may be the result's memory.
#[inline(always)]
pub fn fetch_and_op(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    (operand, result): (Elements<'_>, ElementsMut<'_>),
    target: Place<'_>,
    reduction: &Reduction<'_>,
) -> Result<()> {
    target.predefined()?;
    accumulate(
        engine,
        call,
        window,
        (operand, Some(result)),
        target,
        reduction,
    )
}

/// Replaces one integer with the first of `operands` if it equals the second, and gives `result`
/// what it was.
#[inline(always)]
pub fn compare_and_swap(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    (operands, result): ([Elements<'_>; 2], ElementsMut<'_>),
    target: Place<'_>,
) -> Result<()> {
    if window.try_swap(operands, result, target).is_some() {
        return Ok(());
    }
    general(engine, call, move || {
        window.compare_and_swap(engine, operands, result, target)
    })
}

/// Opens an epoch at `rank`, and waits for its lock. `None` for `kind` is the program's word that
/// no other lock conflicts.
#[inline(always)]
pub fn lock(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    rank: usize,
    kind: Option<LockKind>,
) -> Result<()> {
    if kind.is_some_and(|kind| window.try_lock(engine, rank, kind).is_some()) {
        return Ok(());
    }
    general(engine, call, move || window.lock(engine, rank, kind))
}

/// Ends the epoch of [`lock`].
#[inline(always)]
pub fn unlock(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    rank: usize,
) -> Result<()> {
    if window.try_unlock(engine, rank).is_some() {
        return Ok(());
    }
    general(engine, call, move || window.unlock(engine, rank))
}

/// Completes the operations at a locked `rank`, or at all ranks in any epoch: `remotely` too, or
/// only at this rank.
#[inline(always)]
pub fn flush(
    engine: &Engine,
    call: Option<&'static str>,
    window: &Window,
    rank: Option<usize>,
    remotely: bool,
) -> Result<()> {
    if window.try_flush(engine, rank, remotely).is_some() {
        return Ok(());
    }
    general(engine, call, move || window.flush(engine, rank, remotely))
}
