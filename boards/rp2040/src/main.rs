//! HT on both cores of the RP2040, with a 12 MHz crystal. It is built and checked, not run.

#![no_std]
#![no_main]

use defmt_rtt as _;
use hal::multicore::{Multicore, StackAllocation};
use ht_board::pico::{self, CRYSTAL_HZ, Model, Pico};
use ht_board::{Arena, RegionMemory};
use rp2040_hal as hal;

ht_board::image!(Pico<Rp>);

/// The boot ROM runs these 256 bytes first, to set up a Pico's flash chip.
#[used]
#[unsafe(link_section = ".boot2")]
static BOOT2: [u8; 256] = rp2040_boot2::BOOT_LOADER_W25Q080;

#[unsafe(no_mangle)]
#[unsafe(link_section = ".uninit.region")]
static HT_REGION: RegionMemory<{ 32 << 10 }> = RegionMemory::new();
static ARENAS: [Arena<{ 48 << 10 }>; 2] = [const { Arena::new() }; 2];

struct Rp;

impl Model for Rp {
    const CLOCK_MHZ: u32 = 125;

    fn timer_halves() -> [*const u32; 2] {
        // SAFETY: the registers are always there, and only their addresses are taken.
        let timer = unsafe { &*hal::pac::TIMER::ptr() };
        [timer.timerawh().as_ptr(), timer.timerawl().as_ptr()]
    }
}

#[hal::entry]
fn main() -> ! {
    let mut chip = defmt::unwrap!(hal::pac::Peripherals::take());
    let mut watchdog = hal::Watchdog::new(chip.WATCHDOG);
    let Ok(clocks) = hal::clocks::init_clocks_and_plls(
        CRYSTAL_HZ,
        chip.XOSC,
        chip.CLOCKS,
        chip.PLL_SYS,
        chip.PLL_USB,
        &mut chip.RESETS,
        &mut watchdog,
    ) else {
        defmt::panic!("the clocks did not start");
    };
    hal::Timer::new(chip.TIMER, &mut chip.RESETS, &clocks);

    let stack = pico::core1_stack();
    // SAFETY: memory.x keeps that range for core 1 alone.
    let stack = unsafe { StackAllocation::from_raw_parts(stack.start, stack.end) };
    let mut fifo = hal::Sio::new(chip.SIO).fifo;
    let mut cores = Multicore::new(&mut chip.PSM, &mut chip.PPB, &mut fifo);
    if cores.cores()[1].spawn(stack, || be_rank()).is_err() {
        defmt::panic!("core 1 did not start");
    }
    be_rank()
}

fn be_rank() -> ! {
    // SAFETY: each core gets here once.
    unsafe { pico::run::<Rp, _, _>(&HT_REGION, &ARENAS, ht_app::run) }
}
