//! Requests (MPI 5.0, section 3.7).

pub mod completion;
pub mod generalized;
#[cfg(feature = "host")]
pub mod watched;

use ht_mpi::internal::ops::{self, Ending, Origin};
use ht_mpi::internal::raw::RequestId;

use crate::objects::session::note_freed_request;
use crate::prelude::*;

pub struct Request {
    /// The object whose error handler hears if it fails.
    owner: Held,
    pub raw: ops::Request,
}

// SAFETY: it changes only under the engine's lock or its plan's, and the static one never does.
unsafe impl Sync for Request {}

/// The one handle of all requests that ended as they began and have nothing to report.
const ENDED: MPI_Request = MPI_Request(MPI_REQUEST_NULL.0 + 1);

handle!(MPI_Request => Request, Kind::Request, MPI_REQUEST_NULL, ErrorClass::Request, |handle| {
    static REQUEST: Request = Request::ENDED;
    (handle == ENDED).then_some(&REQUEST)
});

/// The error of a request, with the object that it is for.
type Failed = Option<(Held, Error)>;

impl Request {
    // Each use is a request of its own.
    #[expect(clippy::declare_interior_mutable_const)]
    const ENDED: Self = Self {
        owner: Held::SELF,
        raw: ops::Request::new(RequestId::ENDED, Origin::NONE),
    };

    pub fn owner(&self) -> usize {
        self.owner.number()
    }

    /// Writes the status of a request that has ended or, with no `ending`, is inactive.
    #[inline(always)]
    fn report(&self, ending: Option<Ending>, place: StatusOut) -> Failed {
        let Some((status, result)) = ending else {
            return report_inactive(place);
        };
        MPI_Status::from(status).report(place);
        result.err().map(|error| (self.owner.clone(), error))
    }
}

/// The standard's empty status includes its error field.
fn report_inactive(place: StatusOut) -> Failed {
    place.inspect(|place| place.set(MPI_Status::EMPTY));
    None
}

/// Sets the handle to null, and takes its request out of the table.
///
/// # Safety
/// No reference to the request is used again.
unsafe fn take(place: Out<MPI_Request>) -> Request {
    let number = place.replace(MPI_REQUEST_NULL).0;
    // SAFETY: the handle is gone, and so is every reference.
    unsafe { MPI_Request::table().remove(Kind::Request, number) }.unwrap_or(Request::ENDED)
}

/// Waits for a request, and frees it or, if it is persistent, makes it inactive.
#[inline(always)]
fn finish(place: Out<MPI_Request>, status: StatusOut) -> Result<Failed> {
    if place.get() == ENDED {
        place.set(MPI_REQUEST_NULL);
        MPI_Status::EMPTY.report(status);
        return Ok(None);
    }
    let Some(slot) = MPI_Request::table().live_slot(place.get().0) else {
        return match place.get() {
            MPI_REQUEST_NULL => Ok(report_inactive(status)),
            invalid => invalid.object("request").map(|_| None),
        };
    };
    let request = slot.object();
    Ok(request.raw.wait(
        engine(),
        #[inline(always)]
        |ending, is_spent| {
            let failed = request.report(ending, status);
            if is_spent {
                place.set(MPI_REQUEST_NULL);
                // SAFETY: the handle is gone, and `request` is not used again.
                unsafe { MPI_Request::table().discard(Kind::Request, slot) };
            }
            failed
        },
    ))
}

/// Gives the program a handle for an operation that has no status to speak of.
#[inline(always)]
pub fn hand_out(place: Out<MPI_Request>, owner: usize, started: RequestId) -> Result<()> {
    if started == RequestId::ENDED {
        place.set(ENDED);
        return Ok(());
    }
    hand_out_with(place, owner, || ops::Request::new(started, Origin::NONE))
}

pub fn hand_out_request(place: Out<MPI_Request>, owner: usize, raw: ops::Request) -> Result<()> {
    hand_out_with(place, owner, || raw)
}

/// The request is made in its place, since moving it costs as much as starting it.
#[inline(always)]
pub fn hand_out_with(
    place: Out<MPI_Request>,
    owner: usize,
    make: impl FnOnce() -> ops::Request,
) -> Result<()> {
    let owner = Held::new(owner);
    let Some(slot) = MPI_Request::table().take_vacancy(Kind::Request) else {
        make().abandon(engine());
        return Err(crate::table::FULL);
    };
    place.set(MPI_Request(slot.fill(Request { owner, raw: make() })));
    Ok(())
}

/// A collective keeps the datatype whose handle it gives to a user operation.
impl ops::Watcher for Held {}

pub fn MPI_Request_free(request: Out<MPI_Request>) -> Result<(), Failure> {
    let object = request.get().object("request")?;
    if object.raw.defer_free::<generalized::Callbacks>() {
        request.set(MPI_REQUEST_NULL);
        return Ok(());
    }
    note_freed_request(MPI_Comm(object.owner()))?;
    // SAFETY: `object` is not used again.
    let Request { owner, raw } = unsafe { take(request) };
    (raw.free(engine())).map_err(|error| Failure::On(owner, error))
}

pub fn MPI_Cancel(request: Out<MPI_Request>) -> Result<()> {
    request.get().object("request")?.raw.cancel(engine())
}

fn start(handle: MPI_Request) -> Result<(), Failure> {
    let Request { owner, raw } = handle.object("request")?;
    (raw.start(engine())).map_err(|error| Failure::On(owner.clone(), error))
}

pub fn MPI_Start(request: Out<MPI_Request>) -> Result<(), Failure> {
    start(request.get())
}

pub fn MPI_Startall(_count: i32, array_of_requests: &mut [MPI_Request]) -> Result<(), Failure> {
    array_of_requests.iter().copied().try_for_each(start)
}
