//! What the RP2040 and the RP2350 have in common.

use core::marker::PhantomData;
use core::ops::Range;

use crate::{Chip, Register, cortex};

/// How the two chips differ.
pub trait Model: Send + Sync + 'static {
    /// The system clock, once it runs from the PLL.
    const CLOCK_MHZ: u32;

    /// The high and low registers of the microsecond timer that do not latch, and so can be
    /// read from both cores.
    fn timer_halves() -> [*const u32; 2];
}

/// A Raspberry Pi chip. Its doorbell is the event signal, which each core's `sev` sends to the
/// other, so the FIFOs stay free for the app.
pub struct Pico<M>(PhantomData<M>);

/// The crystal of the Pico boards.
pub const CRYSTAL_HZ: u32 = 12_000_000;

// SAFETY: it is SIO's read-only CPUID on both chips.
const CORE_NUMBER: Register = unsafe { Register::at(0xd000_0000) };

/// The memory that `memory.x` keeps for core 1's stack.
pub fn core1_stack() -> Range<*mut usize> {
    unsafe extern "C" {
        static mut _core1_stack_end: usize;
        static mut _stack_end: usize;
    }
    &raw mut _core1_stack_end..&raw mut _stack_end
}

/// Makes an image that runs `ht_app::run` on both cores. The chip's HAL is in scope as `hal`.
#[macro_export]
macro_rules! pico_image {
    (
        clock_mhz: $clock_mhz:expr,
        timer: $timer:ident, $new_timer:ident,
        region: $region:expr,
        arena: $arena:expr,
        prepare_core1: $prepare_core1:expr,
    ) => {
        use $crate::pico::{CRYSTAL_HZ, Model, Pico, core1_stack};
        use $crate::{Arena, Chip, Job, RegionMemory};

        $crate::image!(Pico<Rp>);

        #[unsafe(no_mangle)]
        #[unsafe(link_section = ".uninit.region")]
        static HT_REGION: RegionMemory<{ $region }> = RegionMemory::new();
        static ARENAS: [Arena<{ $arena }>; 2] = [const { Arena::new() }; 2];

        struct Rp;

        impl Model for Rp {
            const CLOCK_MHZ: u32 = $clock_mhz;

            fn timer_halves() -> [*const u32; 2] {
                // SAFETY: the registers are always there, and only their addresses are taken.
                let timer = unsafe { &*hal::pac::$timer::ptr() };
                [timer.timerawh().as_ptr(), timer.timerawl().as_ptr()]
            }
        }

        #[hal::entry]
        fn main() -> ! {
            use hal::multicore::{Multicore, StackAllocation};

            let mut chip = defmt::unwrap!(hal::pac::Peripherals::take());
            let Ok(clocks) = hal::clocks::init_clocks_and_plls(
                CRYSTAL_HZ,
                chip.XOSC,
                chip.CLOCKS,
                chip.PLL_SYS,
                chip.PLL_USB,
                &mut chip.RESETS,
                &mut hal::Watchdog::new(chip.WATCHDOG),
            ) else {
                defmt::panic!("the clocks did not start");
            };
            hal::Timer::$new_timer(chip.$timer, &mut chip.RESETS, &clocks);

            let stack = core1_stack();
            // SAFETY: memory.x keeps that range for core 1 alone.
            let stack = unsafe { StackAllocation::from_raw_parts(stack.start, stack.end) };
            let mut fifo = hal::Sio::new(chip.SIO).fifo;
            let mut cores = Multicore::new(&mut chip.PSM, &mut chip.PPB, &mut fifo);
            let core1_main = || {
                let prepare: fn() = $prepare_core1;
                prepare();
                run_rank()
            };
            if cores.cores()[1].spawn(stack, core1_main).is_err() {
                defmt::panic!("core 1 did not start");
            }
            run_rank()
        }

        // Not inlined, because its prologue may save floating-point registers.
        #[inline(never)]
        fn run_rank() -> ! {
            $crate::cortex::wake_on_pending();
            let job = Job::on_chip(2, HT_REGION.region($region));
            // SAFETY: each core gets here once, and takes an arena of its own.
            unsafe { $crate::run::<Pico<Rp>>(job, &ARENAS[Pico::<Rp>::core()], ht_app::run) }
        }
    };
}

impl<M: Model> Chip for Pico<M> {
    const CORES: usize = 2;

    fn core() -> usize {
        CORE_NUMBER.read() as usize
    }

    fn ring(_core: usize) {
        cortex_m::asm::dsb();
        cortex_m::asm::sev();
    }

    fn sleep(micros: u32) {
        cortex::with_alarm(micros, M::CLOCK_MHZ, cortex_m::asm::wfe);
    }

    fn micros() -> u64 {
        // SAFETY: these are read-only registers.
        let [high, low] = M::timer_halves().map(|half| unsafe { Register::at(half as usize) });
        crate::read_counter(high, low)
    }

    fn exit(code: u8) -> ! {
        defmt::println!("ended with code {}", code);
        loop {
            cortex_m::asm::wfi();
        }
    }
}
