//! What is particular to the application core.

use nrf_pac::reset::vals::Forceoff;
pub(crate) use nrf_pac::{
    IPC_S as IPC, TIMER0_S as TIMER0, TIMER1_S as TIMER1, TIMER2_S as TIMER2,
};
use nrf_pac::{RESET_S, SPU_S};

/// This core's rank.
pub const RANK: usize = 0;

/// At the core's fastest clock.
const CYCLES_A_MICROSECOND: u32 = 128;
/// An undocumented register, which is 1 during the workaround for anomaly 161.
const ANOMALY_161: *mut u32 = 0x5000_5618 as _;

/// Boots the network core from its flash, with access to this core's RAM. If it runs, it is reset.
///
/// # Safety
/// The network core's firmware writes no memory of this core but what they have agreed to share.
pub unsafe fn start_network_core() {
    // A debugger may have released it.
    force_off(Forceoff::Hold, 1);
    // All RAM is secure after a reset, and the network core's accesses are not.
    SPU_S.extdomain(0).perm().write(|to| to.set_secattr(true));

    // Anomaly 161: one release may leave the core partly reset.
    // SAFETY: the register affects only the network core's reset.
    unsafe { ANOMALY_161.write_volatile(1) };
    force_off(Forceoff::Release, 5);
    force_off(Forceoff::Hold, 1);
    force_off(Forceoff::Release, 0);
    // SAFETY: as above.
    unsafe { ANOMALY_161.write_volatile(0) };
}

/// Sets the signal, and keeps it for at least `micros`.
fn force_off(signal: Forceoff, micros: u32) {
    let register = RESET_S.network().forceoff();
    register.write(|to| to.set_forceoff(signal));
    cortex_m::asm::delay(micros * CYCLES_A_MICROSECOND);
}
