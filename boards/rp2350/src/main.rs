//! HT on both cores of the RP2350, with a 12 MHz crystal. It is built and checked, not run.

#![no_std]
#![no_main]

use defmt_rtt as _;
use hal::multicore::{Multicore, StackAllocation};
use ht_board::pico::{self, CRYSTAL_HZ, Model, Pico};
use ht_board::{Arena, RegionMemory};
use rp235x_hal as hal;

ht_board::image!(Pico<Rp>);

/// Tells the boot ROM that this is a program for the Arm cores.
#[used]
#[unsafe(link_section = ".start_block")]
static IMAGE: hal::block::ImageDef = hal::block::ImageDef::secure_exe();

#[unsafe(no_mangle)]
#[unsafe(link_section = ".uninit.region")]
static HT_REGION: RegionMemory<{ 64 << 10 }> = RegionMemory::new();
static ARENAS: [Arena<{ 96 << 10 }>; 2] = [const { Arena::new() }; 2];

struct Rp;

impl Model for Rp {
    const CLOCK_MHZ: u32 = 150;

    fn timer_halves() -> [*const u32; 2] {
        // SAFETY: the registers are always there, and only their addresses are taken.
        let timer = unsafe { &*hal::pac::TIMER0::ptr() };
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
    hal::Timer::new_timer0(chip.TIMER0, &mut chip.RESETS, &clocks);

    let stack = pico::core1_stack();
    // SAFETY: memory.x keeps that range for core 1 alone.
    let stack = unsafe { StackAllocation::from_raw_parts(stack.start, stack.end) };
    let mut fifo = hal::Sio::new(chip.SIO).fifo;
    let mut cores = Multicore::new(&mut chip.PSM, &mut chip.PPB, &mut fifo);
    if cores.cores()[1].spawn(stack, core1_main).is_err() {
        defmt::panic!("core 1 did not start");
    }
    be_rank()
}

/// cortex-m-rt turns on core 0's floating-point unit, and nothing does so for core 1.
fn core1_main() {
    const CP10_AND_CP11: u32 = 0b1111 << 20;
    // SAFETY: it only grants this core access to its own unit.
    unsafe {
        (*cortex_m::peripheral::SCB::PTR)
            .cpacr
            .modify(|bits| bits | CP10_AND_CP11)
    };
    cortex_m::asm::dsb();
    cortex_m::asm::isb();
    be_rank()
}

// Not inlined, because its prologue may save floating-point registers.
#[inline(never)]
fn be_rank() -> ! {
    // SAFETY: each core gets here once.
    unsafe { pico::run::<Rp, _, _>(&HT_REGION, &ARENAS, ht_app::run) }
}
