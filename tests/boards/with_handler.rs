//! A second job on the board's first two cores, whose doorbell has a handler, as under an executor.

use core::pin::pin;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use ht_board::{Arena, Chip, ChipJob, Doorbell, WithHandler};
use ht_mpi::{Mpi, Result, Sum};

#[cfg(feature = "qemu-riscv")]
use qemu_riscv::Virt as Board;
#[cfg(feature = "rp2040")]
use rp2040::Rp2040 as Board;

static JOB: ChipJob<WithHandler<Board>, 2, 4096> = ChipJob::new();
static ARENAS: [Arena<4096>; 2] = [const { Arena::new() }; 2];

#[cfg_attr(feature = "qemu-riscv", unsafe(export_name = "MachineSoft"))]
#[cfg_attr(feature = "rp2040", unsafe(export_name = "TIMER_IRQ_2"))]
extern "C" fn doorbell() {
    WithHandler::<Board>::on_doorbell();
}

#[cfg(feature = "rp2040")]
#[unsafe(no_mangle)]
extern "C" fn TIMER_IRQ_3() {
    doorbell();
}

/// No tick comes, so a lost ring hangs it.
pub fn run(_: &Mpi) -> Result<()> {
    // SAFETY: no critical section is open.
    unsafe {
        Board::unmask();
        #[cfg(feature = "qemu-riscv")]
        core::arch::asm!("csrsi mstatus, 8");
    }
    let arena = &ARENAS[Board::core()];
    let mpi = JOB.join(arena)?;
    println!("{}", JOB.join(arena).err());

    let world = mpi.world();
    for late in 0..2 {
        let be_late = || {
            let end = Board::micros() + 5000;
            while world.rank() == late && Board::micros() < end {}
        };
        be_late();
        assert_eq!(world.all_reduce_one(20 + world.rank() as u32, Sum)?, 41);
        be_late();
        let (sum, polls) = block_on(world.all_reduce_one_async(world.rank() as u32, Sum));
        assert!(sum? == 1 && polls < 10, "it was polled {polls} times");
    }
    mpi.finalize()?;
    // SAFETY: it only masks interrupts. The first job's sleep must hear the doorbell again.
    #[cfg(feature = "qemu-riscv")]
    unsafe {
        core::arch::asm!("csrci mstatus, 8");
    }
    println!("the handler woke it");
    Ok(())
}

/// Polls `future` only when it has been woken, and says how often that was.
fn block_on<T>(future: impl Future<Output = T>) -> (T, u32) {
    static IS_WOKEN: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
    // A rank's wakers are woken on its own core.
    static VTABLE: RawWakerVTable = RawWakerVTable::new(
        |data| RawWaker::new(data, &VTABLE),
        |_| IS_WOKEN[Board::core()].store(true, SeqCst),
        |_| IS_WOKEN[Board::core()].store(true, SeqCst),
        |_| {},
    );
    // SAFETY: its functions use no data.
    let waker = unsafe { Waker::new(core::ptr::null(), &VTABLE) };
    let (mut future, mut polls) = (pin!(future), 0);
    loop {
        IS_WOKEN[Board::core()].store(false, SeqCst);
        polls += 1;
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return (output, polls);
        }
        while !IS_WOKEN[Board::core()].load(SeqCst) {
            core::hint::spin_loop();
        }
    }
}
