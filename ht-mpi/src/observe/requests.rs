//! The observer's requests. Each stands for one of the engine, and has work to do at its end.

use std::collections::BTreeMap;
use std::format;
use std::vec::Vec;

use ht_core::internal::Scopes;
use ht_host::internal::journal::Event;

use super::buffers::Operation;
use super::messages::after_header;
use super::staged::Staged;
use super::windows::AccessId;
use super::{Binding, Finding, Footprint, Observed, Snapshot, current_call, lock};
use crate::Result;
use crate::buffer::{Buffer, BufferMut};
use crate::engine::{Awaited, Received, RequestId};
use crate::group::Context;

#[derive(Default)]
pub(super) struct Requests {
    serial: u32,
    /// Those that the program or the library holds, by serial number.
    held: BTreeMap<u32, Entry>,
    /// Those that were detached before their end.
    detached_receives: Vec<(u32, Entry)>,
    /// One of those was too short for its message.
    truncated_detached: bool,
    detached_sends: Vec<(u32, Entry)>,
    /// At this many detached sends the ended ones are cleared out, so that each costs constant time.
    clear_at: usize,
    /// By the engine's id, what matched probes took: serial number, probe, context and length.
    pub claimed: BTreeMap<u32, (u32, Operation, Context, usize)>,
}

struct Entry {
    staged: Staged,
    operation: Operation,
    work: Work,
    is_cancelled: bool,
    /// Its end has been seen, and its work is done.
    is_complete: bool,
}

/// What is left to do at a request's end. It has the program's buffers only if the rank is checked.
pub(super) enum Work {
    Send(Option<Buffer<'static>>),
    Receive(Context, Option<BufferMut<'static>>),
    /// With its send buffers.
    Collective(Vec<Snapshot>),
    Access(AccessId),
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

    pub fn add(
        &mut self,
        serial: u32,
        staged: Staged,
        operation: Operation,
        work: Work,
    ) -> RequestId {
        let entry = Entry {
            staged,
            operation,
            work,
            is_cancelled: false,
            is_complete: false,
        };
        self.held.insert(serial, entry);
        RequestId::observed(serial)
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
    pub fn watch_collective(
        self,
        task: RequestId,
        context: Context,
        sent: Vec<Snapshot>,
    ) -> RequestId {
        let operation = Operation::current(Awaited::Member(None, context));
        self.watch(task.into(), operation, Work::Collective(sent))
    }

    pub(super) fn watch(self, staged: Staged, operation: Operation, work: Work) -> RequestId {
        let mut requests = lock(&self.state.requests);
        let serial = requests.next_serial();
        requests.add(serial, staged, operation, work)
    }

    pub(super) fn is_done(self, serial: u32) -> bool {
        self.has_ended(lock(&self.state.requests).entry(serial))
    }

    fn has_ended(self, entry: &Entry) -> bool {
        let engine = self.engine;
        if engine.is_done(entry.staged.request()) {
            return true;
        }
        let Awaited::Receiver(peer, ..) = entry.operation.what else {
            return false;
        };
        let is_gone = self.checks() && engine.has_finalized(peer);
        if !is_gone || entry.is_cancelled || !self.must_wait() {
            return false;
        }
        // The peer's last answer may not have been read.
        engine.read_all_frames();
        if !engine.is_done(entry.staged.request()) {
            let peer = engine.rank_in_words(peer);
            self.stop(
                format!("rank {peer} has called MPI_Finalize without receiving a message"),
                &[self.name(entry.operation)],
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

    /// How an entry ended, if it has. The first time, this does its work.
    fn look(self, serial: u32, entry: &mut Entry) -> Option<Result<Received>> {
        let outcome = self.engine.outcome(entry.staged.request())?;
        self.complete_entry(serial, entry, outcome.ok());
        Some(outcome.map(|received| self.without_header(received)))
    }

    /// Does the work of an entry that has ended, with `None` if it failed.
    fn complete_entry(self, serial: u32, entry: &mut Entry, received: Option<Received>) {
        if core::mem::replace(&mut entry.is_complete, true) {
            return;
        }
        let (operation, memory) = (entry.operation, entry.staged.memory());
        match (&entry.work, received.filter(|it| !it.cancelled)) {
            (Work::Receive(context, buffer), received) => {
                (buffer.iter()).for_each(|buffer| self.filled(&Footprint::of(buffer)));
                if let Some(received) = received {
                    let staged = buffer.as_ref().zip(memory);
                    self.deliver((serial, operation, *context), staged, received);
                }
            }
            (Work::Send(_), None) => self.trace(|| Event::Withdrawn { serial }),
            (Work::Send(buffer), Some(_)) => {
                if let Some((buffer, message)) = buffer.as_ref().zip(memory) {
                    self.check_unchanged(buffer, after_header(message), operation);
                }
            }
            (Work::Collective(_), None) => {}
            (Work::Collective(sent), Some(_)) => {
                for Snapshot { buffer, copy } in sent {
                    self.check_unchanged(buffer, *copy.bytes(), operation);
                }
            }
            (Work::Access(access), _) => self.complete_access(*access),
        }
    }

    pub(super) fn outcome(self, serial: u32) -> Option<Result<Received>> {
        self.look(serial, lock(&self.state.requests).entry(serial))
    }

    pub(super) fn cancel(self, serial: u32) {
        let mut requests = lock(&self.state.requests);
        let entry = requests.entry(serial);
        entry.is_cancelled = true;
        self.engine.cancel(entry.staged.request());
    }

    pub(super) fn detach(self, serial: u32) {
        let requests = &mut *lock(&self.state.requests);
        let entry = requests.take(serial);
        match entry.work {
            Work::Receive(..) if !entry.is_complete => {
                requests.detached_receives.push((serial, entry))
            }
            Work::Send(_) if !entry.is_complete => {
                requests.detached_sends.push((serial, entry));
                if requests.detached_sends.len() >= requests.clear_at {
                    self.clear_detached_sends(requests);
                }
            }
            _ => entry.staged.detach(self.engine),
        }
    }

    /// Frees the detached sends that have ended. Their buffers are not compared, since the program
    /// may know by other means that it can reuse them.
    fn clear_detached_sends(self, requests: &mut Requests) {
        let sends = &mut requests.detached_sends;
        for (serial, mut entry) in sends.extract_if(.., |(_, entry)| self.has_ended(entry)) {
            if (entry.staged.abandon(self.engine)).is_some_and(|end| end.cancelled) {
                self.trace(|| Event::Withdrawn { serial });
            }
        }
        requests.clear_at = 2 * sends.len();
    }

    /// Delivers the messages of detached receives. It runs before any call returns, since the
    /// program may conclude from that call that they have arrived.
    pub(super) fn deliver_detached(self) {
        let requests = &mut *lock(&self.state.requests);
        let ended = |(serial, entry): &mut (u32, Entry)| {
            let outcome = self.look(*serial, entry);
            requests.truncated_detached |= matches!(outcome, Some(Ok(it)) if it.whole().is_err());
            outcome.is_some()
        };
        for (_, entry) in requests.detached_receives.extract_if(.., ended) {
            entry.staged.detach(self.engine);
        }
    }

    pub(super) fn has_truncated_detached(self) -> bool {
        lock(&self.state.requests).truncated_detached
    }

    pub(super) fn abandon(self, serial: u32) -> Option<Received> {
        let mut entry = lock(&self.state.requests).take(serial);
        let received = entry.staged.abandon(self.engine);
        self.complete_entry(serial, &mut entry, received);
        received.map(|received| self.without_header(received))
    }

    pub(super) fn finish_sends(self, scope: &dyn Fn(Context) -> bool) -> Result<()> {
        let is_ours = |(_, entry): &(u32, Entry)| matches!(entry.operation.what, Awaited::Receiver(.., at) if scope(at));
        self.engine.wait_until(|| {
            let requests = &mut *lock(&self.state.requests);
            self.clear_detached_sends(requests);
            (!requests.detached_sends.iter().any(is_ours)).then_some(())
        })
    }

    pub(super) fn finish_receives(
        self,
        scope: &dyn Fn(Context) -> bool,
        senders: Scopes,
    ) -> Result<()> {
        let is_ours =
            |(_, entry): &&(u32, Entry)| matches!(entry.work, Work::Receive(at, _) if scope(at));
        self.engine.wait_until(|| {
            let requests = lock(&self.state.requests);
            let ours = requests.detached_receives.iter().filter(is_ours);
            for (_, entry) in ours {
                (self.engine).cancel_if_none_can_come(entry.staged.request(), senders);
            }
            drop(requests);
            self.deliver_detached();
            let requests = lock(&self.state.requests);
            (!requests.detached_receives.iter().any(|it| is_ours(&it))).then_some(())
        })
    }

    /// Finishes what was detached, and reports what the program still holds.
    pub(super) fn close_requests(self) -> Result<()> {
        let engine = self.engine;
        engine.wait_until(|| {
            self.deliver_detached();
            let requests = &mut *lock(&self.state.requests);
            self.clear_detached_sends(requests);
            let is_over =
                requests.detached_sends.is_empty() && requests.detached_receives.is_empty();
            (is_over && !engine.has_detached_tasks()).then_some(())
        })?;
        if !self.checks() {
            return Ok(());
        }
        const SHOWN: usize = 8;
        let requests = lock(&self.state.requests);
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
            .map(|entry| self.name(entry.operation))
            .chain([advice.into()]);
        self.report(Finding::Leftovers, finding, &details.collect::<Vec<_>>());
        Ok(())
    }
}
