//! Put and get (MPI 5.0, sections 12.3.1 and 12.3.2).

use core::iter::once;
use core::mem::MaybeUninit;

use ht_core::{CopyError, Features, Platform, Reach};

use super::outbox::{Ask, Request};
use super::{Fabric, Flavor, Member, Route, State, Window};
use crate::datatype::{Datatype, STAGE};
use crate::raw::Engine;
use crate::{Error, ErrorClass, Result};

/// From this many bytes in a run, single copy beats a request to an owner that is waiting for one.
const LONG_RUN: usize = 4096;

/// Elements in this rank's memory.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    /// Null for absolute addresses.
    pub base: *mut u8,
    /// How many.
    pub count: usize,
    /// Of what.
    pub datatype: &'a Datatype,
}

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Put,
    Get,
}

impl Typed<'_> {
    pub(super) const fn bytes(base: *mut u8, count: usize) -> Self {
        Self {
            base,
            count,
            datatype: Datatype::BYTE,
        }
    }

    /// The start of the packed form, if the elements are laid out like it.
    #[inline(always)]
    pub(super) fn packed(&self) -> Option<*mut u8> {
        Some(
            self.base
                .wrapping_offset(self.datatype.contiguous(self.count)?),
        )
    }

    /// Packs `len` bytes from `position` to `other` for a put, or unpacks them for a get.
    ///
    /// # Safety
    /// As for [`Datatype::pack`] or [`Datatype::unpack`].
    pub(super) unsafe fn exchange(
        &self,
        direction: Direction,
        position: usize,
        other: *mut u8,
        len: usize,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match direction {
                Direction::Put => self
                    .datatype
                    .pack(self.base, self.count, position, other, len),
                Direction::Get => self
                    .datatype
                    .unpack(self.base, self.count, position, other, len),
            }
        }
    }

    /// As [`exchange`](Self::exchange), with the other side in the region.
    ///
    /// # Safety
    /// The same.
    pub(super) unsafe fn exchange_with_region(
        &self,
        fabric: &Fabric,
        direction: Direction,
        position: usize,
        offset: usize,
        len: usize,
    ) {
        // SAFETY: the caller's promise; the stage holds `piece` bytes.
        unsafe {
            if !fabric
                .features()
                .has(Features::ALIGNED_ONLY.with(Features::NON_COHERENT))
            {
                return self.exchange(
                    direction,
                    position,
                    fabric.region().pointer(offset, len),
                    len,
                );
            }
            let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
            let (stage, mut done) = (stage.as_mut_ptr().cast(), 0);
            while done < len {
                let piece = STAGE.min(len - done);
                if direction == Direction::Get {
                    fabric.copy_out(offset + done, stage, piece);
                }
                self.exchange(direction, position + done, stage, piece);
                if direction == Direction::Put {
                    fabric.copy_in(offset + done, stage, piece);
                }
                done += piece;
            }
        }
    }
}

impl Window {
    /// Copies `origin` to `target`.
    ///
    /// # Safety
    /// `origin` is readable, and does not overlap `target`.
    #[inline(always)]
    pub unsafe fn put(&self, engine: &Engine, origin: Typed<'_>, target: Place<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.transfer(engine, Direction::Put, origin, target) }
    }

    /// Copies `target` to `origin`.
    ///
    /// # Safety
    /// `origin` is writable, and does not overlap `target`.
    #[inline(always)]
    pub unsafe fn get(&self, engine: &Engine, origin: Typed<'_>, target: Place<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.transfer(engine, Direction::Get, origin, target) }
    }
}

impl Member {
    /// The offset from which `place` counts, if all of its bytes are inside the window.
    #[inline(always)]
    pub(super) fn locate(&self, place: &Place<'_>) -> Result<usize> {
        let (first, len) = place.datatype.span(place.count);
        let fits = |base: &usize| {
            let room = self.size.checked_sub(base.wrapping_add_signed(first));
            room.is_some_and(|room| len <= room)
        };
        let base = place.displacement.checked_mul(self.unit).filter(fits);
        base.ok_or_else(|| out_of_range(place.rank, place.displacement))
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
        let base = target.locate(&place)?;
        // SAFETY: the caller vouches for `origin`, and `locate` for the target.
        unsafe {
            let Some(first) = place.datatype.contiguous(place.count) else {
                return self.transfer_scattered(engine, direction, origin, place, base, len);
            };
            let offset = base.wrapping_add_signed(first);
            match origin.packed() {
                Some(here) if !target.memory.is_null() => {
                    match direction {
                        Direction::Put => copy(here, target.memory.add(offset), len),
                        Direction::Get => copy(target.memory.add(offset), here, len),
                    }
                    Ok(())
                }
                _ => self.transfer_run(engine, direction, origin, place.rank, offset, len),
            }
        }
    }

    /// # Safety
    /// `origin` has `len` packed bytes, and the run is inside the window of `rank`.
    #[inline(never)]
    unsafe fn transfer_run(
        &self,
        engine: &Engine,
        direction: Direction,
        origin: Typed<'_>,
        rank: usize,
        offset: usize,
        len: usize,
    ) -> Result<()> {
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
            // SAFETY: the caller's promise.
            unsafe { Datatype::copy((from.0, from.1, from.2), to, len) };
            return Ok(());
        }
        let runs =
            (place.datatype.runs(0..len)).map(|(at, len)| (base.wrapping_add_signed(at), len));
        let first_run = runs.clone().next().map_or(0, |(_, len)| len);
        self.in_turn(engine, &mut || {
            if self.flavor == Flavor::Dynamic {
                self.check_attached(engine, place.rank, &mut runs.clone())?;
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
                    &mut runs.clone(),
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
                    origin.exchange_with_region(fabric, direction, position, start + offset, len);
                } else if !single_copy.map_or(Ok(false), |here| {
                    copy_with_peer(fabric, direction, here.add(position), target, offset, len)
                })? {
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
        // Only its owner knows what is attached to a dynamic window at any moment.
        self.is_hosted()
            && self.flavor != Flavor::Dynamic
            && (typical >= LONG_RUN || typical != 0 && target.is_absent())
            && fabric.platform().reach(target.world_rank) >= needed
    }
}

/// Single copy. False if the platform has stopped allowing it.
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
) -> Result<bool> {
    let (platform, peer) = (fabric.platform(), target.world_rank);
    let there = target.address.wrapping_add(offset as u64);
    // SAFETY: the caller's promise; the peer lends its memory until all have freed the window.
    match unsafe {
        match direction {
            Direction::Put => platform.write_peer(peer, here, there, len),
            Direction::Get => platform.read_peer(peer, there, here, len),
        }
    } {
        Ok(()) => Ok(true),
        Err(CopyError::Fault) => Err(Error::new(
            ErrorClass::Buffer,
            "the buffer or the target's memory is not mapped",
        )),
        Err(_) => Ok(false),
    }
}

/// `memcpy`, without the call for one word.
///
/// # Safety
/// As for [`core::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // Small cores have no unaligned moves, so there the special cases would only cost flash.
    let is_wide = cfg!(target_pointer_width = "64");
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            8 if is_wide => to.copy_from(from, 8),
            4 if is_wide => to.copy_from(from, 4),
            _ => to.copy_from_nonoverlapping(from, len),
        }
    }
}
