//! A whole program for a board with a 12 MHz crystal: the entry point, the log, and the handlers of
//! panics and faults.

use rp235x_hal as hal;

/// Tells the boot ROM that this is a program for the Arm cores.
#[used]
#[unsafe(link_section = ".start_block")]
static IMAGE: hal::block::ImageDef = hal::block::ImageDef::secure_exe();

ht_board::pico_image! {
    model: crate::Registers,
    timer: TIMER0, new_timer0,
    prepare_core: prepare_core,
    lift_stack_limit: "movs r2, #0; msr msplim, r2",
}

/// Sets this core's stack limit, and turns on its floating-point unit, which cortex-m-rt does only
/// for core 0.
fn prepare_core(core: usize) {
    // SAFETY: the stack pointer is above the end of its stack.
    unsafe { cortex_m::register::msplim::write(stacks::of_core(core).start as u32) };
    const CP10_AND_CP11: u32 = 0b1111 << 20;
    // SAFETY: it only grants this core access to its own unit.
    unsafe {
        (*cortex_m::peripheral::SCB::PTR)
            .cpacr
            .modify(|bits| bits | CP10_AND_CP11)
    };
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
}

/// Makes the program run `$app`, a `fn(&Mpi) -> ht_mpi::Result<()>`, as a rank on each core. The sizes
/// are in bytes, and each rank has an arena.
#[macro_export]
macro_rules! main {
    ($app:expr) => {
        $crate::main!($app, region: 64 << 10, arena: 96 << 10);
    };
    ($app:expr, region: $region:expr, arena: $arena:expr $(,)?) => {
        $crate::image::define_main!($crate::Rp2350, $crate::image::job, $app, $region, $arena);
    };
}
