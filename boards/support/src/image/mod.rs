//! Whole programs that only run an app. Unlike the rest of HT, they claim the panic handler.
//!
//! A board's feature `image` has the start-up code, and its `main!` names the app.

mod rank;

pub use rank::{App, current_rank, fail, run};

use crate::Chip;

/// A chip whose program can end.
pub trait Exit: Chip {
    /// Ends the program on this chip.
    fn exit(code: u8) -> !;
}

/// Marks log lines with their rank, and makes a panic end the program with code 101.
#[macro_export]
macro_rules! image {
    ($chip:ty) => {
        defmt::timestamp!("{=usize}", $crate::image::current_rank::<$chip>());

        #[panic_handler]
        fn panic(info: &core::panic::PanicInfo) -> ! {
            defmt::error!("{}", defmt::Display2Format(info));
            $crate::image::fail::<$chip>(101)
        }
    };
}

/// Runs the app that the program has named with its board's `main!`.
///
/// # Safety
///
/// Each of the job's cores calls it once, after the board's start-up code.
pub unsafe fn run_main() -> ! {
    unsafe extern "Rust" {
        fn ht_run_main() -> !;
    }
    // SAFETY: `define_main!` gives it that signature, and this contract.
    unsafe { ht_run_main() }
}

/// The body of a board's `main!`. `$job` is an `unsafe fn(&'static RegionMemory<_>) -> Job` that may
/// be called after the board's start-up code.
#[macro_export]
macro_rules! define_main {
    ($chip:ty, $job:path, $app:expr, $region:expr, $arena:expr) => {
        const _: () = {
            use $crate::Chip as _;

            #[unsafe(no_mangle)]
            #[cfg_attr(target_arch = "arm", unsafe(link_section = ".uninit.region"))]
            static HT_REGION: $crate::RegionMemory<{ $region }> = $crate::RegionMemory::new();
            static HT_ARENAS: [$crate::Arena<{ $arena }>; <$chip>::CORES] =
                [const { $crate::Arena::new() }; _];
            const HT_APP: $crate::image::App = $app;

            #[unsafe(no_mangle)]
            unsafe fn ht_run_main() -> ! {
                let arena = &HT_ARENAS[<$chip>::core()];
                // SAFETY: each core gets here once, and the program cannot name the region.
                unsafe { $crate::image::run::<$chip>($job(&HT_REGION), arena, HT_APP) }
            }
        };
    };
}
