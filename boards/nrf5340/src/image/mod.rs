//! A whole program for one core of an nRF5340 DK, which only runs an app.

mod report;
mod start_up;
#[cfg_attr(feature = "application", path = "application.rs")]
#[cfg_attr(feature = "network", path = "network.rs")]
mod this_core;

#[doc(hidden)]
pub use cortex_m_rt::entry;
use ht_board::RegionMemory;
use ht_board::image::App;
use ht_core::{Arena, Layout, Settings};
use ht_mpi::Mpi;
use nrf_pac::interrupt;

use crate::{Core, Resources};

const REGION_SIZE: usize = 64 << 10;
const SETTINGS: Settings = match Settings::fitting(2, REGION_SIZE) {
    Ok(settings) => settings,
    Err(_) => panic!("the region is too small"),
};

// A test finds these two by name, and compares the images.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".region")]
static HT_REGION: RegionMemory<REGION_SIZE> = RegionMemory::new();
#[unsafe(no_mangle)]
#[used]
static HT_LAYOUT: Layout = Layout::fixed(2, &SETTINGS);

static ARENA: Arena<{ this_core::ARENA_SIZE }> = Arena::new();

/// Makes the program's entry point, which runs `fn(&Mpi) -> Result<()>` as this core's rank.
#[macro_export]
macro_rules! main {
    ($app:expr) => {
        #[$crate::image::entry]
        fn main() -> ! {
            let app = $app;
            // SAFETY: an entry point runs once, and memory.x is one of this board's.
            unsafe { $crate::image::run(app) }
        }
    };
}

/// Starts this core, runs `app` as its rank, and reports how it ended.
///
/// # Safety
/// It is called once, first of all, and both cores' linker scripts put `.region` in one place that
/// nothing else uses.
pub unsafe fn run(app: App) -> ! {
    // SAFETY: the other core's image shares only the region.
    unsafe { this_core::start() };
    report::start();
    // SAFETY: only the two ranks use the region, and the app gets no peripherals.
    let joined = unsafe {
        let region = HT_REGION.region(REGION_SIZE);
        let core = Core::new(region, &HT_LAYOUT, Resources::DEFAULT);
        Mpi::new(core, &SETTINGS, &ARENA)
    };
    match joined.and_then(|mpi| app(&mpi).and_then(|()| mpi.finalize())) {
        Ok(()) => report::success(),
        Err(error) => report::failure(1, || defmt::error!("{}", error)),
    }
}

#[interrupt]
fn IPC() {
    crate::on_interrupt();
}

#[interrupt]
fn TIMER2() {
    crate::on_interrupt();
}
