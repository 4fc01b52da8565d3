//! The core-local interruptor of the `virt` machine: doorbells, clock and alarms.

use ht_board::{Chip, Register, emulated};
use riscv::register::{mhartid, mie, mip};

const MSIP: usize = 0;
const MTIMECMP: usize = 0x4000;
const MTIME: usize = 0xbff8;
const TICKS_PER_MICRO: u64 = 10;

fn clint(offset: usize) -> Register {
    // SAFETY: the interruptor only makes interrupts pending, and none is ever taken.
    unsafe { Register::at(0x0200_0000 + offset) }
}

fn doorbell(hart: usize) -> Register {
    clint(MSIP + 4 * hart)
}

fn ticks() -> u64 {
    ht_board::read_counter(clint(MTIME + 4), clint(MTIME))
}

/// Orders memory against device registers too, which Rust's fences do not.
fn fence_with_devices() {
    // SAFETY: a fence has no operands.
    unsafe { core::arch::asm!("fence iorw, iorw") }
}

/// Halts until one of the interrupts enabled in `mie` is pending, and silences the doorbell.
fn halt() {
    riscv::asm::wfi();
    doorbell(Virt::core()).write(0);
    fence_with_devices();
}

/// Waits for the first ring. It touches no static, so it may run before they are set up.
pub fn wait_for_release() {
    // SAFETY: `mstatus.MIE` stays clear, so the interrupt ends `wfi` but is not taken.
    unsafe { mie::set_msoft() };
    while !mip::read().msoft() {
        riscv::asm::wfi();
    }
    fence_with_devices();
}

pub struct Virt;

impl Chip for Virt {
    const CORES: usize = 8;

    fn core() -> usize {
        mhartid::read()
    }

    fn ring(core: usize) {
        fence_with_devices();
        doorbell(core).write(1);
    }

    fn sleep(micros: u32) {
        let alarm = ticks() + u64::from(micros) * TICKS_PER_MICRO;
        let compare = MTIMECMP + 8 * Self::core();
        clint(compare + 4).write((alarm >> 32) as u32);
        clint(compare).write(alarm as u32);
        // SAFETY: `mstatus.MIE` stays clear, so these end `wfi` but are not taken.
        unsafe {
            mie::set_msoft();
            mie::set_mtimer();
        }
        halt();
    }

    fn micros() -> u64 {
        ticks() / TICKS_PER_MICRO
    }

    fn exit(code: u8) -> ! {
        emulated::exit(code)
    }
}
