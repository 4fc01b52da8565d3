//! The derive.

use super::packed;
use crate::datatype::Primitive;
use crate::{Element, Located, Plain};

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Padded {
    small: u8,
    large: u32,
    tail: u16,
}

// The compiler reorders these fields.
#[derive(Clone, Copy, Element)]
struct Nested<T, const N: usize>(u8, [[Padded; N]; 2], T, u8);

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Point {
    x: f32,
    rest: [f32; 2],
}

#[derive(Clone, Copy, Element)]
struct Nothing;

#[test]
fn fields_travel_in_order_without_padding() {
    let inner = Padded {
        small: 1,
        large: 0x0504_0302,
        tail: 0x0706,
    };
    let value = Nested(9, [[inner; 3]; 2], 10u64, 11);
    let datatype = <Nested<u64, 3>>::DATATYPE;
    let one = [
        &[9][..],
        &[1, 2, 3, 4, 5, 6, 7].repeat(6),
        &10u64.to_le_bytes(),
        &[11],
    ]
    .concat();
    assert_eq!(packed(datatype, 2, &[value; 2]), one.repeat(2));
    assert_eq!(datatype.extent() as usize, size_of_val(&value));
    assert_eq!(datatype.scalars_in(one.len()), Some(21));
    assert_eq!(datatype.primitive(), None);
}

#[test]
fn types_without_gaps_need_no_interpreter() {
    for datatype in [
        Point::DATATYPE,
        <[Point; 7]>::DATATYPE,
        Nothing::DATATYPE,
        <Plain<[u16; 3]>>::DATATYPE,
    ] {
        assert_eq!(datatype.contiguous(1000), Some(0));
        assert!(datatype.shape().transfer.is_none());
    }
    assert_eq!(Point::DATATYPE.primitive(), Some(Primitive::Float));
    assert_eq!(
        Point::DATATYPE.signature_hash(24),
        Primitive::Real.datatype().signature_hash(24)
    );
}

#[test]
fn located_values_have_their_rust_size() {
    fn check<T: Element>() {
        let datatype = <Located<T>>::DATATYPE;
        assert_eq!(
            (datatype.size(), datatype.extent() as usize),
            (size_of::<T>() + 4, size_of::<Located<T>>())
        );
    }
    check::<u8>();
    check::<i16>();
    check::<f32>();
    check::<f64>();
    check::<i64>();
}
