//! What the observers of `htrun --check` and `--stats` hear of a window.

#[cfg_attr(not(feature = "observers"), path = "event/absent.rs")]
mod observed;

pub use observed::with_request;

use super::{Origin, Place, Window};
use crate::buffer::{Elements, ElementsMut};
use crate::engine::Engine;

/// Something that a rank does with a window. Ranks are those of the window.
#[cfg_attr(not(feature = "observers"), expect(dead_code))]
pub(crate) enum Event<'a> {
    Made,
    Freeing,
    Moved(Origin<'a>, Place<'a>),
    /// An atomic operation: its operands if it writes, and its result if it fetches.
    Updated(
        [Option<Elements<'a>>; 2],
        Option<ElementsMut<'a>>,
        Place<'a>,
    ),
    /// The safe API has waited for the result of this thread's latest operation.
    Fetched,
    /// At one rank or at all, and remotely too or only here. An unlock is one.
    Flushing(Option<usize>, bool),
    Fencing,
    Posted,
    Completing,
    /// A fence or a wait has seen all origins end their epochs.
    Exposed,
}

impl Window {
    #[inline(always)]
    pub(crate) fn observe(&self, engine: &Engine, event: Event<'_>) {
        if engine.is_observed() {
            observed::tell(&self.0, engine, event);
        }
    }
}
