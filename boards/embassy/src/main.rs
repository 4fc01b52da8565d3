//! HT under Embassy on the two cores of QEMU's `mps2-an521`. The firmware owns the entry point, the
//! handlers and SysTick, and each core has an executor. `tasks.rs` does the talking.

#![no_std]
#![no_main]

mod tasks;

use core::mem::MaybeUninit;

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use embassy_executor::Executor;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::signal::Signal;
use ht_board::{Arena, Chip, ChipJob, Doorbell, WithHandler, emulated};
use mps2_an521::{An521, CLOCK_MHZ, DOORBELL_INTERRUPT};
use static_cell::{ConstStaticCell, StaticCell};

type Board = WithHandler<An521>;

static JOB: ChipJob<Board, 2, { 16 << 10 }> = ChipJob::new();
static ARENAS: [Arena<{ 16 << 10 }>; 2] = [const { Arena::new() }; 2];

const TICK_MICROS: u32 = 10_000;
/// Each core's SysTick, for a task to await.
static TICKS: [Signal<CriticalSectionRawMutex, ()>; 2] = [const { Signal::new() }; 2];

emulated::set_critical_section!(emulated::CoreLock<An521>);
defmt::timestamp!("{=usize}", An521::core());

#[entry]
fn main() -> ! {
    static STACK: ConstStaticCell<[MaybeUninit<u64>; 4096]> =
        ConstStaticCell::new([MaybeUninit::uninit(); _]);
    mps2_an521::start_clock();
    assert!(mps2_an521::start_second_core(STACK.take(), run_core));
    run_core()
}

fn run_core() -> ! {
    static EXECUTORS: [StaticCell<Executor>; 2] = [const { StaticCell::new() }; 2];
    // SAFETY: each core has its own SysTick, and takes it only here. No critical section is open.
    let mut systick = unsafe {
        An521::unmask();
        cortex_m::Peripherals::steal().SYST
    };
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(TICK_MICROS * CLOCK_MHZ - 1);
    systick.clear_current();
    systick.enable_interrupt();
    systick.enable_counter();

    let executor = EXECUTORS[An521::core()].init(Executor::new());
    executor.run(|spawner| spawner.spawn(tasks::rank(spawner).unwrap()))
}

/// The board has no PAC to name its interrupts, so they all come here.
#[exception]
unsafe fn DefaultHandler(interrupt: i16) {
    assert_eq!(interrupt, DOORBELL_INTERRUPT.0 as i16);
    Board::on_doorbell();
}

#[exception]
fn SysTick() {
    Board::on_tick();
    TICKS[An521::core()].signal(());
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    defmt::error!("{}", defmt::Display2Format(info));
    emulated::exit(101)
}
