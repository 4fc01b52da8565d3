//! Composes shapes at run time.

use ht_core::internal::{List, Store};

use super::balance::balanced;
use super::bounds::Bounds;
use super::handle::{Table, Tables};
use super::plan::{Body, Part, Plan, Run};
use super::shape::Shape;
use super::signature::{Member, Signature};
use super::{Datatype, Recipe};
use crate::{Error, ErrorClass, Result};

pub(crate) const OVERFLOW: Error = Error::new(
    ErrorClass::ValueTooLarge,
    "the datatype's size or extent overflows an address",
);

/// Part of a typemap. It points into its builder's tables and into the types it was made from,
/// so it must end in that builder's `finish`, with a recipe that holds those types.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// Always fits.
    bounds: Bounds,
    plan: Plan,
}

impl Piece {
    pub fn of(datatype: &Datatype) -> Self {
        Self {
            bounds: datatype.shape().bounds.widen(),
            plan: datatype.shape().plan,
        }
    }

    pub fn size(&self) -> usize {
        self.bounds.size as usize
    }

    pub fn extent(&self) -> isize {
        self.bounds.extent() as isize
    }

    pub fn shifted(self, by: isize) -> Result<Self> {
        Ok(Self {
            bounds: checked(self.bounds.shifted(by))?,
            plan: self.plan.shifted(by),
        })
    }

    pub fn resized(self, lower: isize, extent: isize) -> Result<Self> {
        Ok(Self {
            bounds: checked(self.bounds.resized(lower, extent))?,
            ..self
        })
    }
}

fn checked(bounds: Bounds) -> Result<Bounds> {
    if bounds.fits() {
        Ok(bounds)
    } else {
        Err(OVERFLOW)
    }
}

/// `a * b`, as an offset.
pub(crate) fn product(a: isize, b: isize) -> Result<isize> {
    a.checked_mul(b).ok_or(OVERFLOW)
}

pub(super) struct Builder {
    store: Store,
    pub tables: Tables,
}

/// Pieces laid end to end in packed order. It holds the shorter `runs` while it can.
pub(super) struct Sequence {
    bounds: Bounds,
    last: Option<Plan>,
    runs: List<Run>,
    parts: List<Part>,
}

impl Sequence {
    pub fn push(&mut self, piece: Piece) -> Result<()> {
        let bounds = checked(self.bounds.joined(piece.bounds))?;
        match &mut self.last {
            _ if piece.size() == 0 => {}
            Some(last) if last.touches(&piece.plan) => last.unit += piece.plan.unit,
            _ => {
                self.flush()?;
                self.last = Some(piece.plan);
            }
        }
        self.bounds = bounds;
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let Some(plan) = self.last.take() else {
            return Ok(());
        };
        let end = self.bounds.size as usize;
        if self.parts.is_empty() {
            if plan.is_run() {
                return Ok(self.runs.push(Run {
                    offset: plan.offset,
                    end,
                })?);
            }
            let mut start = 0;
            for &Run { offset, end } in self.runs.iter() {
                self.parts.push(Part {
                    plan: Plan::run(offset, end - start),
                    end,
                })?;
                start = end;
            }
        }
        Ok(self.parts.push(Part { plan, end })?)
    }
}

/// The loop that gives these runs, if they are evenly spaced and of one length.
fn as_loop(runs: &[Run]) -> Option<Plan> {
    let [first, second, ..] = runs else {
        return Some(
            runs.first()
                .map_or(Plan::run(0, 0), |only| Plan::run(only.offset, only.end)),
        );
    };
    let stride = second.offset.wrapping_sub(first.offset);
    let regular = runs
        .array_windows()
        .all(|[a, b]| b.offset.wrapping_sub(a.offset) == stride && b.end - a.end == first.end);
    Plan::run(first.offset, first.end)
        .repeated(runs.len(), stride)
        .filter(|_| regular)
}

impl Builder {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            tables: Tables::new(store),
        }
    }

    pub fn store(&self) -> Store {
        self.store
    }

    /// The same piece, such that repeating it at `stride` needs no new table.
    pub fn repeatable(&mut self, piece: Piece, stride: isize) -> Result<Piece> {
        if piece.plan.repeated(2, stride).is_some() {
            return Ok(piece);
        }
        let mut parts = List::new(self.store);
        parts.push(Part {
            plan: piece.plan,
            end: piece.size(),
        })?;
        let body = Body::Parts(self.tables.keep(parts, Table::Parts)?);
        Ok(Piece {
            plan: Plan::once(0, piece.size(), body),
            ..piece
        })
    }

    /// `count` copies, `stride` apart. `count` is at most `isize::MAX`.
    pub fn repeat(&mut self, piece: Piece, count: usize, stride: isize) -> Result<Piece> {
        let bounds = checked(piece.bounds.repeated(count, stride))?;
        match piece.plan.repeated(count, stride) {
            Some(plan) => Ok(Piece { bounds, plan }),
            None => {
                let nested = self.repeatable(piece, stride)?;
                self.repeat(nested, count, stride)
            }
        }
    }

    pub fn sequence(&self) -> Sequence {
        Sequence {
            bounds: Bounds::EMPTY,
            last: None,
            runs: List::new(self.store),
            parts: List::new(self.store),
        }
    }

    pub fn close(&mut self, mut sequence: Sequence) -> Result<Piece> {
        sequence.flush()?;
        let Sequence {
            bounds,
            runs,
            parts,
            ..
        } = sequence;
        let size = bounds.size as usize;
        let plan = match parts[..] {
            [] => match as_loop(&runs) {
                Some(plan) => plan,
                None => Plan::once(0, size, Body::Runs(self.tables.keep(runs, Table::Runs)?)),
            },
            [only] => only.plan,
            _ => Plan::once(0, size, Body::Parts(self.tables.keep(parts, Table::Parts)?)),
        };
        let plan = balanced(self, plan)?;
        Ok(Piece { bounds, plan })
    }

    /// The signature of a struct whose size fits.
    pub fn signature(&mut self, counts: &[isize], types: &[Datatype]) -> Result<Signature> {
        let mut members = List::new(self.store);
        for (&count, datatype) in counts.iter().zip(types) {
            let bytes = count as usize * datatype.size();
            members.push(Member {
                bytes,
                signature: datatype.shape().signature,
            })?;
        }
        let signature = Signature::sequence(self.tables.keep(members, Table::Members)?);
        let bytes = signature.period.bytes;
        Ok(balanced(self, Member { bytes, signature })?.signature)
    }

    pub fn finish(
        self,
        piece: Piece,
        signature: Signature,
        recipe: Option<Recipe>,
    ) -> Result<Datatype> {
        let shape = Shape::new(piece.bounds, piece.plan, signature);
        Datatype::built(self.store, shape, self.tables, recipe)
    }
}
