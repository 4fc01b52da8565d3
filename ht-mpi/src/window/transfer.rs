//! Put and get (MPI 5.0, sections 12.3.1 and 12.3.2).

use core::iter::once;
use core::mem::MaybeUninit;

use ht_core::internal::Operation;
use ht_core::{Platform, Reach};

use super::outbox::{CANNOT_ASK, Operands};
use super::segment::{Span, copy};
use super::{Event, Flavor, Location, Member, Route, State, Window};
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::datatype::{Datatype, STAGE};
use crate::engine::Engine;
use crate::{Error, ErrorClass, Result};

/// From this many bytes in a run, single copy beats a request to an owner that is waiting for one.
const LONG_RUN: usize = 16 << 10;

/// Elements in a rank's part of a window, as the program names them. Nothing has checked it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// Whose part.
    pub rank: usize,
    /// How far in, in that rank's units.
    pub displacement: usize,
    /// How many.
    pub count: usize,
    /// Of what.
    pub datatype: &'a Datatype,
}

/// Which way a transfer goes, with what the origin gives or where it takes the data.
#[derive(Clone, Copy)]
pub(crate) enum Direction<From, To> {
    Put(From),
    Get(To),
}

/// The origin's side of a transfer.
pub(crate) type Origin<'a> = Direction<Elements<'a>, ElementsMut<'a>>;
/// The same, when it is one run.
pub(super) type OriginRun<'a> = Direction<Bytes<'a>, BytesMut<'a>>;

impl<'a> Origin<'a> {
    #[inline(always)]
    pub(super) fn elements(self) -> Elements<'a> {
        match self {
            Self::Put(from) => from,
            Self::Get(to) => *to,
        }
    }

    #[inline(always)]
    pub(super) fn contiguous(self) -> Option<OriginRun<'a>> {
        Some(match self {
            Self::Put(from) => Direction::Put(from.contiguous()?),
            Self::Get(to) => Direction::Get(to.contiguous()?),
        })
    }
}

impl OriginRun<'_> {
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        match self {
            Self::Put(from) => from.len(),
            Self::Get(to) => to.len(),
        }
    }

    #[inline(always)]
    pub(super) fn copy(self, target: BytesMut<'_>) {
        match self {
            Self::Put(from) => copy(from, target),
            Self::Get(to) => copy(*target, to),
        }
    }
}

/// A rank, an offset in its part of a window, and a length.
pub(super) type Run = (usize, usize, usize);

/// Offsets in a rank's part of a window, each with a length.
pub(super) type Runs<'a> = &'a mut dyn Iterator<Item = (usize, usize)>;

/// As in a message, `len` bytes must fit where they go.
#[inline(always)]
pub(super) fn check_fits(len: usize, room: usize) -> Result<()> {
    match len <= room {
        true => Ok(()),
        false => Err(Error::argument(
            ErrorClass::Truncate,
            "more data than its destination holds: bytes",
            len,
        )),
    }
}

/// Calls `each(bytes done, stage)` for pieces of `len` bytes.
#[inline]
pub(super) fn in_stages(
    len: usize,
    mut each: impl FnMut(usize, BytesMut<'_>) -> Result<()>,
) -> Result<()> {
    let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
    let (stage, mut done) = (BytesMut::uninit(&mut stage), 0);
    while done < len {
        each(done, stage.part(0, STAGE.min(len - done)))?;
        done += STAGE;
    }
    Ok(())
}

impl Window {
    /// Inlined, so that a caller with contiguous types links nothing for the others.
    #[inline(always)]
    pub(crate) fn transfer(
        &self,
        engine: &Engine,
        origin: Origin<'_>,
        place: Place<'_>,
    ) -> Result<()> {
        let (state, elements) = (&**self.0, origin.elements());
        let here = elements.datatype().bytes(elements.count())?;
        let there = place.datatype.bytes(place.count)?;
        let (len, room) = match origin {
            Origin::Put(_) => (here, there),
            Origin::Get(_) => (there, here),
        };
        check_fits(len, room)?;
        let target = state.admit(engine, place.rank)?;
        if len != 0 {
            let span = target.segment.locate(place)?;
            match (origin.contiguous(), span.contiguous(), span.mapped()) {
                (Some(here), Some(_), Some(mapped)) if let Some(there) = mapped.contiguous() => {
                    let _lock = state.lock_for_copy(engine.fabric());
                    here.copy(there);
                }
                (Some(here), Some(offset), _) => {
                    let transfer_run = state.serving.ok_or(CANNOT_ASK)?.transfer_run;
                    transfer_run(state, engine, here, (place.rank, offset, len))?;
                }
                _ => state.transfer_scattered(engine, origin, span, len)?,
            }
        }
        self.observe(engine, Event::Moved(origin, place));
        Ok(())
    }
}

impl State {
    /// Moves one run on both sides, where loads and stores do not reach the target.
    pub(super) fn transfer_run(
        &self,
        engine: &Engine,
        here: OriginRun<'_>,
        run @ (rank, offset, len): Run,
    ) -> Result<()> {
        let (operation, send, receive, origin) = match here {
            Direction::Put(from) => (Operation::PUT, Some(from), None, Origin::Put(from.into())),
            Direction::Get(to) => (Operation::GET, None, Some(to), Origin::Get(to.into())),
        };
        if self.members[rank].is_prompt()
            && let Some(outcome) = self.try_request(engine, run, operation, send, receive)
        {
            return outcome;
        }
        self.in_turn(engine, &mut || {
            if self.flavor == Flavor::Dynamic && len > super::outbox::capacity(engine.fabric()) {
                self.check_attached(engine, rank, &mut once((offset, len)))?;
            }
            self.move_runs(engine, origin, rank, &mut once((offset, len)), len)
        })
    }

    /// Moves `len` packed bytes, of which one side at least is not one run.
    #[inline(never)]
    fn transfer_scattered(
        &self,
        engine: &Engine,
        origin: Origin<'_>,
        span: Span<'_>,
        len: usize,
    ) -> Result<()> {
        if let Some(mapped) = span.mapped() {
            let (from, to) = match origin {
                Origin::Put(from) => (from.buffer()?, mapped.buffer()?),
                Origin::Get(to) => ((*mapped).buffer()?, to.buffer()?),
            };
            let _lock = self.lock_for_copy(engine.fabric());
            from.copy_into(&to);
            return Ok(());
        }
        let Place { rank, datatype, .. } = span.place();
        let runs = |range| (datatype.runs(range)).map(|(at, len)| (span.offset(at), len));
        self.in_turn(engine, &mut || {
            if self.flavor == Flavor::Dynamic {
                self.check_attached(engine, rank, &mut runs(0..len))?;
            }
            if !self.has_atomics()
                && origin.contiguous().is_none()
                && self.prefers_single_copy(engine, origin, &self.members[rank], 0)
            {
                return in_stages(len, |done, stage| {
                    let runs = &mut runs(done..done + stage.len());
                    match origin {
                        Origin::Put(from) => {
                            from.buffer()?.pack(done, stage);
                            self.move_runs(engine, Origin::Put((*stage).into()), rank, runs, 0)
                        }
                        Origin::Get(to) => {
                            self.move_runs(engine, Origin::Get(stage.into()), rank, runs, 0)?;
                            to.buffer().map(|to| to.unpack(done, *stage))
                        }
                    }
                });
            }
            // Short runs are better sent together, even to an owner that is slow to answer.
            let first_run = runs(0..len).next().map_or(0, |(_, len)| len);
            let typical = if first_run < LONG_RUN { 0 } else { first_run };
            self.move_runs(engine, origin, rank, &mut runs(0..len), typical)
        })
    }

    /// Moves the packed form of `origin` to or from `runs`, whose usual length is `typical`, or 0
    /// if they are many and short. It must be this thread's turn.
    pub(super) fn move_runs(
        &self,
        engine: &Engine,
        origin: Origin<'_>,
        rank: usize,
        runs: Runs<'_>,
        typical: usize,
    ) -> Result<()> {
        let (fabric, target) = (engine.fabric(), &self.members[rank]);
        let prefers_single_copy = origin.contiguous().is_some()
            && self.prefers_single_copy(engine, origin, target, typical);
        let single_copy = |position, run| {
            let (_lock, owner) = (self.lock_for_copy(fabric), engine.place_of(target.peer));
            (target.segment).single_copy(fabric, owner, (origin, position), run)
        };
        let mut position = 0;
        while let Some(run @ (offset, len)) = runs.next() {
            if let Route::Region(start) = target.route {
                let there = Location::in_region(fabric, start.get() + offset);
                let _lock = self.lock_for_copy(fabric);
                match origin {
                    Origin::Put(from) => there.write(fabric, &from.buffer()?, position, len),
                    Origin::Get(to) => there.read(fabric, &to.buffer()?, position, len),
                }
            } else if !prefers_single_copy || single_copy(position, run).is_none() {
                let (operation, send, receive) = match origin {
                    Origin::Put(from) => (Operation::PUT, Some(from), None),
                    Origin::Get(to) => (Operation::GET, None, Some(to)),
                };
                let operands = Operands {
                    send,
                    receive,
                    unit: 0,
                    position,
                };
                return self.request(engine, rank, operation, operands, run, runs);
            }
            position += len;
        }
        Ok(())
    }

    #[inline]
    fn prefers_single_copy(
        &self,
        engine: &Engine,
        origin: Origin<'_>,
        target: &Member,
        typical: usize,
    ) -> bool {
        let needed = match origin {
            Origin::Put(_) => Reach::ReadWrite,
            Origin::Get(_) => Reach::Read,
        };
        // Between the cores of a chip it is a plain copy, and between processes a system call.
        self.allows_single_copy
            && (!self.has_atomics() || typical >= LONG_RUN || typical != 0 && target.is_computing())
            && (engine.fabric().platform()).reach(engine.place_of(target.peer)) >= needed
    }
}
