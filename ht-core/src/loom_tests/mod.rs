//! The ring, the sleep protocol and the cancel race, in every interleaving that loom finds.

mod in_place;

use core::time::Duration;
use std::{sync::Arc, vec::Vec};

use loom::cell::Cell;
use loom::sync::{Condvar, Mutex, atomic::AtomicU32};

use crate::{
    Contents, Features, Fixed, LINE, Layout, Pause, Platform, Region, Settings, Transport,
};

/// Each word of the region slows the model down, so it has no fragments.
const SETTINGS: Settings = Settings {
    ring_slots: 2,
    free_list_num: 0,
    free_list_max: 0,
    window_size: 0,
    cancel_slots: 1,
    ..Settings::SMALL
};

struct Machine {
    layout: Layout,
    features: Features,
    words: Vec<AtomicU32>,
    /// For each line, the data that is copied without atomics.
    data: Vec<Cell<usize>>,
    rings: [(Mutex<u32>, Condvar); 2],
}

#[derive(Clone)]
struct Core(Arc<Machine>, usize);

impl Core {
    fn data_at(&self, address: *mut u8) -> &Cell<usize> {
        &self.0.data[self.region().offset_of(address, 0).unwrap() / LINE]
    }
}

// SAFETY: the answers never change, and the words stay in their vector.
unsafe impl Platform for Core {
    fn rank(&self) -> usize {
        self.1
    }

    fn layout(&self) -> &Layout {
        &self.0.layout
    }

    fn region(&self) -> Region<'_> {
        Region::modelled(&self.0.words)
    }

    fn features(&self) -> Features {
        self.0.features.with(Features::SHARED_ATOMICS)
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn ring(&self, peer: usize) {
        let (count, rung) = &self.0.rings[peer];
        *count.lock().unwrap() += 1;
        rung.notify_all();
    }

    fn arm(&self) -> u32 {
        *self.0.rings[self.1].0.lock().unwrap()
    }

    /// It never returns early, so loom reports a lost ring as a deadlock.
    fn sleep(&self, ticket: u32, _: Option<Duration>) {
        let (count, rung) = &self.0.rings[self.1];
        let mut count = count.lock().unwrap();
        while *count == ticket {
            count = rung.wait(count).unwrap();
        }
    }

    fn pause(&self, _: u32) -> Pause {
        Pause::Sleep
    }
}

type End = Transport<Core, Fixed<2, 1>>;

/// Runs the two sides, and checks what they return.
fn model<T: 'static>(first: fn(&mut End) -> T, second: fn(&mut End) -> T, check: fn(T, T)) {
    model_with(SETTINGS, Features::BASE, first, second, check);
}

fn model_with<T: 'static>(
    settings: Settings,
    features: Features,
    first: impl Fn(&mut End) -> T + Send + Sync + 'static,
    second: fn(&mut End) -> T,
    check: fn(T, T),
) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(2), 10_000);
    builder.check(move || {
        let layout = Layout::new(2, &settings, Contents::Zeroed).unwrap();
        let words = (0..layout.size() / 4).map(|_| AtomicU32::new(0)).collect();
        let machine = Arc::new(Machine {
            layout,
            features,
            words,
            data: (0..layout.size() / LINE).map(|_| Cell::new(0)).collect(),
            rings: Default::default(),
        });
        let [mut zero, mut one] = [0, 1].map(|rank| {
            let mut end =
                End::new(Core(machine.clone(), rank), &settings, Fixed::default()).unwrap();
            end.add(1 - rank).unwrap();
            end
        });
        let other = loom::thread::spawn(move || second(&mut one));
        check(first(&mut zero), other.join().unwrap());
    });
}

fn send(end: &mut End, frames: u8) {
    for number in 1..=frames {
        end.wait(None, |end| end.send_immediate(1, 0, &[number; 4]))
            .unwrap();
    }
}

fn receive(end: &mut End, frames: u8) {
    for number in 1..=frames {
        let mut bytes = [0; 4];
        end.wait(None, |end| end.receive(&mut bytes)).unwrap();
        assert_eq!(bytes, [number; 4]);
    }
}

#[test]
fn loom_a_sleeping_receiver_is_woken() {
    model(|end| send(end, 1), |end| receive(end, 1), |(), ()| ());
}

/// Stands for the copy of a chunk: it counts itself, with no ordering, in a word of its own.
fn copy_chunk(end: &End, bytes: core::ops::Range<usize>) -> bool {
    let word = end.fabric().layout().platform_area(0).start + bytes.start / 1024;
    (end.fabric().region().atomic(word)).fetch_add(1, crate::atomic::Ordering::Relaxed);
    true
}

#[test]
fn loom_a_cooperative_copy_is_done_only_once_each_chunk_is() {
    use crate::cooperative::{ClaimsWord, CooperativeCopy, Role, Step};
    let lead = |end: &mut End| {
        let (fabric, mut counts) = (end.fabric(), [0; 2]);
        let claims = CooperativeCopy::new(
            ClaimsWord::with_rank(fabric.platform(), Role::Leader, 1),
            8192,
        );
        let generation = claims.start();
        loop {
            match claims.lead(generation) {
                Step::Copy(bytes) => _ = copy_chunk(end, bytes),
                Step::Wait => loom::thread::yield_now(),
                step => break assert_eq!(step, Step::Done),
            }
        }
        (fabric.region()).load_words(fabric.layout().platform_area(0).start, &mut counts);
        assert_eq!(counts, [1, 1]);
    };
    // The helper's second copy fails, so that chunk goes back to the leader.
    let help = |end: &mut End| {
        let claims = CooperativeCopy::new(end.claims_word(Role::Helper, 0), 8192);
        claims.help(1, |bytes| copy_chunk(end, bytes));
        claims.help(1, |_| false);
    };
    model(lead, help, |(), ()| ());
}

#[test]
fn loom_a_piece_is_claimed_or_the_stream_is_stopped_but_not_both() {
    use crate::cooperative::{Role, Stream};
    // The word of a stream that has had no piece.
    const CLAIMS: u32 = 0;
    model(
        |end| Stream::new(end.claims_word(Role::Leader, 1)).stop(CLAIMS),
        |end| (Stream::new(end.claims_word(Role::Helper, 0)).claim(CLAIMS)).is_some(),
        |stopped, claimed| assert_ne!(stopped, claimed),
    );
}

/// The third frame needs credit, and reuses the first slot.
#[test]
fn loom_frames_arrive_whole_and_a_sleeping_sender_gets_credit() {
    model(|end| send(end, 3), |end| receive(end, 3), |(), ()| ());
}

#[test]
fn loom_a_cancel_and_a_claim_never_both_go_unseen() {
    model(
        |sender| sender.cancel_request(0) && sender.claims_of(1) == 0,
        |receiver| receiver.claim(0, 0, 0),
        |cancelled, claimed| assert!(!(cancelled && claimed)),
    );
}
