//! Where a datatype's bytes lie, as nested loops, and the walk over them.
//!
//! Every table holds running totals of packed bytes, so a walk starts at any byte after one
//! division and one binary search for each level. Offsets wrap: the bounds in `shape` are what
//! is checked for overflow.

/// `count` copies of a body of `unit` packed bytes, `stride` apart, the first at `offset`.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub offset: isize,
    pub count: usize,
    pub stride: isize,
    pub unit: usize,
    pub body: Body,
}

/// The tables live as long as the datatype that the plan was read from, not for ever.
/// None is empty or has an empty entry.
#[derive(Clone, Copy)]
pub(super) enum Body {
    Run,
    Runs(&'static [Run]),
    Parts(&'static [Part]),
}

/// Adjacent bytes. `end` counts the packed bytes of this run and those before it.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub offset: isize,
    pub end: usize,
}

/// A plan inside another, with `end` as in [`Run`].
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub plan: Plan,
    pub end: usize,
}

/// Is shown the runs of a plan, in packed order.
pub(super) trait Visitor {
    fn run(&mut self, at: isize, len: usize);

    fn strided(&mut self, mut at: isize, len: usize, count: usize, stride: isize) {
        for _ in 0..count {
            self.run(at, len);
            at = at.wrapping_add(stride);
        }
    }

    /// May take `count` bodies of `plan`, the first at `at`, in an order of its own.
    /// `fields` are the runs of one body, as offset and length.
    fn records(&mut self, _plan: &Plan, _at: isize, _count: usize, _fields: impl Fields) -> bool {
        false
    }
}

pub(super) trait Fields: ExactSizeIterator<Item = (isize, usize)> + Clone {}

impl<I: ExactSizeIterator<Item = (isize, usize)> + Clone> Fields for I {}

/// `at + count * stride`.
const fn step(at: isize, count: usize, stride: isize) -> isize {
    at.wrapping_add(stride.wrapping_mul(count as isize))
}

impl Plan {
    pub const fn run(offset: isize, len: usize) -> Self {
        Self::once(offset, len, Body::Run)
    }

    pub const fn once(offset: isize, unit: usize, body: Body) -> Self {
        Self {
            offset,
            count: 1,
            stride: 0,
            unit,
            body,
        }
    }

    pub const fn size(&self) -> usize {
        self.count * self.unit
    }

    pub const fn is_run(&self) -> bool {
        self.count == 1 && matches!(self.body, Body::Run)
    }

    /// Whether both are single runs and `next` starts where this one ends.
    pub const fn touches(&self, next: &Self) -> bool {
        self.is_run() && next.is_run() && step(self.offset, self.unit, 1) == next.offset
    }

    pub const fn shifted(mut self, by: isize) -> Self {
        self.offset = self.offset.wrapping_add(by);
        self
    }

    /// `count` copies, `stride` apart, if that needs no further level.
    /// The caller has checked that their size fits.
    pub const fn repeated(mut self, count: usize, stride: isize) -> Option<Self> {
        if count == 0 || self.unit == 0 {
            return Some(Self::run(0, 0));
        }
        if count == 1 {
            return Some(self);
        }
        if self.is_run() && stride == self.unit as isize {
            self.unit *= count;
        } else if self.count == 1 {
            (self.count, self.stride) = (count, stride);
        } else if step(0, self.count, self.stride) == stride {
            self.count *= count;
        } else {
            return None;
        }
        Some(self)
    }

    /// Visits `len` packed bytes, not zero, after the first `skip`.
    pub fn walk(&self, origin: isize, skip: usize, mut len: usize, visitor: &mut impl Visitor) {
        let mut at = origin.wrapping_add(self.offset);
        if skip != 0 {
            at = step(at, skip / self.unit, self.stride);
            let within = skip % self.unit;
            if within != 0 {
                let head = len.min(self.unit - within);
                self.walk_within(at, within, head, visitor);
                at = at.wrapping_add(self.stride);
                len -= head;
            }
        }
        let whole = if len == self.size() {
            self.count
        } else {
            len / self.unit
        };
        self.walk_whole(at, whole, visitor);
        let tail = len - whole * self.unit;
        if tail != 0 {
            self.walk_within(step(at, whole, self.stride), 0, tail, visitor);
        }
    }

    /// Visits `count` whole bodies, the first at `at`.
    fn walk_whole(&self, at: isize, count: usize, visitor: &mut impl Visitor) {
        let origins = (0..count).map(|index| step(at, index, self.stride));
        match self.body {
            Body::Run => visitor.strided(at, self.unit, count, self.stride),
            Body::Runs(runs) if visitor.records(self, at, count, fields(runs)) => {}
            Body::Parts(parts)
                if count > 1
                    && parts.iter().all(|part| part.plan.is_run())
                    && visitor.records(
                        self,
                        at,
                        count,
                        parts.iter().map(|part| (part.plan.offset, part.plan.unit)),
                    ) => {}
            Body::Runs(runs) => {
                for origin in origins {
                    let mut start = 0;
                    for run in runs {
                        visitor.run(origin.wrapping_add(run.offset), run.end - start);
                        start = run.end;
                    }
                }
            }
            Body::Parts(parts) => {
                for origin in origins {
                    for Part { plan, .. } in parts {
                        let at = origin.wrapping_add(plan.offset);
                        if plan.is_run() {
                            visitor.run(at, plan.unit);
                        } else {
                            plan.walk_whole(at, plan.count, visitor);
                        }
                    }
                }
            }
        }
    }

    /// Visits a piece of the one body at `at`.
    fn walk_within(&self, at: isize, skip: usize, len: usize, visitor: &mut impl Visitor) {
        match self.body {
            Body::Run => visitor.run(step(at, skip, 1), len),
            Body::Runs(runs) => overlapping(
                runs,
                |run| run.end,
                skip,
                len,
                |run, skip, len| {
                    visitor.run(step(at.wrapping_add(run.offset), skip, 1), len);
                },
            ),
            Body::Parts(parts) => overlapping(
                parts,
                |part| part.end,
                skip,
                len,
                |part, skip, len| {
                    part.plan.walk(at, skip, len, visitor);
                },
            ),
        }
    }

    /// Where packed byte `position` lies, and how many bytes of its run remain.
    pub fn locate(&self, mut position: usize) -> (isize, usize) {
        let (mut plan, mut at) = (self, 0isize);
        loop {
            at = step(
                at.wrapping_add(plan.offset),
                position / plan.unit,
                plan.stride,
            );
            position %= plan.unit;
            match plan.body {
                Body::Run => return (step(at, position, 1), plan.unit - position),
                Body::Runs(runs) => {
                    let (index, start) = seek(runs, |run| run.end, position);
                    let run = runs[index];
                    let at = at.wrapping_add(run.offset);
                    return (step(at, position - start, 1), run.end - position);
                }
                Body::Parts(parts) => {
                    let (index, start) = seek(parts, |part| part.end, position);
                    plan = &parts[index].plan;
                    position -= start;
                }
            }
        }
    }
}

fn fields(runs: &[Run]) -> impl Fields {
    let start = |index: usize| runs[..index].last().map_or(0, |run| run.end);
    (runs.iter().enumerate()).map(move |(index, run)| (run.offset, run.end - start(index)))
}

/// The index of the entry that holds packed byte `position`, and that entry's first byte.
fn seek<T>(table: &[T], end: impl Fn(&T) -> usize, position: usize) -> (usize, usize) {
    let index = table.partition_point(|entry| end(entry) <= position);
    (index, table[..index].last().map_or(0, end))
}

/// Calls `each` with every entry that overlaps the range, and the range within that entry.
#[inline]
fn overlapping<T>(
    table: &[T],
    end: impl Fn(&T) -> usize,
    mut position: usize,
    len: usize,
    mut each: impl FnMut(&T, usize, usize),
) {
    let stop = position + len;
    let (first, mut start) = seek(table, &end, position);
    for entry in &table[first..] {
        let next = end(entry).min(stop);
        each(entry, position - start, next - position);
        if next == stop {
            return;
        }
        (start, position) = (next, next);
    }
}
