//! Scopes, in which requests may borrow their buffers.

use core::cell::{Cell, RefCell};
use core::marker::PhantomData;

use ht_core::internal::List;

use crate::engine::{Engine, RequestId};
use crate::{Comm, Result};

/// Starts requests that borrow their buffers for `'env`; see [`Comm::scope`].
pub struct Scope<'env> {
    pub(crate) comm: &'env Comm<'env>,
    pub(crate) ledger: Ledger,
    /// Invariant, so that `'env` cannot shrink to fit a buffer inside the closure.
    env: PhantomData<Cell<&'env ()>>,
}

/// The scope's own record of its active requests, which forgetting one cannot erase.
pub(crate) struct Ledger {
    entries: RefCell<List<Entry>>,
    free: Cell<usize>,
}

enum Entry {
    Active(RequestId),
    Free { next: usize },
}

/// A host spares itself the first doublings.
const FIRST_ROOM: usize = if cfg!(feature = "std") { 32 } else { 1 };
const NOWHERE: usize = usize::MAX;

impl Ledger {
    /// Makes sure that the next [`enter`](Self::enter) has a place.
    #[inline]
    pub fn reserve(&self) -> Result<()> {
        if self.free.get() == NOWHERE {
            let mut entries = self.entries.borrow_mut();
            let more = if entries.is_empty() { FIRST_ROOM } else { 1 };
            entries.reserve(more)?;
            entries.push(Entry::Free { next: NOWHERE })?;
            self.free.set(entries.len() - 1);
        }
        Ok(())
    }

    #[inline]
    pub fn enter(&self, request: &RequestId) -> usize {
        let place = self.free.get();
        let entry = Entry::Active(request.alias());
        let earlier = core::mem::replace(&mut self.entries.borrow_mut()[place], entry);
        if let Entry::Free { next } = earlier {
            self.free.set(next);
        }
        place
    }

    #[inline]
    pub fn strike(&self, place: usize) {
        self.entries.borrow_mut()[place] = Entry::Free {
            next: self.free.replace(place),
        };
    }

    fn take(&self) -> Option<RequestId> {
        loop {
            if let Entry::Active(request) = self.entries.borrow_mut().pop()? {
                return Some(request);
            }
        }
    }
}

/// Gives up what is left when a scope ends by an error or a panic.
struct Closer<'s>(&'s Engine, &'s Ledger);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        while let Some(request) = self.1.take() {
            self.0.abandon(request);
        }
    }
}

impl Comm<'_> {
    /// Runs `body`, whose requests may borrow their buffers, and then waits for those that are
    /// still active. If `body` fails or panics they are given up instead.
    ///
    /// ```
    /// # ht_mpi::run_threads(2, |mpi| {
    /// let world = mpi.world();
    /// let (other, mine, mut theirs) = (1 - world.rank(), [world.rank() as u32; 4], [9u32; 4]);
    /// world.scope(|scope| {
    ///     let mut receive = scope.start_receive(other, 0, &mut theirs)?;
    ///     let _ = scope.start_send(other, 0, &mine)?;
    ///     receive.wait()
    /// })?;
    /// assert_eq!(theirs, [other as u32; 4]);
    /// # Ok(()) }).unwrap();
    /// ```
    ///
    /// A buffer must outlive the scope:
    ///
    /// ```compile_fail,E0597
    /// # fn run(world: &ht_mpi::Comm<'_>) -> ht_mpi::Result<()> {
    /// world.scope(|scope| {
    ///     let mut local = [0u8; 4];
    ///     scope.start_receive(0, 0, &mut local).map(core::mem::forget)
    /// })
    /// # }
    /// ```
    pub fn scope<'env, T>(&'env self, body: impl FnOnce(&Scope<'env>) -> Result<T>) -> Result<T> {
        let ledger = Ledger {
            entries: RefCell::new(List::new(self.engine().store())),
            free: Cell::new(NOWHERE),
        };
        let scope = Scope {
            comm: self,
            ledger,
            env: PhantomData,
        };
        let closer = Closer(self.engine(), &scope.ledger);
        let value = body(&scope)?;
        self.call("MPI_Waitall", || {
            while let Some(request) = closer.1.take() {
                self.engine().wait_resuming_panic(request)?;
            }
            Ok(value)
        })
    }
}
