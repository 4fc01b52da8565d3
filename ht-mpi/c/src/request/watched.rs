//! Collectives whose starts and ends the Fortran binding must hear of, whichever language causes them.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Request, hand_out_request, take};
use crate::prelude::*;

/// As `ht_event` in the Fortran binding's `services.h`.
#[repr(C)]
pub enum Event {
    Starting,
    Complete,
    Freed,
}

pub type Watcher = extern "C" fn(state: *mut u8, event: Event);

struct Fortran {
    /// Whether the watcher has yet to hear that it is complete.
    is_awaited: AtomicBool,
    watcher: Watcher,
    state: *mut u8,
}

/// Tells `watcher` what happens to a new request, which gets another handle.
pub fn watch(place: Out<MPI_Request>, watcher: Watcher, state: *mut u8) -> Result<()> {
    place.get().object("request")?;
    // SAFETY: the program has not seen the handle yet.
    let Request { owner, raw } = unsafe { take(place) };
    let fortran = Fortran {
        is_awaited: AtomicBool::new(!raw.is_persistent()),
        watcher,
        state,
    };
    hand_out_request(place, owner.number(), raw.watched(engine(), fortran)?)
}

impl ops::Watcher for Fortran {
    fn starting(&self) {
        (self.watcher)(self.state, Event::Starting);
        self.is_awaited.store(true, Relaxed);
    }

    fn complete(&self) {
        if self.is_awaited.swap(false, Relaxed) {
            (self.watcher)(self.state, Event::Complete);
        }
    }
}

impl Drop for Fortran {
    fn drop(&mut self) {
        (self.watcher)(self.state, Event::Freed);
    }
}
