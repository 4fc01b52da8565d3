//! All that communication needs to know of a datatype. It never changes once made.

use super::bounds::Bounds;
use super::pack::{self, Transfer};
use super::plan::Plan;
use super::primitive::Primitive;
use super::signature::Signature;

/// Bounds, plan and signature of a datatype.
#[derive(Clone, Copy)]
pub struct Shape {
    pub(super) bounds: Bounds<isize>,
    pub(super) extent: isize,
    /// The most elements that together are one run of bytes.
    pub(super) run_limit: usize,
    /// The most elements whose size, span and offsets fit an address.
    pub(super) count_limit: usize,
    pub(super) plan: Plan,
    /// The plan interpreter, named only by types that need it, so that it is linked only then.
    pub(super) transfer: Option<Transfer>,
    pub(super) signature: Signature,
    pub(super) named: Option<Primitive>,
    /// The size of a predefined scalar, which is all that a fast path needs to know of it, or else 0.
    pub(super) scalar_size: u8,
}

impl Shape {
    /// `bounds` must fit.
    pub(super) const fn new(bounds: Bounds, plan: Plan, signature: Signature) -> Self {
        let (size, extent) = (bounds.size as usize, bounds.extent() as isize);
        let run_limit = match plan.is_run() {
            true if size == 0 || extent == size as isize => usize::MAX,
            true => 1,
            false => 0,
        };
        Self {
            bounds: bounds.padded().narrow(),
            extent,
            run_limit,
            count_limit: count_limit(
                size,
                (bounds.data.0 as isize, bounds.data.1 as isize),
                extent,
            ),
            plan,
            transfer: match run_limit {
                usize::MAX => None,
                _ => Some(pack::interpret),
            },
            signature,
            named: None,
            scalar_size: 0,
        }
    }

    pub(super) const fn scalar(primitive: Primitive) -> Self {
        let size = primitive.size();
        let bounds = Bounds::solid(size, primitive.alignment());
        Self {
            named: Some(primitive),
            scalar_size: size as u8,
            ..Self::new(bounds, Plan::run(0, size), Signature::scalar(primitive))
        }
    }

    /// No data, and the given markers.
    pub(super) const fn markers(lower: Option<i128>, upper: Option<i128>) -> Self {
        let bounds = Bounds {
            lower,
            upper,
            ..Bounds::EMPTY
        };
        Self::new(bounds, Plan::run(0, 0), Signature::EMPTY)
    }
}

const fn count_limit(size: usize, (low, high): (isize, isize), extent: isize) -> usize {
    const MOST: usize = isize::MAX as usize;
    let Some(by_size) = MOST.checked_div(size) else {
        return MOST;
    };
    // How far the last element may lie from the first.
    let by_span = MOST - high.abs_diff(low);
    let by_offset = match extent {
        ..0 => low.abs_diff(isize::MIN),
        _ => high.abs_diff(isize::MAX),
    };
    let reach = if by_span < by_offset {
        by_span
    } else {
        by_offset
    };
    match reach.checked_div(extent.unsigned_abs()) {
        Some(steps) if steps < by_size => steps + 1,
        _ => by_size,
    }
}
