//! Runs one task on each hart, and halts while it is not ready.

use core::pin::pin;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use crate::hart;

static READY: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// A waker's data is its hart's number.
const WAKER: RawWakerVTable =
    RawWakerVTable::new(|hart| RawWaker::new(hart, &WAKER), wake, wake, |_| {});

fn wake(hart: *const ()) {
    READY[hart.addr()].store(true, SeqCst);
}

/// Returns the task's result, and how often it was polled.
pub fn block_on<T>(task: impl Future<Output = T>) -> (T, u32) {
    // SAFETY: the functions above only set a flag.
    let waker = unsafe { Waker::new(core::ptr::without_provenance(hart::id()), &WAKER) };
    let mut task = pin!(task);
    let mut polls = 0;
    loop {
        polls += 1;
        if let Poll::Ready(result) = task.as_mut().poll(&mut Context::from_waker(&waker)) {
            return (result, polls);
        }
        while !READY[hart::id()].swap(false, SeqCst) {
            hart::wait_for_interrupt();
        }
    }
}
