//! Carries an atomic operation out, by the way that the target's memory allows.

use core::iter::{from_fn, once};
use core::mem::MaybeUninit;
use core::ptr::null_mut;

use super::bakery::LockTarget;
use super::change::{Change, WIDEST};
use super::outbox::{Ask, Request};
use super::transfer::Runs;
use super::typed::{Direction, copy};
use super::{Flavor, LockKind, Place, Route, State, Typed, stripes};
use crate::Result;
use crate::engine::Engine;

/// Room for the most bytes that are changed in one step.
type Piece = MaybeUninit<[u8; stripes::WIDTH + WIDEST]>;

/// One accumulate, with its arguments checked.
#[derive(Clone, Copy)]
pub(super) struct Update<'a> {
    pub change: Change<'a>,
    /// `None` for `MPI_NO_OP`.
    pub origin: Option<Typed<'a>>,
    pub result: Option<Typed<'a>>,
    pub place: Place<'a>,
    /// The offset from which `place` counts.
    pub base: usize,
    /// Packed bytes.
    pub len: usize,
}

impl State {
    /// # Safety
    /// The pointers are valid for `change` on one element with no hole.
    #[inline(always)]
    pub(super) unsafe fn update_one(
        &self,
        engine: &Engine,
        change: Change<'_>,
        operand: *const u8,
        result: *mut u8,
        place: Place<'_>,
    ) -> Result<()> {
        let target = self.admit(engine, place.rank)?;
        let len = place.datatype.size();
        let base = target.locate_span(place.rank, place.displacement, (0, len))?;
        let mut old = MaybeUninit::<[u8; WIDEST]>::uninit();
        let old = old.as_mut_ptr().cast::<u8>();
        let operands = match change.reduction {
            Some(_) => len,
            None => 2 * len,
        };
        if target.route == Route::Served && self.is_brief(engine, operands) {
            let (ask, run) = (Ask::change(&change, true), (place.rank, base, len));
            let sent = if change.only_reads() { 0 } else { operands };
            // SAFETY: the caller vouches for its pointers, and `locate` for the target.
            return unsafe { self.ask_briefly(engine, run, ask, (operand, sent), result) };
        }
        let update = Update {
            change,
            origin: Some(Typed::bytes(operand.cast_mut(), operands))
                .filter(|_| !change.only_reads()),
            result: Some(Typed::bytes(old, len)),
            place,
            base,
            len,
        };
        // SAFETY: the caller vouches for its pointers, and `locate` for the target.
        unsafe {
            self.update(engine, &update)?;
            copy(old, result, len);
        }
        Ok(())
    }

    /// # Safety
    /// The buffers hold `len` packed bytes (the origin twice that for a swap), and the place is
    /// inside the window.
    #[inline(never)]
    pub(super) unsafe fn update(&self, engine: &Engine, update: &Update<'_>) -> Result<()> {
        let (rank, fabric) = (update.place.rank, engine.fabric());
        let target = &self.members[rank];
        // SAFETY: the caller's promise; each method keeps other accumulates off the piece.
        unsafe {
            if let Some(front) = target.near.front()
                && target.route != Route::Served
            {
                return update.in_pieces(&mut |offset, len, operand, old| {
                    let _held = stripes::lock(fabric, front, offset)
                        .ok_or(ht_core::Error::Corrupt { peer: rank })?;
                    (update.change).apply(operand, target.memory.add(offset), old, len);
                    Ok(())
                });
            }
            self.in_turn(engine, &mut || {
                if self.flavor == Flavor::Dynamic && update.len > update.change.primitive.size() {
                    let spans = update
                        .runs()
                        .map(|(offset, len)| (offset, update.change.span(len)));
                    self.check_attached(engine, rank, &mut { spans })?;
                }
                match self.is_hosted() && target.route == Route::Served {
                    true => self.update_by_owner(engine, update, &mut update.runs()),
                    false => self.update_under_claim(engine, update),
                }
            })
        }
    }

    unsafe fn update_by_owner(
        &self,
        engine: &Engine,
        update: &Update<'_>,
        runs: Runs<'_>,
    ) -> Result<()> {
        let request = Request {
            ask: Ask::change(&update.change, update.result.is_some()),
            send: update.origin,
            receive: update.result,
            unit: update.change.primitive.size(),
            position: 0,
        };
        // SAFETY: the promise made to `update`.
        (runs.next()).map_or(Ok(()), |first| unsafe {
            self.request(engine, update.place.rank, request, first, runs)
        })
    }

    /// A get and a put, while others keep off the range. The owner needs no kernel for that.
    unsafe fn update_under_claim(&self, engine: &Engine, update: &Update<'_>) -> Result<()> {
        let Update {
            change,
            place,
            base,
            ..
        } = *update;
        let (first, len) = place.datatype.span(place.count);
        let target = LockTarget::bytes(place.rank, base.wrapping_add_signed(first), len);
        let kind = if change.only_reads() {
            LockKind::Shared
        } else {
            LockKind::Exclusive
        };
        self.queue_for(engine, target, kind)?;
        let mut stage = Piece::uninit();
        let stage = stage.as_mut_ptr().cast();
        // SAFETY: the promise made to `update`; the stage holds a piece.
        let outcome = unsafe {
            update.in_pieces(&mut |offset, len, operand, old| {
                let span = change.span(len);
                let transfer = |direction| {
                    self.move_runs(
                        engine,
                        direction,
                        Typed::bytes(stage, span),
                        place.rank,
                        &mut once((offset, span)),
                        span,
                    )
                };
                transfer(Direction::Get)?;
                change.apply(operand, stage, old, len);
                if change.only_reads() {
                    Ok(())
                } else {
                    transfer(Direction::Put)
                }
            })
        };
        self.give_up(engine, target);
        outcome
    }
}

/// Takes the offset and packed length of a piece, its operand, and where its old value goes.
type Step<'a> = &'a mut dyn FnMut(usize, usize, *const u8, *mut u8) -> Result<()>;

impl Update<'_> {
    /// The target's runs of whole elements, with their packed lengths.
    fn runs(&self) -> impl Iterator<Item = (usize, usize)> {
        let (datatype, mut position) = (self.place.datatype, 0);
        let whole = datatype.contiguous(self.place.count);
        from_fn(move || {
            let (at, mut len) = match whole {
                _ if position == self.len => return None,
                Some(first) => (first, self.len),
                None => datatype.runs(position..self.len).next()?,
            };
            if self.change.has_hole() {
                len = self.change.primitive.size();
            }
            position += len;
            Some((self.base.wrapping_add_signed(at), len))
        })
    }

    /// # Safety
    /// As for `State::update`.
    #[inline]
    unsafe fn in_pieces(&self, step: Step<'_>) -> Result<()> {
        let (mut operands, mut olds) = (Piece::uninit(), Piece::uninit());
        let (operands, olds) = (
            operands.as_mut_ptr().cast::<u8>(),
            olds.as_mut_ptr().cast::<u8>(),
        );
        let packed = |buffer: Option<Typed<'_>>| buffer?.packed();
        let (origin, result) = (packed(self.origin), packed(self.result));
        let (unit, mut position) = (self.change.primitive.size(), 0);
        for (mut offset, mut left) in self.runs() {
            while left != 0 {
                let len = stripes::cut(offset, left, unit);
                // SAFETY: the caller's promise; the stages hold a piece.
                unsafe {
                    if let (Some(scattered), None) = (&self.origin, origin) {
                        scattered.exchange(Direction::Put, position, operands, len);
                    }
                    let old = self.result.map_or(null_mut(), |_| {
                        result.map_or(olds, |start| start.add(position))
                    });
                    step(
                        offset,
                        len,
                        origin.map_or(operands, |start| start.add(position)),
                        old,
                    )?;
                    if let (Some(scattered), None) = (&self.result, result) {
                        scattered.exchange(Direction::Get, position, olds, len);
                    }
                }
                (offset, left, position) = (offset + len, left - len, position + len);
            }
        }
        Ok(())
    }
}
