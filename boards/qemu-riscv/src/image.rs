//! A whole program: the entry point, the log, and the handlers of panics and faults.

pub use ht_board::define_main;
use ht_board::image::{Exit, fail, run_main};
use ht_board::{Chip, Job, RegionMemory, emulated};
use riscv::register::{mcause, mepc, mtval};

use crate::{Virt, ivshmem};

ht_board::image!(Virt);
emulated::set_critical_section!(emulated::CoreLock<Virt>);

impl Exit for Virt {
    fn exit(code: u8) -> ! {
        emulated::exit(code)
    }
}

/// The job that QEMU's command line describes.
pub fn job<const SIZE: usize>(own: &'static RegionMemory<SIZE>) -> Job {
    // SAFETY: `start` has put the device's memory there.
    unsafe { emulated::job(own, ivshmem::find().map(|_| ivshmem::WINDOW)) }
}

/// Every hart comes here once the statics are set up.
#[riscv_rt::entry]
fn start() -> ! {
    if Virt::core() == 0 {
        ivshmem::find().inspect(|device| device.map());
        (1..emulated::cores()).for_each(crate::start_hart);
    }
    // SAFETY: each hart gets here once.
    unsafe { run_main() }
}

/// All harts start together. Hart 0 sets the statics up, and then starts the others.
#[unsafe(export_name = "_mp_hook")]
fn sets_up_memory(hart: usize) -> bool {
    if hart != 0 {
        crate::wait_for_start();
    }
    hart == 0
}

#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn fault(_: &riscv_rt::TrapFrame) -> ! {
    let (cause, at, address) = (mcause::read().code(), mepc::read(), mtval::read());
    defmt::error!(
        "exception {} at {=usize:#x}, address {=usize:#x}",
        cause,
        at,
        address
    );
    fail::<Virt>(134)
}

/// Makes the program run `$app`, a `fn(&Mpi) -> ht_mpi::Result<()>`, as a rank on each core. The sizes
/// are in bytes, and each rank has an arena.
#[macro_export]
macro_rules! main {
    ($app:expr) => {
        $crate::main!($app, region: 2 << 20, arena: 512 << 10);
    };
    ($app:expr, region: $region:expr, arena: $arena:expr $(,)?) => {
        $crate::image::define_main!($crate::Virt, $crate::image::job, $app, $region, $arena);
    };
}
