//! Two ranks on the `mps2-an521`, with everything fixed at compile time and no log.
//!
//! Each image checks what it receives and exits with 0 or 1, so what is measured is known to work.

#![no_std]

mod memory;

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::time::Duration;

use ht_board::{Chip, RegionMemory};
use ht_core::{Features, Layout, Platform, Region, Settings};
use mps2_an521::An521;
use semihosting::process::exit;

pub const SETTINGS: Settings = Settings::SMALL;
const LAYOUT: Layout = Layout::fixed(2, &SETTINGS);

#[unsafe(no_mangle)]
#[unsafe(link_section = ".uninit.region")]
static HT_REGION: RegionMemory<{ LAYOUT.size() }> = RegionMemory::new();

/// The calling core as a rank.
pub struct Core {
    is_second: bool,
}

// SAFETY: `entry!` makes one for each core. The rest is constant.
unsafe impl Platform for Core {
    fn rank(&self) -> usize {
        self.is_second.into()
    }

    fn layout(&self) -> &Layout {
        &LAYOUT
    }

    fn region(&self) -> Region<'_> {
        HT_REGION.region(LAYOUT.size())
    }

    fn features(&self) -> Features {
        Features::BASE
    }

    fn now(&self) -> Duration {
        Duration::from_secs(mps2_an521::seconds().into())
    }

    fn ring(&self, peer: usize) {
        An521::ring(peer);
    }

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _ticket: u32, _deadline: Option<Duration>) {
        An521::sleep(500_000);
    }
}

/// Runs `$rank`, a `fn(Core) -> Option<()>`, on both cores.
#[macro_export]
macro_rules! entry {
    ($rank:expr) => {
        #[cortex_m_rt::entry]
        fn main() -> ! {
            fn each_core() -> ! {
                // SAFETY: each core gets here once.
                unsafe { $crate::run($rank) }
            }
            // SAFETY: only core 0 gets here, once.
            let stack = unsafe { mps2_an521::linked_second_stack() };
            _ = mps2_an521::start_second_core(stack, each_core);
            each_core()
        }
    };
}

/// # Safety
///
/// Each core calls it once.
#[inline]
pub unsafe fn run(rank: impl FnOnce(Core) -> Option<()>) -> ! {
    static SECOND_PASSED: AtomicBool = AtomicBool::new(false);
    if rank(Core {
        is_second: An521::core() == 1,
    })
    .is_none()
    {
        exit(1);
    }
    loop {
        if An521::core() == 1 {
            SECOND_PASSED.store(true, Release);
        } else if SECOND_PASSED.load(Acquire) {
            exit(0);
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(1)
}
