//! How a rank has ended: in the RTT log, and on its LED.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cortex_m::peripheral::SCB;
use defmt_rtt as _;

use super::this_core::P0;
use crate::RANK;

/// Each rank's pin of port 0: LED1 and LED2 of the DK, which are lit when it is low.
pub const LEDS: [usize; 2] = [28, 29];
/// An eighth of a second at 64 MHz.
const BLINK_CYCLES: u32 = 8_000_000;

defmt::timestamp!("{=usize}", RANK);

pub fn start() {
    light(false);
    P0.dirset().write(|to| to.set_pin(LEDS[RANK], true));
}

pub fn success() -> ! {
    defmt::println!("ended with code 0");
    light(true);
    loop {
        core::hint::spin_loop();
    }
}

pub fn failure(code: u8, log_cause: impl FnOnce()) -> ! {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    // The logger panics if the failure has interrupted it.
    if !HAS_FAILED.swap(true, Relaxed) {
        log_cause();
        defmt::println!("ended with code {}", code);
    }
    loop {
        for is_lit in [true, false] {
            light(is_lit);
            cortex_m::asm::delay(BLINK_CYCLES);
        }
    }
}

fn light(is_lit: bool) {
    match is_lit {
        true => P0.outclr().write(|to| to.set_pin(LEDS[RANK], true)),
        false => P0.outset().write(|to| to.set_pin(LEDS[RANK], true)),
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    failure(101, || defmt::error!("{}", defmt::Display2Format(info)))
}

// The stack may be full, so the handler takes the saved program counter and starts the stack afresh.
core::arch::global_asm!(
    ".section .HardFault.user, \"ax\"",
    ".global HardFault",
    ".thumb_func",
    "HardFault:",
    "ldr r0, [sp, #24]",
    "ldr r1, =_stack_start",
    "mov sp, r1",
    "bl {report}",
    report = sym report_fault,
);

extern "C" fn report_fault(address: usize) -> ! {
    const STACK_OVERFLOW: u32 = 1 << 20;
    // SAFETY: reading the fault status changes nothing.
    let status = unsafe { (*SCB::PTR).cfsr.read() };
    failure(134, || match status & STACK_OVERFLOW {
        0 => defmt::error!("hard fault at {=usize:#x}", address),
        _ => defmt::error!("the stack has overflowed"),
    })
}
