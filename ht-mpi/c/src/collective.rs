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
use crate::system::{LINKS_ON_USE, Optional};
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
    /// Where this is a constant and false, the algorithms between groups are not linked.
    may_be_inter: bool,
}

/// The blocking collectives that even the smallest programs call, on an inter-communicator.
struct BetweenGroups {
    barrier: fn(MPI_Comm) -> Result<()>,
    broadcast: fn(MPI_Comm, i32, Side) -> Result<()>,
    all_reduce: reductions::AllReduce,
}

/// For firmware, once it has made an inter-communicator. Hosts always take the general way.
static BETWEEN_GROUPS: Optional<Option<&BetweenGroups>> = Optional::new(None, None);

pub fn link_between_groups() {
    BETWEEN_GROUPS.link(Some(&BetweenGroups {
        barrier: |comm| ops::barrier(Call::new(comm, Form::Blocking)?),
        broadcast: |comm, root, buffer| broadcast(Call::new(comm, Form::Blocking)?, root, buffer),
        all_reduce: reductions::BLOCKING_ALL_REDUCE,
    }));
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
            may_be_inter: true,
        })
    }

    /// The functions that take this call in firmware, if it blocks and has two groups.
    #[inline(always)]
    fn between_groups(self) -> Option<&'static BetweenGroups> {
        match LINKS_ON_USE && matches!(self.form, Form::Blocking) && self.comm.is_inter() {
            true => BETWEEN_GROUPS.get(),
            false => None,
        }
    }

    /// A call that [`between_groups`](Self::between_groups) has left.
    #[inline(always)]
    fn otherwise(self) -> Self {
        let may_be_inter = !(LINKS_ON_USE && matches!(self.form, Form::Blocking));
        Self {
            may_be_inter,
            ..self
        }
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

    #[inline(always)]
    fn root(self, root: i32) -> Root {
        match (root, ops::Form::is_inter(&self)) {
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
    fn is_inter(&self) -> bool {
        self.may_be_inter && self.comm.is_inter()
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
    let call = Call::new(comm, form)?;
    match call.between_groups() {
        Some(between) => (between.barrier)(comm),
        None => ops::barrier(call.otherwise()),
    }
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
    match call.between_groups() {
        Some(between) => (between.broadcast)(comm, root, buffer),
        None => broadcast(call.otherwise(), root, buffer),
    }
}

#[inline(always)]
fn broadcast(call: Call, root: i32, buffer: Side) -> Result<()> {
    ops::broadcast(call, call.root(root), || buffer.one())
}
