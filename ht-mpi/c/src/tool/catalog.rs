//! All that a tool can list, and what its start and end mean for the engine.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::vec::Vec;

use super::{Listed, categories, control, events, performance, tap};
use crate::prelude::*;
use crate::{runtime, system};

/// Whether a tool has been promised that any thread may call at any time.
static HAS_THREADS: AtomicBool = AtomicBool::new(false);

pub(super) fn names(listed: Listed) -> Vec<&'static str> {
    match listed {
        Listed::Categories => categories::ALL.iter().map(|it| it.name).collect(),
        Listed::Controls => control::defaults().iter().map(|it| it.name).collect(),
        Listed::Events => events::ALL.iter().map(|it| it.name).collect(),
        Listed::Measures => performance::ALL.iter().map(|it| it.name).collect(),
        Listed::Sources => [events::SOURCE].into(),
    }
}

pub(super) fn count(listed: Listed) -> usize {
    names(listed).len()
}

/// Only a performance variable has a `class`.
pub(super) fn index_of(listed: Listed, name: &[u8], class: Option<i32>) -> Option<usize> {
    let index = (names(listed).iter()).position(|known| known.as_bytes() == name)?;
    (class.is_none_or(|class| performance::ALL[index].class == class)).then_some(index)
}

/// An engine that runs without its lock cannot start to take it: a call may be under way.
pub(super) fn thread_level_for(wanted: i32) -> i32 {
    if runtime::engine_if_started().is_some_and(|engine| !engine.is_threaded()) {
        return wanted.min(MPI_THREAD_SERIALIZED);
    }
    HAS_THREADS.fetch_or(wanted == MPI_THREAD_MULTIPLE, Relaxed);
    wanted
}

pub(super) fn free_handles() {
    control::free_handles();
    performance::free_handles();
    events::free_handles();
}

/// Gives the new engine what tools have asked for before.
pub fn engine_has_started() {
    if HAS_THREADS.load(Relaxed) {
        system::allow_threads(engine());
    }
    tap::update();
}
