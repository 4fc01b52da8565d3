//! Accumulates and the other atomic operations (MPI 5.0, section 12.3.4).

use core::iter::{from_fn, once};
use core::mem::MaybeUninit;
use core::ptr::null_mut;

use super::bakery::Prize;
use super::change::{Change, WIDEST};
use super::outbox::{Ask, Request};
use super::transfer::{Runs, check_fits};
use super::typed::{Direction, copy};
use super::{Deed, Flavor, LockKind, Place, Route, State, Typed, Window, stripes};
use crate::datatype::{Category, Datatype, Primitive};
use crate::engine::Engine;
use crate::op::Reduction;
use crate::{Error, ErrorClass, Result};

/// Room for the most bytes that are changed in one step.
type Piece = MaybeUninit<[u8; stripes::WIDTH + WIDEST]>;

/// One accumulate, with its arguments checked.
#[derive(Clone, Copy)]
struct Update<'a> {
    change: Change<'a>,
    /// `None` for `MPI_NO_OP`.
    origin: Option<Typed<'a>>,
    result: Option<Typed<'a>>,
    place: Place<'a>,
    /// The offset from which `place` counts.
    base: usize,
    /// Packed bytes.
    len: usize,
}

impl Window {
    /// Combines `origin` into `target` with a predefined operation, each element atomically, and
    /// gives `result` what was there. `MPI_NO_OP` ignores `origin`.
    ///
    /// # Safety
    /// `origin` is readable, `result` is writable, the three are apart, and `reduction` was made
    /// for the target's datatype.
    pub unsafe fn accumulate(
        &self,
        engine: &Engine,
        origin: Typed<'_>,
        result: Option<Typed<'_>>,
        place: Place<'_>,
        reduction: &Reduction,
    ) -> Result<()> {
        let room = place.datatype.bytes(place.count)?;
        let primitive = match place.datatype.primitive() {
            _ if reduction.op().is_none() => return Err(NOT_PREDEFINED),
            Some(primitive) => primitive,
            None if room == 0 => Primitive::Byte,
            None => {
                return Err(Error::new(
                    ErrorClass::Type,
                    "an accumulate needs a datatype of one predefined type",
                ));
            }
        };
        let change = Change {
            reduction: Some(reduction),
            primitive,
        };
        let origin = Some(origin).filter(|_| !change.only_reads());
        let len = origin.map_or(Ok(room), |origin| bytes_like(&origin, primitive))?;
        check_fits(len, room)?;
        if let Some(result) = &result {
            check_fits(len, bytes_like(result, primitive)?)?;
        }
        let target = self.0.admit(engine, place.rank)?;
        if len == 0 {
            return Ok(());
        }
        let base = target.locate(&place)?;
        // SAFETY: the caller's promise, and the checks above.
        unsafe {
            self.0.update(
                engine,
                &Update {
                    change,
                    origin,
                    result,
                    place,
                    base,
                    len,
                },
            )?;
            let call = result.map_or("MPI_Accumulate", |_| "MPI_Get_accumulate");
            self.observe_access(engine, || {
                Deed::Updated(call, [origin, None], result, place)
            });
        }
        Ok(())
    }

    /// [`accumulate`](Self::accumulate) on one element of a predefined type.
    ///
    /// # Safety
    /// The same, but `operand` and `result` may be one.
    #[inline(always)]
    pub unsafe fn fetch_and_op(
        &self,
        engine: &Engine,
        operand: *const u8,
        result: *mut u8,
        place: Place<'_>,
        reduction: &Reduction,
    ) -> Result<()> {
        let change = Change {
            reduction: Some(reduction),
            primitive: named(place.datatype)?,
        };
        let one = |base| Typed {
            base,
            count: 1,
            datatype: place.datatype,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match change.op() {
                None => Err(NOT_PREDEFINED),
                Some(_) if change.has_hole() => self.accumulate(
                    engine,
                    one(operand.cast_mut()),
                    Some(one(result)),
                    place,
                    reduction,
                ),
                Some(_) => {
                    self.0.update_one(engine, change, operand, result, place)?;
                    self.observe_access(engine, || {
                        let operand = (!change.only_reads()).then(|| one(operand.cast_mut()));
                        Deed::Updated(
                            "MPI_Fetch_and_op",
                            [operand, None],
                            Some(one(result)),
                            place,
                        )
                    });
                    Ok(())
                }
            }
        }
    }

    /// Replaces one integer with `new` if it equals `expected`, and gives `result` what it was.
    ///
    /// # Safety
    /// Each pointer is valid for one element.
    pub unsafe fn compare_and_swap(
        &self,
        engine: &Engine,
        new: *const u8,
        expected: *const u8,
        result: *mut u8,
        place: Place<'_>,
    ) -> Result<()> {
        let (primitive, len) = (named(place.datatype)?, place.datatype.size());
        if !can_swap(primitive) {
            return Err(Error::new(
                ErrorClass::Type,
                "compare-and-swap needs an integer, logical or byte",
            ));
        }
        let mut operands = MaybeUninit::<[u8; 2 * WIDEST]>::uninit();
        let operands = operands.as_mut_ptr().cast::<u8>();
        // SAFETY: the caller's promise, and there is room for two elements.
        unsafe {
            copy(new, operands, len);
            copy(expected, operands.add(len), len);
            self.0.update_one(
                engine,
                Change {
                    reduction: None,
                    primitive,
                },
                operands,
                result,
                place,
            )?;
            self.observe_access(engine, || {
                let one = |base: *const u8| {
                    Some(Typed {
                        base: base.cast_mut(),
                        count: 1,
                        datatype: place.datatype,
                    })
                };
                Deed::Updated(
                    "MPI_Compare_and_swap",
                    [one(new), one(expected)],
                    one(result),
                    place,
                )
            });
        }
        Ok(())
    }
}

/// Whether compare-and-swap is defined on `primitive`.
#[inline]
pub const fn can_swap(primitive: Primitive) -> bool {
    use Category::{Byte, Logical, Signed, Text, Unsigned};
    matches!(
        primitive.category(),
        Signed | Unsigned | Logical | Byte | Text
    )
}

const NOT_PREDEFINED: Error =
    Error::new(ErrorClass::Op, "an accumulate needs a predefined operation");

#[inline(always)]
fn named(datatype: &Datatype) -> Result<Primitive> {
    (datatype.named()).ok_or(Error::new(
        ErrorClass::Type,
        "the datatype must be predefined",
    ))
}

/// The packed size of `buffer`, whose numbers must be of the same sort as the target's.
fn bytes_like(buffer: &Typed<'_>, target: Primitive) -> Result<usize> {
    let len = buffer.datatype.bytes(buffer.count)?;
    let sort = |primitive: Primitive| (primitive.category(), primitive.size());
    match buffer.datatype.primitive() {
        _ if len == 0 => Ok(0),
        Some(primitive) if primitive == target || sort(primitive) == sort(target) => Ok(len),
        _ => Err(Error::new(
            ErrorClass::Type,
            "the datatypes are not of the same predefined type",
        )),
    }
}

impl State {
    /// # Safety
    /// The pointers are valid for `change` on one element with no hole.
    #[inline(always)]
    unsafe fn update_one(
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
    unsafe fn update(&self, engine: &Engine, update: &Update<'_>) -> Result<()> {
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
        let prize = Prize::bytes(place.rank, base.wrapping_add_signed(first), len);
        let kind = if change.only_reads() {
            LockKind::Shared
        } else {
            LockKind::Exclusive
        };
        self.queue_for(engine, prize, kind)?;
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
        self.give_up(engine, prize);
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
