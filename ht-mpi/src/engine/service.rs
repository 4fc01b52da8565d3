//! Work for peers that every wait does, without the entry lock.

use core::any::Any;

use ht_core::internal::{Boxed, unsize};
use spin::Once;

use super::{Engine, Sweep};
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

    pub fn get<S: Service>(&self) -> Option<&S> {
        (&**self.0.get()? as &dyn Any).downcast_ref()
    }
}

impl Engine {
    /// Fills the service's slot with what `start` gives, unless it is full.
    pub(crate) fn start_service<S: Service>(
        &self,
        start: impl FnOnce() -> Result<S>,
    ) -> Result<()> {
        let boxed = || -> Result<_> { Ok(unsize!(Boxed::new(self.store, start()?)?, dyn Service)) };
        self.service.0.try_call_once(boxed)?;
        self.with(|state| state.poll_service = Some(Self::poll_service));
        Ok(())
    }

    /// See [`Service::poll`].
    pub(crate) fn poll_service(&self, sweep: Sweep) -> bool {
        (self.service.0.get()).is_some_and(|service| service.poll(sweep))
    }
}
