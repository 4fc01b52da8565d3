//! What is particular to the network core's image.

use nrf_pac::{CTRLAP_NS as CTRLAP, UICR_NS as UICR};
pub use nrf_pac::{FICR_NS as FICR, NVMC_NS as NVMC, P0_NS as P0};

use super::start_up::{self, DebugLock};

pub const ARENA_SIZE: usize = 24 << 10;

/// Nordic's writes for anomaly 160, as addresses and values.
pub const ANOMALY_160: &[(usize, u32)] = &[
    (0x4100_2118, 0x7f),
    (0x4108_0e04, 0),
    (0x4108_0e08, 0),
    (0x4100_2124, 0),
    (0x4100_212c, 0),
    (0x4110_1110, 0),
];

/// # Safety
/// It asks nothing, but has the signature of the application core's.
pub unsafe fn start() {
    start_up::trim();
    start_up::allow_debugging(&[DebugLock::new(
        UICR.approtect(),
        CTRLAP.approtect().disable(),
    )]);
}
