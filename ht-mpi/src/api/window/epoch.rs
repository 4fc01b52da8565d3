//! The operations that an epoch allows (MPI 5.0, section 12.3).

use core::fmt;
use core::marker::PhantomData;

use crate::engine::Engine;
use crate::window::{self as raw, Event, Place, Typed};
use crate::{Element, Layout, Operation, Result, View, ViewMut};

/// An open epoch at several ranks. `'env` is how long it may keep a buffer: until it has ended.
///
/// It cannot leave its scope:
///
/// ```compile_fail,E0521
/// # let mpi = ht_mpi::init()?;
/// let window = mpi.world().allocate_window::<i32>(1)?;
/// let mut kept = None;
/// window.fence(|epoch| Ok(kept = Some(epoch)))?;
/// # Ok::<(), ht_mpi::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Epoch<'e, 'env, T> {
    engine: &'e Engine,
    window: &'e raw::Window,
    buffers: PhantomData<fn(&'env T) -> &'env T>,
}

/// One rank's memory during an epoch. Offsets count its elements.
///
/// Accumulates are atomic for each number, also against those of other ranks, and take effect in
/// the order of their calls. A put or get that overlaps another rank's access in the same epoch
/// may mix their bytes.
#[derive(Clone, Copy)]
pub struct Target<'e, 'env, T> {
    epoch: Epoch<'e, 'env, T>,
    rank: usize,
}

impl<'e, 'env, T: Element> Epoch<'e, 'env, T> {
    #[inline]
    pub(super) fn new(engine: &'e Engine, window: &'e raw::Window) -> Self {
        Self {
            engine,
            window,
            buffers: PhantomData,
        }
    }

    /// The memory of `rank`. Operations on it fail if the epoch does not include that rank.
    #[inline]
    pub fn at(self, rank: usize) -> Target<'e, 'env, T> {
        Target { epoch: self, rank }
    }

    /// Makes the operations so far visible at their targets before any later one.
    #[doc(alias = "MPI_Win_flush_all")]
    #[inline]
    pub fn flush(self) -> Result<()> {
        self.window
            .observe(self.engine, Event::Flushing(None, true));
        self.window.sync(self.engine)
    }
}

#[inline(always)]
fn source<T: Element>(data: &[T]) -> Typed<'static> {
    Typed {
        base: data.as_ptr().cast_mut().cast(),
        count: data.len(),
        datatype: T::DATATYPE,
    }
}

#[inline(always)]
fn sink<T: Element>(buffer: &mut [T]) -> Typed<'static> {
    Typed {
        base: buffer.as_mut_ptr().cast(),
        count: buffer.len(),
        datatype: T::DATATYPE,
    }
}

impl<'env, T: Element> Target<'_, 'env, T> {
    /// Writes `data` at `offset`.
    #[doc(alias("MPI_Put", "MPI_Rput"))]
    #[inline]
    pub fn put(self, data: &[T], offset: usize) -> Result<()> {
        self.write_to(source(data), self.run(offset, data.len()))
    }

    /// Fills `buffer` from `offset` by the end of the epoch, and keeps it until then:
    ///
    /// ```compile_fail,E0503
    /// # let mpi = ht_mpi::init()?;
    /// let window = mpi.world().allocate_window::<i32>(1)?;
    /// let mut seen = [0];
    /// window.fence(|epoch| {
    ///     epoch.at(0).get(&mut seen, 0)?;
    ///     Ok(seen[0])
    /// })?;
    /// # Ok::<(), ht_mpi::Error>(())
    /// ```
    #[doc(alias = "MPI_Get")]
    #[inline]
    pub fn get(self, buffer: &'env mut [T], offset: usize) -> Result<()> {
        let place = self.run(offset, buffer.len());
        self.read_from(sink(buffer), place)
    }

    /// Fills `buffer` from `offset`, and waits for that.
    #[doc(alias = "MPI_Rget")]
    #[inline]
    pub fn read(self, buffer: &mut [T], offset: usize) -> Result<()> {
        self.note_poll();
        let place = self.run(offset, buffer.len());
        self.fetched(self.read_from(sink(buffer), place))
    }

    /// Combines `data` into the elements at `offset`, with a predefined operation.
    /// `T` must consist of one kind of number.
    #[doc(alias("MPI_Accumulate", "MPI_Raccumulate"))]
    #[inline]
    pub fn accumulate(self, data: &[T], offset: usize, op: impl Operation<T>) -> Result<()> {
        self.apart(|| match self.combine_directly(data, None, offset, &op) {
            Some(()) => Ok(()),
            None => self.combine(source(data), None, self.run(offset, data.len()), op),
        })
    }

    /// As [`accumulate`](Self::accumulate), and waits for `old` to get what was there.
    /// [`NoOp`](crate::NoOp) ignores `data`, and makes this an atomic read.
    #[doc(alias("MPI_Get_accumulate", "MPI_Rget_accumulate"))]
    #[inline]
    pub fn get_accumulate(
        self,
        data: &[T],
        old: &mut [T],
        offset: usize,
        op: impl Operation<T>,
    ) -> Result<()> {
        self.note_poll();
        self.apart(|| {
            if (self.combine_directly(data, Some(old), offset, &op)).is_some() {
                return Ok(());
            }
            let count = match op.reduction().op() {
                Some(crate::op::Op::NoOp) => old.len(),
                _ => data.len(),
            };
            self.fetched(self.combine(source(data), Some(sink(old)), self.run(offset, count), op))
        })
    }

    /// Combines `value` into the element at `offset`, and returns what was there.
    #[doc(alias = "MPI_Fetch_and_op")]
    #[inline]
    pub fn fetch_and_op(self, value: T, offset: usize, op: impl Operation<T>) -> Result<T> {
        let (Epoch { engine, window, .. }, mut old) = (self.epoch, [value]);
        if const { T::DATATYPE.named().is_none() } {
            return self
                .get_accumulate(&[value], &mut old, offset, op)
                .map(|()| old[0]);
        }
        self.note_poll();
        self.apart(|| {
            if (self.combine_directly(&[value], Some(&mut old), offset, &op)).is_some() {
                return Ok(());
            }
            let (operand, place) = ((&raw const value).cast(), self.run(offset, 1));
            let (old, reduction) = (old.as_mut_ptr().cast(), &op.reduction());
            // SAFETY: both are one element, and the reduction is for that type.
            self.fetched(unsafe { window.fetch_and_op(engine, operand, old, place, reduction) })
        })
        .map(|()| old[0])
        .map_err(|error| error.in_call("MPI_Fetch_and_op"))
    }

    /// Replaces the integer at `offset` with `new` if it is `expected`, and returns what it was.
    #[doc(alias = "MPI_Compare_and_swap")]
    #[inline]
    pub fn compare_and_swap(self, expected: T, new: T, offset: usize) -> Result<T>
    where
        T: Ord,
    {
        let (Epoch { engine, window, .. }, mut old) = (self.epoch, new);
        self.note_poll();
        self.apart(|| {
            if const { matches!(T::DATATYPE.named(), Some(named) if raw::can_swap(named)) }
                && let Some(run) = window.direct(self.rank, offset, size_of::<T>())
                // SAFETY: the run is one element, and elements take any bits.
                && let Some(old) = unsafe { run.try_swap(expected, new) }
            {
                return Ok(old);
            }
            let (new, expected) = ((&raw const new).cast(), (&raw const expected).cast());
            let (result, place) = ((&raw mut old).cast(), self.run(offset, 1));
            // SAFETY: each is one element.
            let outcome = unsafe { window.compare_and_swap(engine, new, expected, result, place) };
            self.fetched(outcome).map(|()| old)
        })
        .map_err(|error| error.in_call("MPI_Compare_and_swap"))
    }

    /// Writes what `data` selects to the elements that `layout` selects from `offset` on.
    pub fn put_view(self, data: View<'_, T>, offset: usize, layout: &Layout<T>) -> Result<()> {
        self.write_to(viewed(data), self.selection(offset, layout))
    }

    /// Fills what `buffer` selects from the elements that `layout` selects from `offset` on, by
    /// the end of the epoch.
    pub fn get_view(
        self,
        mut buffer: ViewMut<'env, T>,
        offset: usize,
        layout: &Layout<T>,
    ) -> Result<()> {
        let (base, count, datatype) = buffer.raw_parts();
        self.read_from(
            Typed {
                base,
                count,
                datatype,
            },
            self.selection(offset, layout),
        )
    }

    /// Combines what `data` selects into the elements that `layout` selects from `offset` on.
    pub fn accumulate_view(
        self,
        data: View<'_, T>,
        offset: usize,
        layout: &Layout<T>,
        op: impl Operation<T>,
    ) -> Result<()> {
        self.apart(|| self.combine(viewed(data), None, self.selection(offset, layout), op))
    }

    /// Makes the operations so far visible at the target before any later one.
    #[doc(alias = "MPI_Win_flush")]
    #[inline]
    pub fn flush(self) -> Result<()> {
        self.epoch.flush()
    }

    #[inline(always)]
    fn apart<R>(self, access: impl FnOnce() -> Result<R>) -> Result<R> {
        (self.epoch.window).apart(self.epoch.engine, self.rank, access)
    }

    #[inline(always)]
    fn note_poll(self) {
        self.epoch.window.note_poll(self.epoch.engine);
    }

    /// After an operation whose result the caller gets at once.
    #[inline(always)]
    fn fetched(self, outcome: Result<()>) -> Result<()> {
        outcome.map(|()| self.epoch.window.observe(self.epoch.engine, Event::Fetched))
    }

    #[inline(always)]
    fn run(self, displacement: usize, count: usize) -> Place<'static> {
        Place {
            rank: self.rank,
            displacement,
            count,
            datatype: T::DATATYPE,
        }
    }

    fn selection(self, displacement: usize, layout: &Layout<T>) -> Place<'_> {
        Place {
            datatype: layout.datatype(),
            ..self.run(displacement, 1)
        }
    }

    #[inline(always)]
    fn write_to(self, origin: Typed<'_>, place: Place<'_>) -> Result<()> {
        let Epoch { engine, window, .. } = self.epoch;
        // SAFETY: it describes a borrowed slice, and no slice is in a window during an epoch there.
        let copy = || unsafe { window.put(engine, origin, place) };
        (window.copy_apart(engine, self.rank, copy)).map_err(|error| error.in_call("MPI_Put"))
    }

    #[inline(always)]
    fn read_from(self, origin: Typed<'_>, place: Place<'_>) -> Result<()> {
        let Epoch { engine, window, .. } = self.epoch;
        // SAFETY: as in `write_to`, with a mutable slice whose elements take any bits.
        let copy = || unsafe { window.get(engine, origin, place) };
        (window.copy_apart(engine, self.rank, copy)).map_err(|error| error.in_call("MPI_Get"))
    }

    /// The short way, if these elements and this target have it.
    #[inline(always)]
    fn combine_directly(
        self,
        data: &[T],
        old: Option<&mut [T]>,
        offset: usize,
        op: &impl Operation<T>,
    ) -> Option<()> {
        let unit = const {
            match T::DATATYPE.primitive() {
                Some(primitive) if T::DATATYPE.is_dense() => Some(primitive.size()),
                _ => None,
            }
        }?;
        let (op, kernel) = op.reduction().kernel()?;
        let (len, old) = match old {
            None => (size_of_val(data), core::ptr::null_mut()),
            Some(old) if op == crate::op::Op::NoOp || old.len() == data.len() => {
                (size_of_val(old), old.as_mut_ptr().cast())
            }
            Some(_) => return None,
        };
        let run = self.epoch.window.direct(self.rank, offset, len)?;
        let operand = data.as_ptr().cast();
        // SAFETY: as in `combine`, and the slices are as long as the run.
        unsafe {
            if run.try_update(kernel, operand, old).is_none() {
                run.update(self.epoch.engine, kernel, unit, operand, old)?;
            }
        }
        Some(())
    }

    #[inline]
    fn combine(
        self,
        origin: Typed<'_>,
        result: Option<Typed<'_>>,
        place: Place<'_>,
        op: impl Operation<T>,
    ) -> Result<()> {
        let Epoch { engine, window, .. } = self.epoch;
        // SAFETY: as in `write_to` and `read_from`, and the reduction is for the target's elements.
        unsafe { window.accumulate(engine, origin, result, place, &op.reduction()) }
            .map_err(|error| error.in_call("MPI_Accumulate"))
    }
}

fn viewed<T>(view: View<'_, T>) -> Typed<'_> {
    let (base, count, datatype) = view.raw_parts();
    Typed {
        base: base.cast_mut(),
        count,
        datatype,
    }
}

impl<T> fmt::Debug for Epoch<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Target<'_, '_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Target")
            .field("rank", &self.rank)
            .finish_non_exhaustive()
    }
}
