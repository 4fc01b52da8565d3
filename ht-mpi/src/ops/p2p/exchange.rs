//! A send and a receive in one call (MPI 5.0, sections 3.2.7 and 3.7.2).
//!
//! The send starts first, so that the receive's fast path may wait for the answer.

use super::address::{Address, Pattern};
use super::{start_copy, start_receive, start_send, try_receive, try_send};
use crate::Result;
use crate::buffer::{Buffer, BufferMut, Elements, ElementsMut};
use crate::engine::{Engine, Mode, Received, RequestId, Transfer};
use crate::ops::request::{Origin, Plan, Request, Status};

/// `MPI_Sendrecv`. With no `data` it sends what `room` holds, as `MPI_Sendrecv_replace` does.
#[inline]
pub fn send_receive(
    engine: &Engine,
    (to, data): (Address, Option<Elements<'_>>),
    (from, room): (Pattern, ElementsMut<'_>),
) -> Result<Received> {
    let buffer = room.buffer()?;
    let send = match (to.get(), data.map(Elements::buffer).transpose()?) {
        (Some(to), Some(data)) => engine.send(to, data, Mode::Standard)?,
        (None, _) => engine.transfer(RequestId::ENDED),
        _ if try_send(engine, to, *room, Mode::Standard) => engine.transfer(RequestId::ENDED),
        _ => engine.transfer(start_copy(engine, to, &buffer)?),
    };
    check_started(&send)?;
    if let Some(received) = try_receive(engine, from, room) {
        return send.wait().and(Ok(received));
    }
    let receive = from.get().map(|from| engine.receive(from, buffer));
    let receive = receive.transpose()?;
    send.wait()?;
    receive.map_or(Ok(Received::NOTHING), Transfer::wait)
}

/// A send that has found its peer reset must not cost the program that peer's next message.
fn check_started(send: &Transfer<'_>) -> Result<()> {
    send.outcome().transpose().map(drop)
}

/// `MPI_Isendrecv`, or with no `data` `MPI_Isendrecv_replace`.
pub fn isend_receive(
    engine: &Engine,
    (to, data): (Address, Option<Buffer<'static>>),
    (from, origin, room): (Pattern, Origin, BufferMut<'static>),
) -> Result<Request> {
    let send = engine.transfer(match data {
        Some(data) => start_send(engine, to, data, Mode::Standard)?,
        None => start_copy(engine, to, &room)?,
    });
    check_started(&send)?;
    let plan = Sending(send.request().alias());
    let request = Request::planned(engine, origin, plan, || start_receive(engine, from, room))?;
    let _kept_by_the_plan = send.into_request();
    Ok(request)
}

/// The send beside a request's receive.
struct Sending(RequestId);

impl Plan for Sending {
    fn has_ended(&self, engine: &Engine) -> bool {
        engine.is_done(&self.0)
    }

    fn query(&self, engine: &Engine, _: &mut Status) -> Result<()> {
        engine.outcome(&self.0).transpose().map(drop)
    }

    fn release(&self, engine: &Engine) -> Result<()> {
        engine.detach(self.0.alias());
        Ok(())
    }
}
