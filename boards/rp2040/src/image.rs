//! A whole program for a board with a 12 MHz crystal: the entry point, the log, and the handlers of
//! panics and faults.

use rp2040_hal as hal;

/// The boot ROM runs these 256 bytes first, to set up a Pico's flash chip.
#[used]
#[unsafe(link_section = ".boot2")]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

ht_board::pico_image! {
    model: crate::Registers,
    timer: TIMER, new,
    prepare_core: guard_stack,
    lift_stack_limit: "",
}

/// Has this core's MPU refuse the memory below its stack.
fn guard_stack(core: usize) {
    // The HAL uses region 0 on core 1.
    const REGION_1: u32 = 1 << 4 | 1;
    const ENABLED_WITH_NO_ACCESS: u32 = 1 << 28 | 1;
    /// Other addresses keep their defaults, and a fault handler is not restricted.
    const ENABLED_OVER_DEFAULT_MAP: u32 = 0b101;
    // A region is aligned to its size, a power of two: 16 MiB where no memory is, or the gap.
    let size_log2 = if core == 0 { 24 } else { stacks::gap_log2() };
    let start = stacks::of_core(core).start as u32 - (1 << size_log2);
    // SAFETY: the program uses none of those addresses.
    unsafe {
        let mpu = &*cortex_m::peripheral::MPU::PTR;
        mpu.rbar.write(start | REGION_1);
        mpu.rasr
            .write((size_log2 - 1) << 1 | ENABLED_WITH_NO_ACCESS);
        mpu.ctrl.write(ENABLED_OVER_DEFAULT_MAP);
    }
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
}

/// Makes the program run `$app`, a `fn(&Mpi) -> ht_mpi::Result<()>`, as a rank on each core. The sizes
/// are in bytes, and each rank has an arena.
#[macro_export]
macro_rules! main {
    ($app:expr) => {
        $crate::main!($app, region: 32 << 10, arena: 48 << 10);
    };
    ($app:expr, region: $region:expr, arena: $arena:expr $(,)?) => {
        $crate::image::define_main!($crate::Rp2040, $crate::image::job, $app, $region, $arena);
    };
}
