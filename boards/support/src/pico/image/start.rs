//! The start-up code of both chips, whose HALs have the same names for what it uses.

/// The start-up code that runs `main!`'s app on both cores. The chip's HAL is in scope as `hal`.
///
/// Each core calls `prepare_core` with its number. `lift_stack_limit` is assembly that may use `r2`.
#[macro_export]
macro_rules! pico_image {
    (
        model: $model:ty,
        timer: $timer:ident, $new_timer:ident,
        prepare_core: $prepare_core:expr,
        lift_stack_limit: $lift_stack_limit:literal,
    ) => {
        use $crate::Chip;
        pub use $crate::define_main;
        pub use $crate::pico::image::job;
        use $crate::pico::image::{CRYSTAL_HZ, Handoff, HasLed, OutputPin, log, stacks};
        use $crate::pico::{Model, Pico};

        $crate::image!(Pico<$model>);

        type Led = hal::gpio::Pin<
            hal::gpio::bank0::Gpio25,
            hal::gpio::FunctionSioOutput,
            hal::gpio::PullDown,
        >;
        static LED: Handoff<Led> = Handoff::new();

        impl HasLed for $model {
            fn take_led() -> Option<impl OutputPin> {
                LED.take()
            }
        }

        // The stack may be what has failed, so the handler first moves to this core's half of the gap.
        core::arch::global_asm!(
            ".section .HardFault.user, \"ax\"",
            ".global HardFault",
            ".thumb_func",
            "HardFault:",
            "mov r0, sp",
            $lift_stack_limit,
            "ldr r1, ={core_number}",
            "ldr r1, [r1]",
            "ldr r2, =_half_gap_size",
            "muls r1, r2, r1",
            "adds r1, r1, r2",
            "ldr r2, =_stack_start",
            "adds r1, r1, r2",
            "mov sp, r1",
            "bl {report}",
            core_number = const $crate::pico::CORE_NUMBER,
            report = sym stacks::report_fault::<Pico<$model>>,
        );

        #[hal::entry]
        fn start() -> ! {
            use hal::multicore::{Multicore, StackAllocation};

            log::to_probe();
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

            let mut sio = hal::Sio::new(chip.SIO);
            let pins = hal::gpio::Pins::new(chip.IO_BANK0, chip.PADS_BANK0, sio.gpio_bank0, &mut chip.RESETS);
            LED.put(pins.gpio25.into_push_pull_output());
            chip.RESETS.reset().modify(|_, resets| resets.uart0().clear_bit());
            while chip.RESETS.reset_done().read().uart0().bit_is_clear() {}
            // SAFETY: it is out of reset, and the app gets no peripherals. Its clock is the system's.
            log::to_uart(unsafe { log::Uart::start(hal::pac::UART0::ptr().addr(), <$model>::CLOCK_MHZ * 1_000_000) });
            pins.gpio0.into_function::<hal::gpio::FunctionUart>();

            let stack = stacks::of_core(1);
            // SAFETY: pico-stacks.x keeps that range for core 1 alone.
            let stack = unsafe { StackAllocation::from_raw_parts(stack.start, stack.end) };
            let mut cores = Multicore::new(&mut chip.PSM, &mut chip.PPB, &mut sio.fifo);
            if cores.cores()[1].spawn(stack, || start_core()).is_err() {
                defmt::panic!("core 1 did not start");
            }
            start_core()
        }

        fn start_core() -> ! {
            let prepare: fn(usize) = $prepare_core;
            prepare(Pico::<$model>::core());
            run_rank()
        }

        // Not inlined, because its prologue may save floating-point registers.
        #[inline(never)]
        fn run_rank() -> ! {
            // SAFETY: each core gets here once.
            unsafe { $crate::image::run_main() }
        }
    };
}
