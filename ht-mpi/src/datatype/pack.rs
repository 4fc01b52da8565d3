//! Moving bytes between a typed buffer and its packed form.

use core::mem::MaybeUninit;
use core::ptr::copy_nonoverlapping;

use super::Datatype;
use super::plan::{Fields, Plan, Visitor};
use super::shape::Shape;

/// A range of the packed form of the elements at `base`, and where those packed bytes are.
pub(super) struct Job {
    base: *mut u8,
    position: usize,
    packed: *mut u8,
    len: usize,
    packing: bool,
}

pub(super) type Transfer = unsafe fn(&Shape, &Job);

impl Datatype {
    /// Copies bytes `position..position + len` of the packed form of `count` elements to `out`.
    ///
    /// # Safety
    /// The elements at `base` (null for absolute addresses) are readable, the range lies within
    /// their `count * size` bytes, and `out` is valid for `len` bytes that do not overlap them.
    #[inline]
    pub unsafe fn pack(
        &self,
        base: *const u8,
        count: usize,
        position: usize,
        out: *mut u8,
        len: usize,
    ) {
        let job = Job {
            base: base.cast_mut(),
            position,
            packed: out,
            len,
            packing: true,
        };
        debug_assert!(position + len <= count * self.size());
        // SAFETY: the range lies within the elements, and the packed bytes are apart from them.
        unsafe { self.carry_out(count, job) }
    }

    /// Copies `len` bytes from `input` into `count` elements, as their packed bytes from `position`.
    ///
    /// # Safety
    /// As for [`pack`](Self::pack), with the elements writable and `input` readable.
    #[inline]
    pub unsafe fn unpack(
        &self,
        base: *mut u8,
        count: usize,
        position: usize,
        input: *const u8,
        len: usize,
    ) {
        let job = Job {
            base,
            position,
            packed: input.cast_mut(),
            len,
            packing: false,
        };
        debug_assert!(position + len <= count * self.size());
        // SAFETY: the range lies within the elements, and the packed bytes are apart from them.
        unsafe { self.carry_out(count, job) }
    }

    /// [`pack`](Self::pack) or [`unpack`](Self::unpack) for elements of `total` packed bytes,
    /// which spares a division by their size.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub(crate) unsafe fn exchange(
        &self,
        (base, total): (*mut u8, usize),
        position: usize,
        (packed, len): (*mut u8, usize),
        packing: bool,
    ) {
        let job = Job {
            base,
            position,
            packed,
            len,
            packing,
        };
        // SAFETY: the range lies within `total`. Two elements are one run only if any number is.
        unsafe { self.carry_out(if total > self.size() { 2 } else { 1 }, job) }
    }

    #[inline(always)]
    unsafe fn carry_out(&self, count: usize, job: Job) {
        if job.len == 0 {
            return;
        }
        let shape = self.shape();
        match shape.transfer {
            // SAFETY: the job's range is valid on both sides, and is not empty.
            Some(interpret) if count > shape.run_limit => unsafe { interpret(shape, &job) },
            _ => {
                let typed = job
                    .base
                    .wrapping_offset(shape.plan.offset)
                    .wrapping_add(job.position);
                let (from, to) = if job.packing {
                    (typed, job.packed)
                } else {
                    (job.packed, typed)
                };
                // SAFETY: the elements are one run, so packed and typed offsets agree.
                unsafe { crate::datatype::copy(from, to, job.len) }
            }
        }
    }

    /// Copies the first `len` packed bytes of one typed buffer into another.
    /// Each buffer is a base, a count and a datatype.
    ///
    /// # Safety
    /// As for [`pack`](Self::pack) of `from` and [`unpack`](Self::unpack) of `to`, which do not overlap.
    #[inline(never)]
    pub unsafe fn copy(from: (*const u8, usize, &Self), to: (*mut u8, usize, &Self), len: usize) {
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        let stage = stage.as_mut_ptr().cast::<u8>();
        let mut position = 0;
        while position < len {
            let piece = STAGE.min(len - position);
            // SAFETY: the piece lies within both buffers, and the stage holds it.
            unsafe {
                from.2.pack(from.0, from.1, position, stage, piece);
                to.2.unpack(to.0, to.1, position, stage, piece);
            }
            position += piece;
        }
    }
}

/// Bytes of stack that a copy may stage data in.
pub(crate) const STAGE: usize = if cfg!(feature = "std") { 4096 } else { 128 };

impl Shape {
    /// Visits a range of the packed form of as many elements as the range needs.
    pub(super) fn walk(&self, position: usize, len: usize, visitor: &mut impl Visitor) {
        let size = self.plan.size();
        let count = (position + len).div_ceil(size);
        if let Some(plan) = self.plan.repeated(count, self.extent) {
            return Plan::walk(&plan, 0, position, len, visitor);
        }
        let mut origin = self.extent.wrapping_mul((position / size) as isize);
        let (mut skip, mut left) = (position % size, len);
        while left != 0 {
            let piece = left.min(size - skip);
            self.plan.walk(origin, skip, piece, visitor);
            (origin, skip, left) = (origin.wrapping_add(self.extent), 0, left - piece);
        }
    }
}

/// # Safety
/// As for [`Datatype::pack`] or [`Datatype::unpack`], and `job.len` is not zero.
pub(super) unsafe fn interpret(shape: &Shape, job: &Job) {
    let Job {
        base,
        position,
        packed,
        len,
        packing,
    } = *job;
    if packing {
        shape.walk(position, len, &mut Mover::<true> { base, packed });
    } else {
        shape.walk(position, len, &mut Mover::<false> { base, packed });
    }
}

/// Copies the runs that it is shown. Only `interpret` makes one, for runs that are all valid.
struct Mover<const PACKING: bool> {
    base: *mut u8,
    packed: *mut u8,
}

/// `count` blocks of `len` bytes, with the distance between them on each side.
#[derive(Clone, Copy)]
struct Blocks {
    len: usize,
    count: usize,
    typed_stride: isize,
    packed_stride: usize,
}

impl<const PACKING: bool> Mover<PACKING> {
    /// With a constant length, a block is one load and one store.
    #[inline(always)]
    fn copy_blocks(mut typed: *mut u8, mut packed: *mut u8, blocks: Blocks, len: usize) {
        for _ in 0..blocks.count {
            let (from, to) = if PACKING {
                (typed, packed)
            } else {
                (packed, typed)
            };
            // SAFETY: the walk shows only runs of the job's range, and `packed` advances within that.
            unsafe { copy_any(from, to, len) };
            typed = typed.wrapping_offset(blocks.typed_stride);
            packed = packed.wrapping_add(blocks.packed_stride);
        }
    }

    fn blocks(typed: *mut u8, packed: *mut u8, blocks: Blocks) {
        match blocks.len {
            1 => Self::copy_blocks(typed, packed, blocks, 1),
            2 => Self::copy_blocks(typed, packed, blocks, 2),
            4 => Self::copy_blocks(typed, packed, blocks, 4),
            8 => Self::copy_blocks(typed, packed, blocks, 8),
            16 => Self::copy_blocks(typed, packed, blocks, 16),
            len @ 17..=32 => Self::copy_blocks(typed, packed, blocks, len),
            len => Self::copy_blocks(typed, packed, blocks, len),
        }
    }

    /// The place of the next `len` packed bytes.
    #[inline(always)]
    fn advance(&mut self, len: usize) -> *mut u8 {
        let packed = self.packed;
        self.packed = packed.wrapping_add(len);
        packed
    }
}

/// Structs are copied this many at a time, so that they stay in the nearest cache between fields.
const RECORDS: usize = 64;

impl<const PACKING: bool> Visitor for Mover<PACKING> {
    #[inline(always)]
    fn run(&mut self, at: isize, len: usize) {
        let one = Blocks {
            len,
            count: 1,
            typed_stride: 0,
            packed_stride: 0,
        };
        Self::copy_blocks(self.base.wrapping_offset(at), self.advance(len), one, len);
    }

    fn strided(&mut self, at: isize, len: usize, count: usize, stride: isize) {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if len == 8 && count >= super::strided::LINE {
            use super::strided::{LINE, gather, scatter};
            let (lines, rest) = (count / LINE, count % LINE);
            let (typed, done) = (self.base.wrapping_offset(at), count - rest);
            let packed = self.advance(8 * done);
            // SAFETY: these are the first `done` of the runs that the walk shows, and their packed bytes.
            unsafe {
                match PACKING {
                    true => gather(typed, stride, packed, lines),
                    false => scatter(typed, stride, packed, lines),
                }
            }
            return self.strided(
                at.wrapping_add(stride.wrapping_mul(done as isize)),
                len,
                rest,
                stride,
            );
        }
        let blocks = Blocks {
            len,
            count,
            typed_stride: stride,
            packed_stride: len,
        };
        Self::blocks(
            self.base.wrapping_offset(at),
            self.advance(count * len),
            blocks,
        );
    }

    // Field by field, so that the length is looked at once for many copies.
    fn records(&mut self, plan: &Plan, at: isize, count: usize, fields: impl Fields) -> bool {
        if cfg!(target_pointer_width = "32") || count < 4 || plan.unit > 256 {
            return false;
        }
        // Where records overlap, the order of the writes would show.
        let low = fields.clone().map(|field| field.0).min().unwrap_or(0);
        if fields.clone().any(|(offset, len)| {
            offset.abs_diff(low).saturating_add(len) > plan.stride.unsigned_abs()
        }) {
            return false;
        }
        let mut typed = self.base.wrapping_offset(at);
        for done in (0..count).step_by(RECORDS) {
            let count = RECORDS.min(count - done);
            let mut packed = self.advance(count * plan.unit);
            for (offset, len) in fields.clone() {
                let blocks = Blocks {
                    len,
                    count,
                    typed_stride: plan.stride,
                    packed_stride: plan.unit,
                };
                Self::blocks(typed.wrapping_offset(offset), packed, blocks);
                packed = packed.wrapping_add(len);
            }
            typed = typed.wrapping_offset(plan.stride.wrapping_mul(count as isize));
        }
        true
    }
}

/// Copies short runs inline, as two moves that may overlap, and calls `memcpy` for the rest.
#[inline(always)]
unsafe fn copy_any(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: every move lies within the first `len` bytes of both.
    unsafe {
        let ends = |width: usize| {
            copy_nonoverlapping(from, to, width);
            copy_nonoverlapping(from.add(len - width), to.add(len - width), width);
        };
        match len {
            // Small cores have no unaligned moves, so this would only cost flash.
            _ if cfg!(target_pointer_width = "32") => copy_nonoverlapping(from, to, len),
            8 => copy_nonoverlapping(from, to, 8),
            9..=16 => ends(8),
            4..=7 => ends(4),
            17..=32 => ends(16),
            33..=64 => ends(32),
            2..=3 => ends(2),
            1 => *to.cast::<MaybeUninit<u8>>() = *from.cast(),
            _ => crate::datatype::copy(from, to, len),
        }
    }
}
