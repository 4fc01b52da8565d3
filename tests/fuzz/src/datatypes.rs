//! Datatype plans, from constructors with any arguments. A type that is accepted must keep within
//! the bounds that it states, and all ways to walk it must agree.

use arbitrary::{Arbitrary, Unstructured};
use ht_host::STORE;
use ht_mpi::internal::datatype::{
    Combiner, DEFAULT_BLOCK, Datatype, Distribution, Order, Primitive, Recipe,
};

/// The most bytes that are walked, and the widest span that is given memory.
const WALKED: usize = 600;
const BACKED: usize = 1 << 16;

/// Mostly small, and else near a power of two, where arithmetic overflows.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Number {
    Tiny(u8),
    Small(u8),
    Signed(i8),
    NearPower(u8, bool, i8),
}

impl Number {
    fn get(self) -> isize {
        match self {
            Self::Tiny(value) => isize::from(value % 4),
            Self::Small(value) => isize::from(value % 17),
            Self::Signed(value) => value.into(),
            Self::NearPower(power, negative, offset) => {
                let power = [1isize, -1][usize::from(negative)].wrapping_shl(power.into());
                power.wrapping_add(offset.into())
            }
        }
    }
}

#[derive(Arbitrary, Debug)]
enum Step {
    Primitive(u8),
    Marker(bool),
    /// A constructor, over the latest types. Its arrays have the lengths that it expects.
    Construct(u8, [Number; 3], Vec<[Number; 3]>),
    /// Walks so many of the latest type, from a position.
    Walk(Number, Number),
}

pub fn run(bytes: &[u8]) {
    let mut types = vec![Primitive::Int32.datatype().clone()];
    for step in crate::each(Unstructured::new(bytes)) {
        let latest = types.last().unwrap();
        let made = match step {
            Step::Primitive(index) => {
                let primitive = Primitive::ALL[usize::from(index) % Primitive::ALL.len()];
                Some(primitive.datatype().clone())
            }
            Step::Marker(true) => Some(Datatype::UPPER_MARKER.clone()),
            Step::Marker(false) => Some(Datatype::LOWER_MARKER.clone()),
            Step::Construct(kind, scalars, rows) => construct(kind, scalars, &rows, &types),
            Step::Walk(count, position) => {
                walk(latest, count.get() as usize, position.get() as usize);
                None
            }
        };
        if let Some(made) = made {
            made.commit();
            walk(&made, 1, 0);
            types.push(made);
        }
    }
}

fn construct(
    kind: u8,
    scalars: [Number; 3],
    rows: &[[Number; 3]],
    types: &[Datatype],
) -> Option<Datatype> {
    use Combiner::*;
    let ([a, b, c], count) = (scalars.map(Number::get), rows.len() as isize);
    let [x, y, z] =
        [0, 1, 2].map(|column| Vec::from_iter(rows.iter().map(|row| row[column].get())));
    let order = [Order::RowMajor, Order::ColumnMajor][usize::from(kind >> 7)] as isize;
    let (combiner, values) = match kind % 12 {
        0 => (Dup, vec![]),
        1 => (Contiguous, vec![a]),
        2 => (Vector, vec![a, b, c]),
        3 => (Hvector, vec![a, b, c]),
        4 => (Indexed, [vec![count], x, y].concat()),
        5 => (Hindexed, [vec![count], x, y].concat()),
        6 => (IndexedBlock, [vec![count, a], x].concat()),
        7 => (HindexedBlock, [vec![count, a], x].concat()),
        8 => (Struct, [vec![count], x, y].concat()),
        9 => (Subarray, [vec![count], x, y, z, vec![order]].concat()),
        10 => (Resized, vec![a, b]),
        _ => {
            let ranks = z.iter().fold(1, |ranks, &side| side.saturating_mul(ranks));
            let how = |row: usize| Distribution::None as isize + (b >> (row % 8)).rem_euclid(3);
            let blocks = y
                .iter()
                .map(|&block| [block, DEFAULT_BLOCK][usize::from(block == 0)]);
            let (hows, blocks) = ((0..rows.len()).map(how).collect(), blocks.collect());
            let values = [vec![ranks, a, count], x, hows, blocks, z, vec![order]];
            (Darray, values.concat())
        }
    };
    let members = if combiner == Struct { rows.len() } else { 1 };
    let members: Vec<_> = types.iter().rev().cycle().take(members).collect();
    let recipe = Recipe::new(STORE, combiner, &[&values], &members).unwrap();
    recipe.build(STORE).ok()
}

fn walk(datatype: &Datatype, count: usize, position: usize) {
    let Ok(total @ 1..) = datatype.bytes(count) else {
        return;
    };
    let (start, (low, span)) = (position % total, datatype.span(count));
    let range = start..total.min(start + WALKED);
    let runs: Vec<_> = datatype.runs(range.clone()).collect();
    assert_eq!(runs.iter().map(|run| run.1).sum::<usize>(), range.len());
    assert!((runs.iter()).all(|&(at, len)| at >= low && at.abs_diff(low) + len <= span));

    let mut merged: Vec<(isize, usize)> = vec![];
    datatype.for_each_run(range.clone(), &mut |at, len| match merged.last_mut() {
        Some(last) if last.0.wrapping_add_unsigned(last.1) == at => last.1 += len,
        _ => merged.push((at, len)),
    });
    assert_eq!(merged, runs);
    if let Some(first) = datatype.contiguous(count) {
        assert_eq!(runs, [(first + start as isize, range.len())]);
    }
    if let Some(scalars) = datatype.scalars_in(range.end) {
        assert_eq!(datatype.bytes_of_scalars(scalars), Some(range.end));
    }
    if span > BACKED {
        return;
    }

    // Exactly the span, so that AddressSanitizer sees a byte too many.
    let (mut memory, mut packed) = (vec![0u8; span], vec![0; range.len()]);
    let data: Vec<u8> = range.clone().map(|count| (count % 251) as u8).collect();
    let base = memory.as_mut_ptr().wrapping_offset(low.wrapping_neg());
    // SAFETY: the memory spans the elements, and the range lies within their bytes.
    unsafe {
        datatype.unpack(base, count, start, data.as_ptr(), data.len());
        datatype.pack(base, count, start, packed.as_mut_ptr(), packed.len());
    }
    let pieces = (runs.iter()).map(|&(at, len)| &memory[at.abs_diff(low)..][..len]);
    assert_eq!(packed, pieces.collect::<Vec<_>>().concat());
    let mut sorted = runs;
    sorted.sort_unstable();
    let overlaps = (sorted.array_windows()).any(|[a, b]| a.0.abs_diff(b.0) < a.1);
    assert!(overlaps || packed == data);
}
