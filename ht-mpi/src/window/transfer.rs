//! Put and get (MPI 5.0, sections 12.3.1 and 12.3.2).

use core::iter::once;

use ht_core::{Platform, Reach};

use super::outbox::{Ask, CANNOT_ASK, Request};
use super::typed::{Direction, Typed, copy};
use super::{Event, Fabric, Flavor, Location, Member, Route, State, Window};
use crate::datatype::Datatype;
use crate::engine::Engine;
use crate::{Error, ErrorClass, Result};

/// From this many bytes in a run, single copy beats a request to an owner that is waiting for one.
const LONG_RUN: usize = 4096;

/// Elements in a rank's part of a window.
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

/// Offsets in a rank's part of a window, each with a length.
pub(super) type Runs<'a> = &'a mut dyn Iterator<Item = (usize, usize)>;

impl Window {
    /// A put or get of `len` bytes, which is not 0, that are one run on both sides.
    ///
    /// # Safety
    /// As for [`put`](Self::put) or [`get`](Self::get) with the bytes at `here`.
    #[inline(always)]
    pub unsafe fn move_bytes(
        &self,
        engine: &Engine,
        direction: Direction,
        here: *mut u8,
        len: usize,
        rank: usize,
        displacement: usize,
    ) -> Result<()> {
        let offset = self
            .0
            .admit(engine, rank)?
            .locate_span(rank, displacement, (0, len))?;
        // SAFETY: the caller vouches for `here`, and locating for the target.
        unsafe {
            self.0
                .transfer_packed(engine, direction, here, rank, offset, len)
        }
    }

    /// Copies `origin` to `target`.
    ///
    /// # Safety
    /// `origin` is readable, and does not overlap `target`.
    #[inline(always)]
    pub unsafe fn put(&self, engine: &Engine, origin: Typed<'_>, target: Place<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.transfer(engine, Direction::Put, origin, target)?;
            self.observe_access(engine, || Event::Moved(Direction::Put, origin, target));
        }
        Ok(())
    }

    /// Copies `target` to `origin`.
    ///
    /// # Safety
    /// `origin` is writable, and does not overlap `target`.
    #[inline(always)]
    pub unsafe fn get(&self, engine: &Engine, origin: Typed<'_>, target: Place<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.0.transfer(engine, Direction::Get, origin, target)?;
            self.observe_access(engine, || Event::Moved(Direction::Get, origin, target));
        }
        Ok(())
    }
}

impl Member {
    /// The offset from which `place` counts, if all of its bytes are inside the window.
    #[inline(always)]
    pub(super) fn locate(&self, place: &Place<'_>) -> Result<usize> {
        self.locate_span(
            place.rank,
            place.displacement,
            place.datatype.span(place.count),
        )
    }

    /// The same for `len` bytes that start `first` bytes after the displacement.
    #[inline(always)]
    pub(super) fn locate_span(
        &self,
        rank: usize,
        displacement: usize,
        (first, len): (isize, usize),
    ) -> Result<usize> {
        let fits = |base: &usize| {
            let room = self.size.checked_sub(base.wrapping_add_signed(first));
            room.is_some_and(|room| len <= room)
        };
        let base = displacement.checked_mul(self.unit).filter(fits);
        base.ok_or_else(|| out_of_range(rank, displacement))
    }
}

#[cold]
fn out_of_range(rank: usize, displacement: usize) -> Error {
    Error::argument(ErrorClass::RmaRange, "displacement", displacement as isize).with_peer(rank)
}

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

impl State {
    /// Inlined, so that a caller with contiguous types links nothing for the others.
    #[inline(always)]
    unsafe fn transfer(
        &self,
        engine: &Engine,
        direction: Direction,
        origin: Typed<'_>,
        place: Place<'_>,
    ) -> Result<()> {
        let (here, there) = (
            origin.datatype.bytes(origin.count)?,
            place.datatype.bytes(place.count)?,
        );
        let (len, room) = match direction {
            Direction::Put => (here, there),
            Direction::Get => (there, here),
        };
        check_fits(len, room)?;
        let target = self.admit(engine, place.rank)?;
        if len == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for `origin`, and locating for the target.
        unsafe {
            let (Some(here), Some(first)) =
                (origin.packed(), place.datatype.contiguous(place.count))
            else {
                let base = target.locate(&place)?;
                return self.transfer_scattered(engine, direction, origin, place, base, len);
            };
            let base = target.locate_span(place.rank, place.displacement, (first, there))?;
            self.transfer_packed(
                engine,
                direction,
                here,
                place.rank,
                base.wrapping_add_signed(first),
                len,
            )
        }
    }

    /// # Safety
    /// As for [`transfer_run`](Self::transfer_run).
    #[inline(always)]
    unsafe fn transfer_packed(
        &self,
        engine: &Engine,
        direction: Direction,
        here: *mut u8,
        rank: usize,
        offset: usize,
        len: usize,
    ) -> Result<()> {
        let memory = self.members[rank].memory;
        if memory.is_null() {
            let transfer_run = self.serving.ok_or(CANNOT_ASK)?.transfer_run;
            // SAFETY: the caller's promise.
            return unsafe { transfer_run(self, engine, direction, here, rank, offset, len) };
        }
        let _turn = self.core_turn(engine.fabric());
        // SAFETY: the caller's promise.
        unsafe {
            match direction {
                Direction::Put => copy(here, memory.add(offset), len),
                Direction::Get => copy(memory.add(offset), here, len),
            }
        }
        Ok(())
    }

    /// # Safety
    /// `here` has `len` bytes, and the run is inside the window of `rank`.
    pub(super) unsafe fn transfer_run(
        &self,
        engine: &Engine,
        direction: Direction,
        here: *mut u8,
        rank: usize,
        offset: usize,
        len: usize,
    ) -> Result<()> {
        if self.is_brief(engine, len) && self.members[rank].is_prompt() {
            let (ask, sent, receive) = match direction {
                Direction::Put => (Ask::PUT, len, core::ptr::null_mut()),
                Direction::Get => (Ask::GET, 0, here),
            };
            // SAFETY: the caller's promise.
            return unsafe {
                self.ask_briefly(engine, (rank, offset, len), ask, (here, sent), receive)
            };
        }
        let origin = Typed::bytes(here, len);
        self.in_turn(engine, &mut || {
            if self.flavor == Flavor::Dynamic && len > super::outbox::capacity(engine.fabric()) {
                self.check_attached(engine, rank, &mut once((offset, len)))?;
            }
            // SAFETY: the caller's promise.
            unsafe {
                self.move_runs(
                    engine,
                    direction,
                    origin,
                    rank,
                    &mut once((offset, len)),
                    len,
                )
            }
        })
    }

    /// # Safety
    /// `origin` has `len` packed bytes, and `place` from `base` is inside the window.
    #[inline(never)]
    unsafe fn transfer_scattered(
        &self,
        engine: &Engine,
        direction: Direction,
        origin: Typed<'_>,
        place: Place<'_>,
        base: usize,
        len: usize,
    ) -> Result<()> {
        let memory = self.members[place.rank].memory;
        if !memory.is_null() {
            let here = (origin.base, origin.count, origin.datatype);
            let there = (memory.wrapping_add(base), place.count, place.datatype);
            let (from, to) = if direction == Direction::Put {
                (here, there)
            } else {
                (there, here)
            };
            let _turn = self.core_turn(engine.fabric());
            // SAFETY: the caller's promise.
            unsafe { Datatype::copy((from.0, from.1, from.2), to, len) };
            return Ok(());
        }
        let runs = |range| {
            (place.datatype.runs(range)).map(|(at, len)| (base.wrapping_add_signed(at), len))
        };
        let first_run = runs(0..len).next().map_or(0, |(_, len)| len);
        let target = &self.members[place.rank];
        self.in_turn(engine, &mut || {
            if self.flavor == Flavor::Dynamic {
                self.check_attached(engine, place.rank, &mut runs(0..len))?;
            }
            if !self.is_hosted()
                && origin.packed().is_none()
                && self.prefers_single_copy(engine.fabric(), direction, target, 0)
            {
                // SAFETY: the caller's promise; the stage holds the piece.
                return unsafe {
                    origin.in_stages(direction, 0, len, |done, stage, piece| {
                        self.move_runs(
                            engine,
                            direction,
                            Typed::bytes(stage, piece),
                            place.rank,
                            &mut runs(done..done + piece),
                            0,
                        )
                    })
                };
            }
            // Short runs are better sent together, even to an owner that is slow to answer.
            let typical = if first_run < LONG_RUN { 0 } else { first_run };
            // SAFETY: the caller's promise.
            unsafe {
                self.move_runs(
                    engine,
                    direction,
                    origin,
                    place.rank,
                    &mut runs(0..len),
                    typical,
                )
            }
        })
    }

    /// Moves the packed form of `origin` to or from `runs`, whose usual length is `typical`, or 0
    /// if they are many and short.
    ///
    /// # Safety
    /// `origin` has as many bytes as the runs, which are inside the window of `rank`, and it is
    /// this thread's turn.
    pub(super) unsafe fn move_runs(
        &self,
        engine: &Engine,
        direction: Direction,
        origin: Typed<'_>,
        rank: usize,
        runs: Runs<'_>,
        typical: usize,
    ) -> Result<()> {
        let (fabric, target) = (engine.fabric(), &self.members[rank]);
        let single_copy = origin
            .packed()
            .filter(|_| self.prefers_single_copy(fabric, direction, target, typical));
        let mut position = 0;
        while let Some((offset, len)) = runs.next() {
            // SAFETY: the caller's promise.
            unsafe {
                if let Route::Region(start) = target.route {
                    let there = Location::in_region(fabric, start + offset);
                    let _turn = self.core_turn(fabric);
                    origin.exchange_with_region(fabric, direction, position, there, len);
                } else if !single_copy.is_some_and(|here| {
                    let _turn = self.core_turn(fabric);
                    copy_with_peer(fabric, direction, here.add(position), target, offset, len)
                }) {
                    let (ask, send, receive) = match direction {
                        Direction::Put => (Ask::PUT, Some(origin), None),
                        Direction::Get => (Ask::GET, None, Some(origin)),
                    };
                    let request = Request {
                        ask,
                        send,
                        receive,
                        unit: 1,
                        position,
                    };
                    return self.request(engine, rank, request, (offset, len), runs);
                }
            }
            position += len;
        }
        Ok(())
    }

    #[inline]
    fn prefers_single_copy(
        &self,
        fabric: &Fabric,
        direction: Direction,
        target: &Member,
        typical: usize,
    ) -> bool {
        let needed = match direction {
            Direction::Put => Reach::ReadWrite,
            Direction::Get => Reach::Read,
        };
        // Between the cores of a chip it is a plain copy, and between processes a system call.
        self.allows_single_copy
            && (!self.is_hosted() || typical >= LONG_RUN || typical != 0 && target.is_absent())
            && fabric
                .platform()
                .reach(fabric.platform().place_of(target.peer))
                >= needed
    }
}

/// Single copy. False if the platform has stopped allowing it, or if a range is not mapped: the
/// owner then serves the access, so the fault happens in the rank whose memory is bad.
///
/// # Safety
/// `here` is valid for `len` bytes, and the run is inside the window of `target`.
unsafe fn copy_with_peer(
    fabric: &Fabric,
    direction: Direction,
    here: *mut u8,
    target: &Member,
    offset: usize,
    len: usize,
) -> bool {
    let (platform, peer) = (fabric.platform(), fabric.platform().place_of(target.peer));
    let there = target.address.wrapping_add(offset as u64);
    // SAFETY: the caller's promise; the peer lends its memory until all have freed the window.
    let copied = unsafe {
        match direction {
            Direction::Put => platform.write_peer(peer, here, there, len),
            Direction::Get => platform.read_peer(peer, there, here, len),
        }
    };
    copied.is_ok()
}
