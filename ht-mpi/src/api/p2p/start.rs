//! Makes requests: a communicator those that own their buffers, and a scope those that borrow.

use super::operation::Plan;
use super::scope::Ledger;
use super::{
    Destination, Lend, LendMut, Matched, ReceiveBuffer, Request, Scope, SendBuffer, SendMode,
    Source, Tag,
};
use crate::buffer::{Elements, ElementsMut};
use crate::{Comm, Result};

/// # Safety
/// Either `B` is `'static`, or it outlives the scope of the ledger.
#[cfg_attr(feature = "inlining", inline(always))]
unsafe fn sending<'a, B: Lend<Target: SendBuffer>>(
    home: Home<'a>,
    data: B,
    plan: impl FnOnce(Elements<'static>) -> Plan,
) -> Request<'a, B> {
    // SAFETY: the request holds the target in place, and a scope or its drop ends the operation.
    unsafe {
        Request::new(home, data, |target| {
            plan(target.as_ref().elements().unbound())
        })
    }
}

/// # Safety
/// As for [`sending`].
#[cfg_attr(feature = "inlining", inline(always))]
unsafe fn receiving<'a, B: LendMut<Target: ReceiveBuffer>>(
    home: Home<'a>,
    data: B,
    plan: impl FnOnce(ElementsMut<'static>) -> Plan,
) -> Request<'a, B> {
    // SAFETY: as in `sending`, and the request has the target to itself.
    unsafe {
        Request::new(home, data, |mut target| {
            plan(target.as_mut().elements_mut().unbound())
        })
    }
}

type Home<'a> = (&'a Comm<'a>, Option<&'a Ledger>);

macro_rules! starters {
    ([$($send:tt)*] $outgoing:ty, [$($receive:tt)*] $incoming:ty) => {
        /// Starts a standard send.
        #[cfg_attr(feature = "inlining", inline(always))]
        pub fn start_send<$($send)*>(&self, to: impl Into<Destination>, tag: u32, data: $outgoing) -> Result<Request<'_, $outgoing>> {
            self.prepare_send(to, tag, data, SendMode::Standard)?.started("MPI_Isend")
        }

        /// Starts a receive.
        #[cfg_attr(feature = "inlining", inline(always))]
        pub fn start_receive<$($receive)*>(&self, from: impl Into<Source>, tag: impl Into<Tag>, data: $incoming) -> Result<Request<'_, $incoming>> {
            self.prepare_receive(from, tag, data)?.started("MPI_Irecv")
        }

        /// Makes a send in any mode, to be [started](Request::start) once or many times.
        #[cfg_attr(feature = "inlining", inline(always))]
        pub fn prepare_send<$($send)*>(&self, to: impl Into<Destination>, tag: u32, data: $outgoing, mode: SendMode) -> Result<Request<'_, $outgoing>> {
            // SAFETY: the bounds make the buffer last long enough.
            Ok(unsafe { sending(self.home(), data, |data| Plan::Send(to.into(), tag, mode, data)) })
        }

        /// Makes a receive, to be [started](Request::start) once or many times.
        #[cfg_attr(feature = "inlining", inline(always))]
        pub fn prepare_receive<$($receive)*>(&self, from: impl Into<Source>, tag: impl Into<Tag>, data: $incoming) -> Result<Request<'_, $incoming>> {
            // SAFETY: the bounds make the buffer last long enough.
            Ok(unsafe { receiving(self.home(), data, |room| Plan::Receive(from.into(), tag.into(), room)) })
        }

        /// Starts to receive a message that a matched probe on this communicator took.
        pub fn start_receive_matched<$($receive)*>(&self, message: Matched<'_>, data: $incoming) -> Result<Request<'_, $incoming>> {
            let message = message.take_for(self.home().0)?;
            // SAFETY: the bounds make the buffer last long enough.
            unsafe { receiving(self.home(), data, |room| Plan::Claimed(message, room)) }.started("MPI_Imrecv")
        }
    };
}

/// Requests that own their buffers: a `Vec`, a `Box` or a `'static` reference.
impl Comm<'_> {
    #[inline]
    fn home(&self) -> Home<'_> {
        (self, None)
    }

    starters!([B: Lend<Target: SendBuffer> + 'static] B, [B: LendMut<Target: ReceiveBuffer> + 'static] B);
}

impl<'env> Scope<'env> {
    #[inline]
    fn home(&self) -> Home<'_> {
        (self.comm, Some(&self.ledger))
    }

    starters!([D: SendBuffer + ?Sized] &'env D, [D: ReceiveBuffer + ?Sized] &'env mut D);
}
