//! A send and a receive in one call (MPI 5.0, sections 3.2.7 and 3.7.2).

use ht_mpi::internal::buffered::send_copy;
use ht_mpi::internal::raw::{self, Mode, RawBuffer};

use super::{Receive, To, Wanted, await_receive, await_send};
use crate::buffer::buffer;
use crate::prelude::*;
use crate::request::persistent::Activation;
use crate::request::{Ending, Operation, Origin, Progress, hand_out_operation};
use crate::runtime::engine;

struct Started {
    send: raw::Request,
    receive: raw::Request,
    origin: Origin,
}

/// Starts the receive too, or else gives the send up.
#[inline(always)]
fn start(send: raw::Request, receive: Receive) -> Result<Started> {
    // A send that has found its peer reset must not cost the program that peer's next message.
    if let Some(Err(error)) = engine().outcome(&send) {
        engine().abandon(send);
        return Err(error);
    }
    match Wanted::start(receive.wanted, receive.room) {
        Ok(request) => Ok(Started {
            send,
            receive: request,
            origin: receive.origin,
        }),
        Err(error) => {
            engine().abandon(send);
            Err(error)
        }
    }
}

fn send_replacing(to: To, data: &RawBuffer) -> Result<raw::Request> {
    match to.peer {
        Some(peer) => send_copy(engine(), peer, to.context, to.tag, data),
        None => Ok(raw::Request::ENDED),
    }
}

#[inline(always)]
fn finish(send: raw::Request, receive: Receive, status: StatusOut) -> Result<()> {
    if let Some(Wanted { peer, context, tag }) = receive.wanted
        && let Some(received) = engine().receive_now(peer, context, tag, &receive.room)
    {
        if status.is_some() {
            receive.origin.status(&received).report(status);
        }
        return await_send(send);
    }
    let started = start(send, receive)?;
    let received = await_receive(started.receive, &started.origin, status);
    received.and(await_send(started.send))
}

impl Started {
    fn hand_out(self, comm: MPI_Comm, request: Out<MPI_Request>) -> Result<()> {
        let exchange = Exchange {
            send: Activation::new(Some(self.send)),
            receive: Activation::new(Some(self.receive)),
            origin: self.origin,
        };
        hand_out_operation(request, comm.0, exchange)
    }
}

struct Exchange {
    send: Activation,
    receive: Activation,
    origin: Origin,
}

impl Operation for Exchange {
    fn progress(&self) -> Progress {
        match self.send.progress() {
            Progress::Complete => self.receive.progress(),
            other => other,
        }
    }

    fn ending(&self) -> Ending {
        let (status, received) = self.receive.ending(&self.origin);
        (status, received.and(self.send.ending(&Origin::NONE).1))
    }

    fn release(&self) -> Result<()> {
        self.send.release();
        self.receive.release();
        Ok(())
    }
}

macro_rules! exchanges {
    (fn $apart:ident, fn $replacing:ident, $mode:expr, $last:ident: $last_type:ty, |$send:ident, $receive:ident, $comm:pat_param| $end:expr) => {
        pub unsafe fn $apart(
            sendbuf: *const u8,
            sendcount: usize,
            sendtype: &Datatype,
            dest: i32,
            sendtag: i32,
            recvbuf: *mut u8,
            recvcount: usize,
            recvtype: &Datatype,
            source: i32,
            recvtag: i32,
            comm: MPI_Comm,
            $last: $last_type,
        ) -> Result<()> {
            let to = To::new(comm.object("comm")?, dest, sendtag)?;
            // SAFETY: the program lends both buffers until the exchange ends.
            let (data, $receive) = unsafe {
                let (data, room) = (
                    buffer(sendbuf, "sendbuf", sendcount, sendtype)?,
                    (recvbuf, "recvbuf"),
                );
                (
                    data,
                    Receive::new(room, recvcount, recvtype, source, recvtag, comm)?,
                )
            };
            let ($send, $comm) = (to.start(data, $mode)?, comm);
            $end
        }

        pub unsafe fn $replacing(
            buf: *mut u8,
            count: usize,
            datatype: &Datatype,
            dest: i32,
            sendtag: i32,
            source: i32,
            recvtag: i32,
            comm: MPI_Comm,
            $last: $last_type,
        ) -> Result<()> {
            let to = To::new(comm.object("comm")?, dest, sendtag)?;
            // SAFETY: the program lends the buffer until the exchange ends.
            let $receive = unsafe {
                let room = (buf, "buf");
                Receive::new(room, count, datatype, source, recvtag, comm)
            }?;
            let ($send, $comm) = (send_replacing(to, &$receive.room)?, comm);
            $end
        }
    };
}

exchanges! {
    fn MPI_Sendrecv, fn MPI_Sendrecv_replace, Mode::Awaited, status: StatusOut,
    |send, receive, _| finish(send, receive, status)
}

exchanges! {
    fn MPI_Isendrecv, fn MPI_Isendrecv_replace, Mode::Standard, request: Out<MPI_Request>,
    |send, receive, comm| start(send, receive)?.hand_out(comm, request)
}
