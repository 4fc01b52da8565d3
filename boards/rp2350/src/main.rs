//! HT on both cores of the RP2350, with a 12 MHz crystal. It is built and checked, not run.

#![no_std]
#![no_main]

use defmt_rtt as _;
use rp235x_hal as hal;

/// Tells the boot ROM that this is a program for the Arm cores.
#[used]
#[unsafe(link_section = ".start_block")]
static IMAGE: hal::block::ImageDef = hal::block::ImageDef::secure_exe();

ht_board::pico_image! {
    clock_mhz: 150,
    timer: TIMER0, new_timer0,
    region: 64 << 10,
    arena: 96 << 10,
    prepare_core1: enable_floating_point,
}

/// cortex-m-rt turns on core 0's floating-point unit, and nothing does so for core 1.
fn enable_floating_point() {
    const CP10_AND_CP11: u32 = 0b1111 << 20;
    // SAFETY: it only grants this core access to its own unit.
    unsafe {
        (*cortex_m::peripheral::SCB::PTR)
            .cpacr
            .modify(|bits| bits | CP10_AND_CP11)
    };
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
}
