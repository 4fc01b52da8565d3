//! Device registers.

/// A 32-bit device register.
#[derive(Clone, Copy)]
pub struct Register(usize);

impl Register {
    /// # Safety
    ///
    /// `address` is that of a device register, and no value written there can corrupt memory.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    /// Reads it.
    pub fn read(self) -> u32 {
        // SAFETY: promised to `at`.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    /// Writes it.
    pub fn write(self, value: u32) {
        // SAFETY: promised to `at`.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

/// Reads a running 64-bit counter by halves.
pub fn read_counter(high: Register, low: Register) -> u64 {
    loop {
        let (before, low) = (high.read(), low.read());
        if high.read() == before {
            return u64::from(before) << 32 | u64::from(low);
        }
    }
}
