//! The memory that a message is read from or written to.

/// A message's memory, as a run of `length` bytes that may be scattered.
///
/// # Safety
/// For as long as the value exists, its memory stays in place and is valid for what the value
/// is used for (reading to send, writing to receive), and nothing else changes it. A value whose
/// address a peer still has is forgotten rather than dropped.
pub unsafe trait Buffer {
    /// Whether peers may be given the address. False leaves the single-copy code unlinked.
    const LENDABLE: bool = true;

    /// Whether to link all that only makes common cases faster. A blocking send or receive of a few
    /// bytes has its fast path even without.
    const FAST_PATHS: bool = Self::LENDABLE;

    /// The bytes in the message.
    fn length(&self) -> usize;

    /// The first byte, if all lie in one run.
    fn contiguous(&self) -> Option<*mut u8>;

    /// Gathers `length` bytes from `position` on. Not called for a contiguous buffer.
    ///
    /// # Safety
    /// The range is within the buffer, and `to` is valid for writing it.
    unsafe fn pack(&self, _position: usize, _to: *mut u8, _length: usize) {
        crate::broken()
    }

    /// Scatters `length` bytes from `position` on. Not called for a contiguous buffer.
    ///
    /// # Safety
    /// The range is within the buffer, and `from` is valid for reading it.
    unsafe fn unpack(&self, _position: usize, _from: *const u8, _length: usize) {
        crate::broken()
    }
}

// SAFETY: it gives the answers of the buffer that it borrows.
unsafe impl<B: Buffer> Buffer for &B {
    #[inline(always)]
    fn length(&self) -> usize {
        B::length(self)
    }

    #[inline(always)]
    fn contiguous(&self) -> Option<*mut u8> {
        B::contiguous(self)
    }

    unsafe fn pack(&self, position: usize, to: *mut u8, length: usize) {
        // SAFETY: the range is within the same buffer.
        unsafe { B::pack(self, position, to, length) }
    }

    unsafe fn unpack(&self, position: usize, from: *const u8, length: usize) {
        // SAFETY: the range is within the same buffer.
        unsafe { B::unpack(self, position, from, length) }
    }
}
