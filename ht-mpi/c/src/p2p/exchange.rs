//! A send and a receive in one call (MPI 5.0, sections 3.2.7 and 3.7.2).

use ht_mpi::internal::ops::{self, Address, Origin, Pattern};

use super::{address, pattern, report};
use crate::buffer::{elements, elements_mut, note_elements};
use crate::prelude::*;
use crate::request::hand_out_request;

type Outgoing = (Address, Option<Elements<'static>>);
type Incoming = (Pattern, Origin, ElementsMut<'static>);

fn exchange(send: Outgoing, receive: Incoming, _: MPI_Comm, status: StatusOut) -> Result<()> {
    let (from, origin, room) = receive;
    let received = ops::send_receive(engine(), send, (from, room))?;
    report(received, || origin, status)
}

fn start(
    (to, data): Outgoing,
    (from, origin, room): Incoming,
    comm: MPI_Comm,
    request: Out<MPI_Request>,
) -> Result<()> {
    let send = (to, data.map(Elements::buffer).transpose()?);
    let started = ops::isend_receive(engine(), send, (from, origin, room.buffer()?))?;
    hand_out_request(request, comm.0, started)
}

macro_rules! exchanges {
    ($run:ident, fn $separate:ident, fn $replacing:ident, $last:ident: $last_type:ty) => {
        pub unsafe fn $separate(
            sendbuf: *const u8,
            sendcount: usize,
            sendtype: &'static Datatype,
            dest: i32,
            sendtag: i32,
            recvbuf: *mut u8,
            recvcount: usize,
            recvtype: &'static Datatype,
            source: i32,
            recvtag: i32,
            comm: MPI_Comm,
            $last: $last_type,
        ) -> Result<()> {
            let to = address(comm, dest, "dest", sendtag)?;
            let (from, object) = pattern(comm, source, recvtag)?;
            let origin = Origin::new(object, source);
            // SAFETY: the program lends both buffers until the exchange ends.
            let (data, room) = unsafe {
                let data = elements(sendbuf, "sendbuf", sendcount, sendtype)?;
                (data, elements_mut(recvbuf, "recvbuf", recvcount, recvtype)?)
            };
            note_elements("sendbuf", data);
            note_elements("recvbuf", *room);
            $run((to, Some(data)), (from, origin, room), comm, $last)
        }

        pub unsafe fn $replacing(
            buf: *mut u8,
            count: usize,
            datatype: &'static Datatype,
            dest: i32,
            sendtag: i32,
            source: i32,
            recvtag: i32,
            comm: MPI_Comm,
            $last: $last_type,
        ) -> Result<()> {
            let to = address(comm, dest, "dest", sendtag)?;
            let (from, object) = pattern(comm, source, recvtag)?;
            let origin = Origin::new(object, source);
            // SAFETY: the program lends the buffer until the exchange ends.
            let room = unsafe { elements_mut(buf, "buf", count, datatype) }?;
            note_elements("buf", *room);
            $run((to, None), (from, origin, room), comm, $last)
        }
    };
}

exchanges!(exchange, fn MPI_Sendrecv, fn MPI_Sendrecv_replace, status: StatusOut);
exchanges!(start, fn MPI_Isendrecv, fn MPI_Isendrecv_replace, request: Out<MPI_Request>);
