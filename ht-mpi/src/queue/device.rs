//! A rank as a device.

use core::ptr::NonNull;
use core::time::Duration;

use ht_core::internal::List;
use ht_core::{Features, Platform};

use super::link::post;
use super::memory::{self, Meeting};
use super::wire::{self, Answer, Order, Span};
use super::{Arguments, Kernel};
use crate::ops::window::Window;
use crate::{Comm, Error, ErrorClass, Result};

/// Makes this rank a device with `bytes` of memory for buffers, and runs its commands until the
/// host ends the [`Context`](super::Context). Collective: one rank of `comm` calls
/// [`Context::new`](super::Context::new), and all the others call this.
///
/// The memory comes out of the rank's `window_size`. If a device lacks it, the call fails on every
/// rank.
pub fn serve(comm: &Comm<'_>, bytes: usize, kernels: &[Kernel<'_>]) -> Result<()> {
    serve_as_device(comm, bytes, kernels).map_err(|error| error.in_call("queue::serve"))
}

fn serve_as_device(comm: &Comm<'_>, bytes: usize, kernels: &[Kernel<'_>]) -> Result<()> {
    let engine = comm.engine();
    let names = match engine.fabric().features().has(Features::ALIGNED_ONLY) {
        false => list_names(comm, kernels),
        true => Err(Error::new(
            ErrorClass::UnsupportedOperation,
            "kernels cannot run on a region that faults on unaligned access",
        )),
    };
    let offer = names.as_ref().map(|_| bytes).map_err(|error| *error);
    let Meeting { comm, host, window } = memory::meet(comm, Some(offer))?;
    let device = Device {
        comm: &comm,
        host,
        memory: NonNull::new(window.base()).unwrap_or(NonNull::<u128>::dangling().cast()),
        bytes,
        kernels,
    };
    let mut farewell = Farewell {
        device: &device,
        window: &window,
        host_knows: false,
    };
    let announced = comm.send_buffered(host, wire::NAMES, &names?[..]);
    (announced.and_then(|()| device.obey()))
        .inspect_err(|error| farewell.host_knows = error.class() == ErrorClass::ProcAborted)?;
    core::mem::forget(farewell);
    window.free(engine)
}

/// Tells the host that a device has left by an error, or by a kernel's panic. The window stays,
/// since the host may still use it.
struct Farewell<'a> {
    device: &'a Device<'a>,
    window: &'a Window,
    host_knows: bool,
}

impl Drop for Farewell<'_> {
    fn drop(&mut self) {
        let &Device { comm, host, .. } = self.device;
        if !self.host_knows {
            let farewell = Answer {
                is_farewell: true,
                ..Answer::default()
            };
            _ = post(comm, host, wire::ANSWER, farewell.encode(&mut [0; _]));
        }
        self.window.abandon(comm.engine());
    }
}

fn list_names(comm: &Comm<'_>, kernels: &[Kernel<'_>]) -> Result<List<u8>> {
    let mut names = List::new(comm.engine().store());
    for (index, Kernel { name, .. }) in kernels.iter().enumerate() {
        if name.len() > u8::MAX.into() || kernels[..index].iter().any(|other| other.name == *name) {
            return Err(Error::argument(
                ErrorClass::Arg,
                "a kernel's name is taken, or is over 255 bytes: index",
                index,
            ));
        }
        names.extend([name.len() as u8].into_iter().chain(name.bytes()))?;
    }
    Ok(names)
}

struct Device<'a> {
    comm: &'a Comm<'a>,
    host: usize,
    memory: NonNull<u8>,
    bytes: usize,
    kernels: &'a [Kernel<'a>],
}

impl Device<'_> {
    /// Carries out orders until the one to stop.
    fn obey(&self) -> Result<()> {
        let (mut inbox, mut outbox) = ([0; wire::MAX_ORDER], [0; wire::MAX_ANSWER]);
        let mut spans = [Span::default(); wire::MAX_BUFFERS];
        let (mut seat, mut failed_seats) = (1u32, 0);
        loop {
            let status = self.comm.receive(self.host, wire::ORDER, &mut inbox[..])?;
            let order = Order::decode(&inbox[..status.bytes()], &mut spans, self.bytes)
                .ok_or_else(|| wire::garbled().with_peer(self.host))?;
            let now = || match order.head.timed {
                true => self.comm.engine().fabric().platform().now(),
                false => Duration::ZERO,
            };
            let started = now();
            let outcome = match order.head.kind {
                wire::STOP => return Ok(()),
                wire::DESERT => {
                    return Err(Error::new(
                        ErrorClass::ProcAborted,
                        "the context has lost a device",
                    ));
                }
                // The host knows why.
                _ if order.needs & failed_seats != 0 => Err(Error::new(ErrorClass::Other, "")),
                _ => self.carry_out(&order),
            };
            failed_seats = failed_seats & !seat | outcome.map_or(seat, |()| 0);
            seat = seat.rotate_left(1);
            let answer = match outcome {
                Ok(()) if !order.head.timed => &[],
                _ => Answer::new([started, now()], outcome).encode(&mut outbox),
            };
            post(self.comm, self.host, wire::ANSWER, answer)?;
        }
    }

    fn carry_out(&self, order: &Order<'_>) -> Result<()> {
        // SAFETY: the spans are within the memory. The host leaves an order's buffers alone until
        // it is answered, and no other rank has an epoch in the window.
        unsafe {
            match (order.head.kind, order.spans) {
                (wire::RUN, spans)
                    if let Some(kernel) = self.kernels.get(order.head.number as usize) =>
                {
                    return (kernel.function)(&mut Arguments::new(self.memory, spans, order.value));
                }
                (wire::FILL, [span]) if !order.value.is_empty() => {
                    let start = self.memory.add(span.start);
                    let bytes = NonNull::slice_from_raw_parts(start, span.bytes).as_mut();
                    fill(bytes, order.value);
                }
                (wire::COPY, [from, to]) if from.bytes == to.bytes => {
                    (self.memory.add(from.start)).copy_to(self.memory.add(to.start), to.bytes);
                }
                _ => return Err(wire::garbled()),
            }
        }
        Ok(())
    }
}

/// Repeats `pattern`, which is not empty.
fn fill(bytes: &mut [u8], pattern: &[u8]) {
    let mut done = pattern.len().min(bytes.len());
    bytes[..done].copy_from_slice(&pattern[..done]);
    while done < bytes.len() {
        let more = done.min(bytes.len() - done);
        bytes.copy_within(..more, done);
        done += more;
    }
}
