//! Random views against a model of the file's bytes, with threads as ranks.

use std::sync::{Arc, Barrier};
use std::vec::Vec;
use std::{format, thread, vec};

use fastrand::Rng;

use super::*;
use crate::buffer::{Bytes, BytesMut};
use crate::engine::Request;
use crate::file::Data;
use crate::datatype::Combiner;
use crate::datatype::tests::{STORE, build};

struct Thread {
    rank: usize,
    board: Arc<(Barrier, Mutex<Vec<[u64; 4]>>)>,
}

impl Peers for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn all_gather(&self, words: [u64; 4]) -> Result<Vec<[u64; 4]>> {
        let (barrier, slots) = &*self.board;
        slots.lock().unwrap()[self.rank] = words;
        barrier.wait();
        let all = slots.lock().unwrap().clone();
        barrier.wait();
        Ok(all)
    }

    fn start_agreeing(&self, own: Result<()>) -> Result<Request> {
        agree(self, own.map(|()| [0; 3])).map(|_| Request::ENDED)
    }
}

const RANKS: usize = 3;
const HEADER: usize = 5;

/// What one rank saw.
struct Seen {
    whole_file: Vec<u8>,
    end: u64,
    own_tail: Vec<u8>,
}

/// Writes `data` through `filetype` in two calls, then reads it back from `from`.
fn exercise(file: File, filetype: &Datatype, data: &[u8], from: usize) -> Result<Seen> {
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

        let board = Arc::new((Barrier::new(RANKS), Mutex::new(vec![[0; 4]; RANKS])));
        thread::scope(|scope| {
            for rank in 0..RANKS {
                let places: Vec<_> = (0..owners.len())
                    .filter(|&at| owners[at] == rank)
                    .map(|at| at as isize)
                    .collect();
                let values = [&[places.len() as isize, 1], &places[..]].concat();
                let share = build(Combiner::IndexedBlock, &values, &[Datatype::BYTE]).unwrap();
                let filetype =
                    build(Combiner::Resized, &[0, owners.len() as isize], &[&share]).unwrap();
                filetype.commit();
                let dealt = expected[HEADER..].iter().zip(owners.iter().cycle());
                let data: Vec<_> = dealt
                    .filter(|pair| *pair.1 == rank)
                    .map(|pair| *pair.0)
                    .collect();
                let (from, peers) = (
                    rng.usize(..=data.len()),
                    Box::new(Thread {
                        rank,
                        board: board.clone(),
                    }),
                );
                let (name, expected) = (name.as_os_str().as_bytes(), &expected);
                scope.spawn(move || {
                    let amode =
                        Mode::CREATE | Mode::EXCLUSIVE | Mode::READ_WRITE | Mode::DELETE_ON_CLOSE;
                    let file = File::open_among(peers, name, amode, STORE).unwrap();
                    let seen = exercise(file, &filetype, &data, from).unwrap();
                    assert!(seen.whole_file == *expected, "seed {seed}");
                    assert!(seen.own_tail == data[from..], "seed {seed}");
                    assert_eq!(seen.end, data.len() as u64, "seed {seed}");
                });
            }
        });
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
