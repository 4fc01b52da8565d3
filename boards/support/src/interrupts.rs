//! Masking the calling core's interrupts. Each `asm!` is also a barrier to the compiler.

use core::arch::asm;

/// Masks them, and says whether they were enabled.
#[inline(always)]
pub fn mask() -> bool {
    let before: usize;
    // SAFETY: it only holds interrupts back.
    unsafe {
        core::cfg_select! {
            target_arch = "arm" => {
                asm!("mrs {}, primask", "cpsid i", out(reg) before, options(nostack));
                before == 0
            }
            _ => {
                const MIE: usize = 1 << 3;
                asm!("csrrci {}, mstatus, {}", out(reg) before, const MIE, options(nostack));
                before & MIE != 0
            }
        }
    }
}

/// # Safety
///
/// It ends the latest [`mask`], which gave `were_enabled`.
#[inline(always)]
pub unsafe fn restore(were_enabled: bool) {
    if were_enabled {
        // SAFETY: so no critical section is open.
        unsafe {
            core::cfg_select! {
                target_arch = "arm" => { asm!("cpsie i", options(nostack)) }
                _ => { asm!("csrsi mstatus, 1 << 3", options(nostack)) }
            }
        }
    }
}

/// Halts until an interrupt is pending, if `is_idle`. No handler runs between the test and the halt.
pub fn halt_if(is_idle: impl FnOnce() -> bool) {
    let were_enabled = mask();
    if is_idle() {
        // SAFETY: it only waits. A pending interrupt ends the wait even while it is masked.
        unsafe { asm!("wfi", options(nostack)) };
    }
    // SAFETY: it ends the `mask` above.
    unsafe { restore(were_enabled) }
}
