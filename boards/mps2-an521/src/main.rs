//! HT on the two Cortex-M33 of QEMU's `mps2-an521`.

#![no_std]
#![no_main]

use cortex_m_rt::{ExceptionFrame, entry, exception};
use ht_board::{Arena, Chip, RegionMemory, emulated};
use mps2_an521::{An521, PSRAM};

ht_board::image!(An521);
emulated::set_critical_section!(emulated::CoreLock<An521>);

#[unsafe(no_mangle)]
#[unsafe(link_section = ".uninit.region")]
static HT_REGION: RegionMemory<{ 1 << 20 }> = RegionMemory::new();
static ARENAS: [Arena<{ 512 << 10 }>; An521::CORES] = [const { Arena::new() }; An521::CORES];

#[entry]
fn main() -> ! {
    // SAFETY: only core 0 gets here, once.
    unsafe { mps2_an521::start((emulated::cores() > 1).then_some(be_rank)) };
    be_rank()
}

extern "C" fn be_rank() -> ! {
    // SAFETY: the PSRAM is what QEMU shares, and each core gets here once.
    unsafe {
        let job = emulated::job(&HT_REGION, Some(PSRAM));
        ht_board::run::<An521>(job, &ARENAS[An521::core()], ht_app::run)
    }
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    defmt::error!("hard fault at {=u32:#x}", frame.pc());
    ht_board::fail::<An521>(134)
}
