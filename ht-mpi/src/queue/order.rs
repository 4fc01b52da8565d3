//! Queues, and the order that they give their commands.

use core::cell::{Cell, RefCell};
use core::fmt;

use super::graph::{Graph, Id, WaitSet, Work};
use super::memory::Place;
use super::scheduler::now;
use super::{Context, Event, Profile, Scope};
use crate::{ErrorClass, Result};

/// How a queue treats its commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// A command waits only for its wait list and the last barrier.
    pub out_of_order: bool,
    /// Events have a [`Profile`].
    pub profiled: bool,
}

impl Properties {
    /// Each command waits for the one before it. This is the default.
    pub const IN_ORDER: Self = Self {
        out_of_order: false,
        profiled: false,
    };
    /// Commands run as soon as they can.
    pub const OUT_OF_ORDER: Self = Self {
        out_of_order: true,
        profiled: false,
    };

    /// The same, with profiling.
    #[must_use]
    pub const fn with_profiling(mut self) -> Self {
        self.profiled = true;
        self
    }
}

/// Commands for one device. They go on if it is dropped.
///
/// Each command takes a wait list, `after`, of events from any queue of the context. It does not
/// run if one of them fails, and fails with the same error. So does a command that comes after a
/// failure in a queue that is in order, until [`finish`](Self::finish) has reported the failure.
///
/// A call that is refused for its arguments adds nothing to the queue.
pub struct Queue<'c> {
    context: &'c Context<'c>,
    device: usize,
    properties: Properties,
    /// What every new command waits for: the last command if in order, or else the last barrier.
    predecessor: Cell<Option<Id>>,
    /// The commands since the last finish, except those that a marker among them waits for.
    unfinished: RefCell<WaitSet>,
}

/// A command that has been checked.
pub struct Entry<'a> {
    pub name: &'static str,
    pub work: Work,
    pub role: Role,
    /// The starts of its buffers.
    pub buffers: &'a mut dyn Iterator<Item = Place>,
    /// What borrows its memory.
    pub scope: Option<&'a RefCell<WaitSet>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Marker,
    Barrier,
}

impl Context<'_> {
    /// Makes a queue for `device` that runs its commands in order.
    #[doc(alias = "clCreateCommandQueue")]
    pub fn queue(&self, device: usize) -> Result<Queue<'_>> {
        self.queue_with(device, Properties::IN_ORDER)
    }

    /// Makes a queue for `device` with these properties.
    pub fn queue_with(&self, device: usize, properties: Properties) -> Result<Queue<'_>> {
        (self.scheduler().device(device)).map_err(|error| error.in_call("Context::queue"))?;
        Ok(Queue {
            context: self,
            device,
            properties,
            predecessor: Cell::new(None),
            unfinished: RefCell::new(WaitSet::new(self.comm.engine().store())),
        })
    }
}

impl<'c> Queue<'c> {
    /// The context that made it.
    pub fn context(&self) -> &'c Context<'c> {
        self.context
    }

    /// The rank of its device.
    pub fn device(&self) -> usize {
        self.device
    }

    /// How it treats its commands.
    pub fn properties(&self) -> Properties {
        self.properties
    }

    /// A command that only waits: for `after`, or if that is empty for all earlier commands of the
    /// queue.
    #[doc(alias = "clEnqueueMarkerWithWaitList")]
    pub fn marker(&self, after: &[&Event<'_>]) -> Result<Event<'c>> {
        self.mark("Queue::marker", Role::Marker, after)
    }

    /// A [`marker`](Self::marker) that all later commands of the queue wait for.
    #[doc(alias = "clEnqueueBarrierWithWaitList")]
    pub fn barrier(&self, after: &[&Event<'_>]) -> Result<Event<'c>> {
        self.mark("Queue::barrier", Role::Barrier, after)
    }

    fn mark(&self, name: &'static str, role: Role, after: &[&Event<'_>]) -> Result<Event<'c>> {
        let entry = Entry {
            name,
            work: Work::Nothing,
            role,
            buffers: &mut core::iter::empty(),
            scope: None,
        };
        (self.enqueue(entry, after)).map_err(|error| error.in_call(name))
    }

    /// Starts every command of the context that is ready, and waits for none.
    #[doc(alias = "clFlush")]
    pub fn flush(&self) {
        self.context.scheduler().poll(&self.context.comm);
    }

    /// Waits for all of the queue's commands. If any has failed since the last finish, it gives one
    /// of their errors, and the queue is then as good as new.
    #[doc(alias = "clFinish")]
    pub fn finish(&self) -> Result<()> {
        let (mut scheduler, comm) = (self.context.scheduler(), &self.context.comm);
        let failure =
            scheduler.wait_all(comm, "Queue::finish", &mut self.unfinished.borrow_mut())?;
        self.set_predecessor(&mut scheduler.graph, None);
        failure.map_or(Ok(()), Err)
    }

    fn set_predecessor(&self, graph: &mut Graph, predecessor: Option<Id>) {
        if let Some(old) = self
            .predecessor
            .replace(predecessor.map(|id| graph.hold(id)))
        {
            graph.release(old);
        }
    }

    pub(super) fn check_scope<'s>(&self, scope: &'s Scope<'_>) -> Result<&'s RefCell<WaitSet>> {
        (self.context.check_owns(scope.context, ErrorClass::Arg)).map(|()| &scope.transfers)
    }

    pub(super) fn enqueue(&self, entry: Entry<'_>, after: &[&Event<'_>]) -> Result<Event<'c>> {
        let (context, comm) = (self.context, &self.context.comm);
        (after.iter())
            .try_for_each(|event| context.check_owns(event.context, ErrorClass::Request))?;
        let (mut scheduler, mut unfinished) = (context.scheduler(), self.unfinished.borrow_mut());
        let mut borrowers = entry.scope.map(RefCell::borrow_mut);
        unfinished.ids.reserve(1)?;
        if let Some(borrowers) = &mut borrowers {
            borrowers.ids.reserve(1)?;
        }

        // From here on a lack of storage is the command's failure, and not the call's.
        let id = scheduler.graph.add(entry.name, entry.work)?;
        for start in entry.buffers {
            scheduler.attach(id, start);
        }
        let graph = &mut scheduler.graph;
        if self.properties.profiled {
            graph[id].profile = Some(Profile {
                queued: now(comm),
                ..Profile::default()
            });
        }
        for earlier in
            (self.predecessor.get().into_iter()).chain(after.iter().map(|event| event.id))
        {
            graph.depend(id, earlier);
        }
        if entry.role != Role::Plain && after.is_empty() {
            graph.fail(id, unfinished.failure);
            (unfinished.ids.iter()).for_each(|&earlier| graph.depend(id, earlier));
            unfinished.clear(graph);
        }
        if entry.role == Role::Barrier || !self.properties.out_of_order {
            self.set_predecessor(graph, Some(id));
        }
        unfinished.enter(graph, id);
        if let Some(borrowers) = &mut borrowers {
            borrowers.enter(graph, id);
        }
        scheduler.admit(comm, id);
        // After the start, so that it costs a lone command no time.
        unfinished.tidy(&mut scheduler.graph);
        if let Some(borrowers) = &mut borrowers {
            borrowers.tidy(&mut scheduler.graph);
        }
        Ok(Event { context, id })
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        let graph = &mut self.context.scheduler().graph;
        self.set_predecessor(graph, None);
        self.unfinished.get_mut().clear(graph);
    }
}

impl fmt::Debug for Queue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Queue"))
            .field("device", &self.device)
            .field("properties", &self.properties)
            .finish_non_exhaustive()
    }
}
