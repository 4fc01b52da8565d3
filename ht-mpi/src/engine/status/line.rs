//! The status line, from which the launcher reads what a rank does, and the rank's observer.

use core::fmt::{self, Display, Formatter};
use std::boxed::Box;
use std::collections::VecDeque;
use std::string::{String, ToString};

use ht_core::internal::{Boxed, Scopes};
use ht_host::Host;
use ht_host::internal::StatusLine;

use crate::Result;
use crate::engine::guests::OtherJobs;
use crate::engine::{Awaited, Engine, Observer, RequestId};
use crate::group::{Context, Peer};

/// The number by which an observer knows one of its requests.
pub(crate) type Serial = u32;

/// Who hears of a rank's calls. At most one field is set, so that a call tests only the first.
#[derive(Default)]
pub(in crate::engine) struct Status {
    line: Option<StatusLine>,
    observed: Option<Box<(StatusLine, Box<dyn Observer>)>>,
}

impl Status {
    #[inline(always)]
    pub fn observer(&self) -> Option<&dyn Observer> {
        self.observed.as_ref().map(|observed| &*observed.1)
    }

    #[inline(always)]
    pub fn enter(&self, engine: &Engine, call: &'static str) {
        match &self.line {
            Some(line) => line.enter(call),
            None => self.enter_observed(engine, call),
        }
    }

    #[inline(always)]
    pub fn leave(&self, engine: &Engine) {
        match &self.line {
            Some(line) => line.leave(),
            None => self.leave_observed(engine),
        }
    }

    #[cold]
    #[inline(never)]
    fn enter_observed(&self, engine: &Engine, call: &'static str) {
        if let Some((line, observer)) = self.observed.as_deref() {
            line.enter(call);
            observer.enter(engine, call);
        }
    }

    #[cold]
    #[inline(never)]
    fn leave_observed(&self, engine: &Engine) {
        if let Some((line, observer)) = self.observed.as_deref() {
            observer.leave(engine);
            line.leave();
        }
    }

    fn any_line(&self) -> Option<&StatusLine> {
        (self.line.as_ref()).or(self.observed.as_ref().map(|observed| &observed.0))
    }

    /// Says what the rank is about to sleep for.
    pub fn sleep(&self, engine: &Engine) {
        if let Some(line) = self.any_line() {
            let jobs = &engine.other_jobs;
            engine.with(|state| {
                let write = |f: &mut Formatter<'_>| {
                    state
                        .report
                        .awaited
                        .map(|it| state.report.write(it, jobs, f))
                };
                line.wait_for(fmt::from_fn(|f| write(f).unwrap_or(Ok(()))));
            });
        }
    }

    /// Says that the rank, which had finalized, is in the job again.
    pub fn resume(&self) {
        self.any_line().inspect(|line| line.resume());
    }
}

// What only an observer asks of the engine.
impl Engine {
    /// The rank that `host` is, which keeps its launcher informed. It has yet to connect.
    pub(crate) fn on_host(host: Host, observer: Option<Box<dyn Observer>>) -> Result<Boxed<Self>> {
        let (settings, line) = (*host.settings(), host.status_line());
        let other_jobs = OtherJobs::of(&host);
        let mut engine = Self::unconnected(host, &settings, ht_host::STORE)?;
        engine.other_jobs = other_jobs;
        match observer {
            Some(observer) => {
                engine.state.note_observer();
                engine.status.observed = Some(Box::new((line, observer)));
            }
            None => engine.status.line = Some(line),
        }
        drop(engine.enter("MPI_Init"));
        Ok(engine)
    }

    /// A peer, tag and communicator, as the launcher's reports have them.
    pub(crate) fn describe(&self, what: Awaited) -> String {
        let jobs = &self.other_jobs;
        self.with(|state| fmt::from_fn(|f| state.report.write(what, jobs, f)).to_string())
    }

    /// What follows the word "rank" in a report about `peer`.
    pub fn rank_in_words(&self, peer: Peer) -> String {
        match self.other_jobs.name_of(peer) {
            (rank, Some(job)) => std::format!("{rank} of {job}"),
            (rank, None) => rank.to_string(),
        }
    }

    /// Whether `peer` has left its job, and will answer nothing more.
    pub(crate) fn has_finalized(&self, peer: Peer) -> bool {
        self.with(|state| state.messenger.has_finalized(self.place_of(peer)))
    }

    pub(crate) fn notify_all(&self) {
        self.with(|state| state.messenger.notify_all());
    }

    /// Takes in all that peers have sent, and polls no task.
    pub(crate) fn read_all_frames(&self) {
        self.change(|state| while state.messenger.poll() {});
    }

    pub(crate) fn has_detached_tasks(&self) -> bool {
        self.with(|state| state.tasks.has_detached())
    }

    /// Cancels a receive that has no message, if its sources have closed `senders`.
    pub(crate) fn cancel_if_none_can_come(&self, receive: &RequestId, senders: Scopes) {
        if let Some(id) = receive.id() {
            self.with(|state| self.cancel_unanswerable(state, id, senders));
        }
    }
}

/// Communicators do not say when they are freed, so only the latest names are kept.
const NAMES: usize = 256;

/// What a rank waits for, in words.
#[derive(Default)]
pub(in crate::engine) struct Report {
    /// The rank is taking its last look before a sleep, and that has found nothing missing yet.
    is_asking: bool,
    awaited: Option<Awaited>,
    /// The newest first.
    names: VecDeque<(Context, String)>,
}

impl Report {
    #[inline(always)]
    pub fn is_asking(&self) -> bool {
        self.is_asking
    }

    pub fn ask(&mut self, asking: bool) {
        (self.is_asking, self.awaited) = (asking, None);
    }

    pub fn answer(&mut self, awaited: Awaited) {
        (self.is_asking, self.awaited) = (false, Some(awaited));
    }

    pub fn name(&mut self, context: Context, name: &str) {
        self.names.truncate(NAMES - 1);
        self.names.push_front((context, name.into()));
    }

    fn communicator(&self, context: Context) -> impl Display {
        let context = context.channel(Context::USER);
        let given = self.names.iter().find(|(named, _)| *named == context);
        fmt::from_fn(move |f| match (given, context) {
            (Some((_, name)), _) if !name.is_empty() => f.write_str(name),
            (_, Context::WORLD) => f.write_str("MPI_COMM_WORLD"),
            (_, Context::SELF) => f.write_str("MPI_COMM_SELF"),
            _ => write!(f, "communicator {:#x}", context.bits()),
        })
    }

    fn write(&self, awaited: Awaited, jobs: &OtherJobs, f: &mut Formatter<'_>) -> fmt::Result {
        let (relation, peer, tag, context) = match awaited {
            Awaited::Message(peer, tag, context) => ("from", peer, Some(tag), context),
            Awaited::Receiver(peer, tag, context) => ("to", Some(peer), Some(Some(tag)), context),
            Awaited::Member(None, context) => return self.communicator(context).fmt(f),
            Awaited::Member(peer, context) => ("for", peer, None, context),
            Awaited::Lock(peer, context) => ("for the lock of", Some(peer), None, context),
        };
        // The tags and directions of HT's own messages would mean nothing to the user.
        let is_internal = tag.is_some() && context != context.channel(Context::USER);
        let (relation, tag) = match is_internal {
            true => ("for", None),
            false => (relation, tag),
        };
        // The launcher's lines are by world rank, which another communicator may number otherwise.
        let is_world = context.channel(Context::USER) == Context::WORLD;
        let world = if is_world { "" } else { "world " };
        match peer.map(|peer| jobs.name_of(peer)) {
            Some((rank, Some(job))) => write!(f, "{relation} rank {rank} of {job}, ")?,
            Some((rank, None)) => write!(f, "{relation} {world}rank {rank}, ")?,
            None => write!(f, "{relation} any rank, ")?,
        }
        match tag {
            Some(Some(tag)) => write!(f, "tag {tag}, ")?,
            Some(None) => f.write_str("any tag, ")?,
            None => {}
        }
        self.communicator(context).fmt(f)
    }
}
