//! HT on both cores of the RP2040. It has run only on an emulator.
//!
//! Without the feature `image` it depends on no HAL. The firmware's own starts the microsecond timer
//! and core 1.

#![no_std]
#![deny(missing_docs)]

#[cfg(feature = "image")]
pub mod image;

use ht_board::Register;
use ht_board::pico::{Model, Pico};

/// The chip. The doorbell interrupts are `TIMER_IRQ_2` on core 0 and `TIMER_IRQ_3` on core 1, so firmware
/// with a handler must leave alarms 2 and 3 alone. The FIFOs will not do: embassy-rp handles theirs.
pub type Rp2040 = Pico<Registers>;

/// Where the chip has its clock and its doorbells.
pub struct Registers;

const TIMERAWH: usize = 0x24;
const TIMERAWL: usize = 0x28;
const INTE: usize = 0x38;
const INTF: usize = 0x3c;
/// Added to a register's address, these make a write set or clear bits atomically.
const SET: usize = 0x2000;
const CLEAR: usize = 0x3000;

const fn timer(offset: usize) -> Register {
    // SAFETY: the timer does not access memory.
    unsafe { Register::at(0x4005_4000 + offset) }
}

impl Model for Registers {
    const CLOCK_MHZ: u32 = 125;
    const TIMER_HALVES: [Register; 2] = [timer(TIMERAWH), timer(TIMERAWL)];

    fn doorbell_interrupt(core: usize) -> u16 {
        2 + (core & 1) as u16
    }

    fn set_doorbell(core: usize, is_raised: bool) {
        // An alarm has the number of its interrupt.
        let alarm = 1 << Self::doorbell_interrupt(core);
        if is_raised {
            timer(INTE + SET).write(alarm);
            timer(INTF + SET).write(alarm);
        } else {
            timer(INTF + CLEAR).write(alarm);
        }
    }
}
