//! What a rank remembers about one peer.

use core::fmt;

use super::route::Route;
use crate::Features;
use crate::tuning::Proximity;

/// The state of the link to one peer. `Display` gives a one-line dump.
// Small cores reach only the first 32 bytes with a byte load.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Endpoint {
    pub(super) is_source: bool,
    pub(super) announced: bool,
    /// Not about this peer: in endpoint number `i`, it is the `i`th peer to be polled.
    pub(super) source: u16,
    pub(super) link: Link,
    /// Frames sent, and of those, frames known to be read.
    pub(crate) sent: u32,
    pub(super) acknowledged: u32,
    /// `sent` may grow to this without a look at the link or the credit line.
    pub(super) limit: u32,
    pub(super) received: u32,
    /// The last token seen from the peer.
    pub(super) peer_token: u32,
    pub(super) features: Features,
    /// The bytes that the peer lets this rank send ahead of its receives.
    pub(crate) eager_budget: u32,
    pub(super) fragments_held: u16,
    /// The low bits of `sent` when [`Transport::end_run`](super::Transport::end_run) was last called.
    pub(super) run_start: u16,
    pub(crate) proximity: Proximity,
    pub(super) route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Link {
    NotAdded,
    Connecting,
    Up,
    NoCommonVersion,
    LayoutMismatch,
    Corrupt,
}

impl Endpoint {
    pub(super) const NEW: Self = Self {
        link: Link::NotAdded,
        sent: 0,
        acknowledged: 0,
        limit: 0,
        received: 0,
        peer_token: 0,
        features: Features::BASE,
        eager_budget: 0,
        fragments_held: 0,
        run_start: 0,
        proximity: Proximity::UNKNOWN,
        route: Route::NOWHERE,
        source: 0,
        is_source: false,
        announced: false,
    };

    /// Whether frames can flow.
    #[inline]
    pub fn is_up(&self) -> bool {
        self.link == Link::Up
    }

    /// A number that changes when the peer is found to have been reset.
    #[doc(hidden)]
    #[inline]
    pub fn incarnation(&self) -> u32 {
        self.peer_token
    }

    /// Leaves the state `Up`, and makes the next send notice.
    pub(super) fn close(&mut self, link: Link) {
        self.link = link;
        self.limit = self.sent;
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let link = match self.link {
            Link::NotAdded => "not added",
            Link::Connecting => "connecting",
            Link::Up => "up",
            Link::NoCommonVersion => "refused: no format version in common",
            Link::LayoutMismatch => "refused: another layout",
            Link::Corrupt => "closed: invalid data",
        };
        write!(
            formatter,
            "link {link}; frames: {} sent, {} of them not known to be read, {} received; fragments lent: {}",
            self.sent,
            self.sent.wrapping_sub(self.acknowledged),
            self.received,
            self.fragments_held,
        )
    }
}
