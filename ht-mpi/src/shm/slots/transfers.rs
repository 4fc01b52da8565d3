//! A record of each thread's transfers in collectives, for the test that counts them.

use std::cell::RefCell;
use std::vec::Vec;

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Post { step: u64 },
    Read { step: u64, from: usize },
    Send { to: usize },
    Receive { from: usize },
}

std::thread_local! {
    pub static EVENTS: RefCell<Vec<Event>> = const { RefCell::new(Vec::new()) };
}

pub fn note(event: Event) {
    EVENTS.with_borrow_mut(|events| {
        // A second look at a post finds it in the cache.
        let is_read = |event: &&Event| matches!(event, Event::Read { .. });
        if !(events.iter().rev().take_while(is_read).take(256)).any(|earlier| *earlier == event) {
            events.push(event);
        }
    });
}
