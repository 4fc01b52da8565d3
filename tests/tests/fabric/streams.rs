//! A large message streams while its sender polls, and its receiver finishes alone when it does not.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ht_core::internal::{Ending, Envelope, Failure, Id, Messenger, Mode};
use ht_core::{CopyError, Features, Layout, Pause, Platform, Reach, Region};
use ht_host::{Host, STORE};

use crate::settings::{Owned, Posted};
use crate::transport::hosts;

/// More than a peer's share of the fragments, so that one poll cannot send it all.
const LENGTH: usize = 100_000;

#[derive(Default)]
struct Meters {
    microseconds: AtomicU64,
    bytes_read: AtomicU64,
}

/// A host that streams on any processor, with a clock that the test moves.
struct Streaming(Host, Arc<Meters>);

// SAFETY: it passes on a platform's answers, and the added feature needs nothing of the hardware.
unsafe impl Platform for Streaming {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn layout(&self) -> &Layout {
        self.0.layout()
    }

    fn region(&self) -> Region<'_> {
        self.0.region()
    }

    fn features(&self) -> Features {
        self.0.features().with(Features::STREAMS)
    }

    fn now(&self) -> Duration {
        Duration::from_micros(self.1.microseconds.load(Relaxed))
    }

    fn ring(&self, _: usize) {}

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _: u32, _: Option<Duration>) {}

    fn pause(&self, _: u32) -> Pause {
        Pause::Poll
    }

    fn pager(&self) -> Option<&dyn ht_core::internal::Pager> {
        self.0.pager()
    }

    fn reach(&self, _: usize) -> Reach {
        Reach::Read
    }

    unsafe fn read_peer(
        &self,
        peer: usize,
        from: u64,
        to: *mut u8,
        length: usize,
    ) -> Result<(), CopyError> {
        self.1.bytes_read.fetch_add(length as u64, Relaxed);
        // SAFETY: the arguments are passed on as they are.
        unsafe { self.0.read_peer(peer, from, to, length) }
    }
}

type End = Messenger<Streaming, Posted, Owned>;

struct Pair {
    sender: End,
    receiver: End,
    meters: Arc<Meters>,
    send: Id,
    receive: Id,
}

fn contents(seed: usize) -> Vec<Cell<u8>> {
    (0..LENGTH)
        .map(|at| Cell::new(((at + seed) % 251) as u8))
        .collect()
}

impl Pair {
    fn new() -> Self {
        let meters = Arc::<Meters>::default();
        let settings = "max_send_size=1K free_list_num=8 free_list_max=8";
        let mut ends = hosts(2, settings).into_iter().map(|host| {
            let (settings, host) = (*host.settings(), Streaming(host, meters.clone()));
            let mut end = Messenger::new(host, &settings, STORE, Posted(None));
            end.start(&settings).unwrap();
            end.connect().unwrap();
            end
        });
        let (sender, receiver) = (ends.next().unwrap(), ends.next().unwrap());
        Self {
            sender,
            receiver,
            meters,
            send: Id::NONE,
            receive: Id::NONE,
        }
    }

    /// Starts a message, and lets so many windows of its pieces flow.
    fn start(&mut self, seed: usize, windows: usize) {
        let room = Owned(vec![Cell::new(0xff); LENGTH]);
        self.receive = self.receiver.receive(Some(0), room).unwrap();
        self.receiver.matcher().0 = Some(self.receive);
        let data = Owned(contents(seed));
        self.send = (self
            .sender
            .send(1, Envelope::default(), data, Mode::Standard))
        .unwrap();
        self.receiver.poll();
        for _ in 0..windows {
            self.sender.poll();
            self.receiver.poll();
        }
    }

    fn poll_alone(&mut self) {
        for _ in 0..4 {
            self.meters.microseconds.fetch_add(10, Relaxed);
            self.receiver.poll();
        }
    }

    fn poll_to_the_end(&mut self) {
        while !(self.sender.is_done(self.send) && self.receiver.is_done(self.receive)) {
            assert!(self.sender.poll() | self.receiver.poll());
        }
        assert_eq!(self.sender.outcome(self.send).unwrap().0, Ending::Delivered);
    }

    fn check_received(&self, seed: usize) {
        assert_eq!(
            self.receiver.outcome(self.receive).unwrap().0,
            Ending::Delivered
        );
        assert!(self.receiver.buffer(self.receive).unwrap().0 == contents(seed));
    }

    fn take_bytes_read(&self) -> usize {
        self.meters.bytes_read.swap(0, Relaxed) as usize
    }
}

#[test]
fn a_sender_that_polls_causes_no_single_copy() {
    let mut pair = Pair::new();
    pair.start(1, 0);
    pair.poll_to_the_end();
    pair.check_received(1);
    assert_eq!(pair.take_bytes_read(), 0);
}

#[test]
fn a_receiver_copies_what_an_absent_sender_has_left() {
    let (mut pair, mut left_before) = (Pair::new(), LENGTH);
    for windows in [0, 1, 5] {
        pair.start(windows, windows);
        assert!(!pair.receiver.is_done(pair.receive));
        pair.poll_alone();
        pair.check_received(windows);
        let left = pair.take_bytes_read();
        assert!(0 < left && left < left_before, "{left} after {windows}");
        left_before = left;
        pair.poll_to_the_end();
    }
}

#[test]
fn a_receiver_does_not_sleep_on_a_stream_that_it_could_finish() {
    let mut pair = Pair::new();
    pair.start(2, 1);
    pair.receiver.begin_sleep(false);
    pair.receiver.poll();
    pair.receiver.end_sleep();
    pair.check_received(2);
    pair.poll_to_the_end();
}

#[test]
fn a_sender_gives_up_at_once_and_its_buffer_is_not_read() {
    let mut pair = Pair::new();
    pair.start(3, 2);
    assert!(pair.sender.give_up(pair.send));
    pair.poll_alone();
    assert_eq!(pair.take_bytes_read(), 0);
    while pair.sender.poll() | pair.receiver.poll() {}
    assert_eq!(
        pair.receiver.outcome(pair.receive).unwrap().0,
        Ending::Failed(Failure::Aborted)
    );
    pair.start(4, 1);
    pair.poll_to_the_end();
    pair.check_received(4);
}
