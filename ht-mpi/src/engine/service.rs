//! Work for peers that every wait does, without the entry lock.

use core::any::Any;

use ht_core::Store;
use ht_core::internal::{Boxed, unsize};
use spin::Once;

use super::Sweep;
use crate::Result;

/// Answers peers' requests.
pub(crate) trait Service: Any + Send + Sync {
    /// True if there was one, or if there may be.
    fn poll(&self, sweep: Sweep) -> bool;
}

/// Empty until a window needs a service, so that other programs link none.
pub(crate) struct ServiceSlot(Once<Boxed<dyn Service>>);

impl ServiceSlot {
    pub const fn new() -> Self {
        Self(Once::new())
    }

    /// See [`Service::poll`].
    #[inline]
    pub fn poll(&self, sweep: Sweep) -> bool {
        self.0.get().is_some_and(|service| service.poll(sweep))
    }

    /// Fills the slot with what `start` gives, unless it is full.
    pub fn fill<S: Service>(&self, store: Store, start: impl FnOnce() -> Result<S>) -> Result<()> {
        let boxed = || Ok(unsize!(Boxed::new(store, start()?)?, dyn Service));
        self.0.try_call_once(boxed).map(drop)
    }

    pub fn get<S: Service>(&self) -> Option<&S> {
        (&**self.0.get()? as &dyn Any).downcast_ref()
    }
}
