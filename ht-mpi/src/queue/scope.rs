//! Scopes, in which transfers may borrow the host's memory.

use core::cell::{Cell, RefCell};
use core::fmt;
use core::marker::PhantomData;

use super::Context;
use super::graph::WaitSet;
use crate::{Error, ErrorClass, Result};

/// Lets transfers borrow the host's memory for `'env`; see [`Context::scope`].
pub struct Scope<'env> {
    pub(super) context: &'env Context<'env>,
    /// Its own record of its transfers, which forgetting an event cannot erase.
    pub(super) transfers: RefCell<WaitSet>,
    /// Invariant, so that `'env` cannot shrink to fit memory inside the closure.
    env: PhantomData<Cell<&'env ()>>,
}

impl Context<'_> {
    /// Runs `body`, which may [start writes](super::Queue::start_write) and
    /// [reads](super::Queue::start_read), then waits for those and gives their first failure.
    /// If `body` or the wait fails, or panics, those that have not run are given up.
    ///
    /// ```
    /// # use ht_mpi::queue::{Access, Context, serve};
    /// # ht_mpi::run_threads(2, |mpi| {
    /// # if mpi.world().rank() == 1 { return serve(&mpi.world(), 64, &[]) }
    /// # let context = Context::new(&mpi.world())?;
    /// let (queue, buffer) = (context.queue(1)?, context.buffer(1, Access::ReadWrite, 3)?);
    /// let mut seen = [9u8; 3];
    /// context.scope(|scope| {
    ///     queue.start_write(scope, &buffer, 1, &[5, 6], &[])?;
    ///     queue.start_read(scope, &buffer, 0, &mut seen, &[])
    /// })?;
    /// assert_eq!(seen, [0, 5, 6]);
    /// # Ok(()) }).unwrap();
    /// ```
    ///
    /// The memory must outlive the scope:
    ///
    /// ```compile_fail,E0597
    /// # use ht_mpi::queue::{Buffer, Queue};
    /// # fn run(queue: &Queue<'_>, buffer: &Buffer<'_, u8>) -> ht_mpi::Result<()> {
    /// queue.context().scope(|scope| {
    ///     let mut local = [0; 4];
    ///     queue.start_read(scope, buffer, 0, &mut local, &[]).map(core::mem::forget)
    /// })
    /// # }
    /// ```
    pub fn scope<'env, T>(&'env self, body: impl FnOnce(&Scope<'env>) -> Result<T>) -> Result<T> {
        self.scope_of("Context::scope", body)
    }

    pub(super) fn scope_of<'env, T>(
        &'env self,
        call: &'static str,
        body: impl FnOnce(&Scope<'env>) -> Result<T>,
    ) -> Result<T> {
        let scope = Scope {
            context: self,
            transfers: RefCell::new(WaitSet::new(self.comm.engine().store())),
            env: PhantomData,
        };
        let value = body(&scope)?;
        let failure =
            (self.scheduler()).wait_all(&self.comm, call, &mut scope.transfers.borrow_mut())?;
        failure.map_or(Ok(value), Err)
    }
}

impl Drop for Scope<'_> {
    /// A transfer runs within one call of the context, and not at all once it has a failure.
    fn drop(&mut self) {
        let (graph, transfers) = (
            &mut self.context.scheduler().graph,
            self.transfers.get_mut(),
        );
        let given_up = Error::new(
            ErrorClass::Request,
            "a transfer was given up with its scope",
        );
        for &id in transfers.ids.iter() {
            graph.fail(id, Some(given_up.in_call(graph[id].name)));
        }
        transfers.clear(graph);
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
