//! Watches a rank for `htrun --check`, `--trace` and `--stats`. Boards have none of this code.
//!
//! An engine has an [`Observer`] only if one of them is asked for. Its calls then lead here at one
//! test, and the requests that it hands out are of a kind of their own, which no fast path takes.
//!
//! No lock of the observer is held while the engine makes progress, since tasks come back in.

mod accesses;
mod buffers;
mod calls;
mod messages;
mod recorder;
mod requests;
mod windows;

use core::fmt::Display;
use std::boxed::Box;
use std::format;
use std::string::{String, ToString};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ht_host::Host;
use ht_host::internal::Checking;

pub(crate) use accesses::Effect;
pub(crate) use buffers::{Contents, SHEET, Sheet, Snapshot};
pub(crate) use calls::current_call;
pub(crate) use windows::{Access, Completion, WindowName};

use super::{Awaited, Engine};
use crate::group::Context;
use recorder::Recorder;

/// The interface that a rank's program uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Binding {
    /// C, and all that is built on it. Nothing keeps the program from a buffer that it has lent.
    C,
    /// The safe API.
    Rust,
}

pub(crate) struct Observer {
    binding: Binding,
    checking: Option<Checking>,
    recorder: Option<Mutex<Recorder>>,
    status_line: ht_host::internal::StatusLine,
    // A thread that takes several takes them in this order, and the recorder last.
    requests: Mutex<requests::Requests>,
    windows: Mutex<windows::Windows>,
    filling: Mutex<buffers::Filling>,
}

impl Observer {
    /// What `host` is asked to observe, if anything.
    pub(super) fn of(host: &mut Host, binding: Binding) -> Option<Box<Self>> {
        let (checking, writer) = (host.checking(), host.take_journal());
        if checking.is_some() {
            buffers::keep_datatypes();
        }
        (checking.is_some() || writer.is_some()).then(|| {
            Box::new(Self {
                binding,
                checking,
                recorder: writer.map(|writer| Mutex::new(Recorder::new(writer, host))),
                status_line: host.status_line(),
                requests: Mutex::default(),
                windows: Mutex::default(),
                filling: Mutex::default(),
            })
        })
    }

    pub(super) fn status_line(&self) -> &ht_host::internal::StatusLine {
        &self.status_line
    }
}

/// An engine with its observer.
#[derive(Clone, Copy)]
pub(crate) struct Observed<'e> {
    engine: &'e Engine,
    observer: &'e Observer,
}

impl Engine {
    #[inline(always)]
    pub(crate) fn observed(&self) -> Option<Observed<'_>> {
        let observer = self.observer.as_deref()?;
        core::hint::cold_path();
        Some(Observed {
            engine: self,
            observer,
        })
    }

    pub(crate) fn is_checked(&self) -> bool {
        self.observed().is_some_and(Observed::checks)
    }

    /// For a request of the observer's kind.
    #[inline(always)]
    pub(super) fn observing(&self) -> Observed<'_> {
        self.observed().expect("an observer made the request")
    }
}

impl Observed<'_> {
    /// Whether it looks for mistakes.
    pub fn checks(self) -> bool {
        self.observer.checking.is_some()
    }

    pub fn binding(self) -> Binding {
        self.observer.binding
    }

    /// Ends the job with a finding of the checks.
    #[cold]
    pub fn report(self, finding: impl Display, details: &[String]) -> ! {
        let headline = format!("rank {}: check: {finding}", self.engine.rank());
        let details = details.iter().map(|detail| format!("  {detail}"));
        let lines = core::iter::once(headline).chain(details);
        let text: String = lines
            .map(|line| line.replace(char::is_control, "?") + "\n")
            .collect();
        if let Some(checking) = &self.observer.checking {
            checking.report(&text);
        }
        self.engine.abort(1)
    }

    /// A peer, tag and communicator, as the launcher's tables have them.
    pub fn words(self, what: Awaited) -> String {
        (self.engine).with(|state| state.report.words(what).to_string())
    }

    pub fn communicator(self, context: Context) -> String {
        self.words(Awaited::Member(None, context))
    }

    /// As the rank begins to finalize.
    #[cold]
    pub(super) fn wind_up(self) -> crate::Result<()> {
        self.close_requests()?;
        self.close_windows();
        Ok(())
    }

    /// Once it has finalized.
    #[cold]
    pub(super) fn finalized(self) {
        self.record(Recorder::write_totals);
        // A peer may be asleep in a send that this rank will now never receive.
        if self.checks() {
            (0..self.engine.ranks()).for_each(|peer| self.engine.fabric.notify(peer));
        }
    }
}

/// A panic elsewhere must not keep a rank from finalizing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
