//! HT on the harts of QEMU's RISC-V `virt` machine, 32 or 64 bits wide. Its core-local interruptor has
//! the doorbells, the clock and the alarms.

#![no_std]
#![deny(missing_docs)]

#[cfg(feature = "image")]
pub mod image;
pub mod ivshmem;

use ht_board::{Chip, Doorbell, Register};
use riscv::register::{mhartid, mie, mip};

const MSIP: usize = 0;
const MTIMECMP: usize = 0x4000;
const MTIME: usize = 0xbff8;
const TICKS_PER_MICRO: u64 = 10;

fn clint(offset: usize) -> Register {
    // SAFETY: the interruptor only makes interrupts pending.
    unsafe { Register::at(0x0200_0000 + offset) }
}

fn doorbell(hart: usize) -> Register {
    clint(MSIP + 4 * (hart % Virt::CORES))
}

fn ticks() -> u64 {
    ht_board::read_counter(clint(MTIME + 4), clint(MTIME))
}

/// Orders memory against device registers too, which Rust's fences do not.
fn fence_with_devices() {
    // SAFETY: a fence has no operands.
    unsafe { core::arch::asm!("fence iorw, iorw") }
}

/// Has a hart other than 0 wait for [`start_hart`]. Call it straight from reset, as in riscv-rt's `_mp_hook`:
/// it touches no static, so it may run before they are set up.
pub fn wait_for_start() {
    riscv::interrupt::free(|| {
        // SAFETY: interrupts are masked until it is disabled again, so it ends `wfi` but is not taken.
        unsafe { mie::set_msoft() };
        while !mip::read().msoft() {
            riscv::asm::wfi();
        }
        // SAFETY: it only disables an interrupt.
        unsafe { mie::clear_msoft() };
        Virt::lower();
    });
}

/// Ends `hart`'s [`wait_for_start`].
pub fn start_hart(hart: usize) {
    Virt::raise(hart);
}

/// The machine. The doorbell is the machine software interrupt.
pub struct Virt;

// SAFETY: the harts share all memory coherently, and `mhartid` tells them apart.
unsafe impl Chip for Virt {
    const CORES: usize = 8;

    fn core() -> usize {
        mhartid::read()
    }

    fn ring(core: usize) {
        Self::raise(core);
    }

    fn sleep(micros: u32) {
        riscv::interrupt::free(|| {
            let alarm = ticks() + u64::from(micros) * TICKS_PER_MICRO;
            let compare = MTIMECMP + 8 * Self::core();
            clint(compare + 4).write((alarm >> 32) as u32);
            clint(compare).write(alarm as u32);
            // SAFETY: interrupts are masked until both are disabled again, so they end `wfi` but are not taken.
            unsafe {
                mie::set_msoft();
                mie::set_mtimer();
                riscv::asm::wfi();
                mie::clear_msoft();
                mie::clear_mtimer();
            }
            Self::lower();
        });
    }

    fn micros() -> u64 {
        ticks() / TICKS_PER_MICRO
    }
}

impl Doorbell for Virt {
    fn raise(core: usize) {
        fence_with_devices();
        doorbell(core).write(1);
    }

    fn lower() {
        doorbell(Self::core()).write(0);
        fence_with_devices();
    }

    /// The firmware sets `mstatus.MIE` too.
    unsafe fn unmask() {
        // SAFETY: the caller's promise.
        unsafe { mie::set_msoft() }
    }
}
