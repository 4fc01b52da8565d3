//! Ending the firmware. A static library for C is the whole of the Rust in its program, so the
//! panic handler and the critical section fall to it too.

use core::ffi::CStr;

use crate::callback::Callback;
use crate::description::Abort;

pub static ABORT: Callback<Abort> = Callback::new();

/// Calls the firmware's `abort`, or halts if there is none.
pub fn stop(code: i32, message: &CStr) -> ! {
    if let Some(abort) = ABORT.get() {
        abort(code, message.as_ptr());
    }
    loop {
        core::hint::spin_loop();
    }
}

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    stop(crate::Code::Internal as i32, c"")
}

/// Only MPI takes a critical section. It is called from one context at a time, so there is
/// nothing to exclude.
#[cfg(not(target_has_atomic = "32"))]
mod one_context {
    struct Empty;
    critical_section::set_impl!(Empty);

    // SAFETY: see above.
    unsafe impl critical_section::Impl for Empty {
        unsafe fn acquire() -> critical_section::RawRestoreState {}
        unsafe fn release((): critical_section::RawRestoreState) {}
    }
}
