//! Accumulates and compare-and-swap (MPI 5.0, section 12.3.4): the checks of their arguments.

use super::change::{Change, WIDEST_INTEGER, can_swap};
use super::transfer::check_fits;
use super::update::Update;
use super::{Event, Place, Window};
use crate::buffer::{BytesMut, Elements, ElementsMut};
use crate::datatype::Primitive;
use crate::engine::Engine;
use crate::op::{Kernel, Op};
use crate::{Error, ErrorClass, Result};

impl Window {
    pub(crate) fn accumulate(
        &self,
        engine: &Engine,
        operand: Elements<'_>,
        result: Option<ElementsMut<'_>>,
        place: Place<'_>,
        operation: (Op, Kernel),
    ) -> Result<()> {
        let room = place.datatype.bytes(place.count)?;
        let primitive = (place.datatype.primitive())
            .or((room == 0).then_some(Primitive::Byte))
            .ok_or(Error::new(
                ErrorClass::Type,
                "an accumulate needs a datatype of one predefined type",
            ))?;
        let change = Change {
            operation: Some(operation),
            primitive,
        };
        let operand = (!change.only_reads()).then_some(operand);
        let len = operand.map_or(Ok(room), |operand| bytes_like(operand, primitive))?;
        check_fits(len, room)?;
        if let Some(result) = result {
            check_fits(len, bytes_like(*result, primitive)?)?;
        }
        let target = self.0.admit(engine, place.rank)?;
        if len == 0 {
            return Ok(());
        }
        let update = Update {
            change,
            operand,
            result,
            span: target.segment.locate(place)?,
            len,
        };
        self.0.update(engine, &update)?;
        self.observe(engine, Event::Updated([operand, None], result, place));
        Ok(())
    }

    pub(crate) fn compare_and_swap(
        &self,
        engine: &Engine,
        [new, expected]: [Elements<'_>; 2],
        result: ElementsMut<'_>,
        place: Place<'_>,
    ) -> Result<()> {
        let (primitive, len) = (place.predefined()?, place.datatype.size());
        if !can_swap(primitive) {
            return Err(Error::new(
                ErrorClass::Type,
                "compare-and-swap needs an integer, logical or byte",
            ));
        }
        let mut operands = [0u8; 2 * WIDEST_INTEGER];
        let operands = BytesMut::of(&mut operands).part(0, 2 * len);
        for (operand, at) in [(new, 0), (expected, len)] {
            (operand.contiguous()).inspect(|&bytes| operands.part(at, len).copy_from(bytes));
        }
        let update = Update {
            change: Change {
                operation: None,
                primitive,
            },
            operand: Some((*operands).into()),
            result: Some(result),
            span: self.0.admit(engine, place.rank)?.segment.locate(place)?,
            len,
        };
        self.0.update(engine, &update)?;
        let operands = [Some(new), Some(expected)];
        self.observe(engine, Event::Updated(operands, Some(result), place));
        Ok(())
    }
}

impl Place<'_> {
    /// Its datatype, for the calls that take only predefined ones.
    #[inline(always)]
    pub fn predefined(self) -> Result<Primitive> {
        (self.datatype.named()).ok_or(Error::new(
            ErrorClass::Type,
            "the datatype must be predefined",
        ))
    }
}

/// The packed size of `elements`, whose numbers must be of the same sort as the target's.
fn bytes_like(elements: Elements<'_>, target: Primitive) -> Result<usize> {
    let len = elements.datatype().bytes(elements.count())?;
    let sort = |primitive: Primitive| (primitive.category(), primitive.size());
    match elements.datatype().primitive() {
        _ if len == 0 => Ok(0),
        Some(primitive) if primitive == target || sort(primitive) == sort(target) => Ok(len),
        _ => Err(Error::new(
            ErrorClass::Type,
            "the datatypes are not of the same predefined type",
        )),
    }
}
