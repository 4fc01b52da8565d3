//! The SSE-200 subsystem of the `mps2-an521`: two cores, a message handling unit and a clock.

#![no_std]

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use ht_board::{Chip, Register, cortex, emulated};

/// The 16 MiB of PSRAM, which QEMU can share with Linux.
pub const PSRAM: usize = 0x8000_0000;

const CLOCK_MHZ: u32 = 20;

const fn register(address: usize) -> Register {
    // SAFETY: only the addresses below are passed, and only `start` uses those that boot core 1.
    unsafe { Register::at(address) }
}

const CPU_ID: Register = register(0x5001_f000);
const CORE1_VECTORS: Register = register(0x5002_1114);
const CPU_WAIT: Register = register(0x5002_1118);
const SECONDS: Register = register(0x5030_2010);
const COUNTER: Register = register(0x5030_2018);
const PRESCALE: Register = register(0x5030_201c);
const DOORBELL_SET: usize = 0x5000_3004;
const DOORBELL_CLEAR: usize = 0x5000_3008;

/// The doorbell register of `core` that is at `first` for core 0.
const fn doorbell(first: usize, core: usize) -> Register {
    register(first + 0x10 * (core & 1))
}

#[derive(Clone, Copy)]
struct Doorbell;

// SAFETY: the number is constant, and on each core it is that of message handling unit 0.
unsafe impl InterruptNumber for Doorbell {
    fn number(self) -> u16 {
        6
    }
}

/// Starts the clock, and core 1 if there is work for it.
///
/// # Safety
///
/// Core 0 calls it once.
pub unsafe fn start(second: Option<extern "C" fn() -> !>) {
    #[repr(C, align(128))]
    struct Vectors([usize; 4]);
    static mut VECTORS: Vectors = Vectors([0; 4]);
    unsafe extern "C" {
        static _core1_stack_start: u8;
        fn HardFault();
    }

    PRESCALE.write(CLOCK_MHZ - 1);
    let Some(entry) = second else { return };
    let stack = &raw const _core1_stack_start;
    let fault = HardFault as *const () as usize;
    // SAFETY: core 1 is still held in reset, and this runs once.
    unsafe { VECTORS = Vectors([stack as usize, entry as usize, fault, fault]) };
    cortex_m::asm::dsb();
    CORE1_VECTORS.write(&raw const VECTORS as u32);
    CPU_WAIT.write(0);
}

/// Whole seconds since the board was reset.
pub fn seconds() -> u32 {
    SECONDS.read()
}

/// The board.
pub struct An521;

impl Chip for An521 {
    const CORES: usize = 2;

    fn core() -> usize {
        CPU_ID.read() as usize & 1
    }

    fn ring(core: usize) {
        cortex_m::asm::dsb();
        doorbell(DOORBELL_SET, core).write(1);
    }

    fn sleep(micros: u32) {
        cortex::with_alarm(micros, CLOCK_MHZ, || {
            // SAFETY: interrupts are masked until the doorbell is disabled again.
            unsafe { NVIC::unmask(Doorbell) };
            cortex_m::asm::wfi();
            NVIC::mask(Doorbell);
            doorbell(DOORBELL_CLEAR, Self::core()).write(1);
            cortex_m::asm::dsb();
            NVIC::unpend(Doorbell);
        });
    }

    fn micros() -> u64 {
        // The microsecond counter wraps every 71 minutes; the seconds say how often it has.
        let roughly = u64::from(seconds()) * 1_000_000;
        let ahead = COUNTER.read().wrapping_sub(roughly as u32) as i32;
        roughly.saturating_add_signed(ahead.into())
    }

    fn exit(code: u8) -> ! {
        emulated::exit(code)
    }
}
