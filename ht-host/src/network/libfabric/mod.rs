//! The [`Wire`] of real jobs: a reliable, unconnected endpoint of libfabric's.
//!
//! All goes as tagged messages. Each tag holds bits of the receiver's key, so that what a stranger sends
//! matches no receive.

mod abi;
mod library;
mod provider;

use std::collections::{BTreeMap, VecDeque};
use std::ptr::null_mut;

use ht_core::internal::Bulk;

use super::wire::{Event, Readiness, Wire};
use library::TAG_BITS;
use provider::{Provider, Registration};

const TAG_MASK: u64 = (1 << TAG_BITS) - 1;
/// A packet has room for a whole fragment of the usual size.
const PACKET: usize = 33 << 10;
const POSTED_PACKETS: usize = 32;
const MOST_PACKETS_IN_FLIGHT: usize = 32;
const MOST_SPARE_PACKETS: usize = 64;
/// A bulk transfer goes in parts, each of which shows that the peer is alive.
const LONGEST_PART: usize = 16 << 20;
/// Where the processor copies them, short parts stay in its cache. But each is a receive that the
/// provider has to search past, so there are only so many.
const SHORTEST_PART: usize = 128 << 10;
const MOST_SHORT_PARTS: usize = 64;

/// A send or a receive. The provider has its address while it is under way.
#[repr(C)]
struct Operation {
    provider_scratch: [usize; 8],
    purpose: Purpose,
    start: *mut u8,
    length: usize,
    tag: u64,
    registration: Registration,
    /// What `start` points into, unless that is a buffer of the program's.
    packet: Vec<u8>,
}

// SAFETY: its memory belongs to no one thread.
unsafe impl Send for Operation {}

#[derive(Clone, Copy)]
enum Purpose {
    ReceivePacket,
    SendPacket { peer: usize },
    Bulk { peer: usize, own: u32, sends: bool },
}

impl Purpose {
    fn destination(self) -> Option<usize> {
        match self {
            Self::SendPacket { peer }
            | Self::Bulk {
                peer, sends: true, ..
            } => Some(peer),
            _ => None,
        }
    }
}

struct Peer {
    /// `None` if it cannot be reached.
    address: Option<u64>,
    key: u64,
    packets_in_flight: usize,
}

pub(crate) struct Endpoint {
    provider: Provider,
    key: u64,
    peers: BTreeMap<usize, Peer>,
    /// What the provider had no room for, by destination. None of the queues is empty.
    backlog: BTreeMap<Option<usize>, VecDeque<Box<Operation>>>,
    #[expect(clippy::vec_box, reason = "an operation keeps its address")]
    spare: Vec<Box<Operation>>,
    /// How many parts of each bulk transfer have not ended.
    bulks: BTreeMap<u32, usize>,
    failures: Vec<(usize, String)>,
}

impl Endpoint {
    /// For a job of so many `ranks`, with that `key`.
    pub fn open(ranks: usize, key: u64) -> Result<Self, String> {
        let mut endpoint = Self {
            provider: Provider::open(ranks)?,
            key: key & TAG_MASK,
            peers: BTreeMap::new(),
            backlog: BTreeMap::new(),
            spare: Vec::new(),
            bulks: BTreeMap::new(),
            failures: Vec::new(),
        };
        // The other half is for bulk transfers.
        for _ in 0..POSTED_PACKETS
            .min(endpoint.provider.limits.receives.div_ceil(2))
            .max(1)
        {
            let operation = endpoint.new_packet()?;
            endpoint.submit(operation);
        }
        Ok(endpoint)
    }

    pub fn address(&mut self) -> Result<Vec<u8>, String> {
        self.provider.address()
    }

    /// What must be the same on all ranks.
    pub fn terms(&self) -> String {
        let (name, limits) = (&self.provider.name, &self.provider.limits);
        let registers = if limits.needs_registration() {
            ", with registered memory"
        } else {
            ""
        };
        match limits.longest_message {
            LONGEST_PART.. => format!("{name}{registers}"),
            longest => format!("{name}{registers}, with messages of up to {longest} bytes"),
        }
    }

    /// The same on both sides of a bulk transfer of that `length`.
    fn part_length(&self, length: usize) -> usize {
        let part = match self.provider.limits.needs_registration() {
            true => LONGEST_PART,
            false => length
                .div_ceil(MOST_SHORT_PARTS)
                .clamp(SHORTEST_PART, LONGEST_PART),
        };
        part.min(self.provider.limits.longest_message)
    }

    fn new_packet(&mut self) -> Result<Box<Operation>, String> {
        let mut packet = vec![0; PACKET.min(self.provider.limits.longest_message)];
        let (start, length) = (packet.as_mut_ptr(), packet.len());
        // SAFETY: the operation drops its registration before its packet.
        let registration = unsafe {
            self.provider
                .register(start, length, abi::SEND | abi::RECEIVE)
        }?;
        Ok(Box::new(Operation {
            provider_scratch: [0; 8],
            purpose: Purpose::ReceivePacket,
            start,
            length,
            tag: self.key,
            registration,
            packet,
        }))
    }

    /// Starts it now, or after those that wait for the same destination.
    fn submit(&mut self, operation: Box<Operation>) {
        let destination = operation.purpose.destination();
        let refused = match self.backlog.contains_key(&destination) {
            true => Some(operation),
            false => self.try_start(operation),
        };
        if let Some(operation) = refused {
            let queue = self.backlog.entry(destination).or_default();
            match operation.purpose {
                // The bulk transfers that wait may depend on a packet.
                Purpose::ReceivePacket => queue.push_front(operation),
                _ => queue.push_back(operation),
            }
        }
    }

    /// Gives it back if the provider has no room for it.
    fn try_start(&mut self, operation: Box<Operation>) -> Option<Box<Operation>> {
        let to = match operation.purpose.destination() {
            Some(peer) => Some(self.peers.get(&peer)?.address?),
            None => None,
        };
        let is_short = operation.length <= self.provider.limits.inject_size;
        let (code, operation) = match (operation.purpose, to) {
            (Purpose::SendPacket { .. }, Some(to)) if is_short => {
                let bytes = &operation.packet[..operation.length];
                (self.provider.inject(bytes, to, operation.tag), operation)
            }
            _ => {
                let raw = Box::into_raw(operation);
                // SAFETY: it is the provider's only if the call succeeds. Its memory is its own
                // packet, or that of a bulk transfer, which lasts until all parts have ended.
                unsafe {
                    let memory = ((*raw).start, (*raw).length, &(*raw).registration);
                    match self.provider.start(memory, (to, (*raw).tag), raw.cast()) {
                        0 => return None,
                        code => (code, Box::from_raw(raw)),
                    }
                }
            }
        };
        match (code, operation.purpose) {
            (abi::AGAIN, _) | (_, Purpose::ReceivePacket) => return Some(operation),
            (0, _) => self.retire(operation),
            (_, Purpose::SendPacket { peer } | Purpose::Bulk { peer, .. }) => {
                self.failures.push((peer, self.provider.explain(code)));
            }
        }
        None
    }

    /// The peer that a packet is for, unless that has been forgotten.
    fn addressee(&mut self, packet: &Operation) -> Option<&mut Peer> {
        let peer = self.peers.get_mut(&packet.purpose.destination()?)?;
        (peer.key == packet.tag).then_some(peer)
    }

    /// Keeps a packet that has been sent for the next.
    fn retire(&mut self, operation: Box<Operation>) {
        if let Some(peer) = self.addressee(&operation) {
            peer.packets_in_flight = peer.packets_in_flight.saturating_sub(1);
        }
        if self.spare.len() < MOST_SPARE_PACKETS {
            self.spare.push(operation);
        }
    }

    fn retry_backlog(&mut self) {
        for (destination, mut queue) in std::mem::take(&mut self.backlog) {
            while let Some(operation) = queue.pop_front() {
                if let Some(refused) = self.try_start(operation) {
                    queue.push_front(refused);
                    self.backlog.insert(destination, queue);
                    break;
                }
            }
        }
    }

    /// # Safety
    /// The provider has just given `context` back.
    unsafe fn complete(
        &mut self,
        context: abi::Context,
        outcome: Result<usize, String>,
        each: &mut dyn FnMut(Event<'_>),
    ) {
        // A provider may report an error that belongs to no operation.
        if context.is_null() {
            return;
        }
        // SAFETY: it came from a box in `try_start`.
        let operation = unsafe { Box::from_raw(context.cast::<Operation>()) };
        match (operation.purpose, outcome) {
            (Purpose::ReceivePacket, outcome) => {
                if let Some(packet) = outcome
                    .ok()
                    .and_then(|length| operation.packet.get(..length))
                {
                    each(Event::Packet(packet));
                }
                self.submit(operation);
            }
            (Purpose::SendPacket { .. }, Ok(_)) => self.retire(operation),
            (Purpose::SendPacket { .. }, _) if self.addressee(&operation).is_none() => {}
            (
                Purpose::Bulk {
                    peer, sends: false, ..
                },
                Ok(length),
            ) if length != operation.length => {
                each(Event::Failed(peer, "a message has the wrong length".into()));
            }
            (Purpose::Bulk { peer, own, .. }, Ok(_)) => {
                drop(operation);
                let left = self.bulks.remove(&own).unwrap_or(1) - 1;
                self.bulks.extend((left != 0).then_some((own, left)));
                each(Event::Bulk(peer, (left == 0).then_some(own)));
            }
            (Purpose::SendPacket { peer } | Purpose::Bulk { peer, .. }, Err(reason)) => {
                each(Event::Failed(peer, reason));
            }
        }
    }
}

// SAFETY: a transfer's end is reported only when all its parts have completed.
unsafe impl Wire for Endpoint {
    fn connect(&mut self, peer: usize, address: &[u8], key: u64) {
        let inserted = self.provider.insert(address);
        let address = inserted
            .map_err(|reason| self.failures.push((peer, reason)))
            .ok();
        let state = Peer {
            address,
            key: key & TAG_MASK,
            packets_in_flight: 0,
        };
        self.peers.insert(peer, state);
    }

    fn send(&mut self, peer: usize, fill: &mut dyn FnMut(&mut [u8]) -> usize) -> bool {
        let has_room = |it: &&mut Peer| it.packets_in_flight < MOST_PACKETS_IN_FLIGHT;
        // What waits goes in fewer packets than what is packed at once.
        let is_stuck = self.backlog.contains_key(&Some(peer));
        let Some(state) = self
            .peers
            .get_mut(&peer)
            .filter(has_room)
            .filter(|_| !is_stuck)
        else {
            return false;
        };
        state.packets_in_flight += 1;
        let key = state.key;
        match self.spare.pop().map_or_else(|| self.new_packet(), Ok) {
            Ok(mut operation) => {
                operation.length = fill(&mut operation.packet);
                operation.start = operation.packet.as_mut_ptr();
                (operation.purpose, operation.tag) = (Purpose::SendPacket { peer }, key);
                self.submit(operation);
                true
            }
            Err(reason) => {
                self.failures.push((peer, reason));
                false
            }
        }
    }

    unsafe fn start_bulk(&mut self, bulk: Bulk) {
        let Bulk {
            peer, own, sends, ..
        } = bulk;
        let part = self.part_length(bulk.length);
        let key = (self.peers.get(&peer).filter(|_| sends)).map_or(self.key, |it| it.key);
        self.bulks.insert(own, bulk.length.div_ceil(part));
        for (index, done) in (0..bulk.length).step_by(part).enumerate() {
            let (start, length) = (bulk.start.wrapping_add(done), part.min(bulk.length - done));
            let access = if sends { abi::SEND } else { abi::RECEIVE };
            // SAFETY: the range lasts until the transfer has ended, and each part is dropped before that.
            let registration = match unsafe { self.provider.register(start, length, access) } {
                Ok(registration) => registration,
                Err(reason) => return self.failures.push((peer, reason)),
            };
            // Parts whose numbers wrap around are too far apart to be under way together.
            let name = (index as u64) << 32 | u64::from(bulk.receive) << 1 | 1;
            self.submit(Box::new(Operation {
                provider_scratch: [0; 8],
                purpose: Purpose::Bulk { peer, own, sends },
                start,
                length,
                tag: key ^ name & TAG_MASK,
                registration,
                packet: Vec::new(),
            }));
        }
    }

    fn poll(&mut self, each: &mut dyn FnMut(Event<'_>)) {
        let blank = abi::Completion {
            context: null_mut(),
            flags: 0,
            length: 0,
        };
        let mut completions = [blank; 16];
        // SAFETY: each context is given back once.
        unsafe {
            match self.provider.read(&mut completions) {
                Ok(count) => (completions[..count].iter())
                    .for_each(|it| self.complete(it.context, Ok(it.length), each)),
                Err((context, reason)) => self.complete(context, Err(reason), each),
            }
        }
        if !self.backlog.is_empty() {
            self.retry_backlog();
        }
        (self.failures.drain(..)).for_each(|(peer, reason)| each(Event::Failed(peer, reason)));
    }

    fn forget(&mut self, peer: usize) {
        self.backlog.remove(&Some(peer));
        self.peers.remove(&peer);
    }

    fn readiness(&mut self) -> Readiness {
        match self.provider.prepare_to_wait() {
            Some((_, false)) => Readiness::Now,
            Some((descriptor, true)) if self.backlog.is_empty() && self.failures.is_empty() => {
                Readiness::On(descriptor)
            }
            _ => Readiness::Soon,
        }
    }
}
