//! A whole program: the entry point, the log, and the handlers of panics and faults.

use cortex_m_rt::{ExceptionFrame, entry, exception};
pub use ht_board::define_main;
use ht_board::image::{Exit, fail, run_main};
use ht_board::{Job, RegionMemory, emulated};

use crate::{An521, PSRAM};

ht_board::image!(An521);
emulated::set_critical_section!(emulated::CoreLock<An521>);

impl Exit for An521 {
    fn exit(code: u8) -> ! {
        emulated::exit(code)
    }
}

/// The job that QEMU's command line describes.
pub fn job<const SIZE: usize>(own: &'static RegionMemory<SIZE>) -> Job {
    // SAFETY: the PSRAM is what QEMU shares.
    unsafe { emulated::job(own, Some(PSRAM)) }
}

#[entry]
fn start() -> ! {
    crate::start_clock();
    if emulated::cores() > 1 {
        // SAFETY: only core 0 gets here, once.
        let stack = unsafe { crate::linked_second_stack() };
        // SAFETY: core 1 starts once.
        let has_started = crate::start_second_core(stack, || unsafe { run_main() });
        defmt::assert!(has_started, "core 1 was already running");
    }
    // SAFETY: core 0 gets here once.
    unsafe { run_main() }
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    defmt::error!("hard fault at {=u32:#x}", frame.pc());
    fail::<An521>(134)
}

/// Makes the program run `$app`, a `fn(&Mpi) -> ht_mpi::Result<()>`, as a rank on each core. The sizes
/// are in bytes, and each rank has an arena.
#[macro_export]
macro_rules! main {
    ($app:expr) => {
        $crate::main!($app, region: 1 << 20, arena: 512 << 10);
    };
    ($app:expr, region: $region:expr, arena: $arena:expr $(,)?) => {
        $crate::image::define_main!($crate::An521, $crate::image::job, $app, $region, $arena);
    };
}
