//! Random views against a model of the file's bytes, with threads as ranks.

use std::vec::Vec;
use std::{format, vec};

use fastrand::Rng;

use super::*;
use crate::buffer::{Bytes, BytesMut};
use crate::datatype::Combiner;
use crate::datatype::tests::build;
use crate::file::Data;

const RANKS: usize = 3;
const HEADER: usize = 5;

/// What one rank saw.
struct Seen {
    whole_file: Vec<u8>,
    end: u64,
    own_tail: Vec<u8>,
}

/// Writes `data` through `filetype` in two calls, then reads it back from `from`.
fn exercise(file: File<'_>, filetype: &Datatype, data: &[u8], from: usize) -> Result<Seen> {
    let write = |bytes| Ok(Data::Write(Bytes::of::<u8>(bytes).into()));
    file.set_view(Ok((
        Some(HEADER as u64),
        Datatype::BYTE,
        filetype,
        Representation::STANDARD[0],
    )))?;
    file.access(FilePosition::Own, write(&data[..from]))?;
    file.access_all(FilePosition::Own, write(&data[from..]))?;
    let mut own_tail = vec![0u8; data.len() + 9];
    let read = Data::Read(BytesMut::of(&mut own_tail).into());
    let got = file.access(FilePosition::At(from as u64), Ok(read))?;
    own_tail.truncate(got);
    file.seek(0, Whence::End)?;
    let seen = Seen {
        whole_file: fs::read(&file.path).unwrap(),
        end: file.position()?,
        own_tail,
    };
    file.close().map(|()| seen)
}

#[test]
fn interleaved_views_lose_no_byte() {
    let name = std::env::temp_dir().join(format!("ht-views-{}", std::process::id()));
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        // A tile is cut into blocks, small or large, and each is dealt to a rank.
        let longest = rng.choice([3, 40, 5000]).unwrap();
        let blocks: Vec<_> = (0..rng.usize(RANKS..40))
            .map(|index| {
                (
                    if index < RANKS {
                        index
                    } else {
                        rng.usize(..RANKS)
                    },
                    rng.usize(1..=longest),
                )
            })
            .collect();
        let owners: Vec<_> = blocks
            .iter()
            .flat_map(|&(rank, len)| vec![rank; len])
            .collect();
        let mut expected = vec![0; HEADER + rng.usize(1..30 * longest * blocks.len() / 5)];
        rng.fill(&mut expected[HEADER..]);

        let name = name.clone();
        let ranks = crate::run_threads(RANKS, move |mpi| {
            let (world, rank) = (mpi.world(), mpi.world().rank());
            let places: Vec<_> = (0..owners.len())
                .filter(|&at| owners[at] == rank)
                .map(|at| at as isize)
                .collect();
            let values = [&[places.len() as isize, 1], &places[..]].concat();
            let share = build(Combiner::IndexedBlock, &values, &[Datatype::BYTE])?;
            let filetype = build(Combiner::Resized, &[0, owners.len() as isize], &[&share])?;
            filetype.commit();
            let dealt = expected[HEADER..].iter().zip(owners.iter().cycle());
            let data: Vec<_> = dealt
                .filter(|pair| *pair.1 == rank)
                .map(|pair| *pair.0)
                .collect();
            let from = Rng::with_seed(seed + rank as u64).usize(..=data.len());
            let amode = Mode::CREATE | Mode::EXCLUSIVE | Mode::READ_WRITE | Mode::DELETE_ON_CLOSE;
            let file = File::open(
                world.engine(),
                world.raw(),
                name.as_os_str().as_bytes(),
                amode,
            )?;
            let seen = exercise(file, &filetype, &data, from)?;
            assert!(seen.whole_file == expected, "seed {seed}");
            assert!(seen.own_tail == data[from..], "seed {seed}");
            assert_eq!(seen.end, data.len() as u64, "seed {seed}");
            Ok(())
        });
        ranks.unwrap();
    }
}

#[test]
fn the_end_of_a_long_file_is_right_or_refused() {
    const LEN: u64 = 5 << 30;
    let mut view = View::bytes();
    let reached = usize::try_from(LEN).is_ok().then_some(LEN);
    assert_eq!(view.end(LEN).ok(), reached);
    view.displacement = LEN - 7;
    assert_eq!(view.end(LEN).unwrap(), 7);
}
