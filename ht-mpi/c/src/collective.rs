//! Collective communication (MPI 5.0, chapter 6): what all its functions share.

pub mod movement;
pub mod neighbors;
pub mod reductions;
pub mod side;

use ht_core::internal::Shared;
use ht_mpi::internal::collective::{Barrier, Broadcast, Collective, Inter, Role, Starts, Tag};
use ht_mpi::internal::raw;

use crate::arguments::FromC;
use crate::op::Op;
use crate::prelude::*;
use crate::{request, runtime};
use ht_mpi::internal::ops;
use side::{BUFFER, Side};

/// Which of a collective's three functions was called.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    Blocking,
    Nonblocking(Out<'a, MPI_Request>),
    Persistent(Out<'a, MPI_Request>),
}

impl Form<'_> {
    /// # Safety
    /// `request` is null, or a place for a handle that lasts for the call.
    pub unsafe fn nonblocking(request: *mut MPI_Request) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { FromC::from_c(request, "request") }.map(Self::Nonblocking)
    }

    /// No hint makes a difference.
    ///
    /// # Safety
    /// As for [`nonblocking`](Self::nonblocking).
    pub unsafe fn persistent(info: MPI_Info, request: *mut MPI_Request) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            Option::<&Info>::from_c(info, "info")?;
            FromC::from_c(request, "request").map(Self::Persistent)
        }
    }
}

/// A call's communicator and form.
#[derive(Clone, Copy)]
struct Call<'a> {
    handle: MPI_Comm,
    comm: &'a Communicator,
    form: Form<'a>,
    /// The handle that a user operation will be given.
    operand: Option<MPI_Datatype>,
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn new(handle: MPI_Comm, form: Form<'a>) -> Result<Self> {
        let comm = handle.object("comm")?;
        Ok(Self {
            handle,
            comm,
            form,
            operand: None,
        })
    }

    /// The call of a reduction, which needs the handle `datatype` until its end if `op` is the user's.
    #[inline(always)]
    fn reducing(self, op: &Op, datatype: MPI_Datatype) -> Self {
        let operand = matches!(op, Op::User(_)).then_some(datatype);
        Self { operand, ..self }
    }

    fn hold_operand(self) -> Held {
        (self.operand).map_or(Held::NONE, |datatype| Held::new(datatype.0))
    }

    /// How many blocks a buffer for all ranks has.
    fn peers(self) -> usize {
        self.comm.peers().len()
    }

    #[inline]
    fn role(self, root: i32) -> Result<Role> {
        match (root, self.comm.is_inter()) {
            (MPI_ROOT, true) => Ok(Role::Root(Inter::HERE)),
            (MPI_PROC_NULL, true) => Ok(Role::Idle),
            _ => Role::under(root as usize, self.comm),
        }
    }

    /// Inlined, so that a program which calls only the blocking form links only that.
    #[inline(always)]
    fn run(self, collective: impl Collective + 'static) -> Result<()> {
        match self.form {
            Form::Blocking => collective.run(runtime::engine(), self.comm),
            Form::Nonblocking(place) => self.start(collective, place),
            Form::Persistent(place) => self.keep(collective, place),
        }
    }

    /// Runs it within the group or between the groups, whichever the communicator calls for.
    #[inline(always)]
    fn run_either<C: Collective + 'static>(self, collective: C) -> Result<()>
    where
        Inter<C>: Collective,
    {
        match self.comm.is_inter() {
            true => self.run(Inter(collective)),
            false => self.run(collective),
        }
    }

    fn start(self, collective: impl Collective, place: Out<MPI_Request>) -> Result<()> {
        let tag = Tag::next(self.comm);
        // SAFETY: the engine is static, and the program keeps its buffers until completion.
        let started = unsafe { collective.start(runtime::engine(), self.comm, tag) }?;
        self.hand_out(place, started)
    }

    fn hand_out(self, place: Out<MPI_Request>, started: raw::Request) -> Result<()> {
        if self.operand.is_none() {
            return request::hand_out(place, self.handle.0, started);
        }
        let started = ops::Request::new(started, ops::Origin::NONE)
            .watched(runtime::engine(), self.hold_operand())?;
        request::hand_out_request(place, self.handle.0, started)
    }

    fn keep(self, collective: impl Collective + 'static, place: Out<MPI_Request>) -> Result<()> {
        // Ranks may start persistent collectives in different orders, so they match by creation.
        let (starts, comm) = (Starts::new(self.comm), self.comm.clone());
        let collective = Shared::new(STORE, collective)?;
        let start = move |engine: &raw::Engine| {
            // SAFETY: as in `start`.
            unsafe { collective.clone().start(engine, &comm, starts.next(engine)) }
        };
        let prepared = ops::Request::persistent(runtime::engine(), ops::Origin::NONE, start)?
            .watched(runtime::engine(), self.hold_operand())?;
        request::hand_out_request(place, self.handle.0, prepared)
    }
}

#[inline(always)]
pub fn MPI_Barrier(comm: MPI_Comm, form: Form) -> Result<()> {
    Call::new(comm, form)?.run_either(Barrier)
}

#[inline(always)]
pub unsafe fn MPI_Bcast(
    buffer: *mut u8,
    count: i64,
    datatype: MPI_Datatype,
    root: i32,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let call = Call::new(comm, form)?;
    let (Role::Root(root) | Role::Member(root)) = call.role(root)? else {
        return call.run(Inter(()));
    };
    // SAFETY: the program's promise.
    let buffer = unsafe { Side::even(&BUFFER, buffer, count, datatype) }.one()?;
    call.run_either(Broadcast { buffer, root })
}
