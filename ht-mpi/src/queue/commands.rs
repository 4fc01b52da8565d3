//! The commands that touch buffers.

use core::ops::Range;

use ht_core::internal::List;
use serde::Serialize;

use super::buffer::Bytes;
use super::graph::Work;
use super::lend::as_bytes;
use super::memory::{Place, Transfer};
use super::order::{Entry, Role};
use super::wire::{self, Head, Span};
use super::{AnyBuffer, Buffer, Event, Queue, Scope};
use crate::{Element, Error, ErrorClass, Result};

impl<'c> Queue<'c> {
    /// Copies `data` into `buffer` from `offset` on, and waits for that.
    #[doc(alias = "clEnqueueWriteBuffer")]
    pub fn write<T: Element>(
        &self,
        buffer: &Buffer<'_, T>,
        offset: usize,
        data: &[T],
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        self.context().scope_of("Queue::write", |scope| {
            self.start_write(scope, buffer, offset, data, after)
        })
    }

    /// Fills `data` from `buffer` at `offset`, and waits for that.
    #[doc(alias = "clEnqueueReadBuffer")]
    pub fn read<T: Element>(
        &self,
        buffer: &Buffer<'_, T>,
        offset: usize,
        data: &mut [T],
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        self.context().scope_of("Queue::read", |scope| {
            self.start_read(scope, buffer, offset, data, after)
        })
    }

    /// As [`write`](Self::write), without waiting for other commands. `data` cannot change until
    /// `scope` ends:
    ///
    /// ```compile_fail,E0506
    /// # use ht_mpi::queue::{Buffer, Queue};
    /// # fn run(queue: &Queue<'_>, buffer: &Buffer<'_, u8>) -> ht_mpi::Result<()> {
    /// let mut data = [1, 2];
    /// queue.context().scope(|scope| {
    ///     queue.start_write(scope, buffer, 0, &data, &[])?;
    ///     data[0] = 3;
    ///     Ok(())
    /// })
    /// # }
    /// ```
    pub fn start_write<'env, T: Element>(
        &self,
        scope: &Scope<'env>,
        buffer: &Buffer<'_, T>,
        offset: usize,
        data: &'env [T],
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        let (range, data) = ((offset, data.len()), scope.lend(data));
        let write = &|place| Transfer::Write(data, place);
        self.transfer("Queue::write", scope, &buffer.bytes, range, write, after)
    }

    /// As [`read`](Self::read), without waiting for other commands. `data` is out of reach until
    /// `scope` ends:
    ///
    /// ```compile_fail,E0503
    /// # use ht_mpi::queue::{Buffer, Queue};
    /// # fn run(queue: &Queue<'_>, buffer: &Buffer<'_, u8>) -> ht_mpi::Result<u8> {
    /// let mut data = [0; 2];
    /// queue.context().scope(|scope| {
    ///     queue.start_read(scope, buffer, 0, &mut data, &[])?;
    ///     Ok(data[0])
    /// })
    /// # }
    /// ```
    pub fn start_read<'env, T: Element>(
        &self,
        scope: &Scope<'env>,
        buffer: &Buffer<'_, T>,
        offset: usize,
        data: &'env mut [T],
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        let (range, data) = ((offset, data.len()), scope.lend_mut(data));
        let read = &|place| Transfer::Read(place, data);
        self.transfer("Queue::read", scope, &buffer.bytes, range, read, after)
    }

    fn transfer(
        &self,
        name: &'static str,
        scope: &Scope<'_>,
        buffer: &Bytes<'_>,
        (offset, len): (usize, usize),
        transfer: &dyn Fn(Place) -> Transfer<'static>,
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        named(name, || {
            self.check_buffer(buffer)?;
            let entry = Entry {
                name,
                work: Work::Transfer(transfer(buffer.place_of(buffer.part(offset, len)?))),
                role: Role::Plain,
                buffers: &mut [buffer.start()].into_iter(),
                scope: Some(self.check_scope(scope)?),
            };
            self.enqueue(entry, after)
        })
    }

    /// Has the device set each element in `range` to `value`, which has at most 1,024 bytes.
    #[doc(alias = "clEnqueueFillBuffer")]
    pub fn fill<T: Element>(
        &self,
        buffer: &Buffer<'_, T>,
        range: Range<usize>,
        value: T,
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        const NAME: &str = "Queue::fill";
        let (buffer, value) = (&buffer.bytes, [value]);
        let pattern = as_bytes(&value);
        named(NAME, || {
            self.check_buffer(buffer)?;
            let span = buffer.part(range.start, length_of(&range)?)?;
            if pattern.len() > wire::MAX_VALUE {
                return Err(wire::too_long());
            }
            let mut submission = self.draft(wire::FILL, 0, [span].into_iter())?;
            submission.extend(pattern.iter().copied())?;
            let work = Work::Submission(self.device(), submission);
            self.command(NAME, work, &mut [buffer.start()].into_iter(), after)
        })
    }

    /// Copies the elements of `from` in `range` into `to`, from `offset` on. One of the two buffers
    /// may be on another device. They may be one buffer, and the ranges may overlap.
    #[doc(alias = "clEnqueueCopyBuffer")]
    pub fn copy<T: Element>(
        &self,
        (from, range): (&Buffer<'_, T>, Range<usize>),
        (to, offset): (&Buffer<'_, T>, usize),
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        const NAME: &str = "Queue::copy";
        let (from, to) = (&from.bytes, &to.bytes);
        named(NAME, || {
            let (near, far) = match to.device == self.device() {
                true => (to, from),
                false => (from, to),
            };
            self.check_buffer(near)?;
            self.context().check_owns(far.context, ErrorClass::Buffer)?;
            let len = length_of(&range)?;
            let (source, target) = (from.part(range.start, len)?, to.part(offset, len)?);
            let work = if from.device == to.device {
                let submission = self.draft(wire::COPY, 0, [source, target].into_iter())?;
                Work::Submission(self.device(), submission)
            } else {
                let (source, target, bytes) =
                    (from.place_of(source), to.place_of(target), source.bytes);
                Work::Transfer(Transfer::Between(source, target, bytes))
            };
            self.command(
                NAME,
                work,
                &mut [from.start(), to.start()].into_iter(),
                after,
            )
        })
    }

    /// Has the device run `kernel` with up to 16 `buffers`, and a `value` of which postcard makes
    /// at most 1,024 bytes. Errors name the kernel as their call.
    #[doc(alias("clEnqueueNDRangeKernel", "clEnqueueTask"))]
    pub fn run(
        &self,
        kernel: &'static str,
        buffers: &[&dyn AnyBuffer],
        value: &(impl Serialize + ?Sized),
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        named(kernel, || {
            let mut submission = self.draft_run(kernel, buffers)?;
            wire::append(&mut submission, value)?;
            let starts = &mut buffers.iter().map(|buffer| buffer.bytes().start());
            self.command(
                kernel,
                Work::Submission(self.device(), submission),
                starts,
                after,
            )
        })
    }

    #[inline]
    fn draft_run(&self, kernel: &str, buffers: &[&dyn AnyBuffer]) -> Result<List<u8>> {
        let number = (self.context().scheduler().device(self.device())?).kernel_number(kernel);
        let number = number.ok_or_else(|| {
            Error::new(ErrorClass::Name, "the device has no such kernel").with_peer(self.device())
        })?;
        if buffers.len() > wire::MAX_BUFFERS {
            let reason = "a kernel takes at most 16 buffers: buffers";
            return Err(Error::argument(ErrorClass::Count, reason, buffers.len()));
        }
        (buffers.iter()).try_for_each(|buffer| self.check_buffer(buffer.bytes()))?;
        let spans = buffers.iter().map(|buffer| buffer.bytes().span);
        self.draft(wire::RUN, number, spans)
    }

    #[inline]
    fn draft(
        &self,
        kind: u8,
        number: u32,
        spans: impl ExactSizeIterator<Item = Span>,
    ) -> Result<List<u8>> {
        let head = Head {
            kind,
            number,
            timed: self.properties().profiled,
        };
        let spare = self.context().scheduler().graph.spare_submission.take();
        let mut submission =
            spare.unwrap_or_else(|| List::new(self.context().comm.engine().store()));
        wire::draft(&mut submission, head, spans).map(|()| submission)
    }

    /// Adds a command that borrows none of the host's memory.
    #[inline]
    fn command(
        &self,
        name: &'static str,
        work: Work,
        buffers: &mut dyn Iterator<Item = Place>,
        after: &[&Event<'_>],
    ) -> Result<Event<'c>> {
        let entry = Entry {
            name,
            work,
            role: Role::Plain,
            buffers,
            scope: None,
        };
        self.enqueue(entry, after)
    }

    fn check_buffer(&self, buffer: &Bytes<'_>) -> Result<()> {
        (self.context()).check_owns(buffer.context, ErrorClass::Buffer)?;
        match buffer.device == self.device() {
            true => Ok(()),
            false => Err(Error::argument(
                ErrorClass::Buffer,
                "it is not on the queue's device: its device",
                buffer.device,
            )),
        }
    }
}

#[inline]
fn named<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.in_call(name))
}

fn length_of(range: &Range<usize>) -> Result<usize> {
    range.end.checked_sub(range.start).ok_or_else(|| {
        let reason = "the range ends before its start: end";
        Error::argument(ErrorClass::RmaRange, reason, range.end)
    })
}
