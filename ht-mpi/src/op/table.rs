//! Finds the kernel of a predefined operation at run time. Only bindings link this.

use super::arithmetic::Pair;
use super::kernel::{Combine, Kernel, kernel};
use super::typed::*;
use crate::datatype::{Category, Complex, Primitive};

/// A predefined operation. Its number is its handle in the standard ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[expect(missing_docs, reason = "the types of the same names say what they do")]
pub enum Op {
    Sum = 0x21,
    Min = 0x22,
    Max = 0x23,
    Product = 0x24,
    BitAnd = 0x28,
    BitOr = 0x29,
    BitXor = 0x2a,
    LogicalAnd = 0x30,
    LogicalOr = 0x31,
    LogicalXor = 0x32,
    MinLoc = 0x38,
    MaxLoc = 0x39,
    Replace = 0x3c,
    NoOp = 0x3d,
}

/// Gives kernels for the types that Rust has no arithmetic for, such as `long double`.
pub type ExtraKernels = fn(Op, Primitive) -> Option<Kernel>;

impl Op {
    /// Every one.
    pub const ALL: [Self; 14] = [
        Self::Sum,
        Self::Min,
        Self::Max,
        Self::Product,
        Self::BitAnd,
        Self::BitOr,
        Self::BitXor,
        Self::LogicalAnd,
        Self::LogicalOr,
        Self::LogicalXor,
        Self::MinLoc,
        Self::MaxLoc,
        Self::Replace,
        Self::NoOp,
    ];

    /// The one with this number.
    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|op| op.code() == code)
    }

    /// Its number.
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// Whether the operands may be swapped.
    pub const fn is_commutative(self) -> bool {
        !matches!(self, Self::Replace | Self::NoOp)
    }

    /// Its kernel for a primitive, if the standard defines one and Rust has the arithmetic.
    ///
    /// As other MPIs do, this also treats characters and Fortran's integers as C integers.
    pub const fn kernel(self, primitive: Primitive) -> Option<Kernel> {
        use Category::*;
        use Primitive as P;
        match self {
            Self::Replace => return Some(replace),
            Self::NoOp => return Some(keep),
            _ => {}
        }
        let size = primitive.size();
        match (primitive.category(), primitive) {
            (_, P::Packed | P::Wchar) => None,
            (Signed, _) => self.integer(size, true),
            (Text, _) => self.integer(size, core::ffi::c_char::MIN != 0),
            (Unsigned, _) => self.integer(size, false),
            (Logical, _)
                if matches!(self, Self::LogicalAnd | Self::LogicalOr | Self::LogicalXor) =>
            {
                self.integer(size, false)
            }
            (Byte, _) if matches!(self, Self::BitAnd | Self::BitOr | Self::BitXor) => {
                self.integer(size, false)
            }
            (Real, _) if size == 4 => self.real::<f32>(),
            (Real | LongReal, _) if size == 8 => self.real::<f64>(),
            (Complex, _) if size == 8 => self.complex::<f32>(),
            (Complex | LongComplex, _) if size == 16 => self.complex::<f64>(),
            (_, P::FloatInt) => self.located::<f32, i32>(),
            (_, P::DoubleInt) => self.located::<f64, i32>(),
            (_, P::LongInt) => self.located::<core::ffi::c_long, i32>(),
            (_, P::TwoInt | P::TwoInteger) => self.located::<i32, i32>(),
            (_, P::ShortInt) => self.located::<i16, i32>(),
            (_, P::TwoReal) => self.located::<f32, f32>(),
            (_, P::TwoDoublePrecision) => self.located::<f64, f64>(),
            _ => None,
        }
    }

    const fn integer(self, size: usize, signed: bool) -> Option<Kernel> {
        macro_rules! sized {
            ($op:ident: $one:ty, $two:ty, $four:ty, $eight:ty) => {
                match size {
                    1 => kernel::<$op, $one>,
                    2 => kernel::<$op, $two>,
                    4 => kernel::<$op, $four>,
                    8 => kernel::<$op, $eight>,
                    _ => kernel::<$op, i128>,
                }
            };
            // The sign matters only to comparisons.
            ($op:ident) => {
                sized!($op: u8, u16, u32, u64)
            };
        }
        Some(match self {
            Self::Sum => sized!(Sum),
            Self::Product => sized!(Product),
            Self::Min if signed => sized!(Min: i8, i16, i32, i64),
            Self::Max if signed => sized!(Max: i8, i16, i32, i64),
            Self::Min => sized!(Min),
            Self::Max => sized!(Max),
            // Bytes would do, but a single wide element would then be a loop.
            Self::BitAnd if cfg!(feature = "host") => sized!(BitAnd),
            Self::BitOr if cfg!(feature = "host") => sized!(BitOr),
            Self::BitXor if cfg!(feature = "host") => sized!(BitXor),
            Self::BitAnd => kernel::<BitAnd, u8>,
            Self::BitOr => kernel::<BitOr, u8>,
            Self::BitXor => kernel::<BitXor, u8>,
            Self::LogicalAnd => sized!(LogicalAnd),
            Self::LogicalOr => sized!(LogicalOr),
            Self::LogicalXor => sized!(LogicalXor),
            _ => return None,
        })
    }

    const fn real<T: Copy>(self) -> Option<Kernel>
    where
        Sum: Combine<T>,
        Product: Combine<T>,
        Min: Combine<T>,
        Max: Combine<T>,
    {
        match self {
            Self::Sum => Some(kernel::<Sum, T>),
            Self::Product => Some(kernel::<Product, T>),
            Self::Min => Some(kernel::<Min, T>),
            Self::Max => Some(kernel::<Max, T>),
            _ => None,
        }
    }

    const fn complex<T: Copy>(self) -> Option<Kernel>
    where
        Sum: Combine<T>,
        Product: Combine<Complex<T>>,
    {
        match self {
            Self::Sum => Some(kernel::<Sum, T>),
            Self::Product => Some(kernel::<Product, Complex<T>>),
            _ => None,
        }
    }

    const fn located<V: Copy + PartialOrd, I: Copy + PartialOrd>(self) -> Option<Kernel> {
        match self {
            Self::MinLoc => Some(kernel::<MinLoc, Pair<V, I>>),
            Self::MaxLoc => Some(kernel::<MaxLoc, Pair<V, I>>),
            _ => None,
        }
    }
}

/// The kernel of `MPI_REPLACE`: as in an accumulate, the origin is on the left.
pub(super) unsafe extern "C" fn replace(
    left: *const u8,
    _right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    // SAFETY: the contract of `Kernel`.
    unsafe { out.copy_from(left, bytes) }
}

/// The kernel of `MPI_NO_OP`.
pub(super) unsafe extern "C" fn keep(
    _left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    if right != out {
        // SAFETY: the contract of `Kernel`.
        unsafe { out.copy_from_nonoverlapping(right, bytes) }
    }
}
