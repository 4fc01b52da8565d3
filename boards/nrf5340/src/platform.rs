//! This core as a [`Platform`].

use core::task::Waker;
use core::time::Duration;

use ht_core::{Features, Layout, Platform, Region};

use crate::doorbell::{self, Doorbell};
use crate::{RANK, Timer};

const IPC_CHANNELS: u8 = 16;

/// The peripherals that a [`Core`] takes.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    /// Its clock and alarm.
    pub timer: Timer,
    /// The IPC channel that wakes each rank; the same on both cores. The send task and the receive
    /// event of that number are taken too.
    pub channels: [u8; 2],
}

impl Resources {
    /// `TIMER2`, and channels 0 and 1.
    pub const DEFAULT: Self = Self {
        timer: Timer::Timer2,
        channels: [0, 1],
    };
}

/// This core as rank [`RANK`] of two.
pub struct Core {
    region: Region<'static>,
    layout: &'static Layout,
    channels: [u8; 2],
}

impl Core {
    /// Starts the timer, and unmasks its interrupt and the IPC's. Both handlers must call
    /// [`on_interrupt`](crate::on_interrupt). `region` lies in the application core's RAM.
    ///
    /// # Panics
    /// If `layout` is not for two ranks, or the channels are equal or above 15.
    ///
    /// # Safety
    /// It is called once on each core, nothing else uses `resources`, and unmasking the two
    /// interrupts breaks no critical section.
    pub unsafe fn new(
        region: Region<'static>,
        layout: &'static Layout,
        resources: Resources,
    ) -> Self {
        let channels @ [first, second] = resources.channels;
        assert!(layout.ranks() == 2, "the layout must be for two ranks");
        assert!(
            first != second && first.max(second) < IPC_CHANNELS,
            "the IPC channels must differ, and be below 16"
        );
        // SAFETY: the caller has promised it.
        unsafe { doorbell::start(resources) };
        Self {
            region,
            layout,
            channels,
        }
    }
}

// SAFETY: the answers never change, and each core has one `Core`, with a rank of its own.
unsafe impl Platform for Core {
    fn rank(&self) -> usize {
        RANK
    }

    fn layout(&self) -> &Layout {
        self.layout
    }

    fn region(&self) -> Region<'_> {
        self.region
    }

    /// Neither core caches RAM. Exclusive accesses are not relied on between them.
    fn features(&self) -> Features {
        Features::BASE
    }

    fn now(&self) -> Duration {
        Duration::from_micros(doorbell::with(|doorbell| doorbell.clock.now()))
    }

    fn ring(&self, peer: usize) {
        if peer == RANK {
            doorbell::with(Doorbell::count_ring);
        } else {
            doorbell::ring(self.channels[1 - RANK]);
        }
    }

    fn arm(&self) -> u32 {
        doorbell::with(|doorbell| doorbell.rings)
    }

    fn sleep(&self, ticket: u32, deadline: Option<Duration>) {
        // With interrupts masked, a ring after the check stays pending, and so ends the `wfi`.
        cortex_m::interrupt::free(|_| {
            let may_sleep = |doorbell: &mut Doorbell| {
                !doorbell.has_rung(ticket, deadline) && doorbell.clock.take_sleep()
            };
            if doorbell::with(may_sleep) {
                wait_for_interrupt();
            }
        });
    }

    fn wake_on_ring(&self, ticket: u32, waker: &Waker, deadline: Option<Duration>) {
        // A waker is the program's code, so it is cloned and dropped outside the critical section.
        let mut other = Some(waker.clone());
        doorbell::with(|doorbell| {
            core::mem::swap(&mut doorbell.waker, &mut other);
            if doorbell.has_rung(ticket, deadline) {
                // It rang before this waker was there.
                doorbell.count_ring();
            }
        });
    }
}

fn wait_for_interrupt() {
    // SAFETY: it only waits. Anomaly 168 asks for eight `nop`s after it.
    unsafe {
        core::arch::asm!(
            "dsb",
            "wfi",
            ".rept 8",
            "nop",
            ".endr",
            options(nostack, preserves_flags)
        );
    }
}
