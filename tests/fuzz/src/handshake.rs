//! Joining a job: the packets between a rank and its launcher, and the hello lines of a region
//! whose contents are unknown.

use arbitrary::{Arbitrary, Unstructured};
use ht_core::{Contents, Error, Fixed, Layout, Settings, Transport};
use ht_host::internal::Memory;
use ht_host::internal::handshake::{Answer, Hello, Welcome};

use crate::bench::{Bench, Rank};
use crate::damage::{Damage, Trail};

pub fn run(bytes: &[u8]) {
    let mut input = Unstructured::new(bytes);
    match input.int_in_range(0..=2).unwrap() {
        0 => hello(input),
        1 => answer(input),
        _ => link(input),
    }
}

#[derive(Arbitrary, Debug)]
enum Edit<'a> {
    Replace(u16, u8),
    Remove(u16),
    Cut(u16),
    Append(&'a [u8]),
    /// Appends a well-formed line for a setting, with a value of any magnitude.
    Setting(u8, u64, u8),
}

fn edited(mut packet: Vec<u8>, edits: Unstructured<'_>) -> Vec<u8> {
    for edit in crate::each(edits) {
        let length = packet.len();
        match edit {
            Edit::Replace(at, byte) if length > 0 => packet[usize::from(at) % length] = byte,
            Edit::Remove(at) if length > 0 => _ = packet.remove(usize::from(at) % length),
            Edit::Cut(at) => packet.truncate(at.into()),
            Edit::Append(bytes) => packet.extend(bytes),
            Edit::Setting(index, value, shift) => {
                let name = Settings::ALL[usize::from(index) % Settings::ALL.len()].name;
                packet.extend(format!("{name}={}\n", value >> (shift % 64)).bytes());
            }
            _ => {}
        }
    }
    packet
}

fn hello(mut input: Unstructured<'_>) {
    let (rank, ranks): (u32, u16) = input.arbitrary().unwrap();
    let settings = Settings::HOST;
    let packet = edited(Hello { rank, settings }.encode(), input);
    let Ok(hello) = Hello::decode(&packet) else {
        return;
    };
    assert_eq!(Hello::decode(&hello.encode()).as_ref(), Ok(&hello));
    // The launcher makes the region from the first hello that it gets.
    if let Ok(memory) = Memory::create(ranks.into(), &hello.settings) {
        assert_eq!(Layout::read_header(memory.region()), Ok(*memory.layout()));
    }
}

fn answer(mut input: Unstructured<'_>) {
    let honest = match input.arbitrary().unwrap() {
        Some(Some((oversubscribed, sleepers_fence))) => Answer::Welcome(Welcome {
            oversubscribed,
            sleepers_fence,
            ..Welcome::default()
        }),
        Some(None) => Answer::Alone,
        None => Answer::Refused("no".into()),
    };
    if let Ok(answer) = Answer::decode(&edited(honest.encode(), input)) {
        assert_eq!(Answer::decode(&answer.encode()), Ok(answer));
    }
}

#[derive(Arbitrary, Debug)]
enum Event {
    Reset(bool),
    Send(bool, u8),
    Receive(bool),
    Remove(bool),
    Add(bool),
    Damage(Damage),
}

type Side = Transport<Rank, Fixed<2, 2>>;

fn link(input: Unstructured<'_>) {
    let layout = Layout::new(2, &Settings::SMALL, Contents::Unknown).unwrap();
    let (bench, mut trail) = (Bench::new(layout.size()), Trail::default());
    let boot = |rank: usize| {
        let side = Side::new(bench.rank(rank, layout), &Settings::SMALL, Fixed::default());
        let mut side = side.unwrap();
        side.add(1 - rank).unwrap();
        side
    };
    let mut sides = trail.follow(bench.region(), || [0, 1].map(boot));
    let mut damaged = false;
    for event in crate::each(input) {
        let rank = usize::from(match event {
            Event::Damage(damage) => {
                trail.damage(bench.region(), damage);
                damaged = true;
                continue;
            }
            Event::Reset(rank) | Event::Send(rank, _) | Event::Receive(rank) => rank,
            Event::Remove(rank) | Event::Add(rank) => rank,
        });
        let (side, other, mut got) = (&mut sides[rank], 1 - rank, [0; 512]);
        let outcome = trail.follow(bench.region(), || match event {
            Event::Send(_, length) => {
                let bytes = vec![length; length.into()];
                side.send_immediate(other, length, &bytes).map(drop)
            }
            Event::Receive(_) => side.receive(&mut got).map(|frame| {
                let kind = frame.head().kind();
                assert!(damaged || got[..frame.length()] == vec![kind; kind.into()]);
            }),
            Event::Remove(_) => side.remove(other),
            Event::Add(_) => side.add(other),
            _ => {
                *side = boot(rank);
                Ok(())
            }
        });
        match outcome {
            Ok(()) | Err(Error::Busy) => {}
            Err(Error::PeerReset { peer } | Error::NotConnected { peer }) if peer == other => {}
            Err(error) => {
                let names_peer = error.to_string().starts_with(&format!("rank {other} "));
                assert!(damaged && names_peer, "{error}");
            }
        }
    }

    // Whatever the region holds now, two ranks that boot over it get their link up.
    let [mut first, mut second] = [0, 1].map(boot);
    for _ in 0..2 {
        for side in [&mut first, &mut second] {
            assert_eq!(side.receive(&mut []).err(), Some(Error::Busy));
        }
    }
    first.send_immediate(1, 9, &[]).unwrap();
    assert_eq!(second.receive(&mut []).unwrap().head().kind(), 9);
}
