//! Sends and receives (MPI 5.0, chapter 3).
//!
//! A receive that is too short for its message is no error here: see [`Received::whole`].

pub mod address;
pub mod exchange;
pub mod probe;

use address::{Address, Pattern};

use super::Attempt;
use super::request::{Origin, Request};
use crate::buffer::{Buffer, BufferMut, Elements, ElementsMut};
use crate::engine::{Engine, Mode, Received, RequestId};
use crate::{Result, buffered};

#[inline(always)]
fn try_send(engine: &Engine, to: Address, data: Elements<'_>, mode: Mode) -> bool {
    if engine.has_fast_paths()
        && let Some(to) = to.get()
        && let Some(bytes) = data.contiguous()
    {
        return engine.try_send(to, bytes, mode);
    }
    false
}

/// `MPI_Send`, in any mode but the buffered one.
#[inline(always)]
pub fn send(
    engine: &Engine,
    attempt: Attempt,
    to: Address,
    data: Elements<'_>,
    mode: Mode,
) -> Result<()> {
    if try_send(engine, to, data, mode) {
        return Ok(());
    }
    attempt.go_on(
        engine,
        #[inline(always)]
        move || match (to.get(), data.buffer()?) {
            (Some(to), data) => engine.send_and_wait(to, data, mode),
            (None, _) => Ok(()),
        },
    )
}

/// `MPI_Isend`, in any mode but the buffered one.
#[inline(always)]
pub fn isend(
    engine: &Engine,
    attempt: Attempt,
    to: Address,
    data: Elements<'static>,
    mode: Mode,
) -> Result<RequestId> {
    if try_send(engine, to, data, mode) {
        return Ok(RequestId::ENDED);
    }
    attempt.go_on(
        engine,
        #[inline(always)]
        move || start_send(engine, to, data.buffer()?, mode),
    )
}

/// One start of a persistent send.
#[inline]
pub fn start_send(
    engine: &Engine,
    to: Address,
    data: Buffer<'static>,
    mode: Mode,
) -> Result<RequestId> {
    match to.get() {
        Some(to) => engine.isend(to, data, mode),
        None => Ok(RequestId::ENDED),
    }
}

/// `MPI_Send_init`, in any mode but the buffered one.
pub fn send_init(
    engine: &Engine,
    to: Address,
    data: Buffer<'static>,
    mode: Mode,
) -> Result<Request> {
    let start = move |engine: &Engine| start_send(engine, to, data.clone(), mode);
    Request::persistent(engine, Origin::NONE, start)
}

/// `MPI_Bsend` with no attached buffer: a copy stays in the rank's storage until it has gone.
#[inline]
pub fn send_copy(engine: &Engine, to: Address, data: Elements<'_>) -> Result<()> {
    if !try_send(engine, to, data, Mode::Standard) {
        engine.detach(start_copy(engine, to, &data.buffer()?)?);
    }
    Ok(())
}

fn start_copy(engine: &Engine, to: Address, data: &Buffer<'_>) -> Result<RequestId> {
    to.get().map_or(Ok(RequestId::ENDED), |to| {
        buffered::send_copy(engine, to, data)
    })
}

#[inline(always)]
fn try_receive(engine: &Engine, from: Pattern, room: ElementsMut<'_>) -> Option<Received> {
    engine.has_fast_paths().then_some(())?;
    engine.try_receive(from.get()?, room.contiguous()?)
}

/// `MPI_Recv`.
#[inline(always)]
pub fn receive(
    engine: &Engine,
    attempt: Attempt,
    from: Pattern,
    room: ElementsMut<'_>,
) -> Result<Received> {
    // This fast path spins, so a second attempt does not repeat it.
    if !matches!(attempt, Attempt::Entered)
        && let Some(received) = try_receive(engine, from, room)
    {
        return Ok(received);
    }
    attempt.go_on(
        engine,
        #[inline(always)]
        move || match (from.get(), room.buffer()?) {
            (Some(from), room) => engine.receive_and_wait(from, room),
            (None, _) => Ok(Received::NOTHING),
        },
    )
}

/// `MPI_Irecv`.
#[inline(always)]
pub fn irecv(
    engine: &Engine,
    attempt: Attempt,
    from: Pattern,
    room: ElementsMut<'static>,
) -> Result<RequestId> {
    if engine.has_fast_paths()
        && let Some(from) = from.get()
        && let Some(bytes) = room.contiguous()
        && let Some(posted) = engine.try_post(from, bytes)
    {
        return Ok(posted);
    }
    attempt.go_on(
        engine,
        #[inline(always)]
        move || start_receive(engine, from, room.buffer()?),
    )
}

/// One start of a persistent receive.
#[inline]
pub fn start_receive(
    engine: &Engine,
    from: Pattern,
    room: BufferMut<'static>,
) -> Result<RequestId> {
    match from.get() {
        Some(from) => engine.irecv(from, room),
        None => Ok(RequestId::ENDED),
    }
}

/// `MPI_Recv_init`.
pub fn receive_init(
    engine: &Engine,
    (from, origin): (Pattern, Origin),
    room: BufferMut<'static>,
) -> Result<Request> {
    let start = move |engine: &Engine| start_receive(engine, from, room.clone());
    Request::persistent(engine, origin, start)
}
