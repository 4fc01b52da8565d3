//! What an accumulate does to elements that no other rank is changing.

use ht_core::internal::{AtomicKind, Operation};

use super::segment::copy;
use crate::buffer::{Bytes, BytesMut};
use crate::datatype::{Category, Primitive};
use crate::op::{Kernel, Op, WideFloats};

/// The bytes of window memory that one lock covers. An element belongs to the stripe of its first
/// byte, so a lock costs the one atomic instruction that an element would, and covers a vector.
pub(super) const STRIPE: usize = 2048;
/// Data that goes by way of the stack is cut at multiples of this, which divides a stripe.
pub(super) const STEP: usize = 256;
/// The most bytes in such a piece: a step, and the rest of the widest element.
pub(super) const PIECE: usize = STEP + 32;
/// The most bytes in an element that can be swapped.
pub(super) const WIDEST_INTEGER: usize = 16;

/// `MPI_SHORT_INT` is the one predefined type with padding inside it.
const SHORT_INT_SIZE: usize = 6;
const SHORT_INT_SPAN: usize = 8;

/// How many of `len` bytes from `offset` hold the elements that start before the next multiple of
/// `boundary`.
#[inline]
pub(super) fn cut(boundary: usize, offset: usize, len: usize, unit: usize) -> usize {
    match boundary - offset % boundary {
        room if len <= room => len,
        room if unit.is_power_of_two() => len.min((room + unit - 1) & !(unit - 1)),
        room => len.min(room.next_multiple_of(unit)),
    }
}

/// Whether compare-and-swap is defined on `primitive`.
#[inline]
pub(super) const fn can_swap(primitive: Primitive) -> bool {
    use Category::{Byte, Logical, Signed, Text, Unsigned};
    matches!(
        primitive.category(),
        Signed | Unsigned | Logical | Byte | Text
    )
}

/// Replaces an integer with `new` if it equals `expected`, and gives `old` what it was. `old` may
/// be one of the operands.
#[inline(always)]
pub(super) fn swap(new: Bytes<'_>, expected: Bytes<'_>, memory: BytesMut<'_>, old: BytesMut<'_>) {
    let value = |bytes| {
        let mut value = [0u8; WIDEST_INTEGER];
        copy(bytes, BytesMut::of(&mut value));
        value
    };
    let found = value(*memory);
    if found == value(expected) {
        copy(new, memory);
    }
    copy(Bytes::of(&found), old);
}

#[derive(Clone, Copy)]
pub(super) struct Change {
    /// `None` swaps one element, and its operand is the new value and then the expected one.
    pub operation: Option<(Op, Kernel)>,
    pub primitive: Primitive,
}

impl Change {
    /// The operation of a request for it, with the old values in the answer if `fetch`.
    #[inline]
    pub fn encode(&self, fetch: bool) -> Operation {
        let (kind, op) = match self.op() {
            None => (AtomicKind::CompareAndSwap, 0),
            Some(op) if fetch => (AtomicKind::FetchAndAccumulate, op.code()),
            Some(op) => (AtomicKind::Accumulate, op.code()),
        };
        Operation::atomic(kind, op, self.primitive.code())
    }

    /// What a peer gave [`encode`](Self::encode), if this rank can do that.
    #[inline]
    pub fn decode(
        operation: Operation,
        kernels: Option<&'static WideFloats>,
    ) -> Option<(Self, bool)> {
        let (kind, op, primitive) = operation.as_atomic()?;
        let primitive = Primitive::from_code(primitive)?;
        let operation = match kind {
            AtomicKind::CompareAndSwap => None,
            _ => Some(Op::from_code(op).and_then(|op| Some((op, op.kernel(primitive, kernels)?)))?),
        };
        Some((
            Self {
                operation,
                primitive,
            },
            kind != AtomicKind::Accumulate,
        ))
    }

    /// Whether runs must be single elements, which take more room than their packed form.
    #[inline]
    pub fn has_hole(&self) -> bool {
        self.primitive == Primitive::ShortInt
    }

    /// The bytes of memory that a run of `len` packed bytes covers.
    #[inline]
    pub fn span(&self, len: usize) -> usize {
        if self.has_hole() { SHORT_INT_SPAN } else { len }
    }

    /// The bytes of operand for a run of `len` packed bytes.
    #[inline]
    pub fn operand_len(&self, len: usize) -> usize {
        self.operation.map_or(2 * len, |_| len)
    }

    /// Whether a peer's request for a run of `len` packed bytes makes sense.
    pub fn allows(&self, len: usize) -> bool {
        let unit = self.primitive.size();
        match self.operation {
            Some(_) if !self.has_hole() => len.is_multiple_of(unit),
            Some(_) => len == unit,
            None => len == unit && can_swap(self.primitive),
        }
    }

    #[inline]
    pub fn op(&self) -> Option<Op> {
        self.operation.map(|(op, _)| op)
    }

    #[inline]
    pub fn only_reads(&self) -> bool {
        self.op() == Some(Op::NoOp)
    }

    /// Changes the run in `memory`, after copying its packed bytes to `old`, which may be empty.
    #[inline(always)]
    pub fn apply(&self, operand: Bytes<'_>, memory: BytesMut<'_>, old: BytesMut<'_>) {
        match self.has_hole() {
            true => self.apply_around_hole(operand, memory, old),
            false => self.apply_packed(operand, memory, old),
        }
    }

    #[inline(always)]
    fn apply_packed(&self, operand: Bytes<'_>, memory: BytesMut<'_>, old: BytesMut<'_>) {
        let len = memory.len();
        let Some((op, kernel)) = self.operation else {
            return swap(operand.part(0, len), operand.part(len, len), memory, old);
        };
        if old.len() != 0 {
            copy(*memory, old);
        }
        if op != Op::NoOp {
            kernel.apply(operand, *memory, memory);
        }
    }

    #[cold]
    fn apply_around_hole(&self, operand: Bytes<'_>, memory: BytesMut<'_>, old: BytesMut<'_>) {
        let mut packed = [0u8; SHORT_INT_SIZE];
        let packed = BytesMut::of(&mut packed);
        let halves = [(0, 0, 2), (4, 2, 4)]
            .map(|(at, position, len)| (memory.part(at, len), packed.part(position, len)));
        (halves.iter()).for_each(|(half, packed)| packed.copy_from(**half));
        self.apply_packed(operand, packed, old);
        if !self.only_reads() {
            (halves.iter()).for_each(|(half, packed)| half.copy_from(**packed));
        }
    }
}
