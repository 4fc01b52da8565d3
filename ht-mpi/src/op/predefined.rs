//! Chooses the kernel of a predefined operation at run time.

use bytemuck::Pod;

use super::arithmetic::{Combine, Pair};
use super::kernel::Kernel;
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

/// The arithmetic of one floating-point format. It is all null where a C compiler lacks the format.
#[repr(C)]
struct Floats {
    sum: Option<Kernel>,
    product: Option<Kernel>,
    min: Option<Kernel>,
    max: Option<Kernel>,
    complex_product: Option<Kernel>,
}

impl Floats {
    const fn of<T: Pod>() -> Self
    where
        Sum: Combine<T>,
        Product: Combine<T> + Combine<Complex<T>>,
        Min: Combine<T>,
        Max: Combine<T>,
    {
        Self {
            sum: Some(Kernel::of::<Sum, T>()),
            product: Some(Kernel::of::<Product, T>()),
            min: Some(Kernel::of::<Min, T>()),
            max: Some(Kernel::of::<Max, T>()),
            complex_product: Some(Kernel::of::<Product, Complex<T>>()),
        }
    }
}

/// The arithmetic of the formats that Rust lacks. Only C code can make one, so Rust programs need
/// no C compiler.
#[repr(C)]
pub struct WideFloats {
    half: Floats,
    long_double: Floats,
    quad: Floats,
    /// For `MPI_LONG_DOUBLE_INT`.
    min_located: Option<Kernel>,
    max_located: Option<Kernel>,
}

/// Whether a few kilobytes of kernels and tables are worth the time that they save.
const FAVORS_SPEED: bool = cfg!(target_os = "linux");

/// Each primitive's row in [`KERNELS`], by its number.
static ROWS: [u8; 256] = {
    let (mut rows, mut row) = ([0; 256], 0);
    while row < Primitive::ALL.len() {
        rows[Primitive::ALL[row].code() as usize] = row as u8;
        row += 1;
    }
    rows
};

/// What [`Op::choose`] gives without wide floats. The column is the operation's number modulo 32.
static KERNELS: [[Option<Kernel>; 32]; Primitive::ALL.len()] = {
    let (mut table, mut cell) = ([[None; 32]; Primitive::ALL.len()], 0);
    while cell < Primitive::ALL.len() * Op::ALL.len() {
        let (row, op) = (cell / Op::ALL.len(), Op::ALL[cell % Op::ALL.len()]);
        table[row][op.code() as usize % 32] = op.choose(Primitive::ALL[row], None);
        cell += 1;
    }
    table
};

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

    /// Its kernel for a primitive, if the standard defines one and Rust or `wide` has the
    /// arithmetic.
    #[inline(always)]
    pub fn kernel(self, primitive: Primitive, wide: Option<&WideFloats>) -> Option<Kernel> {
        if FAVORS_SPEED
            && let Some(row) = KERNELS.get(usize::from(ROWS[usize::from(primitive.code())]))
            && let Some(kernel) = row[usize::from(self.code()) % 32]
        {
            return Some(kernel);
        }
        self.choose(primitive, wide)
    }

    /// [`kernel`](Self::kernel) for a constant, which links only what it chooses. As other MPIs
    /// do, this treats characters and Fortran's integers as C integers.
    #[cold]
    pub const fn choose(self, primitive: Primitive, wide: Option<&WideFloats>) -> Option<Kernel> {
        use Category::*;
        use Primitive as P;
        match self {
            Self::Replace => return Some(Kernel::REPLACE),
            Self::NoOp => return Some(Kernel::KEEP),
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
            (category @ (Real | LongReal | Complex | LongComplex), _) => {
                self.float(category, size, wide)
            }
            (_, P::LongDoubleInt) => match (self, wide) {
                (Self::MinLoc, Some(wide)) => wide.min_located,
                (Self::MaxLoc, Some(wide)) => wide.max_located,
                _ => None,
            },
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
                    1 => Kernel::of::<$op, $one>(),
                    2 => Kernel::of::<$op, $two>(),
                    4 => Kernel::of::<$op, $four>(),
                    8 => Kernel::of::<$op, $eight>(),
                    _ => Kernel::of::<$op, i128>(),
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
            Self::BitAnd if FAVORS_SPEED => sized!(BitAnd),
            Self::BitOr if FAVORS_SPEED => sized!(BitOr),
            Self::BitXor if FAVORS_SPEED => sized!(BitXor),
            Self::BitAnd => Kernel::of::<BitAnd, u8>(),
            Self::BitOr => Kernel::of::<BitOr, u8>(),
            Self::BitXor => Kernel::of::<BitXor, u8>(),
            Self::LogicalAnd => sized!(LogicalAnd),
            Self::LogicalOr => sized!(LogicalOr),
            Self::LogicalXor => sized!(LogicalXor),
            _ => return None,
        })
    }

    const fn float(
        self,
        category: Category,
        size: usize,
        wide: Option<&WideFloats>,
    ) -> Option<Kernel> {
        use Category::{Complex, LongComplex, LongReal};
        let is_complex = matches!(category, Complex | LongComplex);
        let floats = match (if is_complex { size / 2 } else { size }, category, wide) {
            (4, ..) => const { &Floats::of::<f32>() },
            (8, ..) => const { &Floats::of::<f64>() },
            (_, _, None) => return None,
            (_, LongReal | LongComplex, Some(wide)) => &wide.long_double,
            (2, _, Some(wide)) => &wide.half,
            (_, _, Some(wide)) => &wide.quad,
        };
        match (self, is_complex) {
            (Self::Sum, _) => floats.sum,
            (Self::Product, true) => floats.complex_product,
            (Self::Product, false) => floats.product,
            (Self::Min, false) => floats.min,
            (Self::Max, false) => floats.max,
            _ => None,
        }
    }

    const fn located<V: Pod + PartialOrd, I: Pod + PartialOrd>(self) -> Option<Kernel> {
        match self {
            Self::MinLoc => Some(Kernel::of::<MinLoc, Pair<V, I>>()),
            Self::MaxLoc => Some(Kernel::of::<MaxLoc, Pair<V, I>>()),
            _ => None,
        }
    }
}
