//! Rank 0, on the application core of an nRF5340 DK. It is built and checked, not run.

#![no_std]
#![no_main]

#[path = "../../image/mod.rs"]
mod image;

use nrf_pac::gpio::vals::Mcusel;
use nrf_pac::{CTRLAP_S as CTRLAP, FICR_S as FICR, NVMC_S as NVMC, P0_S as P0, UICR_S as UICR};

use image::{report::LEDS, start_up};

const ARENA_SIZE: usize = 96 << 10;

/// Nordic's writes for anomaly 160, as addresses and values.
const ANOMALY_160: &[(usize, u32)] = &[
    (0x5000_470c, 0x7e),
    (0x5000_493c, 0x7e),
    (0x5000_2118, 0x7f),
    (0x5003_9e04, 0),
    (0x5003_9e08, 0),
    (0x5010_1110, 0),
    (0x5000_2124, 0),
    (0x5000_212c, 0),
    (0x5020_12a0, 0),
];

#[cortex_m_rt::entry]
fn main() -> ! {
    start_up::trim();
    start_up::allow_debugging(&[
        (
            start_up::as_word(UICR.approtect()),
            CTRLAP.approtect().disable(),
        ),
        (
            start_up::as_word(UICR.secureapprotect()),
            CTRLAP.secureapprotect().disable(),
        ),
    ]);
    P0.pin_cnf(LEDS[1])
        .write(|to| to.set_mcusel(Mcusel::NetworkMcu));
    // SAFETY: of this core's memory, the other image uses only the region. This runs once.
    unsafe {
        ht_nrf5340::start_network_core();
        image::run()
    }
}
