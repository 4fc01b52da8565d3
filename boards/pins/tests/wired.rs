//! Ranks as threads, wires as flags.

use std::convert::Infallible;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use embedded_hal::delay::DelayNs;
use embedded_hal::digital::{ErrorType, InputPin, OutputPin};
use ht_core::{Error, Fixed, Layout, Platform, Region, Settings, Transport};
use ht_pins::{PinPlatform, Wires};

const LAYOUT: Layout = Layout::fixed(3, &Settings::SMALL);

struct Pin<'a>(&'a AtomicBool);

impl ErrorType for Pin<'_> {
    type Error = Infallible;
}

impl OutputPin for Pin<'_> {
    fn set_low(&mut self) -> Result<(), Infallible> {
        self.0.store(false, SeqCst);
        Ok(())
    }

    fn set_high(&mut self) -> Result<(), Infallible> {
        self.0.store(true, SeqCst);
        Ok(())
    }
}

impl InputPin for Pin<'_> {
    fn is_high(&mut self) -> Result<bool, Infallible> {
        Ok(self.0.load(SeqCst))
    }

    fn is_low(&mut self) -> Result<bool, Infallible> {
        Ok(!self.0.load(SeqCst))
    }
}

struct Delay;

impl DelayNs for Delay {
    fn delay_ns(&mut self, ns: u32) {
        std::thread::sleep(Duration::from_nanos(ns.into()));
    }
}

/// Three chips and their memory, which starts as garbage.
struct Bench {
    region: Region<'static>,
    /// By driver, then by listener.
    levels: [[AtomicBool; 3]; 3],
}

type Chip<'a> = PinPlatform<'a, Pin<'a>, Pin<'a>, Delay, 3>;

impl Bench {
    fn new() -> Self {
        #[repr(align(64))]
        struct Memory(#[expect(dead_code, reason = "read through the region")] [u8; LAYOUT.size()]);
        let memory = Box::leak(Box::new(Memory([0xa5; LAYOUT.size()])));
        // SAFETY: the memory is aligned and leaked, and its one reference ends here.
        let region = unsafe { Region::new(NonNull::from(memory).cast(), LAYOUT.size()) };
        Self {
            region,
            levels: Default::default(),
        }
    }

    /// Only ranks 0 and 1 are wired to each other.
    fn chip(&self, rank: usize) -> Chip<'_> {
        let wires = std::array::from_fn(|peer| {
            (rank + peer == 1).then(|| Wires {
                output: Pin(&self.levels[rank][peer]),
                input: Pin(&self.levels[peer][rank]),
            })
        });
        // SAFETY: no test makes a rank twice.
        unsafe { Chip::new(rank, LAYOUT, self.region, wires, Delay) }
    }

    fn transport(&self, rank: usize) -> Transport<Chip<'_>, Fixed<3, 2>> {
        Transport::new(self.chip(rank), &Settings::SMALL, Fixed::default()).unwrap()
    }
}

#[test]
fn any_number_of_rings_ends_the_next_sleep_and_no_other() {
    let bench = Bench::new();
    let (sleeper, ringer) = (bench.chip(0), bench.chip(1));
    for rings in [1, 2, 0, 3, 4, 0, 0, 1] {
        let (ticket, before) = (sleeper.arm(), sleeper.now());
        (0..rings).for_each(|_| ringer.ring(0));
        sleeper.sleep(ticket, None);
        assert_eq!(sleeper.now() == before, rings > 0);
    }
}

#[test]
fn a_message_goes_round_wired_and_unwired_links() {
    let bench = &Bench::new();
    let patience = Duration::from_secs(60);
    std::thread::scope(|scope| {
        for rank in 0..3 {
            scope.spawn(move || {
                let mut link = bench.transport(rank);
                link.connect(patience).unwrap();
                for length in 0..200 {
                    let sent = vec![(length + rank) as u8; length];
                    link.wait(Some(patience), |link| {
                        link.send_immediate((rank + 1) % 3, 0, &sent)
                    })
                    .unwrap();
                    let mut got = vec![0; length];
                    let frame = link
                        .wait(Some(patience), |link| link.receive(&mut got))
                        .unwrap();
                    assert_eq!((frame.peer(), frame.length()), ((rank + 2) % 3, length));
                    assert_eq!(got, vec![(length + frame.peer()) as u8; length]);
                }
            });
        }
    });
}

#[test]
fn delays_alone_keep_a_deadline() {
    let bench = Bench::new();
    let mut link = bench.transport(0);
    let timeout = Duration::from_millis(5);
    assert_eq!(link.connect(timeout), Err(Error::Absent { peer: 1 }));
    assert_eq!(link.fabric().platform().now(), timeout);
}
