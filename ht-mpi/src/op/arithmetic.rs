//! What each predefined operation does to two values.
//!
//! Integers wrap. A NaN on the left wins over one on the right: processors pick by the order of
//! the operands, which the compiler is free to swap between the vector and the scalar loop.

use super::typed::*;
use crate::datatype::Complex;

/// An operation on two `T`s.
pub(super) trait Combine<T> {
    /// `left ∘ right`.
    fn combine(left: T, right: T) -> T;
}

macro_rules! combine {
    ($value:ty: $($op:ident |$left:ident, $right:ident| $result:expr;)*) => {$(
        impl Combine<$value> for $op {
            #[inline(always)]
            fn combine($left: $value, $right: $value) -> $value {
                $result
            }
        }
    )*};
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        combine! { $integer:
            Sum |a, b| a.wrapping_add(b);
            Product |a, b| a.wrapping_mul(b);
            Min |a, b| a.min(b);
            Max |a, b| a.max(b);
            BitAnd |a, b| a & b;
            BitOr |a, b| a | b;
            BitXor |a, b| a ^ b;
            LogicalAnd |a, b| ((a != 0) & (b != 0)).into();
            LogicalOr |a, b| ((a != 0) | (b != 0)).into();
            LogicalXor |a, b| ((a != 0) ^ (b != 0)).into();
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 u8 u16 u32 u64);

macro_rules! reals {
    ($($real:ty)*) => {$(
        combine! { $real:
            Sum |a, b| a + if a.is_nan() { 0.0 } else { b };
            Product |a, b| a * if a.is_nan() { 0.0 } else { b };
            Min |a, b| if (a <= b) | a.is_nan() { a } else { b };
            Max |a, b| if (a >= b) | a.is_nan() { a } else { b };
        }
        combine! { Complex<$real>:
            Sum |a, b| Complex { re: Sum::combine(a.re, b.re), im: Sum::combine(a.im, b.im) };
            Product |a, b| {
                let times = <Product as Combine<$real>>::combine;
                Complex {
                    re: times(a.re, b.re) - times(a.im, b.im),
                    im: Sum::combine(times(a.re, b.im), times(a.im, b.re)),
                }
            };
        }
    )*};
}

reals!(f32 f64);

/// A value and its index, packed.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Pair<V, I>(V, I);

macro_rules! located {
    ($($op:ident $better:tt)*) => {$(
        impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Combine<Pair<V, I>> for $op {
            #[inline(always)]
            fn combine(left: Pair<V, I>, right: Pair<V, I>) -> Pair<V, I> {
                let (Pair(a, i), Pair(b, j)) = (left, right);
                // As in `Min` and `Max`, a NaN wins.
                let (a_is_nan, b_is_nan) = (a.partial_cmp(&a).is_none(), b.partial_cmp(&b).is_none());
                let tied = a == b || a_is_nan && b_is_nan;
                if if tied { j < i } else { b $better a || b_is_nan } { right } else { left }
            }
        }
    )*};
}

located!(MinLoc<MaxLoc>);
