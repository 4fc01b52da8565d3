//! Reductions and scans.

use ht_mpi::internal::collective::{AllReduce, Inter, Reduce, ReduceScatter, Role, Scan};
use ht_mpi::internal::raw::RawBuffer;

use super::side::block;
use super::{Call, Form};
use crate::op::Op;
use crate::prelude::*;

/// The buffer argument that holds this rank's operand, and its name.
#[inline(always)]
fn operand(call: Call, sendbuf: *const u8, recvbuf: *mut u8) -> (*mut u8, &'static str) {
    match sendbuf == MPI_IN_PLACE && !call.comm.is_inter() {
        true => (recvbuf, "recvbuf"),
        false => (sendbuf.cast_mut(), "sendbuf"),
    }
}

#[inline(always)]
unsafe fn elements(
    (base, name): (*mut u8, &'static str),
    count: usize,
    datatype: MPI_Datatype,
) -> Result<RawBuffer> {
    // SAFETY: the program's promise.
    unsafe { block(base, name, 0, count, datatype.object("datatype")?) }
}

/// The short way of a blocking allreduce, for a predefined type and operation.
#[cfg(feature = "host")]
#[inline(always)]
unsafe fn short(
    call: Call,
    (sendbuf, recvbuf, count): (*const u8, *mut u8, usize),
    datatype: MPI_Datatype,
    op: &Op,
) -> Option<Result<()>> {
    use ht_host::internal::faults::{Names, touching};
    use ht_mpi::internal::collective::all_reduce_short;

    let (Form::Blocking, &Op::Predefined(op), false) = (call.form, op, call.comm.is_inter()) else {
        return None;
    };
    let dense = crate::datatype::dense::Dense::of(datatype)?;
    let (len, reduction) = (dense.bytes(count as i64)?, dense.reduction(op)?);
    let from = operand(call, sendbuf, recvbuf).0.cast_const();
    if from.addr().min(recvbuf.addr()) <= MPI_IN_PLACE.addr() {
        return None;
    }
    let names = &Names("MPI_Allreduce", &["recvbuf", "sendbuf"]);
    let _noted = touching(names, [recvbuf.cast_const(), from], len);
    let engine = crate::runtime::engine();
    // SAFETY: the caller's promise.
    unsafe { all_reduce_short(engine, call.comm, (from, recvbuf, len), &reduction) }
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
    let call = Call::new(comm, form)?;
    #[cfg(feature = "host")]
    // SAFETY: the program's promise.
    if let Some(outcome) = unsafe { short(call, (sendbuf, recvbuf, count), datatype, op) } {
        return outcome;
    }
    // SAFETY: the program's promise.
    let buffer = |argument| unsafe { elements(argument, count, datatype) };
    call.reducing(op, datatype).run_either(AllReduce {
        send: buffer(operand(call, sendbuf, recvbuf))?,
        receive: buffer((recvbuf, "recvbuf"))?,
        reduction: op.reduction(datatype)?,
    })
}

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
    let result = (recvbuf, "recvbuf");
    let (root, send, receive) = match call.role(root)? {
        Role::Idle => return call.run(Inter(())),
        Role::Member(root) => (root, (sendbuf.cast_mut(), "sendbuf"), None),
        Role::Root(root) if call.comm.is_inter() => (root, result, Some(result)),
        Role::Root(root) => (root, operand(call, sendbuf, recvbuf), Some(result)),
    };
    let count = non_negative(count, "count")?;
    // SAFETY: the program's promise.
    let buffer = |argument| unsafe { elements(argument, count, datatype) };
    let op = op.object("op")?;
    call.reducing(op, datatype).run_either(Reduce {
        send: buffer(send)?,
        receive: receive.map(buffer).transpose()?,
        reduction: op.reduction(datatype)?,
        root,
    })
}

unsafe fn reduce_scatter(
    call: Call,
    (sendbuf, recvbuf): (*const u8, *mut u8),
    counts: impl Iterator<Item = Result<usize>>,
    datatype: MPI_Datatype,
    op: &Op,
) -> Result<()> {
    let starts = ReduceScatter::starts(STORE, counts)?;
    let (rank, size) = (call.comm.rank(), call.comm.size());
    // SAFETY: the program's promise.
    let buffer = |argument, count| unsafe { elements(argument, count, datatype) };
    call.reducing(op, datatype).run_either(ReduceScatter {
        send: buffer(operand(call, sendbuf, recvbuf), starts[size])?,
        receive: buffer((recvbuf, "recvbuf"), starts[rank + 1] - starts[rank])?,
        reduction: op.reduction(datatype)?,
        starts,
    })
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
    // SAFETY: the program's promise.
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
    // SAFETY: the program's promise.
    unsafe { reduce_scatter(call, (sendbuf, recvbuf), counts, datatype, op) }
}

unsafe fn scan(
    call: Call,
    (sendbuf, recvbuf): (*const u8, *mut u8),
    count: usize,
    datatype: MPI_Datatype,
    op: &Op,
    inclusive: bool,
) -> Result<()> {
    if call.comm.is_inter() {
        let cause = "scans are not defined on intercommunicators";
        return Err(Error::new(ErrorClass::Comm, cause));
    }
    let results = if inclusive || call.comm.rank() != 0 {
        count
    } else {
        0
    };
    // SAFETY: the program's promise.
    let buffer = |argument, count| unsafe { elements(argument, count, datatype) };
    call.reducing(op, datatype).run(Scan {
        send: buffer(operand(call, sendbuf, recvbuf), count)?,
        receive: buffer((recvbuf, "recvbuf"), results)?,
        reduction: op.reduction(datatype)?,
        inclusive,
    })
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
    // SAFETY: the program's promise.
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
    // SAFETY: the program's promise.
    unsafe { scan(call, (sendbuf, recvbuf), count, datatype, op, false) }
}
