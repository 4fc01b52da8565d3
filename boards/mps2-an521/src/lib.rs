//! The SSE-200 subsystem of the `mps2-an521`: two cores, a message handling unit and a clock.

#![no_std]
#![deny(missing_docs)]

#[cfg(feature = "image")]
pub mod image;
mod second_core;

use cortex_m::peripheral::NVIC;
use ht_board::{Chip, Doorbell, Register, cortex};

pub use second_core::{linked_second_stack, start_second_core};

/// The interrupt of message handling unit 0, on both cores.
pub const DOORBELL_INTERRUPT: cortex::Interrupt = cortex::Interrupt(6);

/// The 16 MiB of PSRAM, which QEMU can share with Linux.
pub const PSRAM: usize = 0x8000_0000;

/// The cores' clock.
pub const CLOCK_MHZ: u32 = 20;

const fn register(address: usize) -> Register {
    // SAFETY: only this crate's addresses are passed, and only `second_core` uses those that boot core 1.
    unsafe { Register::at(address) }
}

const CPU_ID: Register = register(0x5001_f000);
const SECONDS: Register = register(0x5030_2010);
const COUNTER: Register = register(0x5030_2018);
const PRESCALE: Register = register(0x5030_201c);
const DOORBELL_SET: usize = 0x5000_3004;
const DOORBELL_CLEAR: usize = 0x5000_3008;

/// The doorbell register of `core` that is at `first` for core 0.
const fn doorbell(first: usize, core: usize) -> Register {
    register(first + 0x10 * (core & 1))
}

/// Starts the microsecond clock. Call it before any rank starts.
pub fn start_clock() {
    PRESCALE.write(CLOCK_MHZ - 1);
}

/// Whole seconds since the board was reset.
pub fn seconds() -> u32 {
    SECONDS.read()
}

/// The board.
pub struct An521;

// SAFETY: the cores share all memory coherently, and each reads its own number from CPU_ID.
unsafe impl Chip for An521 {
    const CORES: usize = 2;

    fn core() -> usize {
        CPU_ID.read() as usize & 1
    }

    fn ring(core: usize) {
        Self::raise(core);
    }

    fn sleep(micros: u32) {
        cortex::with_alarm(micros, CLOCK_MHZ, || {
            // SAFETY: interrupts are masked until the doorbell is disabled again.
            unsafe { Self::unmask() };
            cortex_m::asm::wfi();
            NVIC::mask(DOORBELL_INTERRUPT);
            Self::lower();
            NVIC::unpend(DOORBELL_INTERRUPT);
        });
    }

    fn micros() -> u64 {
        // The microsecond counter wraps every 71 minutes; the seconds say how often it has.
        let roughly = u64::from(seconds()) * 1_000_000;
        let ahead = COUNTER.read().wrapping_sub(roughly as u32) as i32;
        roughly.saturating_add_signed(ahead.into())
    }
}

impl Doorbell for An521 {
    fn raise(core: usize) {
        cortex_m::asm::dsb();
        doorbell(DOORBELL_SET, core).write(1);
    }

    fn lower() {
        doorbell(DOORBELL_CLEAR, Self::core()).write(1);
        cortex_m::asm::dsb();
    }

    unsafe fn unmask() {
        // SAFETY: the caller's promise.
        unsafe { NVIC::unmask(DOORBELL_INTERRUPT) }
    }
}
