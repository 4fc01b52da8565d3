//! One type of request for every operation, for bindings whose handles have one type
//! (MPI 5.0, section 3.7).

pub mod completion;
pub mod generalized;
mod status;

use core::any::Any;
use core::mem::ManuallyDrop;

use completion::Progress;
use ht_core::internal::{Boxed, unsize};
pub use status::{Origin, Status};

use crate::engine::{Engine, Received, RequestCell, RequestId};
use crate::{Error, ErrorClass, Result};

const NOT_PERSISTENT: Error = Error::new(ErrorClass::Request, "the request is not persistent");

/// What a request does besides one operation of the engine.
pub trait Plan: Any {
    /// Whether the request outlasts its end, to be started again.
    fn is_persistent(&self) -> bool {
        false
    }

    /// Starts a persistent request.
    fn start(&self, _: &Engine) -> Result<RequestId> {
        Err(NOT_PERSISTENT)
    }

    /// Whether its own part has ended.
    fn has_ended(&self, _: &Engine) -> bool {
        true
    }

    /// Amends the status of a request that has ended. It may be asked several times.
    fn query(&self, _: &Engine, _: &mut Status) -> Result<()> {
        Ok(())
    }

    /// Cancelling is allowed to fail, so the default does nothing.
    fn cancel(&self) -> Result<()> {
        Ok(())
    }

    /// Lets go of its part, once for each start, whether or not that has ended.
    fn release(&self, _: &Engine) -> Result<()> {
        Ok(())
    }
}

/// Something of a binding's that an operation uses. It is dropped with the request, or never if
/// the operation goes on after that.
pub trait Watcher {
    /// A persistent request is about to start.
    fn starting(&self) {}
    /// The program is about to learn that the request has ended, perhaps not for the first time.
    fn complete(&self) {}
}

/// The newest watcher of a request, and the others.
struct Watchers<W>(Option<W>, Option<Boxed<dyn Watcher>>);

impl<W: Watcher> Watcher for Watchers<W> {
    fn starting(&self) {
        self.0.iter().for_each(W::starting);
        self.1.iter().for_each(|older| older.starting());
    }

    fn complete(&self) {
        self.0.iter().for_each(W::complete);
        self.1.iter().for_each(|older| older.complete());
    }
}

/// How a request ended. A message that was truncated has a status as well as an error.
pub type Ending = (Status, Result<()>);

/// A nonblocking or persistent operation. It must be [waited for](Self::wait) until it is spent,
/// or [freed](Self::free).
pub struct Request {
    /// Empty while it is inactive.
    operation: RequestCell,
    /// Its plan does nothing but start it again.
    only_restarts: bool,
    origin: ManuallyDrop<Origin>,
    plan: ManuallyDrop<Option<Boxed<dyn Plan>>>,
    watcher: ManuallyDrop<Option<Boxed<dyn Watcher>>>,
}

// By hand, since most requests have nothing to drop and the derived code would not be inlined.
impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn drop_parts(request: &mut Request) {
            (*request.origin, *request.plan, *request.watcher) = (Origin::NONE, None, None);
        }
        if self.plan.is_some() || self.watcher.is_some() || matches!(*self.origin, Origin::In(_)) {
            drop_parts(self);
        }
    }
}

impl Request {
    /// For an operation that has been started.
    #[inline(always)]
    pub const fn new(operation: RequestId, origin: Origin) -> Self {
        Self {
            operation: RequestCell::new(Some(operation)),
            only_restarts: false,
            origin: ManuallyDrop::new(origin),
            plan: ManuallyDrop::new(None),
            watcher: ManuallyDrop::new(None),
        }
    }

    fn inactive(engine: &Engine, origin: Origin, plan: impl Plan) -> Result<Self> {
        Ok(Self {
            operation: RequestCell::new(None),
            only_restarts: false,
            origin: ManuallyDrop::new(origin),
            plan: ManuallyDrop::new(Some(unsize!(Boxed::new(engine.store(), plan)?, dyn Plan))),
            watcher: ManuallyDrop::new(None),
        })
    }

    /// One that ends when both `plan` and the operation of `start` have. It calls `start` last,
    /// so that a failure leaves nothing under way.
    pub fn planned(
        engine: &Engine,
        origin: Origin,
        plan: impl Plan,
        start: impl FnOnce() -> Result<RequestId>,
    ) -> Result<Self> {
        let request = Self::inactive(engine, origin, plan)?;
        request.operation.set(engine, Some(start()?));
        Ok(request)
    }

    /// One that is all `plan`.
    pub fn of_plan(engine: &Engine, plan: impl Plan) -> Result<Self> {
        match plan.is_persistent() {
            true => Self::inactive(engine, Origin::NONE, plan),
            false => Self::planned(engine, Origin::NONE, plan, || Ok(RequestId::ENDED)),
        }
    }

    /// An inactive one that calls `start` at each [`start`](Self::start).
    pub fn persistent(
        engine: &Engine,
        origin: Origin,
        start: impl Fn(&Engine) -> Result<RequestId> + 'static,
    ) -> Result<Self> {
        let mut request = Self::inactive(engine, origin, Restart(start))?;
        request.only_restarts = true;
        Ok(request)
    }

    /// Adds a watcher. If there is no room, the request is abandoned before the watcher is dropped.
    pub fn watched(mut self, engine: &Engine, watcher: impl Watcher + 'static) -> Result<Self> {
        let Ok(mut place) = Boxed::new(engine.store(), Watchers(None, None)) else {
            self.abandon(engine);
            return Err(ht_core::Error::Full(ht_core::Capacity::Storage).into());
        };
        *place = Watchers(Some(watcher), self.watcher.take());
        *self.watcher = Some(unsize!(place, dyn Watcher));
        Ok(self)
    }

    /// Its plan, if that is a `P`.
    pub fn plan<P: Plan>(&self) -> Option<&P> {
        (self.plan.as_deref()? as &dyn Any).downcast_ref()
    }

    /// Whether it can be started again.
    #[inline(always)]
    pub fn is_persistent(&self) -> bool {
        self.only_restarts || self.plan.as_deref().is_some_and(Plan::is_persistent)
    }

    /// `MPI_Start`.
    pub fn start(&self, engine: &Engine) -> Result<()> {
        let plan = self.plan.as_deref().filter(|_| self.is_persistent());
        let plan = plan.ok_or(NOT_PERSISTENT)?;
        if self.operation.get(engine).is_some() {
            let cause = "the request is active already";
            return Err(Error::new(ErrorClass::Request, cause));
        }
        self.watcher.iter().for_each(|watcher| watcher.starting());
        self.operation.set(engine, Some(plan.start(engine)?));
        Ok(())
    }

    /// How far it has come. It makes no progress.
    pub fn progress(&self, engine: &Engine) -> Progress {
        match Progress::of(engine, self.operation.get(engine).as_ref()) {
            Progress::Complete if !self.has_plan_ended(engine) => Progress::Pending,
            progress => progress,
        }
    }

    /// `MPI_Request_get_status` of one that is not pending. `None` if it is inactive.
    pub fn peek(&self, engine: &Engine) -> Option<Ending> {
        let outcome = engine.outcome(&self.operation.get(engine)?)?;
        Some(self.amend(engine, self.ending(outcome)))
    }

    /// `MPI_Wait`, which leaves it inactive unless the wait itself fails. It gives `then` the ending,
    /// unless the request was inactive, and whether the request is now spent.
    #[inline(always)]
    pub fn wait<R>(&self, engine: &Engine, then: impl FnOnce(Option<Ending>, bool) -> R) -> R {
        if self.plan.is_none()
            && self.watcher.is_none()
            && let Some(received) = self.operation.try_finish(engine)
        {
            return then(Some((self.origin.status(&received), Ok(()))), true);
        }
        let (ending, has_ended) = self.wait_for_end(engine).unzip();
        then(ending, has_ended == Some(true) && !self.is_persistent())
    }

    #[inline(never)]
    fn wait_for_end(&self, engine: &Engine) -> Option<(Ending, bool)> {
        let operation = self.operation.get(engine)?;
        let is_plain = (self.plan.is_none() || self.only_restarts) && self.watcher.is_none();
        let has_plan_ended = || self.has_plan_ended(engine).then_some(());
        if !is_plain && let Err(error) = engine.wait_until(has_plan_ended) {
            return Some((self.ending(Err(error)), false));
        }
        let mut has_ended = false;
        let ending = self.ending(completion::wait(engine, operation, || {
            self.operation.set(engine, None);
            has_ended = true;
        }));
        if is_plain || !has_ended {
            return Some((ending, has_ended));
        }
        let (status, result) = self.amend(engine, ending);
        Some(((status, result.and(self.release_plan(engine))), true))
    }

    #[inline(always)]
    fn ending(&self, outcome: Result<Received>) -> Ending {
        match outcome {
            Ok(received) => (self.origin.status(&received), received.whole().map(drop)),
            Err(error) => (Status::EMPTY, Err(error)),
        }
    }

    fn amend(&self, engine: &Engine, (mut status, result): Ending) -> Ending {
        self.watcher.iter().for_each(|watcher| watcher.complete());
        let queried = self.plan.as_ref().map(|it| it.query(engine, &mut status));
        (status, result.and(queried.unwrap_or(Ok(()))))
    }

    fn has_plan_ended(&self, engine: &Engine) -> bool {
        self.plan.iter().all(|plan| plan.has_ended(engine))
    }

    fn release_plan(&self, engine: &Engine) -> Result<()> {
        (self.plan.as_ref()).map_or(Ok(()), |plan| plan.release(engine))
    }

    /// `MPI_Cancel`. Another thread may be waiting for it.
    pub fn cancel(&self, engine: &Engine) -> Result<()> {
        self.operation.cancel(engine);
        self.plan.as_deref().map_or(Ok(()), Plan::cancel)
    }

    /// `MPI_Request_free`: what is under way goes on. Fails if it has received a message that was
    /// too long, of which the program could not hear otherwise.
    pub fn free(mut self, engine: &Engine) -> Result<()> {
        let Some(operation) = self.operation.get(engine) else {
            return Ok(());
        };
        if !engine.is_done(&operation) {
            let _used_by_the_operation = ManuallyDrop::new(self.watcher.take());
        }
        // An observer would take the look for the end of a send, and compare its buffer.
        let outcome = (!engine.is_observed()).then(|| engine.outcome(&operation));
        engine.detach(operation);
        self.release_plan(engine)?;
        match outcome.flatten() {
            Some(Ok(received)) => received.whole().map(drop),
            Some(Err(error)) if error.class() == ErrorClass::Truncate => Err(error),
            _ => Ok(()),
        }
    }

    /// Gives up one that the program will never know of, so that it leaves the program's memory.
    #[cold]
    pub fn abandon(self, engine: &Engine) {
        if let Some(operation) = self.operation.get(engine) {
            engine.abandon(operation);
            _ = self.release_plan(engine);
        }
    }
}

struct Restart<F>(F);

impl<F: Fn(&Engine) -> Result<RequestId> + 'static> Plan for Restart<F> {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, engine: &Engine) -> Result<RequestId> {
        (self.0)(engine)
    }
}

/// The plan of a request whose status is known from its start.
impl Plan for Status {
    fn query(&self, _: &Engine, status: &mut Status) -> Result<()> {
        *status = *self;
        Ok(())
    }
}
