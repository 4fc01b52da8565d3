//! Reductions and scans.

use ht_mpi::internal::collective::{Operands, ReduceScatter};
use ht_mpi::internal::op::Reduction;

use super::side::block;
use super::{Call, Form};
use crate::buffer::{elements_mut, note_elements};
use crate::op::Op;
use crate::prelude::*;
use crate::system::NAMES_FAULTS;
use crate::system::faults::{Names, touching};

/// `counts` are those of the operand and of the result.
///
/// # Safety
/// They are a call's buffer arguments, with that many elements.
unsafe fn operands(
    call: Call,
    (sendbuf, recvbuf): (*const u8, *mut u8),
    counts: (usize, usize),
    (datatype, op): (MPI_Datatype, &Op),
) -> Result<Operands<'static>> {
    let (operand, name) = match sendbuf == MPI_IN_PLACE && !call.comm.is_inter() {
        true => (recvbuf, "recvbuf"),
        false => (sendbuf.cast_mut(), "sendbuf"),
    };
    let object = datatype.object("datatype")?;
    // SAFETY: the program lends both, and the operand is only read.
    let buffer = |base, name, count| unsafe { block(base, name, 0, count, object) };
    Ok(Operands {
        send: buffer(operand, name, counts.0)?.into(),
        receive: buffer(recvbuf, "recvbuf", counts.1)?,
        reduction: op.reduction(datatype)?,
    })
}

#[inline(always)]
pub unsafe fn MPI_Allreduce(
    sendbuf: *const u8,
    recvbuf: *mut u8,
    count: usize,
    datatype: MPI_Datatype,
    op: &Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let (call, object) = (Call::new(comm, form)?, datatype.object("datatype")?);
    // SAFETY: the standard has these arguments describe the program's buffers.
    let buffer = |base, name| unsafe { elements_mut(base, name, count, object) };
    let send = match sendbuf == MPI_IN_PLACE {
        true => None,
        false => Some(*buffer(sendbuf.cast_mut(), "sendbuf")?),
    };
    if recvbuf == MPI_IN_PLACE {
        return Err(ops::NOT_IN_PLACE);
    }
    let receive = buffer(recvbuf, "recvbuf")?;
    // For a report of a fault in them. A call that blocks needs no record that outlasts it.
    let operand = send.unwrap_or(*receive);
    let runs = NAMES_FAULTS.then(
        #[inline(always)]
        || (receive.contiguous(), operand.contiguous()),
    );
    let _touching = match (form, runs) {
        (Form::Blocking, Some((Some(to), Some(from)))) => {
            let names = &Names("MPI_Allreduce", &["recvbuf", "sendbuf"]);
            Some(touching(names, [to.as_ptr(), from.as_ptr()], to.len()))
        }
        _ => {
            note_elements("sendbuf", operand);
            note_elements("recvbuf", *receive);
            None
        }
    };
    let call = call.reducing(op, datatype);
    let reduction = op.reduction(datatype)?;
    match call.between_groups() {
        Some(between) => (between.all_reduce)(comm, send, receive, reduction),
        None => ops::all_reduce(call.otherwise(), send, receive, reduction),
    }
}

pub(super) type AllReduce =
    fn(MPI_Comm, Option<Elements<'static>>, ElementsMut<'static>, Reduction<'static>) -> Result<()>;

pub(super) const BLOCKING_ALL_REDUCE: AllReduce = |comm, send, receive, reduction| {
    ops::all_reduce(Call::new(comm, Form::Blocking)?, send, receive, reduction)
};

pub unsafe fn MPI_Reduce(
    sendbuf: *const u8,
    recvbuf: *mut u8,
    count: i64,
    datatype: MPI_Datatype,
    op: MPI_Op,
    root: i32,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let call = Call::new(comm, form)?;
    let buffer = |base, name| {
        let count = non_negative(count, "count")?;
        // SAFETY: the standard has these arguments describe the program's buffers.
        unsafe { block(base, name, 0, count, datatype.object("datatype")?) }
    };
    let is_root = root as usize == call.comm.rank() && !call.comm.is_inter();
    let send = || Ok(buffer(sendbuf.cast_mut(), "sendbuf")?.into());
    let send = (sendbuf != MPI_IN_PLACE || !is_root).then_some(send);
    let call = op.find().map_or(call, |op| call.reducing(op, datatype));
    let reduction = || op.object("op")?.reduction(datatype);
    let receive = || buffer(recvbuf, "recvbuf");
    ops::reduce(call, call.root(root), send, receive, reduction)
}

/// # Safety
/// As for [`operands`], with these `counts` of the result for the ranks.
unsafe fn reduce_scatter(
    call: Call,
    buffers: (*const u8, *mut u8),
    counts: impl Iterator<Item = Result<usize>>,
    datatype: MPI_Datatype,
    op: &Op,
) -> Result<()> {
    let starts = ReduceScatter::starts(STORE, counts)?;
    let (rank, size) = (call.comm.rank(), call.comm.size());
    let counts = (starts[size], starts[rank + 1] - starts[rank]);
    // SAFETY: the operand has all ranks' elements, and the result has this rank's.
    let operands = unsafe { operands(call, buffers, counts, (datatype, op)) }?;
    ops::reduce_scatter(call.reducing(op, datatype), operands, starts)
}

pub unsafe fn MPI_Reduce_scatter(
    sendbuf: *const u8,
    recvbuf: *mut u8,
    recvcounts: CountArray,
    datatype: MPI_Datatype,
    op: &Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let call = Call::new(comm, form)?;
    // SAFETY: the standard has these arguments describe the program's buffers.
    unsafe {
        let counts = recvcounts.take(call.comm.size())?.iter();
        let counts = counts.map(|count| non_negative(count, "recvcounts"));
        reduce_scatter(call, (sendbuf, recvbuf), counts, datatype, op)
    }
}

pub unsafe fn MPI_Reduce_scatter_block(
    sendbuf: *const u8,
    recvbuf: *mut u8,
    recvcount: usize,
    datatype: MPI_Datatype,
    op: &Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let call = Call::new(comm, form)?;
    let counts = core::iter::repeat_n(Ok(recvcount), call.comm.size());
    // SAFETY: the standard has these arguments describe the program's buffers.
    unsafe { reduce_scatter(call, (sendbuf, recvbuf), counts, datatype, op) }
}

/// # Safety
/// As for [`operands`].
unsafe fn scan(
    call: Call,
    buffers: (*const u8, *mut u8),
    count: usize,
    datatype: MPI_Datatype,
    op: &Op,
    inclusive: bool,
) -> Result<()> {
    let has_result = inclusive || call.comm.rank() != 0;
    let counts = (count, if has_result { count } else { 0 });
    // SAFETY: both have `count` elements, but for the result of rank 0 in an exclusive scan.
    let operands = unsafe { operands(call, buffers, counts, (datatype, op)) }?;
    ops::scan(call.reducing(op, datatype), operands, inclusive)
}

pub unsafe fn MPI_Scan(
    sendbuf: *const u8,
    recvbuf: *mut u8,
    count: usize,
    datatype: MPI_Datatype,
    op: &Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let call = Call::new(comm, form)?;
    // SAFETY: the standard has these arguments describe the program's buffers.
    unsafe { scan(call, (sendbuf, recvbuf), count, datatype, op, true) }
}

pub unsafe fn MPI_Exscan(
    sendbuf: *const u8,
    recvbuf: *mut u8,
    count: usize,
    datatype: MPI_Datatype,
    op: &Op,
    comm: MPI_Comm,
    form: Form,
) -> Result<()> {
    let call = Call::new(comm, form)?;
    // SAFETY: the standard has these arguments describe the program's buffers.
    unsafe { scan(call, (sendbuf, recvbuf), count, datatype, op, false) }
}
