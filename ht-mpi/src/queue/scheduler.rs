//! Starts the commands that are ready, and ends those that devices have replied to.
//!
//! Devices carry out submissions; the host makes the transfers. No transfer starts while an
//! outstanding submission has one of its buffers, so nothing else touches a kernel's slices even if
//! the program's wait lists are wrong.

use core::time::Duration;

use ht_core::Platform;
use ht_core::internal::List;

use super::graph::{Graph, Id, Stage, WaitSet, Work};
use super::heap::Block;
use super::memory::{Place, Transfer};
use super::remote::Remote;
use super::wire::{self, Head};
use crate::ops::window::Window;
use crate::{Comm, Error, ErrorClass, Result};

/// Its methods take the context's own communicator.
pub struct Scheduler {
    pub graph: Graph,
    /// By rank. The host has none.
    remotes: List<Option<Remote>>,
    /// The devices that have outstanding submissions. It has room for all.
    busy: List<usize>,
    /// `None` once the context has ended.
    window: Option<Window>,
}

pub fn now(comm: &Comm<'_>) -> Duration {
    comm.engine().fabric().platform().now()
}

fn remote(remotes: &mut [Option<Remote>], rank: usize) -> &mut Remote {
    remotes[rank].as_mut().expect("a rank that was checked")
}

fn block(remotes: &mut [Option<Remote>], start: Place) -> &mut Block {
    remote(remotes, start.device).heap.block(start.offset)
}

impl Scheduler {
    /// One that knows no device yet, and can only be [closed](Self::close).
    pub fn new(comm: &Comm<'_>, window: Window) -> Self {
        let store = comm.engine().store();
        Self {
            graph: Graph::new(store),
            remotes: List::new(store),
            busy: List::new(store),
            window: Some(window),
        }
    }

    fn window(&self) -> &Window {
        self.window.as_ref().expect("a context that has not ended")
    }

    pub fn connect_devices(&mut self, comm: &Comm<'_>) -> Result<()> {
        self.busy.reserve(comm.size())?;
        self.remotes.reserve(comm.size())?;
        for rank in 0..comm.size() {
            let (_, size, _) = self.window().memory_of(rank)?;
            let remote = (rank != comm.rank()).then(|| Remote::connect(comm, rank, size));
            self.remotes.push(remote.transpose()?)?;
        }
        Ok(())
    }

    pub fn device(&mut self, rank: usize) -> Result<&mut Remote> {
        (self.remotes.get_mut(rank).and_then(Option::as_mut))
            .ok_or_else(|| Error::argument(ErrorClass::Rank, "device", rank))
    }

    /// Keeps the buffer that starts at `start` until the command ends.
    pub fn attach(&mut self, id: Id, start: Place) {
        match self.graph[id].buffers.push(start) {
            Ok(()) => block(&mut self.remotes, start).holders += 1,
            Err(error) => self.graph.fail(id, Some(error.into())),
        }
    }

    pub fn release_buffer(&mut self, start: Place) {
        (remote(&mut self.remotes, start.device).heap).release(start.offset);
    }

    /// Whether the command is the submission that its device is running.
    pub fn is_running(&mut self, id: Id) -> bool {
        (self.graph[id].device())
            .is_some_and(|rank| remote(&mut self.remotes, rank).outstanding.first() == Some(id))
    }

    /// Takes up a new command, and [polls](Self::poll).
    #[inline]
    pub fn admit(&mut self, comm: &Comm<'_>, id: Id) {
        if self.busy.is_empty() && self.graph[id].is_ready() && !self.graph.has_ready() {
            self.graph[id].stage = Stage::Ready;
            self.start(comm, id);
            // It is too early for a reply.
            if self.graph.has_ready() {
                self.advance(comm);
            }
        } else {
            self.graph.consider(id);
            self.poll(comm);
        }
    }

    /// Does all that needs no waiting for a device.
    pub fn poll(&mut self, comm: &Comm<'_>) {
        if !self.busy.is_empty() {
            comm.engine().progress();
        }
        self.advance(comm);
    }

    fn advance(&mut self, comm: &Comm<'_>) {
        loop {
            // From the end, because taking a device's replies may take it off the list.
            for index in (0..self.busy.len()).rev() {
                self.take_replies(comm, self.busy[index]);
            }
            match self.graph.next_ready() {
                Some(id) => self.start(comm, id),
                None => return,
            }
        }
    }

    /// Fails only if the wait does; the commands then go on.
    fn wait_until(&mut self, comm: &Comm<'_>, done: impl Fn(&Self) -> bool) -> Result<()> {
        let engine = comm.engine();
        while !done(self) {
            if let (&[only], false) = (&self.busy[..], self.graph.has_ready()) {
                remote(&mut self.remotes, only).link.expect(comm);
            }
            self.advance(comm);
            if done(self) {
                break;
            }
            let Some(&first) = self.busy.first() else {
                return Err(Error::new(
                    ErrorClass::Pending,
                    "a command waits for a user event that is not set",
                ));
            };
            let receive_of = |rank: usize| self.remotes[rank].as_ref()?.link.inbox.receive();
            let waited = match receive_of(first) {
                Some(receive) if self.busy.len() == 1 => engine.wait_done(receive),
                _ => engine.wait_near(Some(comm.raw().peer(first)), || {
                    let has_news = |&rank: &usize| {
                        receive_of(rank).is_none_or(|receive| engine.is_done(receive))
                    };
                    self.busy.iter().any(has_news).then_some(())
                }),
            };
            waited.map_err(|error| error.with_peer(first))?;
        }
        Ok(())
    }

    /// Waits, as the call `name`, for a command to end well or not.
    pub fn wait(&mut self, comm: &Comm<'_>, name: &'static str, id: Id) -> Result<()> {
        comm.call(name, || {
            self.wait_until(comm, |this| this.graph[id].stage == Stage::Ended)
        })
    }

    /// Waits for all of `set`, and takes its first failure.
    pub fn wait_all(
        &mut self,
        comm: &Comm<'_>,
        name: &'static str,
        set: &mut WaitSet,
    ) -> Result<Option<Error>> {
        (set.ids.iter()).try_for_each(|&id| self.wait(comm, name, id))?;
        set.prune(&mut self.graph);
        Ok(set.failure.take())
    }

    fn start(&mut self, comm: &Comm<'_>, id: Id) {
        if !self.graph.confirm(id) {
            return;
        }
        let command = &mut self.graph[id];
        if let Some(profile) = &mut command.profile {
            profile.submitted = now(comm);
            (profile.started, profile.ended) = (profile.submitted, profile.submitted);
        }
        match command.work {
            _ if command.failure.is_some() => self.end(id),
            Work::Nothing => self.end(id),
            Work::Submission(rank, _) => self.submit(comm, id, rank),
            Work::Transfer(transfer) => self.start_transfer(comm, id, transfer),
        }
    }

    fn start_transfer(&mut self, comm: &Comm<'_>, id: Id, transfer: Transfer<'_>) {
        for index in 0..self.graph[id].buffers.len() {
            let block = block(&mut self.remotes, self.graph[id].buffers[index]);
            if block.submissions > 0 {
                return block.waiting.push(&mut self.graph.commands, id);
            }
        }
        // The command has not failed, so the scope that lends its memory has not ended.
        let outcome = self.transfer(comm, transfer);
        let command = &mut self.graph[id];
        command.failure = outcome.err().map(|error| error.in_call(command.name));
        if let Some(profile) = &mut command.profile {
            profile.ended = now(comm);
        }
        self.end(id);
    }

    /// Runs `transfer`, unless it would touch the memory of a device that is lost.
    pub fn transfer(&mut self, comm: &Comm<'_>, transfer: Transfer<'_>) -> Result<()> {
        let [first, second] = transfer.devices();
        comm.engine().progress();
        for rank in [first, second] {
            // Taking a busy device's replies could submit a kernel on these buffers.
            if remote(&mut self.remotes, rank).load == 0 {
                self.take_replies(comm, rank);
            }
            remote(&mut self.remotes, rank).lost.map_or(Ok(()), Err)?;
        }
        transfer
            .run(comm.engine(), self.window())
            .inspect_err(|&error| {
                // A device may yet serve the request, at any time.
                self.lose(first, error);
                self.lose(second, error);
            })
    }

    fn submit(&mut self, comm: &Comm<'_>, id: Id, rank: usize) {
        let device = remote(&mut self.remotes, rank);
        if device.load == wire::DEPTH {
            return device.backlog.push(&mut self.graph.commands, id);
        }
        let command = &mut self.graph[id];
        if let (None, Work::Submission(_, submission)) = (device.lost, &mut command.work) {
            wire::set_needs(submission, command.needs);
            if let Err(error) = comm.send_buffered(rank, wire::SUBMISSION, &submission[..]) {
                command.failure = Some(error.in_call(command.name));
                if error.class() == ErrorClass::ProcAborted {
                    self.lose(rank, error);
                }
                return self.retry(id);
            }
        } else {
            command.failure = device.lost.map(|error| error.in_call(command.name));
            return self.retry(id);
        }
        let slot = device.slot;
        device.slot = slot.rotate_left(1);
        device.outstanding.push(&mut self.graph.commands, id);
        device.load += 1;
        if device.load == 1 {
            self.busy.push(rank).expect("room for every device");
        }
        for &start in self.graph[id].buffers.iter() {
            block(&mut self.remotes, start).submissions += 1;
        }
        self.graph.submit(id, slot);
    }

    /// Lets a command that failed to start end after the commands that it waits for.
    fn retry(&mut self, id: Id) {
        self.graph[id].stage = Stage::Waiting;
        self.graph.consider(id);
    }

    /// Takes in a device's replies, and fills the slots that they free.
    fn take_replies(&mut self, comm: &Comm<'_>, rank: usize) {
        loop {
            let device = remote(&mut self.remotes, rank);
            if device.lost.is_some() {
                return;
            }
            let (id, times, failure) = match (device.take_reply(comm), device.outstanding.first()) {
                (Ok(None), _) => return,
                (Ok(Some((times, failure))), Some(id)) => (id, times, failure),
                (Ok(Some(_)), None) => return self.lose(rank, wire::invalid_data()),
                (Err(error), _) => return self.lose(rank, error),
            };
            if let Some(profile) = &mut self.graph[id].profile {
                device.time(profile, times, now(comm));
            }
            self.end_oldest_submission(rank, failure);
            while let device = remote(&mut self.remotes, rank)
                && device.load < wire::DEPTH
                && let Some(id) = device.backlog.pop(&self.graph.commands)
            {
                self.start(comm, id);
            }
            if remote(&mut self.remotes, rank).load == 0 {
                return;
            }
        }
    }

    #[inline]
    fn end_oldest_submission(&mut self, rank: usize, failure: Option<Error>) {
        let device = remote(&mut self.remotes, rank);
        let id = (device.outstanding.pop(&self.graph.commands)).expect("an outstanding submission");
        device.load -= 1;
        if device.load == 0
            && let Some(index) = self.busy.iter().position(|&busy| busy == rank)
        {
            self.busy.swap_remove(index);
        }
        for index in 0..self.graph[id].buffers.len() {
            let block = block(&mut self.remotes, self.graph[id].buffers[index]);
            block.submissions -= 1;
            while block.submissions == 0
                && let Some(transfer) = block.waiting.pop(&self.graph.commands)
            {
                self.graph.make_ready(transfer);
            }
        }
        let name = self.graph[id].name;
        let failure = failure.map(|error| error.in_call(name).with_peer(rank));
        self.graph.fail(id, failure);
        self.end(id);
    }

    /// Fails a device's submissions, and every later command that needs it.
    #[cold]
    fn lose(&mut self, rank: usize, error: Error) {
        let device = remote(&mut self.remotes, rank);
        let error = *device.lost.get_or_insert(error.with_peer(rank));
        while let Some(id) = device.backlog.pop(&self.graph.commands) {
            self.graph.make_ready(id);
        }
        for _ in 0..device.load {
            self.end_oldest_submission(rank, Some(error));
        }
    }

    pub fn end(&mut self, id: Id) {
        while let Some(start) = self.graph[id].buffers.pop() {
            self.release_buffer(start);
        }
        self.graph.end(id);
    }

    /// Waits for the submissions under way and those that they release, and stops the devices.
    pub fn close(&mut self, comm: &Comm<'_>) -> Result<()> {
        if self.window.is_none() {
            return Ok(());
        }
        let engine = comm.engine();
        self.advance(comm);
        let mut outcome = self.wait_until(comm, |this| this.busy.is_empty());
        engine.progress();
        for rank in 0..self.remotes.len() {
            if self.remotes[rank].is_some() {
                self.take_replies(comm, rank);
                outcome = outcome.and(remote(&mut self.remotes, rank).lost.map_or(Ok(()), Err));
            }
        }
        self.stop_devices(comm, outcome)
    }

    /// Makes the devices return from `serve`. If `outcome` is an error they fail too, and it does
    /// not wait for them.
    pub fn stop_devices(&mut self, comm: &Comm<'_>, mut outcome: Result<()>) -> Result<()> {
        let Some(window) = self.window.take() else {
            return outcome;
        };
        let engine = comm.engine();
        let head = Head {
            kind: outcome.map_or(wire::ABORT, |()| wire::STOP),
            ..Head::default()
        };
        let mut submission = List::new(engine.store());
        wire::draft(&mut submission, head, core::iter::empty())?;
        for rank in (0..comm.size()).filter(|&rank| rank != comm.rank()) {
            let link = (self.remotes.get_mut(rank).and_then(Option::take)).map(|gone| gone.link);
            if link.as_ref().is_none_or(|link| !link.is_reset(engine)) {
                outcome = outcome.and(comm.send_buffered(rank, wire::SUBMISSION, &submission[..]));
            }
            if let Some(link) = link {
                link.inbox.close(engine);
            }
        }
        outcome.inspect_err(|_| window.abandon(engine))?;
        crate::ops::window::unlock_all(engine, &window)?;
        window.free(engine)
    }
}
