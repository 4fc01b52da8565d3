//! Packets between machines: whatever comes, a link takes it in or refuses it, and the rank's
//! transport then finds frames or an error. Packets that are only out of order all arrive.

use std::sync::Arc;

use arbitrary::{Arbitrary, Unstructured};
use ht_core::internal::{Packer, Pair, Seat};
use ht_core::{Error, Settings, Stored, Transport};
use ht_host::internal::Memory;
use ht_host::internal::network::Link;
use ht_host::{Host, Options, STORE};

use crate::damage::Change;

const KEY: u64 = 7;

#[derive(Arbitrary, Debug)]
enum Step {
    /// The sender writes a frame of so many bytes.
    Write(u8),
    /// Its link makes a packet, with so much more room than the least.
    Pack(u8),
    /// A word of one of the packets on their way is changed.
    Damage(u8, u8, Change),
    Cut(u8, u8),
    /// Words with a record's head are added to one.
    Append(u8, u8, u32, Vec<u8>),
    /// One of them arrives.
    Deliver(u8),
    /// The receiver reads a frame, and its link sends the credit back.
    Read,
}

struct Machine {
    memory: Arc<Memory>,
    transport: Transport<Host>,
    link: Link,
}

impl Machine {
    fn new(rank: usize) -> Self {
        let memory = Arc::new(Memory::create(2, &Settings::SMALL).unwrap());
        let host = Host::attach(
            Arc::clone(&memory),
            rank,
            &Options::from(Settings::SMALL),
            false,
            None,
        );
        let tables = Stored::new(STORE, memory.layout()).unwrap();
        let mut transport = Transport::new(host.unwrap(), &Settings::SMALL, tables).unwrap();
        transport.add(1 - rank).unwrap();
        Self {
            memory,
            transport,
            link: Link::default(),
        }
    }

    fn ends(&mut self) -> (&mut Link, Pair<'_>) {
        let home = Seat {
            region: self.memory.region(),
            layout: self.memory.layout(),
            rank: self.transport.fabric().rank(),
        };
        let (beside, peer) = (home, 1 - home.rank);
        (&mut self.link, Pair { home, beside, peer })
    }

    fn pack(&mut self, more: u8) -> Vec<u8> {
        let ((link, pair), mut packet) =
            (self.ends(), vec![0; Packer::SMALLEST + usize::from(more)]);
        let length = link.pack(pair, KEY, &mut packet);
        packet.truncate(length);
        packet
    }

    fn receive(&mut self, packet: &[u8]) -> bool {
        let (link, pair) = self.ends();
        link.receive(pair, packet, &mut |_| ()).is_ok()
    }
}

fn contents(number: usize, length: u8) -> Vec<u8> {
    (0..length).map(|at| at ^ number as u8).collect()
}

pub fn run(bytes: &[u8]) {
    let (mut sender, mut receiver) = (Machine::new(0), Machine::new(1));
    let (mut written, mut read, mut packets, mut is_honest) =
        (Vec::new(), 0, Vec::<Vec<u8>>::new(), true);
    // At the end all that is left arrives.
    let flush = (0..40).flat_map(|_| {
        [
            Step::Pack(255),
            Step::Deliver(0),
            Step::Deliver(0),
            Step::Read,
        ]
    });
    for step in crate::each(Unstructured::new(bytes)).take(200).chain(flush) {
        let pick = |which: u8| usize::from(which).checked_rem(packets.len());
        match step {
            Step::Write(length) => {
                let data = contents(written.len(), length);
                written.extend(
                    sender
                        .transport
                        .send_immediate(1, 0, &data)
                        .ok()
                        .map(|_| length),
                );
            }
            Step::Pack(more) if packets.len() < 16 => packets.push(sender.pack(more)),
            Step::Damage(which, word, change) if let Some(which) = pick(which) => {
                let words = packets[which].as_chunks_mut().0;
                if let Some(word) = usize::from(word)
                    .checked_rem(words.len())
                    .map(|at| &mut words[at])
                {
                    (*word, is_honest) =
                        (change.of(u32::from_le_bytes(*word)).to_le_bytes(), false);
                }
            }
            Step::Cut(which, length) if let Some(which) = pick(which) => {
                packets[which].truncate(length.into());
                is_honest = false;
            }
            Step::Append(which, kind, value, data) if let Some(which) = pick(which) => {
                let head =
                    [u32::from(kind % 12) << 24 | data.len() as u32, value].map(u32::to_le_bytes);
                packets[which].extend(head.concat().into_iter().chain(data));
                is_honest = false;
            }
            Step::Deliver(which) if let Some(which) = pick(which) => {
                let is_accepted = receiver.receive(&packets.remove(which));
                if !is_accepted {
                    return assert!(!is_honest);
                }
            }
            Step::Read => {
                let mut got = [0; 512];
                match receiver.transport.receive(&mut got) {
                    Ok(frame) if is_honest => {
                        assert_eq!(got[..frame.length()], contents(read, written[read]))
                    }
                    Ok(_) => {}
                    Err(Error::Busy) => continue,
                    Err(error) => {
                        return assert!(!is_honest && error == Error::Corrupt { peer: 0 });
                    }
                }
                read += 1;
                if !sender.receive(&receiver.pack(0)) {
                    return assert!(!is_honest);
                }
            }
            _ => {}
        }
    }
    assert!(!is_honest || read == written.len());
}
