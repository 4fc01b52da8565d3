//! Types that are nested many thousands deep.

use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::collections::VecDeque;
use std::vec::Vec;

use fastrand::Rng;
use ht_core::internal::{Storage, Store};

use super::{STORE, packed};
use crate::datatype::balance::Tree;
use crate::datatype::signature::Member;
use crate::datatype::{Combiner, Datatype, Primitive, Recipe};

const LEVELS: usize = if cfg!(miri) { 40 } else { 20_000 };

/// A type that grew by one field for each level, with its typemap.
struct Grown {
    datatype: Datatype,
    fields: VecDeque<(Primitive, isize)>,
}

/// Each level shifts the older type by a byte, and puts a field before or after it.
fn grow(store: Store, levels: usize, mut in_front: impl FnMut() -> bool) -> Grown {
    let mut rng = Rng::with_seed(levels as u64);
    let mut datatype = Datatype::BYTE.clone();
    let mut fields = VecDeque::from([(Primitive::Byte, levels as isize)]);
    for left in (0..levels as isize).rev() {
        let scalar = [Primitive::Int8, Primitive::Int16, Primitive::Double][rng.usize(..3)];
        let (field, at) = (scalar.datatype(), rng.isize(0..1000));
        let (offsets, types) = if in_front() {
            fields.push_front((scalar, at + left));
            ([at, 1], [field, &datatype])
        } else {
            fields.push_back((scalar, at + left));
            ([1, at], [&datatype, field])
        };
        let recipe = Recipe::new(store, Combiner::Struct, &[&[2, 1, 1], &offsets], &types);
        datatype = recipe.unwrap().build(store).unwrap();
    }
    Grown { datatype, fields }
}

fn depth<T: Tree>(tree: T) -> usize {
    1 + tree.children().map(depth).max().unwrap_or(0)
}

fn check(Grown { datatype, fields }: Grown) {
    let (shape, bytes) = (datatype.shape(), datatype.size());
    let signature = shape.signature;
    let depths = [depth(shape.plan), depth(Member { bytes, signature })];
    let most = 2 * bytes.ilog2() as usize + 8;
    assert!(depths.iter().all(|&depth| depth <= most), "{depths:?}");

    let places = |&(scalar, at): &(Primitive, isize)| at..at + scalar.size() as isize;
    let places: Vec<_> = fields.iter().flat_map(places).collect();
    let runs = datatype.runs(0..bytes);
    assert!((runs.flat_map(|(at, len)| at..at + len as isize)).eq(places.iter().copied()));
    let memory: Vec<_> = (0..LEVELS + 2000).map(|at| (at % 251) as u8).collect();
    let expected: Vec<_> = places.iter().map(|&at| memory[at as usize]).collect();
    assert!(packed(&datatype, 1, &memory) == expected);

    let mut scalars = Vec::new();
    let note = |scalar, count| {
        scalars.extend(core::iter::repeat_n(scalar, count));
        Ok(true)
    };
    datatype.for_each_scalar(1, note).unwrap();
    assert!(scalars.iter().eq(fields.iter().map(|field| &field.0)));
    let half: usize = scalars[..LEVELS / 2].iter().map(|s| s.size()).sum();
    assert_eq!(datatype.scalars_in(half), Some(LEVELS / 2));
    assert!(std::format!("{datatype:?}").len() < 1000);
}

#[test]
fn deep_types_stay_shallow_and_right_on_a_small_stack() {
    let all_ways = || {
        let mut rng = Rng::with_seed(1);
        check(grow(STORE, LEVELS, || false));
        check(grow(STORE, LEVELS, || true));
        check(grow(STORE, LEVELS, || rng.bool()));
    };
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    thread.spawn(all_ways).unwrap().join().unwrap();
}

/// Counts the bytes that were taken, and those that were given back.
struct Counting([AtomicUsize; 2]);

// SAFETY: it passes each call on.
unsafe impl Storage for Counting {
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.0[0].fetch_add(layout.size(), Relaxed);
        STORE.take(layout)
    }

    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout) {
        self.0[1].fetch_add(layout.size(), Relaxed);
        // SAFETY: `take` had the block from `STORE`.
        unsafe { STORE.give_back(block, layout) }
    }
}

/// Regrouping copies what it visits, so the bytes taken measure its time too.
#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn ten_times_the_levels_cost_about_ten_times_as_much_and_all_comes_back() {
    static COUNTING: Counting = Counting([const { AtomicUsize::new(0) }; 2]);
    let [few, many] = [LEVELS / 10, LEVELS].map(|levels| {
        drop(grow(&COUNTING, levels, || false));
        let [taken, returned] = COUNTING.0.each_ref().map(|bytes| bytes.swap(0, Relaxed));
        assert_eq!(taken, returned);
        taken
    });
    assert!(many < 13 * few, "{few} bytes, then {many}");
}
