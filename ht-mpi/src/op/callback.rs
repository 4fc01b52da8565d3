//! User operations in C or Fortran, which see their datatype's own layout.

use core::mem::MaybeUninit;

use ht_core::internal::{List, Store};

use super::kernel::Operands;
use super::reduction::{Action, Reduction};
use crate::Result;
use crate::buffer::{Elements, ElementsMut};
use crate::datatype::{Datatype, STAGE};

/// A binding's user function.
#[derive(Clone, Copy)]
pub struct Callback {
    /// Sets `inout = input ∘ inout` on `count` elements.
    pub call: unsafe fn(context: &[usize; 3], input: *const u8, inout: *mut u8, count: usize),
    /// Whatever `call` needs, such as the function's address and the datatype's handle.
    pub context: [usize; 3],
    /// Whether the operands may be swapped.
    pub commutative: bool,
}

#[derive(Clone)]
pub(super) struct Bound {
    callback: Callback,
    datatype: Datatype,
    store: Store,
    /// Behind a pointer, so that programs without callbacks do not link it.
    combine: unsafe fn(&Self, *const u8, *const u8, *mut u8, usize) -> Result<()>,
}

impl Reduction<'static> {
    /// `callback` on elements of `datatype`. Large elements with gaps are unpacked into `store`.
    ///
    /// # Safety
    /// `callback` keeps within the elements that it is given, and writes only `inout`.
    pub unsafe fn callback(callback: Callback, datatype: &Datatype, store: Store) -> Self {
        Self {
            action: Action::Callback(Bound {
                callback,
                datatype: datatype.clone(),
                store,
                combine,
            }),
            unit: datatype.size().max(1),
            freedom: super::reduction::Freedom::of(callback.commutative),
        }
    }
}

impl Bound {
    #[inline(always)]
    pub fn run(&self, operands: Operands<'_>) -> Result<()> {
        let (left, right, out, len) = operands.into_raw();
        // SAFETY: `Operands` has checked the length.
        unsafe { (self.combine)(self, left, right, out, len) }
    }

    /// Calls the function on the buffers themselves, if both have its datatype.
    pub fn run_unpacked(&self, input: Elements<'_>, inout: ElementsMut<'_>) -> bool {
        let fits = |it: Elements<'_>| {
            it.datatype().is(&self.datatype) && matches!(self.datatype.bytes(it.count()), Ok(1..))
        };
        if !fits(input) || !fits(*inout) {
            return false;
        }
        let count = input.count().min(inout.count());
        // SAFETY: both hold `count` elements of the datatype, and `inout` can be written.
        unsafe { self.call(input.base(), inout.base().cast_mut(), count) };
        true
    }

    unsafe fn call(&self, input: *const u8, inout: *mut u8, count: usize) {
        // SAFETY: `Reduction::callback` was given a function that keeps within these elements.
        unsafe { (self.callback.call)(&self.callback.context, input, inout, count) }
    }
}

/// Scratch memory, aligned for any scalar.
#[derive(Clone, Copy)]
#[repr(align(16))]
struct Slot(#[expect(dead_code)] MaybeUninit<[u8; 16]>);

const SLOT: Slot = Slot(MaybeUninit::uninit());

/// # Safety
/// The inputs can be read for `bytes`, and `out` can be written for as many.
unsafe fn combine(
    bound: &Bound,
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) -> Result<()> {
    let (datatype, size) = (&bound.datatype, bound.datatype.size());
    let Some(count @ 1..) = bytes.checked_div(size) else {
        return Ok(());
    };
    if let Some(first) = datatype.contiguous(count)
        && left != out
        && (left.addr() | out.addr() | first as usize).is_multiple_of(datatype.alignment())
        && datatype.extent() == size as isize
    {
        let back = first.wrapping_neg();
        // SAFETY: each operand holds `count` packed elements, and the typed form is the same.
        unsafe {
            if right != out {
                out.copy_from(right, count * size);
            }
            bound.call(left.wrapping_offset(back), out.wrapping_offset(back), count);
        }
        return Ok(());
    }

    // Callbacks assign whole structs, so the room for an element includes its padding.
    let extent = datatype.extent();
    let (data, len) = datatype.span(1);
    let lower = datatype.lower_bound();
    let low = data.min(lower).min(lower + extent) & !15;
    let high = (data + len as isize).max(lower).max(lower + extent);
    let (one, step) = (
        high.abs_diff(low),
        extent.unsigned_abs().next_multiple_of(16),
    );
    let batch = match STAGE.checked_sub(one) {
        // Elements that overlap or interleave are taken one by one.
        Some(spare) if extent > 0 && len <= extent as usize => count.min(1 + spare / step),
        _ => 1,
    };
    let slots = (one + (batch - 1) * step).div_ceil(16);

    let (mut stack, mut heap) = ([SLOT; 2 * STAGE / 16], List::new(bound.store));
    let scratch = if 2 * slots <= stack.len() {
        stack.as_mut_ptr()
    } else {
        heap.reserve(2 * slots)?;
        heap.start()
    };
    let [input, inout] = [0, slots].map(|slot| {
        scratch
            .wrapping_add(slot)
            .cast::<u8>()
            .wrapping_offset(low.wrapping_neg())
    });
    for done in (0..count).step_by(batch) {
        let now = batch.min(count - done);
        let (at, len) = (done * size, now * size);
        // SAFETY: `at + len` is within `bytes`, and each half of the scratch spans `batch` elements.
        unsafe {
            datatype.unpack(input, now, 0, left.add(at), len);
            datatype.unpack(inout, now, 0, right.add(at), len);
            bound.call(input, inout, now);
            datatype.pack(inout, now, 0, out.add(at), len);
        }
    }
    Ok(())
}
