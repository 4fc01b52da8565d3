//! What is particular to the application core's image.

use nrf_pac::gpio::vals::Mcusel;
use nrf_pac::{CTRLAP_S as CTRLAP, UICR_S as UICR};
pub use nrf_pac::{FICR_S as FICR, NVMC_S as NVMC, P0_S as P0};

use super::report::LEDS;
use super::start_up::{self, DebugLock};

pub const ARENA_SIZE: usize = 96 << 10;

/// Nordic's writes for anomaly 160, as addresses and values.
pub const ANOMALY_160: &[(usize, u32)] = &[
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

/// # Safety
/// Of this core's memory, the network core's firmware uses only the region.
pub unsafe fn start() {
    start_up::trim();
    start_up::allow_debugging(&[
        DebugLock::new(UICR.approtect(), CTRLAP.approtect().disable()),
        DebugLock::new(UICR.secureapprotect(), CTRLAP.secureapprotect().disable()),
    ]);
    P0.pin_cnf(LEDS[1])
        .write(|to| to.set_mcusel(Mcusel::NetworkMcu));
    // SAFETY: the caller has promised it.
    unsafe { crate::start_network_core() };
}
