//! The slots' protocol between two ranks, in every interleaving with two preemptions.

use std::sync::Arc;
use std::vec::Vec;

use ht_core::atomic::{AtomicU64, Ordering, fence};
use loom::cell::UnsafeCell;
use loom::sync::Notify;

use super::protocol::{CHUNKS, Header, INLINE, Members, Place, Protocol, RankWords, Ranks, SLOTS};
use crate::Result;

const HEADER: Header = Header {
    signature: 1,
    position: 2,
};

/// What the ranks share. Loom reports a race on `data`, and a rank that sleeps for ever.
struct Memory {
    words: Vec<RankWords>,
    /// What lies in each slot, and then in each chunk, of each rank.
    data: [[UnsafeCell<u64>; SLOTS + CHUNKS]; 2],
    is_asleep: [AtomicU64; 2],
    doorbells: [Notify; 2],
}

struct Rank {
    memory: Arc<Memory>,
    rank: usize,
}

/// As in the engine, a notification orders nothing unless its target sleeps.
impl Members for Rank {
    fn words(&self) -> &[RankWords] {
        &self.memory.words
    }

    fn sleeper_fences(&self) -> bool {
        false
    }

    fn notify(&self, rank: usize) {
        fence(Ordering::SeqCst);
        if self.memory.is_asleep[rank].load(Ordering::Relaxed) != 0 {
            self.memory.doorbells[rank].notify();
        }
    }

    fn linger(&self, _: impl Fn() -> bool) {}

    fn wait(&self, _: usize, look: impl Fn() -> Option<u64>) -> Result<u64> {
        let is_asleep = &self.memory.is_asleep[self.rank];
        is_asleep.store(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        loop {
            if let Some(seen) = look() {
                is_asleep.store(0, Ordering::Relaxed);
                return Ok(seen);
            }
            self.memory.doorbells[self.rank].wait();
        }
    }
}

impl Rank {
    fn data(&self, owner: usize, step: u64, place: Place) -> &UnsafeCell<u64> {
        &self.memory.data[owner][match place {
            Place::Slot(_) => step as usize % SLOTS,
            Place::Chunk(chunk) => SLOTS + chunk,
        }]
    }

    /// Posts `len` bytes for the other rank, with the step as their value.
    fn give(&self, protocol: &mut Protocol, step: u64, len: usize) {
        let place = protocol.open(self, step, len).unwrap();
        // SAFETY: loom fails the test before an access that races.
        (self.data(self.rank, step, place)).with_mut(|data| unsafe { *data = step });
        protocol.post(self, step, HEADER, Ranks::one(1 - self.rank));
    }

    fn take(&self, protocol: &mut Protocol, step: u64) {
        let other = 1 - self.rank;
        let place = protocol.read(self, (step, HEADER), other).unwrap();
        // SAFETY: loom fails the test before an access that races.
        let value = (self.data(other, step, place.unwrap())).with(|data| unsafe { *data });
        assert_eq!(value, step);
        protocol.finish(self, step, [other].into_iter());
    }
}

fn model(body: fn(&Rank, &mut Protocol)) {
    let store = ht_host::STORE;
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        let memory = Arc::new(Memory {
            words: (0..2)
                .map(|_| core::array::from_fn(|_| AtomicU64::new(0)))
                .collect(),
            data: Default::default(),
            is_asleep: Default::default(),
            doorbells: Default::default(),
        });
        let run = move |rank, memory| {
            let mut protocol = Protocol::new(store, rank, 2).unwrap();
            body(&Rank { memory, rank }, &mut protocol);
        };
        let shared = memory.clone();
        let other = loom::thread::spawn(move || run(1, shared));
        run(0, memory);
        other.join().unwrap();
    });
}

const NEXT_LAP: u64 = 1 + SLOTS as u64;

#[test]
fn loom_a_slot_is_written_again_only_once_it_was_read() {
    model(|rank, protocol| {
        for step in [1, NEXT_LAP] {
            match rank.rank {
                0 => rank.give(protocol, step, 8),
                _ => rank.take(protocol, step),
            }
        }
    });
}

#[test]
fn loom_a_later_post_shows_that_an_earlier_one_was_read() {
    model(|rank, protocol| {
        for step in [1, 2, NEXT_LAP] {
            rank.give(protocol, step, 8);
            rank.take(protocol, step);
        }
    });
}

#[test]
fn loom_a_chunk_is_written_again_only_once_it_was_read() {
    model(|rank, protocol| {
        for step in 1..=1 + CHUNKS as u64 {
            match rank.rank {
                0 => rank.give(protocol, step, INLINE + 1),
                _ => rank.take(protocol, step),
            }
        }
    });
}

#[test]
fn loom_a_stage_is_freed_only_once_it_was_read() {
    model(|rank, protocol| {
        if rank.rank == 0 {
            return rank.take(protocol, 1);
        }
        rank.give(protocol, 1, INLINE + 1);
        if protocol.try_leave(rank.words(), |_| false) {
            rank.data(1, 1, Place::Chunk(0)).with_mut(|_| ());
        }
    });
}
