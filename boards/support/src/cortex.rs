//! Interrupts, and a sleep with a time limit, on any Cortex-M.

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::{SCB, SYST};

const SYSTICK_MAX: u32 = (1 << 24) - 1;
/// ENABLE, TICKINT, and the core's clock as the source.
const SYSTICK_RUN: u32 = 0b111;

/// A device's interrupt, by its number.
#[derive(Clone, Copy)]
pub struct Interrupt(pub u16);

// SAFETY: the number is fixed, and the NVIC's functions check it against their registers' length.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        self.0
    }
}

/// Calls `halt` (`wfi` or `wfe`) with SysTick set to become pending in `micros` at most.
///
/// Interrupts are masked meanwhile, so SysTick needs no handler: being pending ends the halt.
/// `wfe` notices that only after [`wake_on_pending`].
pub fn with_alarm(micros: u32, core_mhz: u32, halt: impl FnOnce()) {
    let ticks = micros.max(1).saturating_mul(core_mhz).min(SYSTICK_MAX);
    // SAFETY: each core has its own SysTick, which does not access memory.
    cortex_m::interrupt::free(|_| unsafe {
        let systick = &*SYST::PTR;
        systick.rvr.write(ticks);
        systick.cvr.write(0);
        systick.csr.write(SYSTICK_RUN);
        halt();
        systick.csr.write(0);
        SCB::clear_pendst();
    });
}

/// Makes an exception that becomes pending on this core count as an event.
pub fn wake_on_pending() {
    const SEVONPEND: u32 = 1 << 4;
    // SAFETY: the bit only adds a reason for `wfe` to return.
    unsafe { (*SCB::PTR).scr.modify(|bits| bits | SEVONPEND) }
}
