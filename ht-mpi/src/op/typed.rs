//! Operations as Rust values. Each names only its own kernel, so only that one is linked.

use super::arithmetic::Pair;
use super::kernel::{Closure, Kernel};
use super::predefined::Op;
use super::reduction::{Action, Reduction};
use crate::datatype::{Complex, Element, Located};

mod sealed {
    pub trait Sealed {}
}

/// A way to combine two `T`s: a predefined one such as [`Sum`], or a [`UserOp`].
///
/// A predefined operation that applies to `T` also applies to `[T; N]`, element by element.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not defined on `{T}`",
    note = "`UserOp` makes an operation from a closure"
)]
pub trait Operation<T: Element>: sealed::Sealed {
    #[doc(hidden)]
    fn reduction(&self) -> Reduction<'_>;
}

impl<O: sealed::Sealed> sealed::Sealed for &O {}

impl<T: Element, O: Operation<T>> Operation<T> for &O {
    #[inline]
    fn reduction(&self) -> Reduction<'_> {
        O::reduction(self)
    }
}

macro_rules! declare {
    ($($(#[$doc:meta])* $op:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $op;

        impl sealed::Sealed for $op {}
    )*};
}

declare! {
    /// Addition. Integers wrap.
    Sum;
    /// Multiplication. Integers wrap.
    Product;
    /// The least value, or NaN if there is one.
    Min;
    /// The greatest value, or NaN if there is one.
    Max;
    /// Bitwise and.
    BitAnd;
    /// Bitwise or.
    BitOr;
    /// Bitwise exclusive or.
    BitXor;
    /// 1 if no integer is zero, else 0.
    LogicalAnd;
    /// 1 if any integer is not zero, else 0.
    LogicalOr;
    /// 1 if an odd number of integers are not zero, else 0.
    LogicalXor;
    /// The least [`Located`] value, with the lowest index that has it.
    MinLoc;
    /// The greatest [`Located`] value, with the lowest index that has it.
    MaxLoc;
    /// For one-sided calls: the origin's value replaces the target's.
    Replace;
    /// For one-sided calls: the target keeps its value.
    NoOp;
}

/// `$op` on `$element`, whose packed form is some `$packed`s.
macro_rules! on_elements {
    ($op:ident: $($element:ty as $packed:ty),*) => {
        $(impl Operation<$element> for $op {
            #[inline]
            fn reduction(&self) -> Reduction<'_> {
                Reduction::of_kernel(Op::$op, Kernel::of::<Self, $packed>(), <$element>::DATATYPE.size())
                    .on(<$element>::DATATYPE.primitive())
            }
        })*
    };
}

/// The same, and on arrays.
macro_rules! define {
    ($op:ident: $($element:ty as $packed:ty),*) => {
        on_elements!($op: $($element as $packed),*);

        impl<T: Element, const N: usize> Operation<[T; N]> for $op
        where
            Self: Operation<T>,
        {
            #[inline]
            fn reduction(&self) -> Reduction<'_> {
                Operation::<T>::reduction(self)
            }
        }
    };
}

macro_rules! on_integers {
    ($($op:ident $(and $($element:ty as $packed:ty),*)?;)*) => {$(
        define!($op: i8 as i8, i16 as i16, i32 as i32, i64 as i64, i128 as i128,
            u8 as u8, u16 as u16, u32 as u32, u64 as u64 $($(, $element as $packed)*)?);
    )*};
}

on_integers! {
    Sum and f32 as f32, f64 as f64, Complex<f32> as f32, Complex<f64> as f64;
    Product and f32 as f32, f64 as f64, Complex<f32> as Complex<f32>, Complex<f64> as Complex<f64>;
    Min and f32 as f32, f64 as f64;
    Max and f32 as f32, f64 as f64;
    BitAnd;
    BitOr;
    BitXor;
    LogicalAnd;
    LogicalOr;
    LogicalXor;
}

#[cfg(feature = "num-complex")]
mod on_num_complex {
    use num_complex::{Complex32, Complex64};

    use super::*;

    on_elements!(Sum: Complex32 as f32, Complex64 as f64);
    on_elements!(Product: Complex32 as Complex<f32>, Complex64 as Complex<f64>);
}

macro_rules! on_located {
    ($op:ident: $($value:ty)*) => {
        define!($op: $(Located<$value> as Pair<$value, i32>),*);
    };
}

on_located!(MinLoc: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);
on_located!(MaxLoc: i8 i16 i32 i64 u8 u16 u32 u64 f32 f64);

/// The piece of a `T` that an accumulate handles at once: its one primitive, or else all of it.
fn atom<T: Element>() -> usize {
    const {
        match T::DATATYPE.primitive() {
            Some(primitive) => primitive.size(),
            None if T::DATATYPE.size() == 0 => 1,
            None => T::DATATYPE.size(),
        }
    }
}

impl<T: Element> Operation<T> for Replace {
    #[inline]
    fn reduction(&self) -> Reduction<'_> {
        Reduction::of_kernel(Op::Replace, Kernel::REPLACE, atom::<T>())
    }
}

impl<T: Element> Operation<T> for NoOp {
    #[inline]
    fn reduction(&self) -> Reduction<'_> {
        Reduction::of_kernel(Op::NoOp, Kernel::KEEP, atom::<T>())
    }
}

/// An associative operation given as a closure.
///
/// The closure runs inside MPI calls, so it must not make any. If it panics, the panic comes out of
/// the reduction's own call, or of its wait or scope if it is nonblocking.
///
/// ```
/// # ht_mpi::run_threads(3, |mpi| {
/// let world = mpi.world();
/// let last = ht_mpi::UserOp::ordered(|_earlier: u32, later| later);
/// assert_eq!(world.all_reduce_one(world.rank() as u32, last)?, 2);
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone, Copy, Debug)]
pub struct UserOp<F> {
    closure: F,
    commutative: bool,
}

impl<F> UserOp<F> {
    /// An operation whose operands may be swapped.
    pub fn commutative<T>(closure: F) -> Self
    where
        F: Fn(T, T) -> T + Sync,
    {
        Self {
            closure,
            commutative: true,
        }
    }

    /// An operation whose first operand always stands for lower ranks than its second.
    pub fn ordered<T>(closure: F) -> Self
    where
        F: Fn(T, T) -> T + Sync,
    {
        Self {
            closure,
            commutative: false,
        }
    }
}

impl<F> sealed::Sealed for UserOp<F> {}

impl<T: Element, F: Fn(T, T) -> T + Sync> Operation<T> for UserOp<F> {
    fn reduction(&self) -> Reduction<'_> {
        Reduction {
            action: Action::Closure(Closure::new(&self.closure)),
            unit: T::DATATYPE.size().max(1),
            freedom: super::reduction::Freedom::of(self.commutative),
        }
    }
}
