//! The nonblocking and persistent forms, which borrow their buffers for a [`Scope`].

use core::marker::PhantomData;

use super::methods::{any_groups, one_group, operation};
use super::{Caller, OrInPlace, ReceiveBlocks, Root, SendBlocks, build};
use crate::api::p2p::Ledger;
use crate::collective::{Blocks, Collective, Role, Starts, Tag};
use crate::comm::Communicator;
use crate::engine::{Engine, Request};
use crate::{
    Comm, Error, ErrorClass, InterComm, Operation, ReceiveBuffer, Result, Scope, SendBuffer,
};

/// Starts collectives on a `C`, a [`Comm`] or an [`InterComm`], and does not wait for them.
///
/// ```
/// # use ht_mpi::Sum;
/// # ht_mpi::run_threads(3, |mpi| {
/// let world = mpi.world();
/// let mut total = 0u32;
/// world.scope(|scope| {
///     let sum = world.nonblocking(scope).all_reduce(&1, &mut total, &Sum)?;
///     // Other work goes here.
///     sum.wait()
/// })?;
/// assert_eq!(total, 3);
/// # Ok(()) }).unwrap();
/// ```
///
/// Buffers and operations must outlive the scope:
///
/// ```compile_fail,E0597
/// # fn run(world: &ht_mpi::Comm<'_>) -> ht_mpi::Result<()> {
/// world.scope(|scope| {
///     let mut local = 0u8;
///     world.nonblocking(scope).broadcast(0, &mut local).map(core::mem::forget)
/// })
/// # }
/// ```
pub struct Nonblocking<'s, 'env, C> {
    scope: &'s Scope<'env>,
    engine: &'s Engine,
    comm: &'s Communicator,
    /// Those of a persistent collective.
    starts: Option<&'s Starts>,
    kind: PhantomData<&'s C>,
}

/// A place in a communicator's order of collectives, which can be used again and again.
///
/// The starts of the place that each rank made at the same point match each other, whatever
/// other collectives a rank starts before or after. One start must end before the next.
pub struct Persistent<'c, C> {
    comm: &'c C,
    starts: Starts,
}

/// A collective under way. If it is dropped, its scope waits for it.
pub struct Pending<'s> {
    ledger: &'s Ledger,
    engine: &'s Engine,
    /// With its place in the scope's ledger, until its end has been reported.
    active: Option<(Request, usize)>,
}

impl Pending<'_> {
    /// Waits for its end, or gives it up if [the deadline](crate::Mpi::set_timeout) passes. If its
    /// operation has panicked, the panic goes on from here.
    pub fn wait(mut self) -> Result<()> {
        let _call = self.engine.enter("MPI_Wait");
        self.finish().map_err(|error| error.in_call("MPI_Wait"))
    }

    /// Makes progress, and says whether it has ended.
    pub fn test(&mut self) -> Result<bool> {
        self.engine.progress();
        match &self.active {
            Some((request, _)) if !self.engine.is_done(request) => Ok(false),
            _ => (self.finish().map(|()| true)).map_err(|error| error.in_call("MPI_Test")),
        }
    }

    fn finish(&mut self) -> Result<()> {
        let Some((request, place)) = self.active.take() else {
            return Ok(());
        };
        self.ledger.strike(place);
        self.engine.wait_resuming_panic(request)
    }
}

impl<'s, C> Nonblocking<'s, '_, C> {
    /// # Safety
    /// All that `collective` borrows outlives the scope.
    unsafe fn start(&self, collective: impl Collective) -> Result<Pending<'s>> {
        let (engine, ledger) = (self.engine, &self.scope.ledger);
        if !core::ptr::eq(engine, self.scope.comm.engine()) {
            return Err(Error::new(
                ErrorClass::Comm,
                "the scope belongs to another rank",
            ));
        }
        ledger.reserve()?;
        let tag = (self.starts).map_or_else(|| Tag::next(self.comm), |starts| starts.next(engine));
        // SAFETY: the scope does not end before the requests in its ledger have.
        let request = unsafe { collective.start(engine, self.comm, tag) }?;
        let place = ledger.enter(&request);
        Ok(Pending {
            ledger,
            engine,
            active: Some((request, place)),
        })
    }
}

macro_rules! forms {
    ($Comm:ident, $Root:ty, $is_inter:literal, $role:expr) => {
        impl $Comm<'_> {
            /// Gives the collectives in their nonblocking form, with buffers borrowed for `scope`.
            pub fn nonblocking<'s, 'env>(
                &'s self,
                scope: &'s Scope<'env>,
            ) -> Nonblocking<'s, 'env, Self> {
                let (engine, comm) = (self.engine(), self.raw());
                Nonblocking {
                    scope,
                    engine,
                    comm,
                    starts: None,
                    kind: PhantomData,
                }
            }

            /// Makes a persistent collective. All ranks call it, in order with other collectives.
            pub fn persistent(&self) -> Persistent<'_, Self> {
                Persistent {
                    comm: self,
                    starts: Starts::new(self.raw()),
                }
            }
        }

        impl<'m> Persistent<'_, $Comm<'m>> {
            /// Prepares a start: call one collective on the result, the same on every rank.
            pub fn start<'s, 'env>(
                &'s self,
                scope: &'s Scope<'env>,
            ) -> Nonblocking<'s, 'env, $Comm<'m>> {
                Nonblocking {
                    starts: Some(&self.starts),
                    ..self.comm.nonblocking(scope)
                }
            }
        }

        impl<'s> Caller for Nonblocking<'s, '_, $Comm<'_>> {
            type Root = $Root;
            type Output = Pending<'s>;
            const IS_INTER: bool = $is_inter;

            fn parts(&self) -> (&Engine, &Communicator) {
                (self.engine, self.comm)
            }

            fn role(&self, root: $Root) -> Result<Role> {
                $role(root, self.comm)
            }

            unsafe fn launch(&self, collective: impl Collective) -> Result<Pending<'s>> {
                // SAFETY: the caller's promise.
                unsafe { self.start(collective) }
            }
        }
    };
}

forms!(Comm, usize, false, Role::under);
forms!(InterComm, Root, true, Root::role);

impl<'s, 'env> Nonblocking<'s, 'env, Comm<'_>> {
    any_groups!(usize, Pending<'s>, 'env);
    one_group!(Pending<'s>, 'env);
}

impl<'s, 'env> Nonblocking<'s, 'env, InterComm<'_>> {
    any_groups!(Root, Pending<'s>, 'env);
}
