//! Reduction operations (MPI 5.0, sections 6.9.2 to 6.9.5).
//!
//! Every operation, predefined or the user's, becomes a [`Reduction`] that combines *packed*
//! bytes, so collectives and windows need know nothing of layouts.

mod arithmetic;
#[allow(unsafe_code)]
mod callback;
#[allow(unsafe_code)]
mod kernel;
mod predefined;
mod reduction;
#[cfg(test)]
#[allow(unsafe_code)]
mod tests;
mod typed;

pub use callback::Callback;
pub use kernel::Kernel;
pub use predefined::{Op, WideFloats};
pub use reduction::Reduction;
pub use typed::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, MaxLoc, Min, MinLoc, NoOp,
    Operation, Product, Replace, Sum, UserOp,
};
