//! Size, bounds and extent, as MPI 5.0 sections 5.1.6 to 5.1.8 define them on a typemap.

/// What must be known of a typemap to give its bounds and those of any type built from it.
///
/// The numbers are wide, so that arithmetic on checked operands cannot overflow, and
/// [`Bounds::fits`] decides afterwards.
#[derive(Clone, Copy)]
pub(super) struct Bounds<N = i128> {
    pub size: N,
    /// The first byte of data and the one after the last; both zero without data.
    pub data: (N, N),
    /// The end of the data, with the padding of the types that it came from. Only without an
    /// upper marker does it mean anything.
    pub end: N,
    /// The least lower-bound marker.
    pub lower: Option<N>,
    /// The greatest upper-bound marker.
    pub upper: Option<N>,
    pub alignment: u8,
}

const fn min(a: i128, b: i128) -> i128 {
    if a < b { a } else { b }
}

const fn max(a: i128, b: i128) -> i128 {
    if a > b { a } else { b }
}

/// `Option::map` for `const fn`.
macro_rules! map {
    ($option:expr, |$value:ident| $result:expr) => {
        match $option {
            Some($value) => Some($result),
            None => None,
        }
    };
}

impl Bounds<isize> {
    pub const fn widen(&self) -> Bounds {
        Bounds {
            size: self.size as i128,
            data: (self.data.0 as i128, self.data.1 as i128),
            end: self.end as i128,
            lower: map!(self.lower, |at| at as i128),
            upper: map!(self.upper, |at| at as i128),
            alignment: self.alignment,
        }
    }
}

impl Bounds {
    pub const EMPTY: Self = Self::solid(0, 1);

    /// `size` bytes from offset zero.
    pub const fn solid(size: usize, alignment: usize) -> Self {
        let size = size as i128;
        Self {
            size,
            data: (0, size),
            end: size,
            lower: None,
            upper: None,
            alignment: alignment as u8,
        }
    }

    pub const fn lower_bound(&self) -> i128 {
        match (self.lower, self.upper) {
            (Some(lower), _) => lower,
            (None, Some(upper)) if self.size == 0 => upper,
            (None, Some(upper)) => min(self.data.0, upper),
            (None, None) => self.data.0,
        }
    }

    pub const fn extent(&self) -> i128 {
        let lower = self.lower_bound();
        match self.upper {
            Some(upper) => upper - lower,
            None if self.size == 0 => 0,
            None => {
                let mask = self.alignment as i128 - 1;
                (max(self.end - lower, 0) + mask) & !mask
            }
        }
    }

    /// The bounds of a finished type, whose padding stays inside any type built from it.
    ///
    /// The standard's formula would drop it at a misaligned displacement. Open MPI and MPICH keep
    /// it, and mpi4py relies on that.
    pub const fn padded(mut self) -> Self {
        self.end = self.lower_bound() + self.extent();
        self
    }

    /// The same data between new markers.
    pub const fn resized(mut self, lower: isize, extent: isize) -> Self {
        self.lower = Some(lower as i128);
        self.upper = Some(lower as i128 + extent as i128);
        self
    }

    pub const fn shifted(self, by: isize) -> Self {
        self.spread(by as i128, by as i128)
    }

    /// `count` copies, `stride` apart. `count` is at most `isize::MAX`.
    pub const fn repeated(mut self, count: usize, stride: isize) -> Self {
        if count == 0 {
            return Self::EMPTY;
        }
        let last = (count as i128 - 1) * stride as i128;
        self.size *= count as i128;
        self.spread(min(last, 0), max(last, 0))
    }

    const fn spread(mut self, down: i128, up: i128) -> Self {
        if self.size != 0 {
            self.data = (self.data.0 + down, self.data.1 + up);
            self.end += up;
        }
        self.lower = map!(self.lower, |at| at + down);
        self.upper = map!(self.upper, |at| at + up);
        self
    }

    /// The two typemaps together.
    pub const fn joined(self, other: Self) -> Self {
        Self {
            size: self.size + other.size,
            data: match (self.size, other.size) {
                (0, _) => other.data,
                (_, 0) => self.data,
                _ => (
                    min(self.data.0, other.data.0),
                    max(self.data.1, other.data.1),
                ),
            },
            end: match (self.size, other.size) {
                (0, _) => other.end,
                (_, 0) => self.end,
                _ => max(self.end, other.end),
            },
            lower: match (self.lower, other.lower) {
                (Some(a), Some(b)) => Some(min(a, b)),
                (None, one) | (one, None) => one,
            },
            upper: match (self.upper, other.upper) {
                (Some(a), Some(b)) => Some(max(a, b)),
                (None, one) | (one, None) => one,
            },
            alignment: max(self.alignment as i128, other.alignment as i128) as u8,
        }
    }

    /// Whether every figure that a program can ask for fits an address.
    pub const fn fits(&self) -> bool {
        const fn fit(value: i128) -> bool {
            value as isize as i128 == value
        }
        let (lower, extent) = (self.lower_bound(), self.extent());
        fit(self.size)
            && fit(self.data.0)
            && fit(self.data.1)
            && fit(self.data.1 - self.data.0)
            && fit(lower)
            && fit(extent)
            && fit(lower + extent)
    }

    /// The stored form of bounds that fit.
    pub const fn narrow(&self) -> Bounds<isize> {
        Bounds {
            size: self.size as isize,
            data: (self.data.0 as isize, self.data.1 as isize),
            end: self.end as isize,
            lower: map!(self.lower, |at| at as isize),
            upper: map!(self.upper, |at| at as isize),
            alignment: self.alignment,
        }
    }
}
