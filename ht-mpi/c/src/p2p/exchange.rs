//! A send and a receive in one call (MPI 5.0, sections 3.2.7 and 3.7.2).

use ht_mpi::internal::buffered::send_copy;
use ht_mpi::internal::raw::{self, Buffer, Mode};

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

/// Starts both, or neither.
#[inline(always)]
fn start(send: impl FnOnce() -> Result<raw::Request>, receive: Receive) -> Result<Started> {
    let Receive {
        wanted,
        room,
        origin,
    } = receive;
    let send = send()?;
    match Wanted::start(wanted, room) {
        Ok(receive) => Ok(Started {
            send,
            receive,
            origin,
        }),
        Err(error) => {
            engine().abandon(send);
            Err(error)
        }
    }
}

fn start_apart(to: To, data: Buffer, receive: Receive) -> Result<Started> {
    start(|| to.start(data, Mode::Standard), receive)
}

fn start_replacing(to: To, receive: Receive) -> Result<Started> {
    let data = receive.room.clone();
    let send = || match to.peer {
        Some(peer) => send_copy(engine(), peer, to.context, to.tag, &data),
        None => Ok(raw::Request::ENDED),
    };
    start(send, receive)
}

impl Started {
    fn wait(self, status: StatusOut) -> Result<()> {
        let received = await_receive(self.receive, &self.origin, status);
        received.and(await_send(self.send))
    }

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
    (fn $apart:ident, fn $replacing:ident, $last:ident: $last_type:ty, |$started:ident, $comm:pat_param| $end:expr) => {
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
            let $started = unsafe {
                let data = buffer(sendbuf, "sendbuf", sendcount, sendtype)?;
                let room = (recvbuf, "recvbuf");
                start_apart(
                    to,
                    data,
                    Receive::new(room, recvcount, recvtype, source, recvtag, comm)?,
                )
            }?;
            let $comm = comm;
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
            let receive = unsafe {
                let room = (buf, "buf");
                Receive::new(room, count, datatype, source, recvtag, comm)
            }?;
            let ($started, $comm) = (start_replacing(to, receive)?, comm);
            $end
        }
    };
}

exchanges! {
    fn MPI_Sendrecv, fn MPI_Sendrecv_replace, status: StatusOut,
    |started, _| started.wait(status)
}

exchanges! {
    fn MPI_Isendrecv, fn MPI_Isendrecv_replace, request: Out<MPI_Request>,
    |started, comm| started.hand_out(comm, request)
}
