//! The derive, and layouts over slices.

use std::vec::Vec;

use super::{STORE, packed};
use crate::datatype::Primitive;
use crate::{Element, ErrorClass, Layout, Located, Order, Plain};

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

#[test]
fn strided_doubles_of_any_number() {
    let values: Vec<u64> = (0..900).collect();
    for count in 0..300 {
        let layout = Layout::<u64>::element(STORE).vector(count, 1, 3).unwrap();
        let expected = (0..count as u64).flat_map(|index| (3 * index).to_le_bytes());
        assert!(
            packed(layout.datatype(), 1, &values)
                .into_iter()
                .eq(expected)
        );
    }
}

#[test]
fn layouts_select_from_slices() -> crate::Result<()> {
    let grid: Vec<u8> = (0..20).collect();
    let select = |layout: Layout<u8>| packed(layout.of(&grid).unwrap().raw_parts().2, 1, &grid);
    let one = Layout::<u8>::element(STORE);
    let column = one.vector(4, 1, 5)?;
    assert_eq!((column.count(), column.extent()), (4, 16));
    assert_eq!(
        select(column.resized(1)?.contiguous(2)?),
        [0, 5, 10, 15, 1, 6, 11, 16]
    );
    assert_eq!(select(one.ranges(&[18..20, 1..3])?), [18, 19, 1, 2]);
    assert_eq!(select(one.indices(&[7, 0, 19])?), [7, 0, 19]);
    assert_eq!(
        select(one.subarray([4, 5], [1..3, 2..4], Order::RowMajor)?),
        [7, 8, 12, 13]
    );
    assert!(column.of(&grid[..16]).is_ok());
    assert_eq!(
        column.of_mut(&mut [0; 15]).unwrap_err().class(),
        ErrorClass::Buffer
    );
    assert_eq!(
        one.vector(2, 1, usize::MAX).unwrap_err().class(),
        ErrorClass::ValueTooLarge
    );
    Ok(())
}
