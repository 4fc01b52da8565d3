//! How the engine tells an observer what happens.

use core::any::Any;

use ht_core::internal::Scopes;

use super::{Claimed, Engine, Filter, Label, Mode, Received, RequestId, Serial};
use crate::Result;
use crate::buffer::{Buffer, BufferMut};
use crate::group::Context;

/// Watches one rank. No fast path is taken on an engine that has one.
///
/// The observer starts each send and receive itself, and may hand out a request of its own, which
/// it knows by a serial number. A method that has the name of one of [`Engine`] stands in for it.
pub(crate) trait Observer: Any + Send + Sync {
    /// Whether it looks for mistakes in the program.
    fn checks(&self) -> bool;

    /// A thread of the program enters `call`.
    fn enter(&self, engine: &Engine, call: &'static str);
    /// It leaves its innermost call.
    fn leave(&self, engine: &Engine);
    /// The program gives a communicator a name.
    fn name_context(&self, engine: &Engine, context: Context, name: &str);

    /// Starts a send. If `buffer` is a packed copy, `original` gives its types.
    fn send(
        &self,
        engine: &Engine,
        to: Label,
        buffer: Buffer<'static>,
        original: Option<&Buffer<'_>>,
        mode: Mode,
    ) -> Result<RequestId>;
    /// Starts a receive.
    fn receive(&self, engine: &Engine, from: Filter, room: BufferMut<'static>)
    -> Result<RequestId>;
    /// Gives what a probe has `found` as the program is to see it.
    fn probed(
        &self,
        engine: &Engine,
        context: Context,
        found: Received,
        claimed: Option<&Claimed>,
    ) -> Received;
    fn receive_claimed(
        &self,
        engine: &Engine,
        message: Claimed,
        buffer: BufferMut<'static>,
    ) -> RequestId;

    fn is_done(&self, engine: &Engine, request: Serial) -> bool;
    fn outcome(&self, engine: &Engine, request: Serial) -> Option<Result<Received>>;
    fn cancel(&self, engine: &Engine, request: Serial);
    fn detach(&self, engine: &Engine, request: Serial);
    fn abandon(&self, engine: &Engine, request: Serial) -> Option<Received>;

    /// Does for its own requests what the engine then does for the rest.
    fn finish_sends(&self, engine: &Engine, scope: &dyn Fn(Context) -> bool) -> Result<()>;
    /// Likewise.
    fn finish_receives(
        &self,
        engine: &Engine,
        scope: &dyn Fn(Context) -> bool,
        senders: Scopes,
    ) -> Result<()>;
    /// Whether one of its detached receives was too short for its message.
    fn has_truncated_detached(&self, engine: &Engine) -> bool;

    /// The rank begins to finalize.
    fn finalizing(&self, engine: &Engine) -> Result<()>;
    /// The rank has finalized.
    fn finalized(&self, engine: &Engine);
}

impl Engine {
    /// The rank's observer, if the job runs under `htrun --check`, `--trace` or `--stats`.
    #[inline(always)]
    pub(crate) fn observer(&self) -> Option<&dyn Observer> {
        let observer = self.status.observer()?;
        core::hint::cold_path();
        Some(observer)
    }

    /// The observer, for one of its own requests.
    #[inline(always)]
    pub(super) fn observing(&self) -> &dyn Observer {
        self.observer().expect("an observer made the request")
    }

    /// Whether the rank has an observer.
    #[inline(always)]
    pub fn is_observed(&self) -> bool {
        self.status.observer().is_some()
    }

    /// Whether its observer looks for mistakes.
    #[inline(always)]
    pub(crate) fn is_checked(&self) -> bool {
        self.observer().is_some_and(Observer::checks)
    }
}
