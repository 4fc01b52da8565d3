//! Persistent requests (MPI 5.0, sections 3.9 and 6.13).

use ht_mpi::internal::raw;

use super::{Ending, Operation, Origin, Progress, hand_out_operation};
use crate::prelude::*;
use crate::runtime::engine;

/// The engine's operation, while there is one.
pub struct Activation {
    request: Locked<Option<raw::Request>>,
    /// The datatype whose handle it gives to a user operation, if any.
    datatype: Held,
}

impl Activation {
    pub fn new(request: Option<raw::Request>) -> Self {
        Self::with_datatype(request, Held::NONE)
    }

    pub fn with_datatype(request: Option<raw::Request>, datatype: Held) -> Self {
        let request = Locked::new(request);
        Self { request, datatype }
    }

    fn with<R>(&self, body: impl FnOnce(&mut Option<raw::Request>) -> R) -> R {
        // SAFETY: no function on requests is `anytime`, and the bodies below call only the engine.
        unsafe { self.request.with_if_threaded(body) }
    }

    pub fn set(&self, request: raw::Request) {
        self.with(|place| *place = Some(request));
    }

    pub fn progress(&self) -> Progress {
        self.with(|request| match request {
            Some(request) => Progress::complete_if(engine().is_done(request)),
            None => Progress::Inactive,
        })
    }

    pub fn ending(&self, origin: &Origin) -> Ending {
        self.with(|request| origin.peek(request.as_ref().unwrap_or(&raw::Request::ENDED)))
    }

    pub fn release(&self) {
        if let Some(request) = self.with(Option::take) {
            if self.datatype.number() != Held::NONE.number() && !engine().is_done(&request) {
                // The standard forbids freeing a collective that is under way, so none sees its end.
                core::mem::forget(self.datatype.clone());
            }
            engine().detach(request);
        }
    }

    pub fn cancel(&self) {
        self.with(|request| request.iter().for_each(|request| engine().cancel(request)));
    }
}

impl Operation for Activation {
    fn progress(&self) -> Progress {
        self.progress()
    }

    fn ending(&self) -> Ending {
        self.ending(&Origin::NONE)
    }

    fn release(&self) -> Result<()> {
        self.release();
        Ok(())
    }
}

struct Persistent<F> {
    start: F,
    origin: Origin,
    activation: Activation,
}

impl<F: Fn() -> Result<raw::Request> + 'static> Operation for Persistent<F> {
    fn progress(&self) -> Progress {
        self.activation.progress()
    }

    fn ending(&self) -> Ending {
        self.activation.ending(&self.origin)
    }

    fn release(&self) -> Result<()> {
        self.activation.release();
        Ok(())
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self) -> Result<()> {
        (self.start)().map(|request| self.activation.set(request))
    }

    fn cancel(&self) -> Result<()> {
        self.activation.cancel();
        Ok(())
    }
}

/// Gives the program an inactive request. Each `MPI_Start` calls `start`. `datatype` is as in
/// [`Activation`].
pub fn hand_out_persistent(
    place: Out<MPI_Request>,
    owner: usize,
    (origin, datatype): (Origin, Held),
    start: impl Fn() -> Result<raw::Request> + 'static,
) -> Result<()> {
    let persistent = Persistent {
        start,
        origin,
        activation: Activation::with_datatype(None, datatype),
    };
    hand_out_operation(place, owner, persistent)
}

fn start(handle: MPI_Request) -> Result<(), Failure> {
    let request = handle.object("request")?;
    let refuse = |why| Err(Error::new(ErrorClass::Request, why));
    match request
        .operation()
        .filter(|operation| operation.is_persistent())
    {
        Some(operation) if operation.progress() == Progress::Inactive => operation.start(),
        Some(_) => refuse("the request is active already"),
        None => refuse("the request is not persistent"),
    }
    .map_err(|error| Failure::On(request.owner.clone(), error))
}

pub fn MPI_Start(request: Out<MPI_Request>) -> Result<(), Failure> {
    start(request.get())
}

pub fn MPI_Startall(_count: i32, array_of_requests: &mut [MPI_Request]) -> Result<(), Failure> {
    array_of_requests.iter().copied().try_for_each(start)
}
