//! The hardware: a software interrupt and an alarm for each hart, and a clock.

use core::arch::{asm, global_asm};
use core::time::Duration;

global_asm!(include_str!("start.s"));

const MSIP: *mut u32 = 0x0200_0000 as _;
const MTIMECMP: *mut u64 = 0x0200_4000 as _;
const MTIME: *const u64 = 0x0200_bff8 as _;
const NANOS_PER_TICK: u64 = 100;

/// The number of the calling hart: 0 or 1.
pub fn id() -> usize {
    let id;
    // SAFETY: it only reads.
    unsafe { asm!("csrr {}, mhartid", out(reg) id) };
    id
}

pub fn now() -> Duration {
    // SAFETY: it is the machine's clock.
    Duration::from_nanos(unsafe { MTIME.read_volatile() } * NANOS_PER_TICK)
}

/// Raises or lowers `hart`'s software interrupt, in order with all memory accesses.
pub fn set_doorbell(hart: usize, raised: bool) {
    // SAFETY: it is that hart's register.
    unsafe {
        asm!("fence iorw, iorw");
        MSIP.add(hart & 1).write_volatile(raised.into());
        asm!("fence iorw, iorw");
    }
}

/// Has this hart interrupted at `time`.
pub fn set_alarm(time: Option<Duration>) {
    let ticks = time.map_or(u128::MAX, |time| {
        time.as_nanos().div_ceil(NANOS_PER_TICK.into())
    });
    // SAFETY: it is this hart's register.
    unsafe {
        MTIMECMP
            .add(id())
            .write_volatile(ticks.try_into().unwrap_or(u64::MAX))
    }
}

/// Whether the current trap is an interrupt, and not a fault.
pub fn is_interrupt() -> bool {
    let cause: isize;
    // SAFETY: it only reads.
    unsafe { asm!("csrr {}, mcause", out(reg) cause) };
    cause < 0
}

/// Halts until an interrupt is pending, and lets it run. Interrupts are taken nowhere else, so
/// none can slip in between a check and the halt.
pub fn wait_for_interrupt() {
    const DOORBELL_AND_ALARM: usize = 0x88;
    // SAFETY: `start.s` has installed the handler.
    unsafe {
        asm!("csrs mie, {}", "wfi", "csrsi mstatus, 8", "csrci mstatus, 8", in(reg) DOORBELL_AND_ALARM)
    }
}
