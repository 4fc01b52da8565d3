//! What the RP2040 and the RP2350 have in common.

#[cfg(feature = "pico-image")]
pub mod image;

use core::marker::PhantomData;

use crate::{Chip, Doorbell, Register, cortex};

/// How the two chips differ.
pub trait Model: Send + Sync + 'static {
    /// The system clock, once it runs from the PLL.
    const CLOCK_MHZ: u32;

    /// The high and low registers of the microsecond timer that do not latch, and so can be
    /// read from both cores.
    const TIMER_HALVES: [Register; 2];

    /// The number of `core`'s doorbell interrupt.
    fn doorbell_interrupt(core: usize) -> u16;

    /// Raises or lowers it. Only the calling core's is lowered.
    fn set_doorbell(core: usize, is_raised: bool);
}

/// A Raspberry Pi chip. Without a handler, its doorbell is the event signal, which each core's `sev`
/// sends to the other. The FIFOs stay free for the firmware.
pub struct Pico<M>(PhantomData<M>);

/// The address of SIO's CPUID on both chips.
pub const CORE_NUMBER: usize = 0xd000_0000;

// SAFETY: the two cores share SRAM that has no cache, and CPUID tells them apart.
unsafe impl<M: Model> Chip for Pico<M> {
    const CORES: usize = 2;

    fn core() -> usize {
        // SAFETY: it is a read-only register.
        unsafe { Register::at(CORE_NUMBER) }.read() as usize
    }

    fn ring(_core: usize) {
        cortex_m::asm::dsb();
        cortex_m::asm::sev();
    }

    fn sleep(micros: u32) {
        cortex::wake_on_pending();
        cortex::with_alarm(micros, M::CLOCK_MHZ, cortex_m::asm::wfe);
    }

    fn micros() -> u64 {
        let [high, low] = M::TIMER_HALVES;
        crate::read_counter(high, low)
    }
}

impl<M: Model> Doorbell for Pico<M> {
    fn raise(core: usize) {
        cortex_m::asm::dsb();
        M::set_doorbell(core, true);
    }

    fn lower() {
        M::set_doorbell(Self::core(), false);
        cortex_m::asm::dsb();
    }

    unsafe fn unmask() {
        let interrupt = cortex::Interrupt(M::doorbell_interrupt(Self::core()));
        // SAFETY: the caller's promise.
        unsafe { cortex_m::peripheral::NVIC::unmask(interrupt) }
    }
}
