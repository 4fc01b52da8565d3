//! Requests (MPI 5.0, section 3.7).
//!
//! Most are one operation of the engine. The rest are an [`Operation`].

pub mod completion;
pub mod generalized;
pub mod partitioned;
pub mod persistent;
pub mod watched;

use core::any::Any;
use core::ptr::NonNull;

use ht_core::internal::Boxed;
use ht_mpi::internal::raw::{self, Received};

use crate::prelude::*;
use crate::runtime::{engine, is_threaded};

pub use persistent::hand_out_persistent;

pub struct Request {
    /// The object whose error handler hears if it fails.
    owner: Held,
    body: Body,
}

enum Body {
    Plain(raw::Request, Origin),
    Special(Boxed<dyn Operation>),
}

// SAFETY: the engine locks for plain ones, and each operation for itself.
unsafe impl Sync for Request {}

/// The one handle of all requests that ended as they began and have nothing to report.
pub const ENDED: MPI_Request = MPI_Request(MPI_REQUEST_NULL.0 + 1);

handle!(MPI_Request => Request, Kind::Request, MPI_REQUEST_NULL, ErrorClass::Request, |handle| {
    static REQUEST: Request = Request {
        owner: Held::SELF,
        body: Body::Plain(raw::Request::ENDED, Origin::NONE),
    };
    (handle == ENDED).then_some(&REQUEST)
});

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// Null, or persistent and not started.
    Inactive,
    Pending,
    Complete,
}

impl Progress {
    pub fn complete_if(done: bool) -> Self {
        if done { Self::Complete } else { Self::Pending }
    }
}

/// How an operation ended.
pub type Ending = (MPI_Status, Result<()>);

/// A request that is more than one operation of the engine.
pub trait Operation: Any {
    fn progress(&self) -> Progress;

    /// How it ended, once it is complete.
    fn ending(&self) -> Ending {
        (MPI_Status::EMPTY, Ok(()))
    }

    /// Lets go of what was started, complete or not.
    fn release(&self) -> Result<()> {
        Ok(())
    }

    fn is_persistent(&self) -> bool {
        false
    }

    /// Starts a persistent one that is inactive.
    fn start(&self) -> Result<()> {
        Ok(())
    }

    /// Cancelling is allowed to fail, so the default does nothing.
    fn cancel(&self) -> Result<()> {
        Ok(())
    }
}

/// How to tell a message's source within its communicator.
pub enum Origin {
    Known(i32),
    World,
    In(Communicator),
}

impl Origin {
    /// For an operation that receives nothing.
    pub const NONE: Self = Self::Known(MPI_ANY_SOURCE);

    #[inline(always)]
    pub fn new(source: i32, handle: MPI_Comm, comm: &Communicator) -> Self {
        match source {
            MPI_ANY_SOURCE if handle == MPI_COMM_WORLD => Self::World,
            MPI_ANY_SOURCE => Self::In(comm.clone()),
            _ => Self::Known(source),
        }
    }

    #[inline(always)]
    pub fn status(&self, received: &Received) -> MPI_Status {
        let source = match (self, received.peer) {
            (Self::Known(source), _) => *source,
            (_, None) => MPI_ANY_SOURCE,
            (Self::World, Some(peer)) => peer.world_rank() as i32,
            (Self::In(comm), Some(peer)) => comm
                .peers()
                .rank_of_peer(peer)
                .map_or(MPI_UNDEFINED, |rank| rank as i32),
        };
        let tag = received.peer.map_or(MPI_ANY_TAG, |_| received.tag as i32);
        MPI_Status::new(source, tag, received.length as u64).with_cancelled(received.cancelled)
    }

    /// A truncated message has a status as well as an error.
    #[inline(always)]
    pub fn ending(&self, outcome: Result<Received>) -> Ending {
        match outcome {
            Ok(received) => (self.status(&received), received.whole().map(drop)),
            Err(error) => (MPI_Status::EMPTY, Err(error)),
        }
    }

    /// The ending of `request`, which is done and is kept.
    pub fn peek(&self, request: &raw::Request) -> Ending {
        self.ending(engine().outcome(request).unwrap_or(Ok(Received::NOTHING)))
    }
}

struct Outcome {
    status: MPI_Status,
    result: Result<()>,
    owner: Held,
}

impl Outcome {
    /// Of a null or inactive request, which alone has no owner.
    const EMPTY: Self = Self::new(Held::NONE, (MPI_Status::EMPTY, Ok(())));

    #[inline(always)]
    const fn new(owner: Held, (status, result): Ending) -> Self {
        Self {
            status,
            result,
            owner,
        }
    }

    #[inline(always)]
    fn write_status(&self, place: StatusOut) {
        match place {
            // The standard's empty status includes its error field.
            Some(place) if self.owner.number() == Held::NONE.number() => place.set(self.status),
            _ => self.status.report(place),
        }
    }

    #[inline(always)]
    fn report(self, status: StatusOut) -> Result<(), Failure> {
        self.write_status(status);
        match self.result {
            Ok(()) => Ok(()),
            Err(error) => Err(Failure::On(self.owner, error)),
        }
    }
}

impl Request {
    /// For one operation of the engine.
    #[inline(always)]
    pub fn plain(owner: usize, request: raw::Request, origin: Origin) -> Self {
        let (owner, body) = (Held::new(owner), Body::Plain(request, origin));
        Self { owner, body }
    }

    pub fn owner(&self) -> usize {
        self.owner.number()
    }

    fn failed(&self, error: Error) -> Outcome {
        Outcome::new(self.owner.clone(), (MPI_Status::EMPTY, Err(error)))
    }

    fn progress(&self) -> Progress {
        match &self.body {
            Body::Plain(request, _) => Progress::complete_if(engine().is_done(request)),
            Body::Special(operation) => operation.progress(),
        }
    }

    /// The outcome of a request that is not pending.
    fn peek(&self) -> Outcome {
        match &self.body {
            Body::Plain(request, origin) => Outcome::new(self.owner.clone(), origin.peek(request)),
            Body::Special(operation) if operation.progress() == Progress::Inactive => {
                Outcome::EMPTY
            }
            Body::Special(operation) => Outcome::new(self.owner.clone(), operation.ending()),
        }
    }

    /// The outcome of a receive that has ended too short for its message.
    fn unseen_truncation(&self) -> Option<Outcome> {
        // A look would call the program's query, or have an observer compare a send's buffer.
        let may_look =
            self.downcast::<generalized::Generalized>().is_none() && !engine().is_observed();
        let outcome = (may_look && self.progress() == Progress::Complete).then(|| self.peek())?;
        (outcome.result.err()?.class() == ErrorClass::Truncate).then_some(outcome)
    }

    fn operation(&self) -> Option<&dyn Operation> {
        match &self.body {
            Body::Plain(..) => None,
            Body::Special(operation) => Some(&**operation),
        }
    }

    fn downcast<T: Operation>(&self) -> Option<&T> {
        (self.operation()? as &dyn Any).downcast_ref()
    }
}

/// Sets the handle to null, and takes its request out of the table.
///
/// # Safety
/// No reference to the request is used again.
#[inline(always)]
unsafe fn take(place: Out<MPI_Request>) -> Option<Request> {
    // SAFETY: the caller's promise.
    unsafe { MPI_Request::table().remove(Kind::Request, place.replace(MPI_REQUEST_NULL).0) }
}

/// Frees a send or receive that has ended well, and writes its status. False for all else.
#[inline(always)]
fn finish_if_whole(place: Out<MPI_Request>, status: StatusOut) -> bool {
    if place.get() == ENDED {
        place.set(MPI_REQUEST_NULL);
        MPI_Status::EMPTY.report(status);
        return true;
    }
    #[cfg(feature = "host")]
    if let Some(short) = engine().short()
        && let Some(slot) = MPI_Request::table().live_slot(place.get().0)
        // These origins hold nothing that would have to be dropped.
        && let Body::Plain(request, origin @ (Origin::Known(_) | Origin::World)) = &slot.object().body
        && let Some(received) = short.finish(request)
    {
        if status.is_some() {
            origin.status(&received).report(status);
        }
        // SAFETY: the short ways are open only to one thread, and the request is not used again.
        unsafe {
            let _owner = slot.object().owner.take();
            MPI_Request::table().forget_alone(slot);
        }
        place.set(MPI_REQUEST_NULL);
        return true;
    }
    false
}

/// Waits for a request, and frees it or, if it is persistent, makes it inactive.
#[inline(always)]
fn finish(place: Out<MPI_Request>) -> Result<Outcome> {
    if place.get() == ENDED {
        place.set(MPI_REQUEST_NULL);
        return Ok(Outcome::new(Held::SELF, (MPI_Status::EMPTY, Ok(()))));
    }
    if place.get() == MPI_REQUEST_NULL {
        return Ok(Outcome::EMPTY);
    }
    let request = place.get().object("request")?;
    match &request.body {
        Body::Special(operation) => return Ok(finish_special(place, request, &**operation)),
        // The handle stays valid meanwhile, for another thread to cancel.
        Body::Plain(plain, _) if is_threaded() => {
            if let Err(error) = engine().wait_done(plain) {
                return Ok(request.failed(error));
            }
        }
        Body::Plain(..) => {}
    }
    // SAFETY: `request` is not used again.
    Ok(match unsafe { take(place) } {
        Some(Request {
            owner,
            body: Body::Plain(request, origin),
        }) => Outcome::new(owner, origin.ending(engine().wait_lenient(request))),
        _ => Outcome::EMPTY,
    })
}

#[inline(never)]
fn finish_special(
    place: Out<MPI_Request>,
    request: &Request,
    operation: &dyn Operation,
) -> Outcome {
    let has_ended = || (operation.progress() != Progress::Pending).then_some(());
    if let Err(error) = engine().wait_until(has_ended) {
        return request.failed(error);
    }
    let mut outcome = request.peek();
    outcome.result = outcome.result.and(operation.release());
    if !operation.is_persistent() {
        // SAFETY: the request is not used again, here or by `finish`.
        drop(unsafe { take(place) });
    }
    outcome
}

/// Gives the program a handle for an operation that has no status to speak of.
#[inline(always)]
pub fn hand_out(place: Out<MPI_Request>, owner: usize, request: raw::Request) -> Result<()> {
    if request == raw::Request::ENDED {
        place.set(ENDED);
        return Ok(());
    }
    hand_out_receive(place, owner, request, Origin::NONE)
}

#[inline(always)]
pub fn hand_out_receive(
    place: Out<MPI_Request>,
    owner: usize,
    request: raw::Request,
    origin: Origin,
) -> Result<()> {
    match MPI_Request::table().try_insert(Kind::Request, Request::plain(owner, request, origin)) {
        Ok(number) => place.set(MPI_Request(number)),
        Err(Request {
            body: Body::Plain(request, _),
            ..
        }) => return Err(refuse(request)),
        Err(_) => return Err(crate::table::FULL),
    }
    Ok(())
}

/// The program will not know of the operation, so it must not go on using the program's memory.
#[cold]
fn refuse(request: raw::Request) -> Error {
    engine().abandon(request);
    crate::table::FULL
}

pub fn hand_out_operation(
    place: Out<MPI_Request>,
    owner: usize,
    operation: impl Operation,
) -> Result<()> {
    let boxed = Boxed::new(STORE, operation)?;
    let operation: NonNull<dyn Operation> = Boxed::into_raw(boxed) as _;
    // SAFETY: the pointer has just come from a box in this store.
    let body = Body::Special(unsafe { Boxed::from_raw(STORE, operation) });
    let owner = Held::new(owner);
    MPI_Request::create(Request { owner, body }).map(|handle| place.set(handle))
}

impl Operation for MPI_Status {
    fn progress(&self) -> Progress {
        Progress::Complete
    }

    fn ending(&self) -> Ending {
        (*self, Ok(()))
    }
}

/// Gives the program a request that is complete already.
pub fn hand_out_complete(place: Out<MPI_Request>, owner: usize, status: MPI_Status) -> Result<()> {
    hand_out_operation(place, owner, status)
}

pub fn MPI_Request_free(request: Out<MPI_Request>) -> Result<(), Failure> {
    let object = request.get().object("request")?;
    if object
        .downcast()
        .is_some_and(generalized::Generalized::free_later)
    {
        request.set(MPI_REQUEST_NULL);
        return Ok(());
    }
    crate::objects::session::note_freed_request(MPI_Comm(object.owner()))?;
    let unseen = object.unseen_truncation();
    // SAFETY: `object` is not used again.
    match unsafe { take(request) } {
        Some(Request {
            body: Body::Plain(request, _),
            ..
        }) => engine().detach(request),
        Some(Request {
            body: Body::Special(operation),
            owner,
        }) => {
            operation
                .release()
                .map_err(|error| Failure::On(owner, error))?;
        }
        None => {}
    }
    unseen.map_or(Ok(()), |outcome| outcome.report(None))
}

pub fn MPI_Cancel(request: Out<MPI_Request>) -> Result<()> {
    match &request.get().object("request")?.body {
        Body::Plain(request, _) => engine().cancel(request),
        Body::Special(operation) => operation.cancel()?,
    }
    Ok(())
}
