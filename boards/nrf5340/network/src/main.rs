//! Rank 1, on the network core of an nRF5340 DK. It is built and checked, not run.

#![no_std]
#![no_main]

#[path = "../../image/mod.rs"]
mod image;

use nrf_pac::{
    CTRLAP_NS as CTRLAP, FICR_NS as FICR, NVMC_NS as NVMC, P0_NS as P0, UICR_NS as UICR,
};

use image::start_up;

const ARENA_SIZE: usize = 24 << 10;

/// Nordic's writes for anomaly 160, as addresses and values.
const ANOMALY_160: &[(usize, u32)] = &[
    (0x4100_2118, 0x7f),
    (0x4108_0e04, 0),
    (0x4108_0e08, 0),
    (0x4100_2124, 0),
    (0x4100_212c, 0),
    (0x4110_1110, 0),
];

#[cortex_m_rt::entry]
fn main() -> ! {
    start_up::trim();
    start_up::allow_debugging(&[(
        start_up::as_word(UICR.approtect()),
        CTRLAP.approtect().disable(),
    )]);
    // SAFETY: this runs once.
    unsafe { image::run() }
}
