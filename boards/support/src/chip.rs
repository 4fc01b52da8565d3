//! What a board supplies.

use core::task::Waker;

/// The length of a [`Chip::sleep`] that only the doorbell has to end.
pub const FOREVER: u32 = u32::MAX;

/// The cores of one chip, their doorbells and their clock.
///
/// # Safety
///
/// The cores are coherent and have one address space, and [`core`](Self::core) gives each its own
/// number.
#[allow(unused_variables, reason = "the defaults ignore their arguments")]
pub unsafe trait Chip: Send + Sync + 'static {
    /// How many cores it has.
    const CORES: usize;

    /// The number of the calling core, from 0.
    fn core() -> usize;

    /// Ends `core`'s current sleep, or else its next. All earlier stores are visible by then.
    fn ring(core: usize);

    /// Sleeps until the doorbell rings or `micros` have passed. It may return sooner.
    fn sleep(micros: u32);

    /// Microseconds since some moment, which is the same for all cores.
    fn micros() -> u64;

    /// A ticket for [`wake_on_ring`](Self::wake_on_ring).
    fn arm() -> u32 {
        0
    }

    /// Wakes `waker` once the doorbell has rung since `ticket` was given. If the wait `is_timed`,
    /// it does so soon even without a ring. The default wakes it at once, so that the executor polls.
    fn wake_on_ring(ticket: u32, waker: &Waker, is_timed: bool) {
        waker.wake_by_ref();
    }

    /// What `Mpi::abort` does. The default panics.
    fn abort(code: i32) -> ! {
        panic!("the job was aborted with code {code}")
    }
}

/// A chip whose cores can interrupt each other, as [`WithHandler`](crate::WithHandler) needs.
pub trait Doorbell: Chip {
    /// Raises `core`'s doorbell interrupt. All earlier stores are visible by then.
    fn raise(core: usize);

    /// Lowers the calling core's, before any later load.
    fn lower();

    /// Enables the calling core's doorbell interrupt.
    ///
    /// # Safety
    ///
    /// No critical section relies on that interrupt being masked.
    unsafe fn unmask();
}
