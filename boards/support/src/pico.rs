//! What the RP2040 and the RP2350 have in common.

use core::marker::PhantomData;
use core::ops::Range;

use crate::{App, Arena, Chip, Job, RegionMemory, Register, cortex};

/// How the two chips differ.
pub trait Model: Send + Sync + 'static {
    /// The system clock, once it runs from the PLL.
    const CLOCK_MHZ: u32;

    /// The high and low registers of the microsecond timer that do not latch, and so can be
    /// read from both cores.
    fn timer_halves() -> [*const u32; 2];
}

/// A Raspberry Pi chip. Its doorbell is the event signal, which each core's `sev` sends to the
/// other, so the FIFOs stay free for the app.
pub struct Pico<M>(PhantomData<M>);

/// The crystal of the Pico boards.
pub const CRYSTAL_HZ: u32 = 12_000_000;

// SAFETY: it is SIO's read-only CPUID on both chips.
const CORE_NUMBER: Register = unsafe { Register::at(0xd000_0000) };

/// The memory that `memory.x` keeps for core 1's stack.
pub fn core1_stack() -> Range<*mut usize> {
    unsafe extern "C" {
        static mut _core1_stack_end: usize;
        static mut _stack_end: usize;
    }
    &raw mut _core1_stack_end..&raw mut _stack_end
}

/// Runs `app` as one of the chip's two ranks.
///
/// # Safety
///
/// Each core calls it once.
pub unsafe fn run<M: Model, const REGION: usize, const ARENA: usize>(
    region: &'static RegionMemory<REGION>,
    arenas: &'static [Arena<ARENA>; 2],
    app: App,
) -> ! {
    cortex::wake_on_pending();
    let job = Job::on_chip(2, region.region(REGION));
    // SAFETY: passed on from the caller.
    unsafe { crate::run::<Pico<M>>(job, &arenas[Pico::<M>::core()], app) }
}

impl<M: Model> Chip for Pico<M> {
    const CORES: usize = 2;

    fn core() -> usize {
        CORE_NUMBER.read() as usize
    }

    fn ring(_core: usize) {
        cortex_m::asm::dsb();
        cortex_m::asm::sev();
    }

    fn sleep(micros: u32) {
        cortex::with_alarm(micros, M::CLOCK_MHZ, cortex_m::asm::wfe);
    }

    fn micros() -> u64 {
        // SAFETY: these are read-only registers.
        let [high, low] = M::timer_halves().map(|half| unsafe { Register::at(half as usize) });
        crate::read_counter(high, low)
    }

    fn exit(code: u8) -> ! {
        defmt::println!("ended with code {}", code);
        loop {
            cortex_m::asm::wfi();
        }
    }
}
