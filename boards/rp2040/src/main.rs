//! HT on both cores of the RP2040, with a 12 MHz crystal. It is built and checked, not run.

#![no_std]
#![no_main]

use defmt_rtt as _;
use rp2040_hal as hal;

/// The boot ROM runs these 256 bytes first, to set up a Pico's flash chip.
#[used]
#[unsafe(link_section = ".boot2")]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

ht_board::pico_image! {
    clock_mhz: 125,
    timer: TIMER, new,
    region: 32 << 10,
    arena: 48 << 10,
    prepare_core1: || {},
}
