//! A rank as a device.

use core::time::Duration;

use ht_core::internal::List;
use ht_core::{Features, Platform};

use super::lend::{Lender, mapped};
use super::memory::{self, Setup};
use super::wire::{self, Reply, Span, Submission};
use super::{Arguments, Kernel};
use crate::buffer::{Bytes, BytesMut};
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
    let Setup { comm, host, window } = memory::set_up(comm, Some(offer))?;
    let device = Device {
        comm: &comm,
        host,
        // A device without memory still has empty buffers, which must be aligned.
        memory: mapped(&window, comm.rank()).unwrap_or(BytesMut::of::<u128>(&mut [])),
        kernels,
    };
    let mut exit = ExitGuard {
        device: &device,
        window: &window,
        host_knows: false,
    };
    let announced = comm.send_buffered(host, wire::NAMES, &names?[..]);
    (announced.and_then(|()| device.run()))
        .inspect_err(|error| exit.host_knows = error.class() == ErrorClass::ProcAborted)?;
    core::mem::forget(exit);
    window.free(engine)
}

/// Tells the host that a device has left by an error, or by a kernel's panic. The window stays,
/// since the host may still use it.
struct ExitGuard<'a> {
    device: &'a Device<'a>,
    window: &'a Window,
    host_knows: bool,
}

impl Drop for ExitGuard<'_> {
    fn drop(&mut self) {
        let &Device { comm, host, .. } = self.device;
        if !self.host_knows {
            let exit = Reply {
                has_exited: true,
                ..Reply::default()
            };
            _ = comm.send_buffered(host, wire::REPLY, exit.encode(&mut [0; _]));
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
    memory: BytesMut<'a>,
    kernels: &'a [Kernel<'a>],
}

impl Device<'_> {
    /// Carries out submissions until the one to stop.
    fn run(&self) -> Result<()> {
        let (mut inbox, mut outbox) = ([0; wire::MAX_SUBMISSION], [0; wire::MAX_REPLY]);
        let mut spans = wire::Spans::new();
        let (mut slot, mut failed_slots) = (1u32, 0);
        loop {
            let status = self
                .comm
                .receive(self.host, wire::SUBMISSION, &mut inbox[..])?;
            let submission =
                Submission::decode(&inbox[..status.bytes()], &mut spans, self.memory.len())
                    .ok_or_else(|| wire::invalid_data().with_peer(self.host))?;
            let now = || match submission.head.timed {
                true => self.comm.engine().fabric().platform().now(),
                false => Duration::ZERO,
            };
            let started = now();
            let outcome = match submission.head.kind {
                wire::STOP => return Ok(()),
                wire::ABORT => {
                    return Err(Error::new(
                        ErrorClass::ProcAborted,
                        "the context has lost a device",
                    ));
                }
                // The host knows why.
                _ if submission.needs & failed_slots != 0 => Err(Error::new(ErrorClass::Other, "")),
                _ => self.carry_out(&submission),
            };
            failed_slots = failed_slots & !slot | outcome.map_or(slot, |()| 0);
            slot = slot.rotate_left(1);
            let reply = match outcome {
                Ok(()) if !submission.head.timed => &[],
                _ => Reply::new([started, now()], outcome).encode(&mut outbox),
            };
            self.comm.send_buffered(self.host, wire::REPLY, reply)?;
        }
    }

    fn carry_out(&self, submission: &Submission<'_>) -> Result<()> {
        let bytes = |span: &Span| self.memory.part(span.start, span.bytes);
        match (submission.head.kind, submission.spans) {
            (wire::RUN, spans)
                if let Some(kernel) = self.kernels.get(submission.head.number as usize) =>
            {
                let (buffers, value) = (Lender::new(self.memory, spans), submission.value);
                return (kernel.function)(&mut Arguments { buffers, value });
            }
            (wire::FILL, [span]) if !submission.value.is_empty() => {
                fill(bytes(span), submission.value)
            }
            (wire::COPY, [from, to]) if from.bytes == to.bytes => bytes(to).copy_from(*bytes(from)),
            _ => return Err(wire::invalid_data()),
        }
        Ok(())
    }
}

/// Repeats `pattern`, which is not empty.
fn fill(bytes: BytesMut<'_>, pattern: &[u8]) {
    bytes.copy_from(Bytes::of(pattern));
    let mut done = pattern.len();
    while done < bytes.len() {
        (bytes.part(done, bytes.len() - done)).copy_from(*bytes.part(0, done));
        done *= 2;
    }
}
