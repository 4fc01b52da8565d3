//! How a link makes sure of its connection before it sends anything that counts.
//!
//! If two ends connect at the same moment, libfabric's TCP providers (1.17) may replace the
//! connection, and silently lose what has been sent on it. They do not once a packet has been answered.

use std::time::{Duration, Instant};

use ht_core::internal::Signal;

const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub(super) struct Opening {
    /// This end has had a welcome, or knows that the other has.
    pub is_done: bool,
    pub owes_welcome: bool,
    /// When the last hello went, and how long to wait for its welcome.
    hello: Option<(Instant, Duration)>,
}

impl Opening {
    /// Gives `send` the signals that are due, of which it may refuse any. True if the link's own
    /// packets may go.
    #[inline]
    pub fn advance(&mut self, mut send: impl FnMut(Signal) -> bool) -> bool {
        self.owes_welcome = self.owes_welcome && !send(Signal::Welcome);
        let is_due = || {
            self.hello
                .is_none_or(|(sent, pause)| sent.elapsed() >= pause)
        };
        if !self.is_done && is_due() && send(Signal::Hello) {
            let pause = (self.hello).map_or(FIRST_PAUSE, |(_, it)| LONGEST_PAUSE.min(2 * it));
            self.hello = Some((Instant::now(), pause));
        }
        self.is_done && !self.owes_welcome
    }
}
