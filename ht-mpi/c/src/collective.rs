//! Collective communication (MPI 5.0, chapter 6): what all its functions share.

pub mod movement;
pub mod reductions;
pub mod side;

use ht_mpi::Root;
use ht_mpi::internal::collective::{Collective, Reservation, persistent, start};
use ht_mpi::internal::{ops, raw};

use crate::arguments::FromC;
use crate::op::Op;
use crate::prelude::*;
use crate::{request, runtime};
use side::{BUFFER, Shape, Side};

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
        // SAFETY: `request` is null, which is refused, or writable for the call.
        unsafe { FromC::from_c(request, "request") }.map(Self::Nonblocking)
    }

    /// No hint makes a difference.
    ///
    /// # Safety
    /// As for [`nonblocking`](Self::nonblocking).
    pub unsafe fn persistent(info: MPI_Info, request: *mut MPI_Request) -> Result<Self> {
        // SAFETY: the same, and a handle is looked up before it is used.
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

    #[inline]
    fn root(self, root: i32) -> Root {
        match (root, self.comm.is_inter()) {
            (MPI_ROOT, true) => Root::Here,
            (MPI_PROC_NULL, true) => Root::Local,
            _ => Root::Remote(root as usize),
        }
    }

    fn hand_out(self, place: Out<MPI_Request>, started: raw::RequestId) -> Result<()> {
        if self.operand.is_none() {
            return request::hand_out(place, self.handle.0, started);
        }
        let started = ops::Request::new(started, ops::Origin::NONE)
            .watched(runtime::engine(), self.hold_operand())?;
        request::hand_out_request(place, self.handle.0, started)
    }

    fn keep(self, collective: impl Collective + 'static, place: Out<MPI_Request>) -> Result<()> {
        let start = persistent((runtime::engine(), self.comm), collective)?;
        let mut prepared = ops::Request::persistent(runtime::engine(), ops::Origin::NONE, start)?;
        if self.operand.is_some() {
            prepared = prepared.watched(runtime::engine(), self.hold_operand())?;
        }
        request::hand_out_request(place, self.handle.0, prepared)
    }
}

impl ops::Form<'static> for Call<'_> {
    type Output = ();

    #[inline(always)]
    fn parts(&self) -> (&raw::Engine, &Communicator) {
        (runtime::engine(), self.comm)
    }

    #[inline(always)]
    fn if_blocking(&self) -> Option<()> {
        matches!(self.form, Form::Blocking).then_some(())
    }

    /// Inlined, so that a program which calls only the blocking form links only that.
    #[inline(always)]
    fn launch(self, collective: impl Collective + 'static) -> Result<()> {
        let (engine, comm) = (runtime::engine(), self.comm);
        match self.form {
            Form::Blocking => collective.run(engine, comm),
            Form::Nonblocking(place) => {
                let turn = Reservation::next(engine, comm);
                self.hand_out(place, start((engine, comm), turn, collective)?)
            }
            Form::Persistent(place) => self.keep(collective, place),
        }
    }
}

#[inline(always)]
pub fn MPI_Barrier(comm: MPI_Comm, form: Form) -> Result<()> {
    ops::barrier(Call::new(comm, form)?)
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
    // SAFETY: the standard has these arguments describe the program's buffer.
    let buffer = unsafe { Side::new(&BUFFER, buffer, Shape::Even(count, datatype)) };
    ops::broadcast(call, call.root(root), || buffer.one())
}
