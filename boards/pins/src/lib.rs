//! A [`Platform`] for chips that share memory but no mailbox.
//!
//! Two wires between a pair of chips are their doorbell, one for each direction. A rank that is
//! about to sleep writes the levels that it sees into the region. A peer rings by driving its
//! wire to the other level, so ringing twice cannot undo ringing once. Meanwhile the sleeper
//! watches its pins and keeps off the shared bus. Peers without wires are polled with back-off.
//!
//! Time is the sum of the delays, so a deadline is never early, and late by the time spent working.

#![no_std]
#![deny(missing_docs)]

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use core::time::Duration;

use embedded_hal::delay::DelayNs;
use embedded_hal::digital::{InputPin, OutputPin};
use ht_core::{Backoff, Features, Layout, Pause, Platform, Region};
use spin::mutex::SpinMutex;

/// How often a sleeper looks at its pins.
const PIN_POLL_MICROS: u32 = 20;
const LONGEST_POLL: Duration = Duration::from_millis(10);

/// The two wires to one peer.
pub struct Wires<O, I> {
    /// Leads to the peer's `input`.
    pub output: O,
    /// Comes from the peer's `output`.
    pub input: I,
}

/// One of at most 32 ranks, which waits with a delay and rings with pins. The pins are behind
/// a spin lock, so an interrupt must not use it.
pub struct PinPlatform<'a, O, I, D, const RANKS: usize> {
    rank: usize,
    layout: Layout,
    region: Region<'a>,
    wires: SpinMutex<[Option<Wires<O, I>>; RANKS]>,
    delay: SpinMutex<D>,
    micros: SpinMutex<u64>,
    backoff: Backoff,
    rang_itself: AtomicBool,
}

impl<'a, O: OutputPin, I: InputPin, D: DelayNs, const RANKS: usize>
    PinPlatform<'a, O, I, D, RANKS>
{
    /// `wires[peer]` is `None` for this rank, and for a peer that is not wired to it.
    ///
    /// # Panics
    ///
    /// If `layout` is not for `RANKS` ranks, or `rank` is not one of them.
    ///
    /// # Safety
    ///
    /// No other platform has this rank of the region, and this chip does not cache the region.
    pub unsafe fn new(
        rank: usize,
        layout: Layout,
        region: Region<'a>,
        wires: [Option<Wires<O, I>>; RANKS],
        delay: D,
    ) -> Self {
        const { assert!(RANKS <= 32, "the pins' levels are kept in one word") };
        assert!(layout.ranks() == RANKS && rank < RANKS);
        Self {
            rank,
            layout,
            region,
            wires: SpinMutex::new(wires),
            delay: SpinMutex::new(delay),
            micros: SpinMutex::new(0),
            backoff: Backoff::new(LONGEST_POLL),
            rang_itself: AtomicBool::new(false),
        }
    }

    /// A bit for each peer. A pin that cannot be read counts as low.
    fn levels(&self) -> u32 {
        let mut levels = 0;
        for (peer, wires) in self.wires.lock().iter_mut().enumerate() {
            let high = wires
                .as_mut()
                .is_some_and(|wires| wires.input.is_high().unwrap_or(false));
            levels |= u32::from(high) << peer;
        }
        levels
    }

    fn levels_seen_by(&self, rank: usize) -> usize {
        self.layout.platform_area(rank).start
    }

    /// A ring can be lost to a failing pin or a peer's reset, so even wired ranks look now and then.
    fn longest_sleep(&self) -> Duration {
        if self.wires.lock().iter().flatten().count() >= RANKS - 1 {
            return 10 * LONGEST_POLL;
        }
        Duration::from_micros(self.backoff.next_micros().into())
    }
}

// SAFETY: the rank, layout and region never change, and `new` was promised the rest.
unsafe impl<O: OutputPin, I: InputPin, D: DelayNs, const RANKS: usize> Platform
    for PinPlatform<'_, O, I, D, RANKS>
{
    fn rank(&self) -> usize {
        self.rank
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn region(&self) -> Region<'_> {
        self.region
    }

    /// Memory outside a chip is often mapped as a device.
    fn features(&self) -> Features {
        Features::ALIGNED_ONLY
    }

    fn now(&self) -> Duration {
        Duration::from_micros(*self.micros.lock())
    }

    fn ring(&self, peer: usize) {
        if peer == self.rank {
            self.rang_itself.store(true, SeqCst);
        } else if let Some(wires) = &mut self.wires.lock()[peer] {
            let seen_high = self.region.load(self.levels_seen_by(peer)) >> self.rank & 1 != 0;
            // If the pin fails, the peer notices the message when its sleep runs out.
            wires.output.set_state((!seen_high).into()).ok();
        }
    }

    fn arm(&self) -> u32 {
        self.rang_itself.store(false, SeqCst);
        let levels = self.levels();
        self.region.store(self.levels_seen_by(self.rank), levels);
        levels
    }

    fn sleep(&self, ticket: u32, deadline: Option<Duration>) {
        let until = (self.now() + self.longest_sleep()).min(deadline.unwrap_or(Duration::MAX));
        while self.now() < until && self.levels() == ticket && !self.rang_itself.load(SeqCst) {
            self.delay.lock().delay_us(PIN_POLL_MICROS);
            *self.micros.lock() += u64::from(PIN_POLL_MICROS);
        }
    }

    fn pause(&self, polls: u32) -> Pause {
        if polls == 0 {
            self.backoff.reset();
        }
        if polls < 4 { Pause::Poll } else { Pause::Sleep }
    }
}
