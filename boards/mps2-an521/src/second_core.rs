//! Starting core 1.

use core::mem::MaybeUninit;

use cortex_m::peripheral::SCB;

use crate::{Register, register};

const CORE1_VECTORS: Register = register(0x5002_1114);
const CPU_WAIT: Register = register(0x5002_1118);

/// What core 1 boots from: the start of a vector table, and then what `reset` needs.
#[repr(C, align(128))]
struct Boot {
    stack: *mut MaybeUninit<u64>,
    reset: unsafe extern "C" fn() -> !,
    vectors: u32,
    entry: fn() -> !,
}

static mut BOOT: MaybeUninit<Boot> = MaybeUninit::uninit();

/// The stack that this crate's `memory.x` keeps for core 1.
///
/// # Safety
///
/// It is called once.
pub unsafe fn linked_second_stack() -> &'static mut [MaybeUninit<u64>] {
    unsafe extern "C" {
        static mut _core1_stack_end: MaybeUninit<u64>;
        static mut _core1_stack_start: MaybeUninit<u64>;
    }
    let (low, high) = (&raw mut _core1_stack_end, &raw mut _core1_stack_start);
    let words = (high.addr() - low.addr()) / size_of::<u64>();
    // SAFETY: nothing else lies in that range.
    unsafe { core::slice::from_raw_parts_mut(low, words) }
}

/// Has core 1 call `entry` on `stack`, with core 0's vector table. False if it already runs.
#[must_use]
pub fn start_second_core(stack: &'static mut [MaybeUninit<u64>], entry: fn() -> !) -> bool {
    cortex_m::interrupt::free(|_| {
        if CPU_WAIT.read() == 0 {
            return false;
        }
        // SAFETY: core 1 is held and interrupts are masked, so nothing else uses `BOOT`. Reading
        // VTOR has no effect.
        unsafe {
            BOOT = MaybeUninit::new(Boot {
                stack: stack.as_mut_ptr_range().end,
                reset,
                vectors: (*SCB::PTR).vtor.read(),
                entry,
            });
        }
        cortex_m::asm::dsb();
        CORE1_VECTORS.write(&raw const BOOT as u32);
        CPU_WAIT.write(0);
        true
    })
}

/// # Safety
///
/// Only core 1's reset calls it.
unsafe extern "C" fn reset() -> ! {
    // SAFETY: `BOOT` was filled before this core started, and holds a table that is in use.
    let entry = unsafe {
        let boot = (&raw const BOOT).cast::<Boot>();
        (*SCB::PTR).vtor.write((*boot).vectors);
        (*boot).entry
    };
    cortex_m::asm::dsb();
    entry()
}
