//! A TIMER as a counter of microseconds.
//!
//! An RTC would take less power, but waking by one can crash the network core (anomaly 165).

use nrf_pac::Interrupt;
use nrf_pac::timer::vals::{Bitmode, Mode};

use crate::clock::Counter;
use crate::this_core::{TIMER0, TIMER1, TIMER2};

/// Divides 16 MHz by 2⁴.
const PRESCALER: u8 = 4;
/// The capture and compare registers that are used.
const CAPTURE: usize = 0;
const ALARM: usize = 1;

/// One of this core's TIMER peripherals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// `TIMER0`.
    Timer0,
    /// `TIMER1`.
    Timer1,
    /// `TIMER2`.
    Timer2,
}

impl Timer {
    fn registers(self) -> nrf_pac::timer::Timer {
        match self {
            Self::Timer0 => TIMER0,
            Self::Timer1 => TIMER1,
            Self::Timer2 => TIMER2,
        }
    }

    pub(crate) fn interrupt(self) -> Interrupt {
        match self {
            Self::Timer0 => Interrupt::TIMER0,
            Self::Timer1 => Interrupt::TIMER1,
            Self::Timer2 => Interrupt::TIMER2,
        }
    }

    pub(crate) fn start(self) {
        let timer = self.registers();
        timer.tasks_stop().write_value(1);
        timer.mode().write(|to| to.set_mode(Mode::Timer));
        timer.bitmode().write(|to| to.set_bitmode(Bitmode::_32bit));
        timer.prescaler().write(|to| to.set_prescaler(PRESCALER));
        timer.intenset().write(|to| to.set_compare(ALARM, true));
        timer.tasks_clear().write_value(1);
        timer.tasks_start().write_value(1);
    }

    pub(crate) fn acknowledge(self) {
        let event = self.registers().events_compare(ALARM);
        event.write_value(0);
        // Reading it back waits for the write, so the interrupt is not taken a second time.
        event.read();
    }
}

impl Counter for Timer {
    fn read(&self) -> u32 {
        self.registers().tasks_capture(CAPTURE).write_value(1);
        self.registers().cc(CAPTURE).read()
    }

    fn interrupt_at(&self, count: u32) {
        self.registers().cc(ALARM).write_value(count);
    }
}
