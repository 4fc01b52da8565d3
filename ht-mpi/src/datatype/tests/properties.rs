//! Random nested datatypes against their typemaps.

use std::vec;
use std::vec::Vec;

use fastrand::Rng;

use super::build;
use super::model::{Typemap, random};
use crate::datatype::{Category, Combiner, Datatype, Primitive};

/// `count` elements of a random type, in memory full of random bytes.
struct Case {
    rng: Rng,
    datatype: Datatype,
    one: Typemap,
    count: usize,
    all: Typemap,
    /// The offset from the base of each packed byte.
    bytes: Vec<isize>,
    memory: Vec<u8>,
    /// Where in `memory` the base is. It may lie outside.
    origin: isize,
}

impl Case {
    fn base(&self, memory: *const u8) -> *mut u8 {
        memory.wrapping_offset(self.origin).cast_mut()
    }

    fn packed(&self) -> Vec<u8> {
        self.bytes
            .iter()
            .map(|at| self.memory[(self.origin + at) as usize])
            .collect()
    }

    /// Zeroed memory after these packed bytes are written in order.
    fn unpacked(&self, packed: &[u8]) -> Vec<u8> {
        let mut memory = vec![0; self.memory.len()];
        for (at, &byte) in self.bytes.iter().zip(packed) {
            memory[(self.origin + at) as usize] = byte;
        }
        memory
    }

    /// Ranges that cover the packed bytes, cut at random.
    fn pieces(&mut self) -> Vec<(usize, usize)> {
        let total = self.bytes.len();
        let mut cuts: Vec<_> = (0..self.rng.usize(..8))
            .map(|_| self.rng.usize(..=total))
            .chain([0, total])
            .collect();
        cuts.sort();
        cuts.array_windows()
            .map(|[from, to]| (*from, to - from))
            .collect()
    }
}

fn for_all(check: impl Fn(&mut Case)) {
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let (depth, count) = (rng.u32(..=4), rng.usize(..=3));
        // Many copies of a small type take a path of their own.
        let count = if depth <= 2 && rng.bool() {
            rng.usize(..150)
        } else {
            count
        };
        let (datatype, one) = random(&mut rng, depth);
        let mut all = Typemap::default();
        all.place(&one, 0, count as isize);
        let (low, high) = all.true_bounds();
        let mut memory = vec![0; (high - low) as usize + 128];
        rng.fill(&mut memory);
        // Shown only when the test fails.
        std::println!("seed {seed}: {count} of {datatype:?}");
        datatype.commit();
        check(&mut Case {
            rng,
            datatype,
            one,
            count,
            bytes: all.bytes(),
            all,
            memory,
            origin: 64 - low,
        });
    }
}

fn spelled_out(runs: impl IntoIterator<Item = (isize, usize)>) -> Vec<isize> {
    runs.into_iter()
        .flat_map(|(at, len)| at..at + len as isize)
        .collect()
}

#[test]
fn bounds_agree() {
    for_all(
        |Case {
             datatype,
             one,
             count,
             all,
             bytes,
             ..
         }| {
            let (low, high) = one.true_bounds();
            assert_eq!(datatype.bytes(*count), Ok(bytes.len()));
            assert_eq!(
                (datatype.lower_bound(), datatype.extent()),
                (one.lower_bound(), one.extent())
            );
            assert_eq!(
                (datatype.true_lower_bound(), datatype.true_extent()),
                (low, high.abs_diff(low))
            );
            let (low, high) = all.true_bounds();
            assert_eq!(datatype.span(*count), (low, high.abs_diff(low)));
            if let [first, ..] = bytes[..] {
                let adjacent = bytes.array_windows().all(|[a, b]| a + 1 == *b);
                assert_eq!(datatype.contiguous(*count), adjacent.then_some(first));
            }
        },
    );
}

#[test]
fn packing_resumes_at_any_byte() {
    for_all(|case| {
        let expected = case.packed();
        let mut memory = vec![0; case.memory.len()];
        let (source, target) = (
            case.base(case.memory.as_ptr()),
            case.base(memory.as_mut_ptr()),
        );
        for (at, len) in case.pieces() {
            let mut piece = vec![0xa5; len + 64];
            // SAFETY: both memories span the elements, and the range is within their bytes.
            unsafe {
                case.datatype
                    .pack(source, case.count, at, piece.as_mut_ptr(), len);
                case.datatype
                    .unpack(target, case.count, at, piece.as_ptr(), len);
            }
            assert_eq!(piece, [&expected[at..at + len], &[0xa5; 64]].concat());
        }
        assert_eq!(memory, case.unpacked(&expected));
    });
}

#[test]
fn runs_cover_the_same_bytes() {
    for_all(|case| {
        for (at, len) in case.pieces() {
            let expected = &case.bytes[at..at + len];
            let runs: Vec<_> = case.datatype.runs(at..at + len).collect();
            assert!(runs.array_windows().all(|[a, b]| a.0 + a.1 as isize != b.0));
            assert_eq!(spelled_out(runs), expected);
            let mut runs = vec![];
            case.datatype
                .for_each_run(at..at + len, &mut |at, len| runs.push((at, len)));
            assert_eq!(spelled_out(runs), expected);
        }
    });
}

#[test]
fn copies_between_layouts_and_from_absolute_addresses() {
    for_all(|case| {
        let expected = case.packed();
        let (count, len) = (case.count as isize, expected.len());
        let address = case.base(case.memory.as_ptr()).expose_provenance() as isize;
        let absolute = build(Combiner::Hindexed, &[1, count, address], &[&case.datatype]).unwrap();
        let alternate = build(Combiner::Resized, &[0, 2], &[Datatype::BYTE]).unwrap();
        let mut spread = vec![[0u8; 2]; len];
        let null = core::hint::black_box(core::ptr::null());
        // SAFETY: the types span `memory` and `spread`.
        unsafe {
            Datatype::copy(
                (null, 1, &absolute),
                (spread.as_mut_ptr().cast(), len, &alternate),
                len,
            )
        };
        assert!(
            spread
                .into_iter()
                .eq(expected.into_iter().map(|byte| [byte, 0]))
        );
    });
}

#[test]
fn signatures_follow_the_scalars() {
    for_all(|case| {
        if case.bytes.is_empty() {
            return;
        }
        let scalars = case.rng.usize(1..=case.all.entries.len().min(200));
        let mut types: Vec<_> = case.all.entries[..scalars]
            .iter()
            .map(|entry| entry.0.datatype())
            .collect();
        let (datatype, last) = (&case.datatype, types[scalars - 1].size());
        let bytes = types.iter().map(|scalar| scalar.size()).sum();
        assert_eq!(datatype.scalars_in(bytes), Some(scalars));
        assert_eq!(
            datatype.scalars_in(bytes - 1),
            (last == 1).then_some(scalars - 1)
        );
        assert_eq!(datatype.bytes_of_scalars(scalars), Some(bytes));

        let flat = |types: &[&Datatype]| {
            let values = [vec![scalars as isize], vec![1; scalars], vec![0; scalars]].concat();
            build(Combiner::Struct, &values, types)
                .unwrap()
                .signature_hash(bytes)
        };
        if types[0].named() != Some(Primitive::Packed) {
            assert_eq!(datatype.signature_hash(bytes), flat(&types));
            let changed = case.rng.usize(..scalars);
            let old = types[changed].named().unwrap();
            let other = if old.category() == Category::Logical {
                Primitive::Real2
            } else {
                Primitive::Logical1
            };
            types[changed] = other.datatype();
            assert_ne!(datatype.signature_hash(bytes), flat(&types));
        }
        if let Some(primitive) = datatype.primitive() {
            let period: [_; 2] = primitive.halves().unwrap_or((primitive, primitive)).into();
            assert!(
                case.all
                    .entries
                    .iter()
                    .zip(period.iter().cycle())
                    .all(|(entry, scalar)| entry.0 == *scalar)
            );
        }
    });
}

#[test]
fn external32_is_big_endian_and_round_trips() {
    for_all(|case| {
        let odd = |scalar: Primitive| {
            scalar.size() != scalar.external_size()
                || matches!(
                    scalar.category(),
                    Category::LongReal | Category::LongComplex
                )
        };
        let size = case
            .all
            .entries
            .iter()
            .map(|entry| entry.0.external_size())
            .sum();
        assert_eq!(case.datatype.external_size(case.count), Ok(size));
        if case.all.entries.iter().any(|entry| odd(entry.0)) {
            return;
        }
        let native = case.packed();
        let mut expected = native.clone();
        let mut rest = &mut expected[..];
        for (scalar, _) in &case.all.entries {
            let parts = if scalar.category() == Category::Complex {
                2
            } else {
                1
            };
            rest.split_off_mut(..scalar.size())
                .unwrap()
                .chunks_mut(scalar.size() / parts)
                .for_each(<[u8]>::reverse);
        }
        let (mut external, mut decoded) = (vec![0; size], vec![0; native.len()]);
        let pack = |at, room: &mut [u8]| room.copy_from_slice(&native[at..][..room.len()]);
        case.datatype
            .pack_external(case.count, &mut external, pack)
            .unwrap();
        let unpack = |at, bytes: &[u8]| decoded[at..][..bytes.len()].copy_from_slice(bytes);
        case.datatype
            .unpack_external(case.count, &external, unpack)
            .unwrap();
        assert_eq!(external, expected);
        assert_eq!(decoded, native);
    });
}
