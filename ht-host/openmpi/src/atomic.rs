//! Atomic operations. Each is a CPU atomic, done by the origin on pool memory and else by the owner.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};

use crate::control::{Completion, Control, Kind};
use crate::node::Node;
use crate::opal::{self, ATOMIC_ADD, ATOMIC_AND, ATOMIC_OR, ATOMIC_SWAP, ATOMIC_XOR};

/// Beside Open MPI's own operations.
pub const COMPARE_AND_SWAP: c_int = -1;

/// A request with a known operation, a width of 4 or 8 and an aligned address.
pub struct Atomic(Control);

impl Atomic {
    pub fn new(
        operation: c_int,
        flags: c_int,
        address: u64,
        value: u64,
        expected: u64,
    ) -> Option<Self> {
        let length = match flags {
            0 => 8,
            opal::ATOMIC_32_BITS => 4,
            _ => return None,
        };
        Self::from_request(&Control {
            detail: operation,
            address,
            origin_address: expected,
            length,
            value,
            ..Control::new(Kind::Atomic)
        })
    }

    pub fn from_request(request: &Control) -> Option<Self> {
        let known = [
            ATOMIC_ADD,
            ATOMIC_AND,
            ATOMIC_OR,
            ATOMIC_XOR,
            ATOMIC_SWAP,
            COMPARE_AND_SWAP,
        ];
        let is_valid = known.contains(&request.detail)
            && matches!(request.length, 4 | 8)
            && request.address.is_multiple_of(request.length);
        is_valid.then_some(Self(*request))
    }

    pub fn width(&self) -> usize {
        self.0.length as usize
    }

    /// Returns the old value.
    ///
    /// # Safety
    /// `target` is where this process sees the request's address.
    pub unsafe fn apply(&self, target: *mut u8) -> u64 {
        macro_rules! apply {
            ($atomic:ty) => {{
                // SAFETY: the address is valid and aligned.
                let cell = unsafe { <$atomic>::from_ptr(target.cast()) };
                let (value, expected) = (self.0.value as _, self.0.origin_address as _);
                match self.0.detail {
                    ATOMIC_ADD => cell.fetch_add(value, SeqCst),
                    ATOMIC_AND => cell.fetch_and(value, SeqCst),
                    ATOMIC_OR => cell.fetch_or(value, SeqCst),
                    ATOMIC_XOR => cell.fetch_xor(value, SeqCst),
                    ATOMIC_SWAP => cell.swap(value, SeqCst),
                    _ => (cell.compare_exchange(expected, value, SeqCst, SeqCst))
                        .unwrap_or_else(|old| old),
                }
            }};
        }
        match self.width() {
            4 => apply!(AtomicU32).into(),
            _ => apply!(AtomicU64),
        }
    }
}

impl Node {
    /// Starts `atomic`, and runs `done` at once or from a later progress.
    ///
    /// # Safety
    /// Its address is in a window of `peer`.
    pub unsafe fn atomic(&self, peer: usize, atomic: &Atomic, done: Completion) {
        match self.map(peer, atomic.0.address, atomic.width()) {
            // SAFETY: the caller's promise.
            Some(target) => done.run(unsafe { atomic.apply(target) }),
            None => self.ask(peer, None, atomic.0, done),
        }
    }
}
