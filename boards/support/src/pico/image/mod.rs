//! A whole program for a Pico board: its start-up, its log, and how it ends.

pub mod log;
pub mod stacks;
mod start;

use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use embedded_hal::digital::OutputPin;

use super::{Model, Pico};
use crate::image::Exit;
use crate::{Chip, Job, RegionMemory};

/// The crystal of the Pico boards.
pub const CRYSTAL_HZ: u32 = 12_000_000;

/// A chip on a board with an LED.
pub trait HasLed: Model {
    /// The LED, to the first who asks once it has been set up.
    fn take_led() -> Option<impl OutputPin>;
}

/// The job of both cores.
pub fn job<const SIZE: usize>(memory: &'static RegionMemory<SIZE>) -> Job {
    Job::on_chip(2, memory.region(SIZE))
}

/// A value that start-up leaves for whichever core takes it first.
pub struct Handoff<T>(critical_section::Mutex<Cell<Option<T>>>);

impl<T> Handoff<T> {
    /// An empty one.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(critical_section::Mutex::new(Cell::new(None)))
    }

    /// Leaves `value`.
    pub fn put(&self, value: T) {
        critical_section::with(|section| self.0.borrow(section).set(Some(value)));
    }

    /// What was left, unless it has been taken.
    pub fn take(&self) -> Option<T> {
        critical_section::with(|section| self.0.borrow(section).take())
    }
}

/// 0 while the program runs, and then 256 plus its exit code. It is for emulators and debuggers.
#[unsafe(no_mangle)]
static HT_EXIT: AtomicU32 = AtomicU32::new(0);

/// How long the LED of a program that has failed is on, and then off.
const BLINK_MICROS: u64 = 1 << 17;

impl<M: HasLed> Exit for Pico<M> {
    /// The LED stays on after a success, and blinks after a failure.
    fn exit(code: u8) -> ! {
        defmt::println!("ended with code {}", code);
        let mut led = M::take_led();
        if led.is_some() {
            HT_EXIT.store(256 + u32::from(code), Relaxed);
        }
        loop {
            let is_on = code == 0 || (Self::micros() / BLINK_MICROS).is_multiple_of(2);
            _ = led.as_mut().map(|led| led.set_state(is_on.into()));
            Self::sleep(BLINK_MICROS as u32 / 8);
        }
    }
}
