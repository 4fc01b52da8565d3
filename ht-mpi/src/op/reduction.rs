//! An operation bound to a datatype.

use core::mem::MaybeUninit;

use super::callback::Bound;
use super::kernel::Kernel;
use super::table::{ExtraKernels, Op};
use crate::datatype::{Datatype, STAGE};
use crate::{Error, ErrorClass, Result};

/// Combines packed data. It borrows nothing that it knows of: whoever makes one from a closure
/// or a callback keeps that alive for as long as it is used.
#[derive(Clone)]
pub struct Reduction {
    pub(super) action: Action,
    pub(super) unit: usize,
    pub(super) commutative: bool,
}

#[derive(Clone)]
pub(super) enum Action {
    Predefined(Op, Kernel),
    Closure(
        *const (),
        unsafe fn(*const (), *const u8, *const u8, *mut u8, usize),
    ),
    Callback(Bound),
}

// SAFETY: the closure behind the pointer is `Sync`, and MPI lets a C callback run on any thread
// that makes progress.
unsafe impl Send for Reduction {}
// SAFETY: as above.
unsafe impl Sync for Reduction {}

impl Reduction {
    /// A predefined operation, with its kernel for elements of `unit` bytes.
    #[inline]
    pub const fn of_kernel(op: Op, kernel: Kernel, unit: usize) -> Self {
        let commutative = op.is_commutative();
        Self {
            action: Action::Predefined(op, kernel),
            unit,
            commutative,
        }
    }

    /// `op` on the one primitive that `datatype` is made of. This links every kernel.
    #[inline]
    pub fn predefined(op: Op, datatype: &Datatype, extra: ExtraKernels) -> Result<Self> {
        let Some(primitive) = datatype.primitive() else {
            return match op {
                Op::Replace => Ok(Self::of_kernel(op, super::table::replace, 1)),
                _ if op == Op::NoOp || datatype.size() == 0 => {
                    Ok(Self::of_kernel(op, super::table::keep, 1))
                }
                _ => Err(Error::new(
                    ErrorClass::Op,
                    "a predefined operation needs a datatype of one predefined type",
                )),
            };
        };
        match op.kernel(primitive).or_else(|| extra(op, primitive)) {
            Some(kernel) => Ok(Self::of_kernel(op, kernel, primitive.size())),
            None => Err(Error::new(ErrorClass::Op, primitive.no_such_operation())),
        }
    }

    /// Packed data may be split at multiples of this many bytes, which is not zero.
    #[inline]
    pub fn unit(&self) -> usize {
        self.unit
    }

    /// Whether the operands may be swapped.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        self.commutative
    }

    /// The predefined operation, unless it is the user's.
    #[inline]
    pub fn op(&self) -> Option<Op> {
        match self.action {
            Action::Predefined(op, _) => Some(op),
            _ => None,
        }
    }

    /// The predefined operation and its kernel, unless it is the user's.
    #[inline]
    pub(crate) fn kernel(&self) -> Option<(Op, Kernel)> {
        match self.action {
            Action::Predefined(op, kernel) => Some((op, kernel)),
            _ => None,
        }
    }

    /// Sets `out = left ∘ right` on packed data, at any alignment. The lower ranks' data, or an
    /// accumulate's origin, goes on the left. Only a C callback can fail, for lack of memory.
    ///
    /// # Safety
    /// Each is valid for `bytes`, a multiple of [`unit`](Self::unit). `out` may equal either
    /// input, but not overlap it otherwise.
    #[inline]
    pub unsafe fn combine(
        &self,
        left: *const u8,
        right: *const u8,
        out: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        debug_assert!(bytes.is_multiple_of(self.unit));
        // SAFETY: the caller's promise.
        unsafe {
            match &self.action {
                Action::Predefined(_, kernel) => kernel(left, right, out, bytes),
                Action::Closure(closure, call) => call(*closure, left, right, out, bytes),
                Action::Callback(bound) => return bound.combine(left, right, out, bytes),
            }
        }
        Ok(())
    }

    /// Sets `target = packed ∘ target` on bytes `position..position + len` of the packed form of a
    /// typed buffer, given as base, count and datatype. The operation must be a predefined one.
    ///
    /// # Safety
    /// As for [`Datatype::unpack`], with the target readable too, and `position` and `len`
    /// multiples of [`unit`](Self::unit).
    pub unsafe fn accumulate(
        &self,
        packed: *const u8,
        target: (*mut u8, usize, &Datatype),
        position: usize,
        len: usize,
    ) -> Result<()> {
        let (base, count, datatype) = target;
        if let Some(first) = datatype.contiguous(count) {
            let target = base.wrapping_offset(first).wrapping_add(position);
            // SAFETY: the caller's promise; a contiguous buffer is its own packed form.
            return unsafe { self.combine(packed, target, target, len) };
        }
        self.in_stages(len, |done, stage, piece| {
            // SAFETY: the caller's promise; the stage holds `piece` bytes.
            unsafe {
                datatype.pack(base, count, position + done, stage, piece);
                self.combine(packed.add(done), stage, stage, piece)?;
                datatype.unpack(base, count, position + done, stage, piece);
            }
            Ok(())
        })
    }

    /// `MPI_Reduce_local`: sets `inout = input ∘ inout` on typed buffers.
    ///
    /// # Safety
    /// Both hold `count` elements of `datatype`, for which this was made, and do not overlap.
    pub unsafe fn reduce_local(
        &self,
        input: *const u8,
        inout: *mut u8,
        count: usize,
        datatype: &Datatype,
    ) -> Result<()> {
        let len = datatype.bytes(count)?;
        // SAFETY: the caller's promise; a stage holds `piece` bytes.
        unsafe {
            if len == 0 {
                Ok(())
            } else if let Action::Callback(bound) = &self.action {
                bound.call(input, inout, count);
                Ok(())
            } else if let Some(first) = datatype.contiguous(count) {
                self.accumulate(
                    input.wrapping_offset(first),
                    (inout, count, datatype),
                    0,
                    len,
                )
            } else {
                self.in_stages(len, |done, stage, piece| {
                    datatype.pack(input, count, done, stage, piece);
                    self.accumulate(stage, (inout, count, datatype), done, piece)
                })
            }
        }
    }

    /// Calls `each(bytes done, stage, bytes now)` for pieces of whole units.
    fn in_stages(
        &self,
        len: usize,
        mut each: impl FnMut(usize, *mut u8, usize) -> Result<()>,
    ) -> Result<()> {
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        let most = STAGE - STAGE % self.unit;
        if most == 0 {
            return Err(Error::argument(
                ErrorClass::Op,
                "elements too large to combine in place: bytes",
                self.unit,
            ));
        }
        (0..len)
            .step_by(most)
            .try_for_each(|done| each(done, stage.as_mut_ptr().cast(), most.min(len - done)))
    }
}
