//! The cores' stacks, which `pico-stacks.x` lays out, and the report of a fault.

use core::ops::Range;

use crate::image::{Exit, fail};

/// The words that the processor pushes at a fault, and which of them is the program counter.
const FRAME_WORDS: usize = 8;
const PROGRAM_COUNTER: usize = 6;

/// The memory of a core's stack.
pub fn of_core(core: usize) -> Range<*mut usize> {
    unsafe extern "C" {
        static mut _stack_end: usize;
        static mut _stack_start: usize;
        static mut _core1_stack_end: usize;
        static mut _core1_stack_start: usize;
    }
    match core {
        0 => &raw mut _stack_end..&raw mut _stack_start,
        _ => &raw mut _core1_stack_end..&raw mut _core1_stack_start,
    }
}

/// The binary logarithm of the bytes between the two stacks.
pub fn gap_log2() -> u32 {
    unsafe extern "C" {
        static _gap_log2: u8;
    }
    // A linker script can give a number only as an address.
    (&raw const _gap_log2).addr() as u32
}

/// Says what went wrong, given the stack pointer with which the fault's handler began, and ends the
/// program with code 134.
///
/// # Safety
/// The processor has pushed a frame there, unless that was outside the core's stack.
pub unsafe extern "C" fn report_fault<C: Exit>(frame: *mut usize) -> ! {
    let stack = of_core(C::core());
    if frame <= stack.start {
        defmt::error!("the stack has overflowed");
    } else if frame.is_aligned() && frame <= stack.end.wrapping_sub(FRAME_WORDS) {
        // SAFETY: the frame lies within the stack.
        let address = unsafe { frame.add(PROGRAM_COUNTER).read_volatile() };
        defmt::error!("hard fault at {=usize:#x}", address);
    } else {
        defmt::error!(
            "hard fault, with the stack pointer at {=usize:#x}",
            frame.addr()
        );
    }
    fail::<C>(134)
}
