//! Accumulates and the other atomic operations (MPI 5.0, section 12.3.4): their arguments.

use core::mem::MaybeUninit;

use super::change::{Change, WIDEST};
use super::transfer::check_fits;
use super::typed::copy;
use super::update::Update;
use super::{Event, Place, Typed, Window};
use crate::datatype::{Category, Datatype, Primitive};
use crate::engine::Engine;
use crate::op::Reduction;
use crate::{Error, ErrorClass, Result};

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
                Event::Updated(call, [origin, None], result, place)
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
                        Event::Updated(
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
                Event::Updated(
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
