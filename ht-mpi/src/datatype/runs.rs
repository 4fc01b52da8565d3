//! The runs of adjacent bytes in a typed buffer, for transfers that copy by other means.

use core::ops::Range;

use super::Datatype;
use super::plan::Visitor;

/// An iterator over `(offset from the base, length)`, in packed order, with neighbours merged.
#[derive(Clone)]
pub struct Runs<'a> {
    datatype: &'a Datatype,
    range: Range<usize>,
}

impl Datatype {
    /// The runs that hold this range of the packed form of consecutive elements.
    /// Starting anywhere costs the same.
    pub fn runs(&self, packed: Range<usize>) -> Runs<'_> {
        let range = if self.size() == 0 { 0..0 } else { packed };
        Runs {
            datatype: self,
            range,
        }
    }

    /// Calls `each(offset, length)` for the bytes that [`runs`](Self::runs) gives. It is faster,
    /// but cannot stop early, and may leave neighbours unmerged.
    pub fn for_each_run(&self, packed: Range<usize>, each: &mut dyn FnMut(isize, usize)) {
        if !packed.is_empty() && self.size() != 0 {
            self.shape()
                .walk(packed.start, packed.len(), &mut Callback(each));
        }
    }
}

struct Callback<'a>(&'a mut dyn FnMut(isize, usize));

impl Visitor for Callback<'_> {
    fn run(&mut self, at: isize, len: usize) {
        self.0(at, len);
    }
}

impl Runs<'_> {
    /// The packed position of the next run.
    pub fn position(&self) -> usize {
        self.range.start
    }

    fn peek(&self) -> Option<(isize, usize)> {
        if self.range.is_empty() {
            return None;
        }
        let (shape, size) = (self.datatype.shape(), self.datatype.size());
        let origin = shape
            .extent
            .wrapping_mul((self.range.start / size) as isize);
        let (at, len) = shape.plan.locate(self.range.start % size);
        let len = if shape.run_limit == usize::MAX {
            usize::MAX
        } else {
            len
        };
        Some((origin.wrapping_add(at), len.min(self.range.len())))
    }
}

impl Iterator for Runs<'_> {
    type Item = (isize, usize);

    fn next(&mut self) -> Option<(isize, usize)> {
        let (at, mut len) = self.peek()?;
        self.range.start += len;
        while let Some((next, more)) = self.peek()
            && next == at.wrapping_add_unsigned(len)
        {
            self.range.start += more;
            len += more;
        }
        Some((at, len))
    }
}
