//! A hart as a [`Platform`].

use core::cell::Cell;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use core::task::Waker;
use core::time::Duration;

use ht_core::{Features, Layout, Platform, Region, Settings};

use crate::hart;

pub const SETTINGS: Settings = Settings::SMALL;
const LAYOUT: Layout = Layout::fixed(2, &SETTINGS);

/// What a hart shares with its interrupt handler.
struct Bell {
    rings: AtomicU32,
    waker: Cell<Option<Waker>>,
}

// SAFETY: a hart touches only its own, and takes interrupts only in `wait_for_interrupt`.
unsafe impl Sync for Bell {}

fn bell() -> &'static Bell {
    static BELLS: [Bell; 2] = [const {
        Bell {
            rings: AtomicU32::new(0),
            waker: Cell::new(None),
        }
    }; 2];
    &BELLS[hart::id()]
}

/// The doorbell and the alarm both land here. It makes no call into HT.
#[unsafe(no_mangle)]
extern "C" fn interrupt() {
    assert!(hart::is_interrupt(), "a processor fault");
    hart::set_doorbell(hart::id(), false);
    hart::set_alarm(None);
    bell().rings.fetch_add(1, SeqCst);
    if let Some(waker) = bell().waker.take() {
        waker.wake();
    }
}

pub struct Hart(pub Features);

// SAFETY: each hart makes one and keeps it, the linker script reserves the region, and the harts
// are coherent.
unsafe impl Platform for Hart {
    fn rank(&self) -> usize {
        hart::id()
    }

    fn layout(&self) -> &Layout {
        &LAYOUT
    }

    fn region(&self) -> Region<'_> {
        unsafe extern "C" {
            static mut region_start: u8;
        }
        // SAFETY: see above.
        unsafe { Region::new(NonNull::new_unchecked(&raw mut region_start), LAYOUT.size()) }
    }

    fn features(&self) -> Features {
        self.0
    }

    fn now(&self) -> Duration {
        hart::now()
    }

    fn ring(&self, peer: usize) {
        hart::set_doorbell(peer, true);
    }

    fn arm(&self) -> u32 {
        bell().rings.load(SeqCst)
    }

    fn sleep(&self, ticket: u32, deadline: Option<Duration>) {
        if self.arm() == ticket {
            hart::set_alarm(deadline);
            hart::wait_for_interrupt();
        }
    }

    fn wake_on_ring(&self, ticket: u32, waker: &Waker, deadline: Option<Duration>) {
        if self.arm() != ticket {
            return waker.wake_by_ref();
        }
        hart::set_alarm(deadline);
        bell().waker.set(Some(waker.clone()));
    }

    fn abort(&self, code: i32) -> ! {
        semihosting::process::exit(code)
    }
}
