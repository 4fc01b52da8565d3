//! The sequence of primitives in a datatype, without their places.
//!
//! Repeating a type repeats its signature, so only structs make new ones: a signature is one
//! period, and the data of any number of elements is a prefix of its endless repetition.

use super::Datatype;
use super::primitive::{Category, Primitive};
use crate::Result;

#[derive(Clone, Copy)]
pub(super) struct Signature {
    /// The one predefined type that all the data has.
    pub primitive: Option<Primitive>,
    /// Empty for a scalar. Lives as long as the datatype, like a plan's tables.
    pub members: &'static [Member],
    pub period: Summary,
}

/// `bytes` of data, a whole number of periods of `signature`.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub bytes: usize,
    pub signature: Signature,
}

/// Totals over a sequence of scalars.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub bytes: usize,
    pub scalars: usize,
    /// Saturates.
    pub external_bytes: usize,
    /// The sequence read as the digits of a number in base `BASE`, modulo `PRIME`.
    hash: u32,
    /// `BASE` to the power `scalars`.
    scale: u32,
}

const PRIME: u64 = (1 << 31) - 1;
const BASE: u32 = 48_271;

impl Summary {
    const EMPTY: Self = Self {
        bytes: 0,
        scalars: 0,
        external_bytes: 0,
        hash: 0,
        scale: 1,
    };

    const fn then(self, next: Self) -> Self {
        Self {
            bytes: self.bytes + next.bytes,
            scalars: self.scalars + next.scalars,
            external_bytes: self.external_bytes.saturating_add(next.external_bytes),
            hash: ((self.hash as u64 * next.scale as u64 + next.hash as u64) % PRIME) as u32,
            scale: (self.scale as u64 * next.scale as u64 % PRIME) as u32,
        }
    }

    const fn times(self, count: usize) -> Self {
        let mut total = Self::EMPTY;
        let mut bit = usize::BITS - count.leading_zeros();
        while bit > 0 {
            bit -= 1;
            total = total.then(total);
            if count >> bit & 1 == 1 {
                total = total.then(self);
            }
        }
        total
    }
}

impl Member {
    const fn summary(&self) -> Summary {
        match self.bytes {
            0 => Summary::EMPTY,
            bytes => self
                .signature
                .period
                .times(bytes / self.signature.period.bytes),
        }
    }
}

impl Signature {
    pub const EMPTY: Self = Self {
        primitive: None,
        members: &[],
        period: Summary::EMPTY,
    };

    pub const fn scalar(primitive: Primitive) -> Self {
        // Types match by representation, so that Rust's `i32` meets `MPI_INT` and `u8` meets
        // `MPI_BYTE` or `MPI_CHAR`.
        let category = match primitive.category() {
            Category::Byte | Category::Text => Category::Unsigned,
            other => other,
        };
        let period = Summary {
            bytes: primitive.size(),
            scalars: 1,
            external_bytes: primitive.external_size(),
            hash: (category as u32) << 8 | primitive.size() as u32,
            scale: BASE,
        };
        Self {
            primitive: Some(primitive),
            members: &[],
            period,
        }
    }

    pub const fn pair(primitive: Primitive, members: &'static [Member; 2]) -> Self {
        let period = members[0].summary().then(members[1].summary());
        Self {
            primitive: Some(primitive),
            members,
            period,
        }
    }

    pub const fn sequence(members: &'static [Member]) -> Self {
        let mut period = Summary::EMPTY;
        let (mut first, mut uniform) = (None::<Self>, true);
        let mut rest = members;
        while let [member, tail @ ..] = rest {
            rest = tail;
            if member.bytes == 0 {
                continue;
            }
            period = period.then(member.summary());
            match first {
                None => first = Some(member.signature),
                Some(first) => uniform &= first.has_primitive_of(&member.signature),
            }
        }
        match first {
            None => Self::EMPTY,
            Some(first) if uniform => first,
            Some(_) => Self {
                primitive: None,
                members,
                period,
            },
        }
    }

    const fn has_primitive_of(&self, other: &Self) -> bool {
        matches!((self.primitive, other.primitive), (Some(a), Some(b)) if a.code() == b.code())
    }

    /// The longest run of whole scalars from the start whose `measure` is at most `amount`.
    pub fn prefix(&self, amount: usize, measure: fn(&Summary) -> usize) -> Summary {
        let (mut total, mut level) = (Summary::EMPTY, self);
        'descend: while level.period.bytes != 0 {
            let periods = (amount - measure(&total)) / measure(&level.period);
            total = total.then(level.period.times(periods));
            for member in level.members {
                let longer = total.then(member.summary());
                if measure(&longer) > amount {
                    level = &member.signature;
                    continue 'descend;
                }
                total = longer;
            }
            break;
        }
        total
    }

    /// See [`Datatype::for_each_scalar`]. `bytes` is a whole number of periods.
    fn for_each(
        &self,
        bytes: usize,
        each: &mut dyn FnMut(Primitive, usize) -> Result<bool>,
    ) -> Result<bool> {
        if bytes == 0 {
            return Ok(true);
        }
        let periods = bytes / self.period.bytes;
        if let (Some(primitive), []) = (self.primitive, self.members) {
            return each(primitive, periods);
        }
        for member in (0..periods).flat_map(|_| self.members) {
            if !member.signature.for_each(member.bytes, each)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Datatype {
    /// The one predefined type that all of the data has, if there is one.
    #[inline]
    pub const fn primitive(&self) -> Option<Primitive> {
        self.shape().signature.primitive
    }

    fn prefix_of(&self, bytes: usize) -> Summary {
        // The cap keeps sums of summaries from overflowing.
        let bytes = bytes.min(isize::MAX as usize);
        self.shape()
            .signature
            .prefix(bytes, |summary| summary.bytes)
    }

    /// The scalars in `bytes` of packed data (`MPI_Get_elements`), unless one is cut.
    pub fn scalars_in(&self, bytes: usize) -> Option<usize> {
        let prefix = self.prefix_of(bytes);
        (prefix.bytes == bytes).then_some(prefix.scalars)
    }

    /// The packed bytes of the first `scalars` scalars (`MPI_Status_set_elements`), if they fit.
    pub fn bytes_of_scalars(&self, scalars: usize) -> Option<usize> {
        let signature = &self.shape().signature;
        (scalars <= self.prefix_of(usize::MAX).scalars)
            .then(|| signature.prefix(scalars, |summary| summary.scalars).bytes)
    }

    /// Calls `each(scalar, how many)` for the runs of equal scalars in `count` elements, while
    /// it says to go on. `count` has passed [`bytes`](Self::bytes).
    pub fn for_each_scalar(
        &self,
        count: usize,
        mut each: impl FnMut(Primitive, usize) -> Result<bool>,
    ) -> Result<()> {
        self.shape()
            .signature
            .for_each(count * self.size(), &mut each)
            .map(drop)
    }

    /// A hash of the scalars in the first `bytes` of packed data, the same on every target.
    ///
    /// A message matches a receive when both types give the same hash for the message's length.
    /// `MPI_PACKED` matches anything, and gives `None`.
    pub fn signature_hash(&self, bytes: usize) -> Option<u32> {
        (self.primitive() != Some(Primitive::Packed)).then(|| self.prefix_of(bytes).hash)
    }
}
