//! The engine's tap, which is open only while a counter runs or an event has a callback.

use ht_mpi::internal::raw::Tapped;

use crate::prelude::*;
use crate::runtime;

type Listener = Option<fn(&Tapped)>;

/// Those who may want it.
#[derive(Clone, Copy)]
pub enum User {
    Counters,
    Events,
}

/// What each user wants called, and whether the tap is open.
static LISTENERS: Locked<([Listener; 2], bool)> = Locked::new(([None; 2], false));

pub fn listen(user: User, listener: Listener) {
    LISTENERS.with(|(listeners, _)| listeners[user as usize] = listener);
    update();
}

pub fn update() {
    LISTENERS.with(|(listeners, is_open)| {
        let is_wanted = listeners.iter().any(Option::is_some);
        if let Some(engine) = runtime::engine_if_started().filter(|_| is_wanted != *is_open) {
            engine.set_tap(is_wanted.then_some(hear));
            *is_open = is_wanted;
        }
    });
}

fn hear(message: Tapped) {
    let listeners = LISTENERS.with(|(listeners, _)| *listeners);
    (listeners.into_iter().flatten()).for_each(|listener| listener(&message));
}
