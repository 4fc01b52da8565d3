//! HT on the harts of QEMU's RISC-V `virt` machine, 32 or 64 bits wide.

#![no_std]
#![no_main]

mod chip;
mod ivshmem;

use chip::Virt;
use ht_board::{Arena, Chip, RegionMemory, emulated};
use riscv::register::{mcause, mepc, mtval};

ht_board::image!(Virt);
emulated::set_critical_section!(emulated::CoreLock<Virt>);

#[unsafe(no_mangle)]
static HT_REGION: RegionMemory<{ 2 << 20 }> = RegionMemory::new();
static ARENAS: [Arena<{ 512 << 10 }>; Virt::CORES] = [const { Arena::new() }; Virt::CORES];

#[riscv_rt::entry]
fn main() -> ! {
    let window = ivshmem::find().map(|device| {
        if Virt::core() == 0 {
            device.map();
        }
        ivshmem::WINDOW
    });
    // SAFETY: hart 0 maps the window before it releases the others.
    let job = unsafe { emulated::job(&HT_REGION, window) };
    if Virt::core() == 0 {
        (1..job.cores).for_each(Virt::ring);
    }
    // SAFETY: each hart gets here once.
    unsafe { ht_board::run::<Virt>(job, &ARENAS[Virt::core()], ht_app::run) }
}

/// All harts start together. Hart 0 sets the statics up, and then releases the others.
#[unsafe(export_name = "_mp_hook")]
fn sets_up_memory(hart: usize) -> bool {
    if hart != 0 {
        chip::wait_for_release();
    }
    hart == 0
}

#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn fault(_: &riscv_rt::TrapFrame) -> ! {
    let (cause, at, address) = (mcause::read().code(), mepc::read(), mtval::read());
    defmt::error!(
        "exception {} at {=usize:#x}, address {=usize:#x}",
        cause,
        at,
        address
    );
    ht_board::fail::<Virt>(134)
}
