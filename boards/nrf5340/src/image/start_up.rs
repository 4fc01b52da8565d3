//! The steps that Nordic's own start-up code takes before `main`.

use cortex_m::peripheral::SCB;
use nrf_pac::common::{RW, Reg};
use nrf_pac::nvmc::vals::Wen;

use super::this_core::{ANOMALY_160, FICR, NVMC};

const ERASED: u32 = u32::MAX;
const MILLISECOND_CYCLES: u32 = 64_000;
const TRIM_ENTRIES: usize = 32;
const UNPROTECTED: u32 = 0x50fa_50fa;

/// Applies the factory's trim values, and then the settings for anomaly 160.
pub fn trim() {
    let factory = (0..TRIM_ENTRIES)
        .map(|index| FICR.trimcnf(index))
        .take_while(|entry| entry.addr().read() != ERASED)
        .map(|entry| (entry.addr().read() as usize, entry.data().read()));
    for (address, value) in factory.chain(ANOMALY_160.iter().copied()) {
        // SAFETY: these are registers, and the values are the vendor's.
        unsafe { (address as *mut u32).write_volatile(value) };
    }
}

/// The two halves of a lock on the debug port.
pub struct DebugLock {
    /// In the UICR, which is read at reset.
    word: Reg<u32, RW>,
    register: Reg<u32, RW>,
}

impl DebugLock {
    pub fn new<T: Copy>(word: Reg<T, RW>, register: Reg<u32, RW>) -> Self {
        // SAFETY: whatever its fields, a register of this chip is an aligned word.
        let word = unsafe { Reg::from_ptr(word.as_ptr().cast()) };
        Self { word, register }
    }
}

/// Keeps the debug port open, since a probe can otherwise get in only by erasing the core.
///
/// A word that is erased is programmed, and the core then resets. One that says "protected" stays so.
pub fn allow_debugging(locks: &[DebugLock]) {
    let mut has_changed = false;
    for DebugLock { word, register } in locks {
        if word.read() == ERASED {
            program(word, UNPROTECTED);
            has_changed |= word.read() == UNPROTECTED;
        }
        register.write_value(word.read());
    }
    if has_changed {
        SCB::sys_reset();
    }
}

fn program(word: &Reg<u32, RW>, value: u32) {
    // `start_network_core` resets that core again within microseconds, which would cut a write short.
    cortex_m::asm::delay(MILLISECOND_CYCLES);
    let wait = || {
        cortex_m::asm::dsb();
        while !NVMC.ready().read().ready() {}
    };
    NVMC.config().write(|to| to.set_wen(Wen::Wen));
    wait();
    word.write_value(value);
    wait();
    NVMC.config().write(|to| to.set_wen(Wen::Ren));
    wait();
}
