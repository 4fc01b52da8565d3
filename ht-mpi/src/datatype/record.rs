//! Datatypes made at compile time: structs, arrays and the predefined pairs.

use super::Datatype;
use super::bounds::Bounds;
use super::plan::{Body, Part, Plan};
use super::primitive::Primitive;
use super::shape::Shape;
use super::signature::{Member, Signature};

/// One field of a struct.
#[derive(Clone, Copy)]
pub struct Field {
    shape: Shape,
    offset: isize,
}

impl Field {
    /// A field of the given [`Element`](super::Element) type.
    pub const fn of<T: super::Element>(offset: usize) -> Self {
        Self {
            shape: *T::DATATYPE.shape(),
            offset: offset as isize,
        }
    }

    pub(super) const fn scalar(primitive: Primitive, offset: usize) -> Self {
        Self {
            shape: Shape::scalar(primitive),
            offset: offset as isize,
        }
    }
}

/// The tables of a struct with `N` fields.
pub struct Record<const N: usize> {
    bounds: Bounds<isize>,
    parts: [Part; N],
    used_parts: usize,
    members: [Member; N],
}

impl<const N: usize> Record<N> {
    /// The fields, in the order in which they travel.
    pub const fn new(fields: [Field; N]) -> Self {
        let mut parts = [Part {
            plan: Plan::run(0, 0),
            end: 0,
        }; N];
        let mut members = [Member {
            bytes: 0,
            signature: Signature::EMPTY,
        }; N];
        let (mut bounds, mut used, mut index) = (Bounds::EMPTY, 0, 0);
        while index < N {
            let Field { shape, offset } = &fields[index];
            let plan = shape.plan.shifted(*offset);
            bounds = bounds.joined(shape.bounds.widen().shifted(*offset));
            members[index] = Member {
                bytes: plan.size(),
                signature: shape.signature,
            };
            index += 1;
            if plan.size() == 0 {
                continue;
            }
            if used > 0 && parts[used - 1].plan.touches(&plan) {
                parts[used - 1].plan.unit += plan.unit;
            } else {
                parts[used].plan = plan;
                used += 1;
            }
            parts[used - 1].end = bounds.size as usize;
        }
        Self {
            bounds: bounds.narrow(),
            parts,
            used_parts: used,
            members,
        }
    }

    const fn plan(&'static self) -> Plan {
        match self.parts.split_at(self.used_parts).0 {
            [] => Plan::run(0, 0),
            [only] if only.plan.count == 1 => only.plan,
            parts => Plan::once(0, self.bounds.size as usize, Body::Parts(parts)),
        }
    }
}

impl Shape {
    /// The struct `T`, whose fields are in `record`.
    pub const fn record<T, const N: usize>(record: &'static Record<N>) -> Self {
        let bounds = record.bounds.widen().resized(0, size_of::<T>() as isize);
        Self::new(bounds, record.plan(), Signature::sequence(&record.members))
    }

    pub(super) const fn pair(primitive: Primitive, record: &'static Record<2>) -> Self {
        let signature = Signature::pair(primitive, &record.members);
        Self {
            named: Some(primitive),
            ..Self::new(record.bounds.widen(), record.plan(), signature)
        }
    }

    /// `[T; count]`, where `element` describes `T`.
    pub(super) const fn array(element: &Datatype, count: usize) -> Self {
        let element = element.shape();
        // A struct's plan is one body, and an array's copies fill its extent.
        let plan = element.plan.repeated(count, element.extent);
        let plan = plan.expect("the plan of an element repeats at its extent");
        let bounds = element.bounds.widen().repeated(count, element.extent);
        Self::new(bounds, plan, element.signature)
    }
}
