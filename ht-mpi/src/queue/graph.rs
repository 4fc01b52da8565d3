//! Commands, and which of them wait for which.
//!
//! A command ends only after all that it waits for, even if one of those has failed. So the end of
//! a marker, or of a command of a queue in order, says that all before it have ended.

use core::ops::{Index, IndexMut};

use ht_core::Store;
use ht_core::internal::List;

use super::Profile;
use super::memory::{Place, Transfer};
use crate::{Error, Result};

pub type Id = usize;

pub enum Work {
    /// A marker or barrier, or a user event.
    Nothing,
    /// For this device.
    Submission(usize, List<u8>),
    Transfer(Transfer<'static>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    /// In some [`Fifo`], to be started.
    Ready,
    /// A submission at its device, or a user event that is not set.
    Submitted,
    Ended,
}

pub struct Command {
    /// What its errors call it.
    pub name: &'static str,
    pub work: Work,
    pub stage: Stage,
    /// Once this is set, it does not start.
    pub failure: Option<Error>,
    pub profile: Option<Profile>,
    /// The starts of the buffers that it holds.
    pub buffers: List<Place>,
    /// The slots of the outstanding submissions at its own device that it waits for.
    pub needs: u32,
    /// Its own slot as a bit, once it has one.
    slot: u32,
    /// How many commands it waits for.
    unmet: usize,
    dependents: List<Id>,
    /// The graph until it ends, and each event, queue and scope that has its id.
    holders: usize,
    next: Option<Id>,
}

impl Command {
    /// Where it runs, if it is a submission.
    pub fn device(&self) -> Option<usize> {
        match self.work {
            Work::Submission(device, _) => Some(device),
            _ => None,
        }
    }

    /// Whether it waits for nothing, or only for submissions that its device will finish first.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.unmet == 0 || self.failure.is_none() && self.unmet == self.needs.count_ones() as usize
    }
}

/// Commands, first in and first out. A command is in one of these at most.
#[derive(Clone, Copy)]
pub struct Fifo(Option<(Id, Id)>);

impl Fifo {
    pub const EMPTY: Self = Self(None);

    pub fn first(&self) -> Option<Id> {
        self.0.map(|(first, _)| first)
    }

    #[inline]
    pub fn push(&mut self, commands: &mut [Command], id: Id) {
        commands[id].next = None;
        let first = self.0.map_or(id, |(first, last)| {
            commands[last].next = Some(id);
            first
        });
        self.0 = Some((first, id));
    }

    #[inline]
    pub fn pop(&mut self, commands: &[Command]) -> Option<Id> {
        let (first, last) = self.0?;
        self.0 = commands[first].next.map(|next| (next, last));
        Some(first)
    }
}

pub struct Graph {
    pub commands: List<Command>,
    free: Fifo,
    ready: Fifo,
    /// These come last, since a device can work while the host copies.
    ready_transfers: Fifo,
    /// The memory of a submission that has gone, for the next.
    pub spare_submission: Option<List<u8>>,
}

impl Graph {
    pub fn new(store: Store) -> Self {
        Self {
            commands: List::new(store),
            free: Fifo::EMPTY,
            ready: Fifo::EMPTY,
            ready_transfers: Fifo::EMPTY,
            spare_submission: None,
        }
    }

    /// Adds a command that the caller holds. It does not start until it is
    /// [considered](Self::consider).
    #[inline]
    pub fn add(&mut self, name: &'static str, work: Work) -> Result<Id> {
        if self.free.first().is_none() {
            self.grow()?;
        }
        let id = self.free.pop(&self.commands).expect("a free command");
        let command = &mut self[id];
        (command.name, command.work, command.stage) = (name, work, Stage::Waiting);
        (command.failure, command.profile) = (None, None);
        (command.needs, command.slot, command.holders) = (0, 0, 2);
        Ok(id)
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let (store, id) = (self.commands.store(), self.commands.len());
        self.commands.push(Command {
            name: "",
            work: Work::Nothing,
            stage: Stage::Ended,
            failure: None,
            profile: None,
            buffers: List::new(store),
            needs: 0,
            slot: 0,
            unmet: 0,
            dependents: List::new(store),
            holders: 0,
            next: None,
        })?;
        self.free.push(&mut self.commands, id);
        Ok(())
    }

    #[inline]
    pub fn hold(&mut self, id: Id) -> Id {
        self[id].holders += 1;
        id
    }

    #[inline]
    pub fn release(&mut self, id: Id) {
        self[id].holders -= 1;
        if self[id].holders == 0 {
            self.free.push(&mut self.commands, id);
        }
    }

    /// Gives a command that has not ended its failure, unless it has one.
    #[inline]
    pub fn fail(&mut self, id: Id, failure: Option<Error>) {
        if failure.is_some() && self[id].stage != Stage::Ended && self[id].failure.is_none() {
            self[id].failure = failure;
        }
    }

    /// Makes the newest command wait for `earlier`.
    #[inline]
    pub fn depend(&mut self, id: Id, earlier: Id) {
        if self[earlier].stage == Stage::Ended {
            return self.fail(id, self[earlier].failure);
        }
        if self[earlier].dependents.last() == Some(&id) {
            return;
        }
        match self[earlier].dependents.push(id) {
            Ok(()) => {
                self[id].unmet += 1;
                self[id].needs |= self.slot_for(id, earlier);
            }
            Err(error) => self.fail(id, Some(error.into())),
        }
    }

    /// The slot of `earlier`, if it has one at the device of `id`.
    fn slot_for(&self, id: Id, earlier: Id) -> u32 {
        match self[id].device() == self[earlier].device() {
            true => self[earlier].slot,
            false => 0,
        }
    }

    /// Queues a waiting command to start, if it is ready.
    #[inline]
    pub fn consider(&mut self, id: Id) {
        if self[id].stage == Stage::Waiting && self[id].is_ready() {
            self[id].stage = Stage::Ready;
            self.make_ready(id);
        }
    }

    #[inline]
    pub fn make_ready(&mut self, id: Id) {
        let fifo = match self[id].work {
            Work::Transfer(_) => &mut self.ready_transfers,
            _ => &mut self.ready,
        };
        fifo.push(&mut self.commands, id);
    }

    #[inline]
    pub fn has_ready(&self) -> bool {
        self.ready
            .first()
            .or(self.ready_transfers.first())
            .is_some()
    }

    #[inline]
    pub fn next_ready(&mut self) -> Option<Id> {
        (self.ready.pop(&self.commands)).or_else(|| self.ready_transfers.pop(&self.commands))
    }

    /// Whether a command taken from a FIFO is still ready. If not, it goes back to waiting.
    #[inline]
    pub fn confirm(&mut self, id: Id) -> bool {
        let is_ready = self[id].is_ready();
        if !is_ready {
            self[id].stage = Stage::Waiting;
        }
        is_ready
    }

    /// Notes that a submission has gone to its device.
    pub fn submit(&mut self, id: Id, slot: u32) {
        (self[id].stage, self[id].slot) = (Stage::Submitted, slot);
        let empty = List::new(self.commands.store());
        if let Work::Submission(_, submission) = &mut self[id].work {
            self.spare_submission = Some(core::mem::replace(submission, empty));
        }
        for index in 0..self[id].dependents.len() {
            let later = self[id].dependents[index];
            self[later].needs |= self.slot_for(later, id);
            self.consider(later);
        }
    }

    pub fn end(&mut self, id: Id) {
        self[id].stage = Stage::Ended;
        for index in 0..self[id].dependents.len() {
            let later = self[id].dependents[index];
            self[later].unmet -= 1;
            self[later].needs &= !self.slot_for(later, id);
            self.fail(later, self[id].failure);
            self.consider(later);
        }
        self[id].dependents.truncate(0);
        self[id].work = Work::Nothing;
        self.release(id);
    }
}

impl Index<Id> for Graph {
    type Output = Command;

    fn index(&self, id: Id) -> &Command {
        &self.commands[id]
    }
}

impl IndexMut<Id> for Graph {
    fn index_mut(&mut self, id: Id) -> &mut Command {
        &mut self.commands[id]
    }
}

/// The commands that a queue or a scope has yet to wait for. It holds them.
pub struct WaitSet {
    pub ids: List<Id>,
    /// The first failure among those that it has let go.
    pub failure: Option<Error>,
    /// At this many, those that have ended go, so that each costs constant time.
    prune_at: usize,
}

impl WaitSet {
    pub fn new(store: Store) -> Self {
        Self {
            ids: List::new(store),
            failure: None,
            prune_at: 0,
        }
    }

    /// Prunes it now and then.
    #[inline]
    pub fn tidy(&mut self, graph: &mut Graph) {
        if self.ids.len() >= self.prune_at {
            self.prune(graph);
        }
    }

    /// `ids` must have room.
    #[inline]
    pub fn enter(&mut self, graph: &mut Graph, id: Id) {
        self.ids.push(graph.hold(id)).expect("a reserved place");
    }

    /// Lets go of those that have ended.
    pub fn prune(&mut self, graph: &mut Graph) {
        let mut kept = 0;
        for index in 0..self.ids.len() {
            let id = self.ids[index];
            if graph[id].stage == Stage::Ended {
                if self.failure.is_none() {
                    self.failure = graph[id].failure;
                }
                graph.release(id);
            } else {
                self.ids[kept] = id;
                kept += 1;
            }
        }
        self.ids.truncate(kept);
        self.prune_at = 2 * kept + 2;
    }

    pub fn clear(&mut self, graph: &mut Graph) {
        while let Some(id) = self.ids.pop() {
            graph.release(id);
        }
    }
}
