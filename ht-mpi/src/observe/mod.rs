//! The observer behind `htrun --check`, `--trace` and `--stats`.
//!
//! The engine reaches it through [`Observer`], and collectives and windows through [`of`].
//!
//! No lock of the observer is held while the engine makes progress, since a task may call it again.

mod accesses;
mod buffers;
mod calls;
mod messages;
mod recorder;
mod requests;
mod signature;
#[allow(unsafe_code)]
mod staged;
mod windows;

use core::any::Any;
use core::fmt::Display;
use std::boxed::Box;
use std::collections::BTreeSet;
use std::format;
use std::string::String;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ht_core::internal::{Boxed, Scopes};
use ht_host::Host;
use ht_host::internal::Checking;
pub(crate) use ht_host::internal::Finding;

pub(crate) use accesses::Effect;
pub(crate) use buffers::{Footprint, Snapshot};
pub(crate) use calls::current_call;
pub(crate) use signature::{CheckHeader, TypeSignature};
pub use windows::access_with_request;
pub(crate) use windows::{Access, WindowName};

use crate::Result;
use crate::buffer::{Buffer, BufferMut, run_type};
use crate::engine::{Awaited, Claimed, Engine, Mode, Observer, Received, RequestId, Serial};
use crate::group::{Context, Peer};
use recorder::Recorder;

/// The interface that a rank's program uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Binding {
    /// C, and all that is built on it. Nothing stops the program from using a buffer that it has lent.
    C,
    /// The safe API.
    Rust,
}

/// What the observer keeps.
struct State {
    binding: Binding,
    checking: Option<Checking>,
    recorder: Option<Mutex<Recorder>>,
    // A thread that takes several takes them in this order, and the recorder last.
    requests: Mutex<requests::Requests>,
    windows: Mutex<windows::Windows>,
    to_fill: Mutex<buffers::ToFill>,
    /// The headlines that have been printed, less their digits.
    noted: Mutex<BTreeSet<String>>,
}

/// Joins the job that `host` is a rank of, with an observer if the job asks for one.
pub fn join(host: Host, binding: Binding) -> Result<Boxed<Engine>> {
    let connect = |engine: Boxed<Engine>| engine.connect().map(|()| engine);
    (unconnected(host, binding).and_then(connect)).map_err(|error| error.in_call("MPI_Init"))
}

/// The engine that [`join`] connects.
pub(crate) fn unconnected(mut host: Host, binding: Binding) -> Result<Boxed<Engine>> {
    let (checking, journal) = (host.checking(), host.take_journal());
    if checking.is_some() {
        run_type::keep_datatypes();
    }
    let observer = (checking.is_some() || journal.is_some()).then(|| -> Box<dyn Observer> {
        Box::new(State {
            binding,
            checking,
            recorder: journal.map(|journal| Mutex::new(Recorder::new(journal, &host))),
            requests: Mutex::default(),
            windows: Mutex::default(),
            to_fill: Mutex::default(),
            noted: Mutex::default(),
        })
    });
    Engine::on_host(host, observer)
}

/// An engine with its observer.
#[derive(Clone, Copy)]
pub(crate) struct Observed<'e> {
    engine: &'e Engine,
    state: &'e State,
}

/// `engine` with its observer, if it has one.
#[inline(always)]
pub(crate) fn of(engine: &Engine) -> Option<Observed<'_>> {
    let state = (engine.observer()? as &dyn Any).downcast_ref()?;
    Some(Observed { engine, state })
}

/// Implements each method by the one of [`Observed`] that has its name.
macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        fn $name(&self, engine: &Engine, $($argument: $type),*) $(-> $result)? {
            Observed { engine, state: self }.$name($($argument),*)
        }
    )*};
}

impl Observer for State {
    fn checks(&self) -> bool {
        self.checking.is_some()
    }

    forward! {
        fn enter(call: &'static str);
        fn leave();
        fn name_context(context: Context, name: &str);
        fn send(to: (Peer, Context, u32), buffer: Buffer<'static>, original: Option<&Buffer<'_>>, mode: Mode) -> Result<RequestId>;
        fn receive(from: (Option<Peer>, Context, Option<u32>), buffer: BufferMut<'static>) -> Result<RequestId>;
        fn probed(context: Context, found: Received, claimed: Option<&Claimed>) -> Received;
        fn receive_claimed(message: Claimed, buffer: BufferMut<'static>) -> RequestId;
        fn is_done(request: Serial) -> bool;
        fn outcome(request: Serial) -> Option<Result<Received>>;
        fn cancel(request: Serial);
        fn detach(request: Serial);
        fn abandon(request: Serial) -> Option<Received>;
        fn finish_sends(scope: &dyn Fn(Context) -> bool) -> Result<()>;
        fn finish_receives(scope: &dyn Fn(Context) -> bool, senders: Scopes) -> Result<()>;
        fn has_truncated_detached() -> bool;
        fn finalizing() -> Result<()>;
        fn finalized();
    }
}

impl Observed<'_> {
    /// Whether it looks for mistakes.
    pub fn checks(self) -> bool {
        self.state.checks()
    }

    pub fn binding(self) -> Binding {
        self.state.binding
    }

    /// Whether it looks for mistakes of this class.
    pub fn looks_for(self, class: Finding) -> bool {
        (self.state.checking.as_ref()).is_some_and(|checking| checking.looks_for(class))
    }

    /// Tells of a mistake, and ends the job unless the user has asked to go on.
    #[cold]
    pub fn report(self, class: Finding, finding: impl Display, details: &[String]) {
        let checking = self.state.checking.as_ref();
        let Some(checking) = checking.filter(|checking| checking.looks_for(class)) else {
            return;
        };
        if !checking.goes_on() {
            self.stop(finding, details);
        }
        // A loop would repeat it, with other tags, ranks or addresses.
        let kind = format!("{finding}").replace(|letter: char| letter.is_ascii_digit(), "");
        if lock(&self.state.noted).insert(kind) {
            checking.note(&self.text_of(finding, details));
        }
    }

    /// Ends the job with a finding after which it cannot go on.
    #[cold]
    pub fn stop(self, finding: impl Display, details: &[String]) -> ! {
        if let Some(checking) = &self.state.checking {
            checking.report(&self.text_of(finding, details));
        }
        self.engine.abort(1)
    }

    fn text_of(self, finding: impl Display, details: &[String]) -> String {
        let headline = format!("rank {}: check: {finding}", self.own_rank());
        let details = details.iter().map(|detail| format!("  {detail}"));
        let lines = core::iter::once(headline).chain(details);
        lines
            .map(|line| line.replace(char::is_control, "?") + "\n")
            .collect()
    }

    /// What follows the word "rank" in a report about this one.
    pub fn own_rank(self) -> String {
        self.engine.rank_in_words(self.engine.me())
    }

    /// The name of a communicator, as the launcher's reports have it.
    pub fn communicator(self, context: Context) -> String {
        self.engine.describe(Awaited::Member(None, context))
    }

    fn finalizing(self) -> Result<()> {
        self.close_requests()?;
        self.close_windows();
        Ok(())
    }

    fn finalized(self) {
        self.record(Recorder::write_totals);
        // A peer may be asleep in a send that this rank will now never receive.
        if self.checks() {
            self.engine.notify_all();
        }
    }
}

/// A panic elsewhere must not keep a rank from finalizing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
