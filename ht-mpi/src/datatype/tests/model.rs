//! Random datatypes, each beside its typemap written out as the standard defines it.

use std::vec;
use std::vec::Vec;

use fastrand::Rng;

use super::build;
use crate::datatype::{Combiner, DEFAULT_BLOCK, Datatype, Distribution, Order, Primitive};

#[derive(Clone, Default)]
pub struct Typemap {
    pub entries: Vec<(Primitive, isize)>,
    /// Where each copy of an older type ends, with its padding.
    ends: Vec<isize>,
    lower_markers: Vec<isize>,
    upper_markers: Vec<isize>,
}

impl Typemap {
    fn of(primitive: Primitive) -> Self {
        let entries = match primitive.halves() {
            Some((value, index)) => vec![(value, 0), (index, value.size().max(4) as isize)],
            None => vec![(primitive, 0)],
        };
        Self {
            entries,
            ..Self::default()
        }
    }

    pub fn true_bounds(&self) -> (isize, isize) {
        let starts = self.entries.iter().map(|entry| entry.1);
        let ends = self
            .entries
            .iter()
            .map(|entry| entry.1 + entry.0.size() as isize);
        (starts.min().unwrap_or(0), ends.max().unwrap_or(0))
    }

    pub fn lower_bound(&self) -> isize {
        self.lower_markers
            .iter()
            .copied()
            .min()
            .unwrap_or(self.true_bounds().0)
    }

    pub fn extent(&self) -> isize {
        if let Some(upper) = self.upper_markers.iter().max() {
            return upper - self.lower_bound();
        }
        let alignment = self.entries.iter().map(|entry| entry.0.alignment()).max();
        let end = self
            .ends
            .iter()
            .copied()
            .max()
            .unwrap_or(self.true_bounds().1);
        let len = (end - self.lower_bound()) as usize;
        len.next_multiple_of(alignment.unwrap_or(1)) as isize
    }

    /// Appends `count` consecutive copies of `old`, the first at `at`.
    pub fn place(&mut self, old: &Self, at: isize, count: isize) {
        let (lower, extent) = (old.lower_bound(), old.extent());
        for shift in (0..count).map(|index| at + index * extent) {
            self.ends
                .extend(old.entries.first().map(|_| shift + lower + extent));
            self.entries
                .extend(old.entries.iter().map(|entry| (entry.0, entry.1 + shift)));
            self.lower_markers
                .extend(old.lower_markers.iter().map(|at| at + shift));
            self.upper_markers
                .extend(old.upper_markers.iter().map(|at| at + shift));
        }
    }

    fn mark(&mut self, lower: isize, extent: isize) {
        (self.lower_markers, self.upper_markers) = (vec![lower], vec![lower + extent]);
    }

    /// The offset of each packed byte.
    pub fn bytes(&self) -> Vec<isize> {
        self.entries
            .iter()
            .flat_map(|&(scalar, at)| at..at + scalar.size() as isize)
            .collect()
    }

    /// The items of an array for which `chosen(dimension, index)` holds in every dimension.
    fn select(
        &mut self,
        old: &Self,
        sizes: &[isize],
        order: Order,
        chosen: impl Fn(usize, isize) -> bool,
    ) {
        let mut dimensions: Vec<usize> = (0..sizes.len()).collect();
        if order == Order::RowMajor {
            dimensions.reverse();
        }
        let total = sizes.iter().product();
        for item in 0..total {
            let mut rest = item;
            if dimensions.iter().all(|&dimension| {
                let index = rest % sizes[dimension];
                rest /= sizes[dimension];
                chosen(dimension, index)
            }) {
                self.place(old, item * old.extent(), 1);
            }
        }
        self.mark(0, total * old.extent());
    }
}

fn some(rng: &mut Rng, count: isize, range: core::ops::RangeInclusive<isize>) -> Vec<isize> {
    (0..count).map(|_| rng.isize(range.clone())).collect()
}

/// A length that is seldom zero.
fn length(rng: &mut Rng) -> isize {
    if rng.u8(..12) == 0 {
        0
    } else {
        rng.isize(1..=3)
    }
}

pub fn random(rng: &mut Rng, depth: u32) -> (Datatype, Typemap) {
    use Combiner::*;
    if depth == 0 {
        let primitive = *rng.choice(Primitive::ALL).unwrap();
        return (primitive.datatype().clone(), Typemap::of(primitive));
    }
    let (old_type, old) = random(rng, depth - 1);
    let mut types = vec![old_type];
    let mut map = Typemap::default();
    let combiners = [
        Dup,
        Contiguous,
        Vector,
        Hvector,
        Indexed,
        Hindexed,
        IndexedBlock,
        HindexedBlock,
        Struct,
        Struct,
        Subarray,
        Darray,
        Resized,
    ];
    let combiner = rng.choice(combiners).unwrap();
    let count = length(rng);
    // Displacements in bytes are often whole extents, so that runs meet and merge.
    let (unit, scale) = match combiner {
        Vector | Indexed | IndexedBlock => (old.extent(), 1),
        _ => (1, rng.choice([old.extent(), 1, 13]).unwrap()),
    };
    let offsets: Vec<isize> = (0..count.max(1))
        .map(|_| rng.isize(-3..=6) * scale)
        .collect();
    let (stride, offsets) = (offsets[0], &offsets[..count as usize]);
    let mut lengths: Vec<isize> = (0..count).map(|_| length(rng)).collect();
    let block = length(rng);
    let order = rng.choice([Order::RowMajor, Order::ColumnMajor]).unwrap();
    let dimensions = count.max(1);
    let values = match combiner {
        Dup => {
            map = old;
            vec![]
        }
        Resized => {
            map = old;
            let extent = rng.isize(-2..=4) * scale;
            map.mark(stride, extent);
            vec![stride, extent]
        }
        Contiguous => {
            map.place(&old, 0, count);
            vec![count]
        }
        Vector | Hvector => {
            (0..count).for_each(|index| map.place(&old, index * stride * unit, block));
            vec![count, block, stride]
        }
        Indexed | Hindexed | IndexedBlock | HindexedBlock => {
            if matches!(combiner, IndexedBlock | HindexedBlock) {
                lengths = vec![block];
            }
            for (at, &length) in offsets.iter().zip(lengths.iter().cycle()) {
                map.place(&old, at * unit, length);
            }
            [&[count], &lengths[..], offsets].concat()
        }
        Struct => {
            types.clear();
            for (&at, &length) in offsets.iter().zip(&lengths) {
                let depth = rng.u32(..depth);
                let (datatype, member) = random(rng, depth);
                map.place(&member, at, length);
                types.push(datatype);
            }
            [&[count], &lengths[..], offsets].concat()
        }
        Subarray => {
            let sizes = some(rng, dimensions, 1..=4);
            let parts: Vec<_> = sizes.iter().map(|&size| length(rng).min(size)).collect();
            let starts: Vec<_> = sizes
                .iter()
                .zip(&parts)
                .map(|(size, part)| rng.isize(0..=size - part))
                .collect();
            map.select(&old, &sizes, order, |d, index| {
                (starts[d]..starts[d] + parts[d]).contains(&index)
            });
            [
                &[dimensions],
                &sizes[..],
                &parts,
                &starts,
                &[order as isize],
            ]
            .concat()
        }
        _ => darray(rng, &mut map, &old, dimensions, order),
    };
    let types: Vec<_> = types.iter().collect();
    (build(combiner, &values, &types).unwrap(), map)
}

fn darray(
    rng: &mut Rng,
    map: &mut Typemap,
    old: &Typemap,
    dimensions: isize,
    order: Order,
) -> Vec<isize> {
    let (sizes, grid) = (
        some(rng, dimensions, 1..=12 / dimensions),
        some(rng, dimensions, 1..=3),
    );
    let place: Vec<_> = grid
        .iter()
        .map(|&processes| rng.isize(0..processes))
        .collect();
    let rank = grid
        .iter()
        .zip(&place)
        .fold(0, |rank, (processes, place)| rank * processes + place);
    let (mut kinds, mut arguments, mut blocks) = (vec![], vec![], vec![]);
    for (&size, &processes) in sizes.iter().zip(&grid) {
        let (even, extra) = ((size + processes - 1) / processes, rng.isize(1..=3));
        let (kind, argument, block) = rng
            .choice([
                (Distribution::None, 0, size),
                (Distribution::Block, DEFAULT_BLOCK, even),
                (Distribution::Block, even + extra, even + extra),
                (Distribution::Cyclic, DEFAULT_BLOCK, 1),
                (Distribution::Cyclic, extra, extra),
            ])
            .unwrap();
        kinds.push(kind as isize);
        arguments.push(argument);
        blocks.push(block);
    }
    map.select(old, &sizes, order, |d, index| {
        index / blocks[d] % grid[d] == place[d]
    });
    [
        &[grid.iter().product(), rank, dimensions],
        &sizes[..],
        &kinds,
        &arguments,
        &grid,
        &[order as isize],
    ]
    .concat()
}
