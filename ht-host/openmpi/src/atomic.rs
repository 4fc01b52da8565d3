//! Open MPI's atomic operations, each of which is one atomic instruction.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use ht_core::internal::{AtomicKind, Operation, Run};

use crate::opal::{self, ATOMIC_ADD, ATOMIC_AND, ATOMIC_OR, ATOMIC_SWAP, ATOMIC_XOR};

const OPERATORS: [c_int; 5] = [ATOMIC_ADD, ATOMIC_AND, ATOMIC_OR, ATOMIC_XOR, ATOMIC_SWAP];

/// A known operation on 4 or 8 aligned bytes.
pub struct Atomic {
    /// `None` for a compare-and-swap.
    operator: Option<c_int>,
    target: Run,
    /// The value and then the expected value, each as long as the target.
    operands: u128,
}

impl Atomic {
    fn checked(operator: Option<c_int>, target: Run, operands: u128) -> Option<Self> {
        let is_valid = operator.is_none_or(|operator| OPERATORS.contains(&operator))
            && matches!(target.length, 4 | 8)
            && target.address.is_multiple_of(target.length as u64);
        is_valid.then_some(Self {
            operator,
            target,
            operands,
        })
    }

    /// From Open MPI's arguments. With no `operator` it is a compare-and-swap, which alone uses
    /// `expected`.
    pub fn new(
        operator: Option<c_int>,
        flags: c_int,
        address: u64,
        [value, expected]: [u64; 2],
    ) -> Option<Self> {
        let (length, operands) = match flags {
            0 => (8, u128::from(expected) << 64 | u128::from(value)),
            opal::ATOMIC_32_BITS => (4, u128::from(expected) << 32 | u128::from(value as u32)),
            _ => return None,
        };
        Self::checked(operator, Run { address, length }, operands)
    }

    /// From the parts of a peer's request.
    pub fn decode(operation: Operation, target: Run, data: [u32; 4]) -> Option<Self> {
        let (kind, operator, _) = operation.as_atomic()?;
        let operator = (kind != AtomicKind::CompareAndSwap).then_some(operator.into());
        Self::checked(operator, target, zerocopy::transmute!(data))
    }

    /// The header and the data of a request for it.
    pub fn encode(&self) -> [u32; 9] {
        let operation = match self.operator {
            Some(operator) => Operation::atomic(AtomicKind::FetchAndAccumulate, operator as u8, 0),
            None => Operation::atomic(AtomicKind::CompareAndSwap, 0, 0),
        };
        let [a, b, c, d, e] = operation.header(self.target);
        let [f, g, h, i] = zerocopy::transmute!(self.operands);
        [a, b, c, d, e, f, g, h, i]
    }

    pub fn target(&self) -> Run {
        self.target
    }

    /// Returns the old value.
    ///
    /// # Safety
    /// `memory` is where this process has the target mapped.
    pub unsafe fn apply(&self, memory: *mut u8) -> [u8; 8] {
        macro_rules! apply {
            ($atomic:ty, $bits:literal) => {{
                // SAFETY: the target is aligned, and a mapping keeps its offset in a page.
                let cell = unsafe { <$atomic>::from_ptr(memory.cast()) };
                let (value, expected) = (self.operands as _, (self.operands >> $bits) as _);
                match self.operator {
                    Some(ATOMIC_ADD) => cell.fetch_add(value, SeqCst),
                    Some(ATOMIC_AND) => cell.fetch_and(value, SeqCst),
                    Some(ATOMIC_OR) => cell.fetch_or(value, SeqCst),
                    Some(ATOMIC_XOR) => cell.fetch_xor(value, SeqCst),
                    Some(_) => cell.swap(value, SeqCst),
                    None => (cell.compare_exchange(expected, value, SeqCst, SeqCst))
                        .unwrap_or_else(|old| old),
                }
            }};
        }
        u64::to_le_bytes(match self.target.length {
            4 => apply!(AtomicU32, 32).into(),
            _ => apply!(AtomicU64, 64),
        })
    }
}
