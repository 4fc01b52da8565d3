//! What the two cores' images have in common. Each `main.rs` names its core's peripherals and sizes.

pub mod report;
pub mod start_up;

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use ht_core::{Arena, Layout, Region, Settings};
use ht_mpi::Mpi;
use ht_nrf5340::{Core, Resources};
use nrf_pac::interrupt;

const REGION_SIZE: usize = 64 << 10;
const SETTINGS: Settings = match Settings::fitting(2, REGION_SIZE) {
    Ok(settings) => settings,
    Err(_) => panic!("the region is too small"),
};

#[repr(C, align(64))]
struct RegionMemory(MaybeUninit<[u8; REGION_SIZE]>);

// A test finds these two by name, and compares the images.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".region")]
static mut HT_REGION: RegionMemory = RegionMemory(MaybeUninit::uninit());
#[unsafe(no_mangle)]
static HT_LAYOUT: Layout = Layout::fixed(2, &SETTINGS);

static ARENA: Arena<{ crate::ARENA_SIZE }> = Arena::new();

/// Runs the app as this core's rank, and reports how it ended.
///
/// # Safety
/// It is called once.
pub unsafe fn run() -> ! {
    report::start();
    // SAFETY: only the two ranks use the region, and the app gets no peripherals.
    let joined = unsafe {
        let start = NonNull::new_unchecked(&raw mut HT_REGION).cast();
        let core = Core::new(
            Region::new(start, REGION_SIZE),
            &HT_LAYOUT,
            Resources::DEFAULT,
        );
        Mpi::new(core, &SETTINGS, &ARENA)
    };
    match joined.and_then(|mpi| ht_app::run(&mpi).and_then(|()| mpi.finalize())) {
        Ok(()) => report::success(),
        Err(error) => report::failure(1, || defmt::error!("{}", error)),
    }
}

#[interrupt]
fn IPC() {
    ht_nrf5340::on_interrupt();
}

#[interrupt]
fn TIMER2() {
    ht_nrf5340::on_interrupt();
}
