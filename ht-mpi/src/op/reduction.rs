//! An operation bound to a datatype.

use core::mem::MaybeUninit;

use super::callback::Bound;
use super::kernel::{Closure, Kernel, Operands};
use super::predefined::{Op, WideFloats};
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::datatype::{Category, Datatype, Primitive, STAGE};
use crate::{Error, ErrorClass, Result};

/// Combines packed data. One that was made from a [`UserOp`](super::UserOp) borrows its closure.
#[derive(Clone)]
pub struct Reduction<'a> {
    pub(super) action: Action<'a>,
    pub(super) unit: usize,
    pub(super) freedom: Freedom,
}

/// What may change about the order of the operands, with no change in the result.
#[derive(Clone, Copy)]
pub(super) enum Freedom {
    None,
    Swap,
    /// The same, and they are of this type. Whole numbers may be regrouped too.
    SwapOf(Primitive),
}

impl Freedom {
    #[inline(always)]
    pub const fn of(commutative: bool) -> Self {
        if commutative { Self::Swap } else { Self::None }
    }
}

#[derive(Clone)]
pub(super) enum Action<'a> {
    Predefined(Op, Kernel),
    Closure(Closure<'a>),
    Callback(Bound),
}

impl Reduction<'static> {
    /// A predefined operation, with its kernel for elements of `unit` bytes.
    #[inline]
    pub const fn of_kernel(op: Op, kernel: Kernel, unit: usize) -> Self {
        Self {
            action: Action::Predefined(op, kernel),
            unit,
            freedom: Freedom::of(op.is_commutative()),
        }
    }

    /// Notes what its kernel is for. Only a job on several machines has a use for that.
    #[inline(always)]
    pub(super) fn on(mut self, primitive: Option<Primitive>) -> Self {
        if let Some(primitive) =
            primitive.filter(|_| cfg!(feature = "shm") && self.is_commutative())
        {
            self.freedom = Freedom::SwapOf(primitive);
        }
        self
    }

    /// `op` on the one primitive that `datatype` is made of. This links every kernel.
    #[cfg_attr(feature = "inlining", inline(always))]
    #[cfg_attr(not(feature = "inlining"), inline)]
    pub fn predefined(op: Op, datatype: &Datatype, wide: Option<&WideFloats>) -> Result<Self> {
        let Some(primitive) = datatype.primitive() else {
            return match op {
                Op::Replace => Ok(Self::of_kernel(op, Kernel::REPLACE, 1)),
                _ if op == Op::NoOp || datatype.size() == 0 => {
                    Ok(Self::of_kernel(op, Kernel::KEEP, 1))
                }
                _ => Err(Error::new(
                    ErrorClass::Op,
                    "a predefined operation needs a datatype of one predefined type",
                )),
            };
        };
        match op.kernel(primitive, wide) {
            Some(kernel) => Ok(Self::of_kernel(op, kernel, primitive.size()).on(Some(primitive))),
            None => Err(Error::new(ErrorClass::Op, primitive.no_such_operation())),
        }
    }
}

impl Reduction<'_> {
    /// Packed data may be split at multiples of this many bytes, which is not zero.
    #[inline]
    pub fn unit(&self) -> usize {
        self.unit
    }

    /// Whether the operands may be swapped.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        !matches!(self.freedom, Freedom::None)
    }

    /// Whether every order and grouping of the operands gives the same bits.
    #[inline]
    pub fn is_exact(&self) -> bool {
        use Category::{Byte, Logical, Signed, Unsigned};
        let is_whole = |it: Primitive| matches!(it.category(), Signed | Unsigned | Logical | Byte);
        matches!(self.freedom, Freedom::SwapOf(primitive) if is_whole(primitive))
    }

    /// The predefined operation, unless it is the user's.
    #[inline]
    pub fn op(&self) -> Option<Op> {
        self.kernel().map(|(op, _)| op)
    }

    /// The predefined operation and its kernel, unless it is the user's.
    #[inline]
    pub fn kernel(&self) -> Option<(Op, Kernel)> {
        match self.action {
            Action::Predefined(op, kernel) => Some((op, kernel)),
            _ => None,
        }
    }

    /// Sets `out = left ∘ right` on as many whole [units](Self::unit) as all three hold, at any
    /// alignment. `out` may be either input. The lower ranks' data, or an accumulate's origin,
    /// goes on the left. Only a C callback can fail, for lack of memory.
    #[inline(always)]
    pub fn apply(&self, left: Bytes<'_>, right: Bytes<'_>, out: BytesMut<'_>) -> Result<()> {
        let operands = Operands::new(left, right, out);
        match &self.action {
            Action::Predefined(_, kernel) => kernel.run(operands),
            Action::Closure(closure) => closure.run(operands),
            Action::Callback(bound) => return bound.run(operands),
        }
        Ok(())
    }

    /// `MPI_Reduce_local`: sets `inout = input ∘ inout`.
    pub fn reduce_local(&self, input: Elements<'_>, inout: ElementsMut<'_>) -> Result<()> {
        if matches!(&self.action, Action::Callback(bound) if bound.run_unpacked(input, inout)) {
            return Ok(());
        }
        if let (Some(input), Some(inout)) = (input.contiguous(), inout.contiguous()) {
            return self.apply(input, *inout, inout);
        }
        let (input, inout) = (input.buffer()?, inout.buffer()?);
        let (len, most) = (inout.len(), STAGE - STAGE % self.unit);
        if most == 0 {
            return Err(Error::argument(
                ErrorClass::Op,
                "elements too large to combine in place: bytes",
                self.unit,
            ));
        }
        let mut room = MaybeUninit::<[u8; 2 * STAGE]>::uninit();
        let room = BytesMut::uninit(&mut room);
        (0..len).step_by(most).try_for_each(|done| {
            let [left, right] = [0, STAGE].map(|at| room.part(at, most.min(len - done)));
            input.pack(done, left);
            inout.pack(done, right);
            self.apply(*left, *right, right)?;
            inout.unpack(done, *right);
            Ok(())
        })
    }
}
