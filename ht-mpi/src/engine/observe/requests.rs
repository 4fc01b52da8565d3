//! The observer's requests. Each stands for one of the engine, and has work to do at its end.

use std::collections::BTreeMap;
use std::format;
use std::vec::Vec;

use ht_core::internal::Scopes;
use ht_host::internal::journal::Event;

use super::buffers::User;
use super::messages::Stage;
use super::windows::Loan;
use super::{Binding, Observed, Snapshot, current_call, lock};
use crate::Result;
use crate::engine::{Awaited, Received, Request};
use crate::group::Context;

#[derive(Default)]
pub(super) struct Requests {
    serial: u32,
    /// Those that the program or the library holds, by serial number.
    held: BTreeMap<u32, Entry>,
    /// Those that were let go of before their end.
    released_receives: Vec<(u32, Entry)>,
    /// One of those was too short for its message.
    truncated_released: bool,
    released_sends: Vec<(u32, Entry)>,
    /// At this many released sends the ended ones are cleared out, so that each costs constant time.
    clear_at: usize,
    /// By the engine's id, what matched probes took: serial number, probe, context and length.
    pub claimed: BTreeMap<u32, (u32, User, Context, usize)>,
}

struct Entry {
    request: Request,
    user: User,
    work: Work,
    is_cancelled: bool,
    /// Its end has been seen, and its work is done.
    is_settled: bool,
}

/// The buffers are there only if the rank is checked.
pub(super) enum Work {
    Send(Option<Snapshot>),
    Receive(Context, Option<Stage>),
    /// With its send buffers.
    Collective(Vec<Snapshot>),
    Access(Loan),
}

impl Requests {
    pub fn next_serial(&mut self) -> u32 {
        loop {
            self.serial = self.serial.wrapping_add(1);
            if !self.held.contains_key(&self.serial) {
                return self.serial;
            }
        }
    }

    pub fn add(&mut self, serial: u32, request: Request, user: User, work: Work) -> Request {
        let entry = Entry {
            request,
            user,
            work,
            is_cancelled: false,
            is_settled: false,
        };
        self.held.insert(serial, entry);
        Request::observed(serial)
    }

    fn entry(&mut self, serial: u32) -> &mut Entry {
        self.held.get_mut(&serial).expect("a request ends once")
    }

    fn take(&mut self, serial: u32) -> Entry {
        self.held.remove(&serial).expect("a request ends once")
    }
}

impl Observed<'_> {
    /// The request that the program gets for the task of a collective with these send buffers.
    pub fn watch_collective(self, task: Request, context: Context, sent: Vec<Snapshot>) -> Request {
        let user = User::current(Awaited::Member(None, context));
        self.watch(task, user, Work::Collective(sent))
    }

    pub(super) fn watch(self, request: Request, user: User, work: Work) -> Request {
        let mut requests = lock(&self.observer.requests);
        let serial = requests.next_serial();
        requests.add(serial, request, user, work)
    }

    #[cold]
    pub(in crate::engine) fn is_done(self, serial: u32) -> bool {
        self.has_ended(lock(&self.observer.requests).entry(serial))
    }

    fn has_ended(self, entry: &Entry) -> bool {
        let engine = self.engine;
        if engine.is_done(&entry.request) {
            return true;
        }
        let Awaited::Receiver(peer, ..) = entry.user.what else {
            return false;
        };
        let is_gone = (self.observer.checking.as_ref())
            .is_some_and(|job| job.has_finalized(peer.world_rank()));
        if !is_gone || entry.is_cancelled || !self.must_wait() {
            return false;
        }
        // The peer's last answer may not have been read.
        engine.change(|state| while state.messenger.poll() {});
        if !engine.is_done(&entry.request) {
            self.report(
                format!("rank {peer} has called MPI_Finalize without receiving a message"),
                &[self.name(entry.user)],
            );
        }
        true
    }

    /// Whether the program is in a call that gives it no chance to cancel a send.
    fn must_wait(self) -> bool {
        match current_call().trim_end_matches("_c") {
            "MPI_Send" | "MPI_Rsend" | "MPI_Ssend" | "MPI_Sendrecv" | "MPI_Sendrecv_replace" => {
                true
            }
            "MPI_Buffer_detach" | "MPI_Finalize" => true,
            // Rust's may have a timeout.
            "MPI_Wait" | "MPI_Waitall" => {
                self.binding() == Binding::C && !self.engine.is_threaded()
            }
            _ => false,
        }
    }

    /// Does an entry's work if it has ended, and says how that was.
    fn settle(self, serial: u32, entry: &mut Entry) -> Option<Result<Received>> {
        let outcome = self.engine.outcome(&entry.request)?;
        if !core::mem::replace(&mut entry.is_settled, true) {
            let user = entry.user;
            match (&entry.work, outcome) {
                (Work::Receive(context, stage), Ok(received)) if !received.cancelled => {
                    self.unstage(stage.as_ref());
                    self.deliver((serial, user, *context), stage.as_ref(), received);
                }
                (Work::Send(sent), Ok(received)) if !received.cancelled => {
                    sent.iter()
                        .for_each(|sent| self.check_unchanged(sent, user));
                }
                (Work::Collective(sent), Ok(_)) => {
                    sent.iter()
                        .for_each(|sent| self.check_unchanged(sent, user));
                }
                (Work::Access(loan), _) => self.complete_access(*loan),
                _ => self.note_failure(serial, entry),
            }
        }
        Some(outcome.map(|received| self.without_label(received)))
    }

    /// The operation has moved nothing that anyone will see.
    fn note_failure(self, serial: u32, entry: &Entry) {
        match &entry.work {
            Work::Send(_) => self.trace(|| Event::Withdrawn { serial }),
            Work::Receive(_, stage) => self.unstage(stage.as_ref()),
            _ => {}
        }
    }

    #[cold]
    pub(in crate::engine) fn outcome(self, serial: u32) -> Option<Result<Received>> {
        self.settle(serial, lock(&self.observer.requests).entry(serial))
    }

    #[cold]
    pub(in crate::engine) fn finish(self, serial: u32) -> Result<Received> {
        let outcome = self.outcome(serial);
        self.detach(serial);
        outcome.unwrap_or(Err(crate::engine::request::NOT_ENDED))
    }

    #[cold]
    pub(in crate::engine) fn cancel(self, serial: u32) {
        let mut requests = lock(&self.observer.requests);
        let entry = requests.entry(serial);
        entry.is_cancelled = true;
        self.engine.cancel(&entry.request);
    }

    #[cold]
    pub(in crate::engine) fn detach(self, serial: u32) {
        let requests = &mut *lock(&self.observer.requests);
        let entry = requests.take(serial);
        match entry.work {
            Work::Receive(..) if !entry.is_settled => {
                requests.released_receives.push((serial, entry))
            }
            Work::Send(_) if !entry.is_settled => {
                requests.released_sends.push((serial, entry));
                if requests.released_sends.len() >= requests.clear_at {
                    self.clear_released_sends(requests);
                }
            }
            _ => self.engine.detach(entry.request),
        }
    }

    /// Their buffers are not compared: the program may know by other means that they have gone.
    fn clear_released_sends(self, requests: &mut Requests) {
        let sends = &mut requests.released_sends;
        for (serial, entry) in sends.extract_if(.., |(_, entry)| self.has_ended(entry)) {
            if self
                .engine
                .finish(entry.request)
                .is_ok_and(|end| end.cancelled)
            {
                self.trace(|| Event::Withdrawn { serial });
            }
        }
        requests.clear_at = 2 * sends.len();
    }

    /// Before any call returns, since that may be how the program learns of their messages.
    pub(super) fn deliver_released(self) {
        let requests = &mut *lock(&self.observer.requests);
        let ended = |(serial, entry): &mut (u32, Entry)| {
            let outcome = self.settle(*serial, entry);
            requests.truncated_released |= matches!(outcome, Some(Ok(it)) if it.whole().is_err());
            outcome.is_some()
        };
        for (_, entry) in requests.released_receives.extract_if(.., ended) {
            self.engine.detach(entry.request);
        }
    }

    pub(in crate::engine) fn has_truncated_released(self) -> bool {
        lock(&self.observer.requests).truncated_released
    }

    #[cold]
    pub(in crate::engine) fn abandon(self, serial: u32) -> Option<Received> {
        let mut entry = lock(&self.observer.requests).take(serial);
        if let Some(outcome) = self.settle(serial, &mut entry) {
            self.engine.detach(entry.request);
            return outcome.ok();
        }
        let received = self.engine.abandon(entry.request.alias());
        match (&entry.work, received) {
            // Another thread's progress has just ended it.
            (Work::Receive(context, stage), Some(received)) => {
                self.unstage(stage.as_ref());
                self.deliver((serial, entry.user, *context), stage.as_ref(), received);
            }
            (_, Some(_)) => {}
            (_, None) => self.note_failure(serial, &entry),
        }
        received.map(|received| self.without_label(received))
    }

    /// See [`Engine::finish_sends`](crate::engine::Engine::finish_sends).
    pub(in crate::engine) fn finish_sends(self, scope: &dyn Fn(Context) -> bool) -> Result<()> {
        let is_ours = |(_, entry): &(u32, Entry)| matches!(entry.user.what, Awaited::Receiver(.., at) if scope(at));
        self.engine.wait_until(|| {
            let requests = &mut *lock(&self.observer.requests);
            self.clear_released_sends(requests);
            (!requests.released_sends.iter().any(is_ours)).then_some(())
        })
    }

    /// See [`Engine::finish_receives`](crate::engine::Engine::finish_receives).
    pub(in crate::engine) fn finish_receives(
        self,
        scope: &dyn Fn(Context) -> bool,
        senders: Scopes,
    ) -> Result<()> {
        let is_ours =
            |(_, entry): &&(u32, Entry)| matches!(entry.work, Work::Receive(at, _) if scope(at));
        self.engine.wait_until(|| {
            let requests = lock(&self.observer.requests);
            let ours = requests.released_receives.iter().filter(is_ours);
            for id in ours.filter_map(|(_, entry)| entry.request.id()) {
                (self.engine).with(|state| state.cancel_if_none_can_come(id, senders));
            }
            drop(requests);
            self.deliver_released();
            let requests = lock(&self.observer.requests);
            (!requests.released_receives.iter().any(|it| is_ours(&it))).then_some(())
        })
    }

    /// Finishes what was let go of, and reports what the program still holds.
    pub(super) fn close_requests(self) -> Result<()> {
        let engine = self.engine;
        engine.wait_until(|| {
            self.deliver_released();
            let requests = &mut *lock(&self.observer.requests);
            self.clear_released_sends(requests);
            let is_over =
                requests.released_sends.is_empty() && requests.released_receives.is_empty();
            (is_over && !engine.with(|state| state.tasks.has_detached())).then_some(())
        })?;
        if !self.checks() {
            return Ok(());
        }
        const SHOWN: usize = 8;
        let requests = lock(&self.observer.requests);
        let finding = match requests.held.len() {
            0 => {
                self.check_none_claimed(&requests);
                return Ok(());
            }
            1 => "a request is left at MPI_Finalize".into(),
            left => format!("{left} requests are left at MPI_Finalize"),
        };
        let left = requests.held.values().take(SHOWN);
        let advice =
            "complete each with MPI_Wait or MPI_Test, after MPI_Cancel if it is not wanted";
        let details = left
            .map(|entry| self.name(entry.user))
            .chain([advice.into()]);
        self.report(finding, &details.collect::<Vec<_>>())
    }
}
