use std::vec;
use std::vec::Vec;

use fastrand::Rng;

use super::*;
use crate::buffer::{Bytes, BytesMut, Elements, ElementsMut};
use crate::datatype::tests::{STORE, build, packed};
use crate::datatype::{Category, Combiner, Datatype, Primitive};
use crate::{Complex, Element, ErrorClass, Located};

fn predefined(op: Op, datatype: &Datatype) -> crate::Result<Reduction<'static>> {
    Reduction::predefined(op, datatype, None)
}

/// `left ∘ right`, checked to be the same in place of either, at odd addresses, and one unit at a time.
fn combined(reduction: &Reduction, left: &[u8], right: &[u8]) -> Vec<u8> {
    let len = left.len();
    let run = |shift: usize, into: usize, step: usize| {
        let mut buffers = [left, right, &vec![0; len]].map(|data| [&vec![0; shift], data].concat());
        let runs = (buffers.each_mut()).map(|buffer| BytesMut::of(&mut buffer[shift..]));
        for at in (0..len).step_by(step) {
            let [left, right, out] = [0, 1, into].map(|index| runs[index].part(at, step));
            reduction.apply(*left, *right, out).unwrap();
        }
        buffers[into].split_off(shift)
    };
    let result = run(0, 2, len);
    for (shift, into, step) in [
        (0, 0, len),
        (0, 1, len),
        (3, 1, len),
        (1, 2, reduction.unit()),
    ] {
        assert_eq!(run(shift, into, step), result);
    }
    result
}

fn integer(bytes: &[u8], signed: bool) -> i128 {
    let negative = signed && bytes[bytes.len() - 1] > 127;
    let mut wide = [if negative { 0xff } else { 0 }; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    i128::from_le_bytes(wide)
}

#[test]
fn every_kernel_gives_the_same_bits_every_way_and_integers_match_a_model() {
    let mut rng = Rng::with_seed(1);
    let mut kernels = 0;
    for (op, &primitive) in Op::ALL
        .into_iter()
        .flat_map(|op| Primitive::ALL.iter().map(move |primitive| (op, primitive)))
    {
        let Ok(reduction) = predefined(op, primitive.datatype()) else {
            continue;
        };
        kernels += 1;
        let size = primitive.size();
        // Many zeros, ties and NaNs.
        let [left, right] = [(); 2].map(|()| {
            let mut bytes = vec![0; 203 * size];
            for value in bytes.chunks_mut(size) {
                match rng.u8(..4) {
                    0 => {}
                    1 => value
                        .iter_mut()
                        .enumerate()
                        .for_each(|(at, byte)| *byte = if at % 4 == 0 { rng.u8(..) } else { 0xff }),
                    _ => rng.fill(value),
                }
            }
            bytes
        });
        std::println!("{op:?} on {primitive:?}");
        let result = combined(&reduction, &left, &right);
        let signed = primitive.category() == Category::Signed;
        if !signed
            && !matches!(
                primitive.category(),
                Category::Unsigned | Category::Logical | Category::Byte
            )
        {
            continue;
        }
        for ((a, b), result) in left
            .chunks(size)
            .zip(right.chunks(size))
            .zip(result.chunks(size))
        {
            let (a, b) = (integer(a, signed), integer(b, signed));
            let expected = match op {
                Op::Sum => a.wrapping_add(b),
                Op::Product => a.wrapping_mul(b),
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                Op::BitAnd => a & b,
                Op::BitOr => a | b,
                Op::BitXor => a ^ b,
                Op::LogicalAnd => (a != 0 && b != 0).into(),
                Op::LogicalOr => (a != 0 || b != 0).into(),
                Op::LogicalXor => ((a != 0) != (b != 0)).into(),
                Op::Replace => a,
                Op::NoOp => b,
                Op::MinLoc | Op::MaxLoc => panic!("defined on an integer"),
            };
            assert_eq!(result, &expected.to_le_bytes()[..size]);
        }
    }
    // 29 integers and characters, 8 logicals, the byte, 6 reals, 8 complex, 8 pairs; and two for all.
    // Where `long double` is a `double`, that adds a real and two complex.
    let long = usize::from(Primitive::LongDouble.size() == 8) * (4 + 2 * 2);
    assert_eq!(
        kernels,
        29 * 10 + 8 * 3 + 3 + 6 * 4 + 8 * 2 + 8 * 2 + 2 * Primitive::ALL.len() + long
    );
}

fn check<T: Element>(op: impl Operation<T>, left: T, right: T, expected: T) {
    let [left, right, expected] =
        [left, right, expected].map(|value| packed(T::DATATYPE, 40, &[value; 40]));
    let reduction = op.reduction();
    assert_eq!(combined(&reduction, &left, &right), expected);
    if let (Some(op), Some(_)) = (reduction.op(), T::DATATYPE.primitive()) {
        assert_eq!(
            combined(&predefined(op, T::DATATYPE).unwrap(), &left, &right),
            expected
        );
    }
}

#[test]
fn typed_operations_compute() {
    check(Sum, 1.5f64, 2.25, 3.75);
    check(Sum, -0.0f32, -0.0, -0.0);
    check(Product, [1.5f32, -2.0], [2.0, 3.0], [3.0, -6.0]);
    check(
        Min,
        [1.0, f64::NAN, 2.0],
        [-1.0, 0.0, f64::NAN],
        [-1.0, f64::NAN, f64::NAN],
    );
    check(
        Max,
        [1.0, f32::NAN, 2.0],
        [-1.0, 0.0, f32::NAN],
        [1.0, f32::NAN, f32::NAN],
    );
    check(Max, -1i8, 1, 1);
    check(Max, 255u8, 1, 255);
    let z = |re: f64, im| Complex { re, im };
    check(Sum, z(1.0, 2.0), z(3.0, 4.0), z(4.0, 6.0));
    check(Product, z(1.0, 2.0), z(3.0, 4.0), z(-5.0, 10.0));
    let at = |value: f64, index| Located { value, index };
    check(
        MinLoc,
        [at(2.0, 5), at(1.0, 5)],
        [at(2.0, 3), at(2.0, 3)],
        [at(2.0, 3), at(1.0, 5)],
    );
    check(
        MaxLoc,
        [at(2.0, 3), at(1.0, 5)],
        [at(2.0, 5), at(2.0, 7)],
        [at(2.0, 3), at(2.0, 7)],
    );
    let at = |value: u8, index| Located { value, index };
    check(MaxLoc, at(200, 1), at(3, 0), at(200, 1));
    check(Replace, 1u16, 2, 1);
    check(NoOp, 1u16, 2, 2);
    let factor = 10;
    let ordered = UserOp::ordered(|a: Located<u8>, b| at(a.value, a.index * factor + b.index));
    check(ordered, at(1, 2), at(3, 4), at(1, 24));
}

#[test]
fn undefined_combinations_are_refused() {
    let mixed = <Located<u8>>::DATATYPE;
    for (op, datatype) in [
        (Op::BitAnd, f64::DATATYPE),
        (Op::Sum, Datatype::BYTE),
        (Op::MaxLoc, i32::DATATYPE),
        (Op::Sum, mixed),
    ] {
        assert_eq!(
            predefined(op, datatype).err().map(|error| error.class()),
            Some(ErrorClass::Op)
        );
    }
}

#[test]
fn local_reductions_leave_gaps_alone() {
    let alternate = build(Combiner::Vector, &[3000, 1, 2], &[i32::DATATYPE]).unwrap();
    alternate.commit();
    let (input, mut inout): (Vec<i32>, _) = ((0..6000).collect(), vec![1i32; 6000]);
    let sum = predefined(Op::Sum, &alternate).unwrap();
    // SAFETY: both hold the vector.
    let (from, to) = unsafe {
        let from = Elements::new(input.as_ptr().cast(), 1, &alternate);
        (
            from,
            ElementsMut::new(inout.as_mut_ptr().cast(), 1, &alternate),
        )
    };
    sum.reduce_local(from, to).unwrap();
    assert!(
        inout
            .into_iter()
            .eq((0..6000).map(|at| if at % 2 == 0 { at + 1 } else { 1 }))
    );
}

#[test]
fn callbacks_see_their_own_aligned_layout() {
    /// Subtracts `i32`s: an element has `context[0]` of them, `context[1]` apart, from index 1.
    unsafe fn subtract(context: &[usize; 3], input: *const u8, inout: *mut u8, count: usize) {
        let (input, inout) = (input.cast::<i32>(), inout.cast::<i32>());
        assert!(input.is_aligned() && inout.is_aligned());
        for at in (0..count * context[0]).map(|index| 1 + index * context[1]) {
            // SAFETY: the datatype below puts data there.
            unsafe { *inout.wrapping_add(at) = *input.wrapping_add(at) - *inout.wrapping_add(at) };
        }
    }
    for (each, stride, count) in [(1, 1, 5000), (3, 2, 1000), (5000, 3, 2)] {
        let vector = build(Combiner::Vector, &[each, 1, stride], &[i32::DATATYPE]).unwrap();
        let shifted = build(Combiner::Hindexed, &[1, 1, 4], &[&vector]).unwrap();
        let datatype = build(Combiner::Resized, &[0, 4 * each * stride], &[&shifted]).unwrap();
        let callback = Callback {
            call: subtract,
            context: [each as usize, stride as usize, 0],
            commutative: false,
        };
        let [left, right, expected] = [5, 2, 3].map(|factor| {
            (0..(each * count) as i32)
                .flat_map(|at| (at * factor).to_le_bytes())
                .collect::<Vec<_>>()
        });
        // SAFETY: `subtract` keeps within this datatype.
        let reduction = unsafe { Reduction::callback(callback, &datatype, STORE) };
        assert_eq!(combined(&reduction, &left, &right), expected);
    }
}

#[test]
fn only_whole_units_of_the_shortest_operand_are_combined() {
    let user = UserOp::commutative(|a: u16, b| a + b);
    for reduction in [Operation::<u16>::reduction(&Sum), user.reduction()] {
        let (short, mut out) = (Bytes::of(&[1u16; 4]).part(0, 5), [7u16; 4]);
        let result = reduction.apply(short, Bytes::of(&[2u16; 4]), BytesMut::of(&mut out));
        assert_eq!((result, out), (Ok(()), [3, 3, 7, 7]));
    }
}
