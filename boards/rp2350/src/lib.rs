//! HT on both Arm cores of the RP2350. It is built and checked, not run.
//!
//! Without the feature `image` it depends on no HAL. The firmware's own starts `TIMER0` and core 1.

#![no_std]
#![deny(missing_docs)]

#[cfg(feature = "image")]
pub mod image;

use ht_board::pico::{Model, Pico};
use ht_board::{Chip, Register};

/// The chip. The doorbell interrupt is `SIO_IRQ_BELL` on both cores, through the first of SIO's eight bells.
pub type Rp2350 = Pico<Registers>;

/// Where the chip has its clock and its doorbells.
pub struct Registers;

const fn register(address: usize) -> Register {
    // SAFETY: only the addresses below are passed: a timer's, and the doorbells'.
    unsafe { Register::at(address) }
}

const TIMERAWH: Register = register(0x400b_0024);
const TIMERAWL: Register = register(0x400b_0028);
const DOORBELL_OUT_SET: Register = register(0xd000_0180);
const DOORBELL_IN_SET: Register = register(0xd000_0188);
const DOORBELL_IN_CLR: Register = register(0xd000_018c);
const SIO_IRQ_BELL: u16 = 26;

impl Model for Registers {
    const CLOCK_MHZ: u32 = 150;
    const TIMER_HALVES: [Register; 2] = [TIMERAWH, TIMERAWL];

    fn doorbell_interrupt(_core: usize) -> u16 {
        SIO_IRQ_BELL
    }

    fn set_doorbell(core: usize, is_raised: bool) {
        let register = match is_raised {
            true if core == Rp2350::core() => DOORBELL_IN_SET,
            true => DOORBELL_OUT_SET,
            false => DOORBELL_IN_CLR,
        };
        register.write(1);
    }
}
