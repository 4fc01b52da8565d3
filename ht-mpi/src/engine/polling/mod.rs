//! A program that polls in a loop must let the ranks that it waits for have its CPU.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ht_core::Platform;

use super::Port;

/// After so many fruitless polls the platform pauses, which yields if the ranks outnumber the CPUs.
const POLLS_A_PAUSE: u32 = 8;
/// After so many the thread yields in any case: a poller cannot sleep, as a waiter would by then.
const POLLS_A_YIELD: u32 = 512;

/// Counts the polls since one found something. Threads may lose each other's counts.
#[derive(Default)]
pub(super) struct IdlePolls(AtomicU32);

impl IdlePolls {
    /// After a look for work that stands for so many `polls` of the program.
    #[inline]
    pub fn note(&self, platform: &Port, polls: u32, moved: bool) {
        let before = self.0.load(Relaxed);
        let after = if moved { 0 } else { before + polls };
        self.0.store(after % POLLS_A_YIELD, Relaxed);
        if after >= POLLS_A_YIELD {
            crate::os::yield_now();
        } else if after / POLLS_A_PAUSE > before / POLLS_A_PAUSE {
            platform.pause(0);
        }
    }
}
