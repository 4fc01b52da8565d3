//! One end of the link between two ranks: it numbers packets, and takes them in in order.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ht_core::internal::{Header, Invalid, Mirror, Packer, Pair, Record, Records, Signal};
use zerocopy::{FromBytes, FromZeros};

use super::opening::Opening;

/// How far a packet may be ahead of its turn. No provider keeps nearly so many in flight.
const MOST_EARLY: u32 = 1 << 16;
/// Many times the longest request of a window.
const LONGEST_PARCEL: usize = 1 << 20;

/// What a link leaves to its owner.
#[derive(Debug, PartialEq, Eq)]
pub enum Arrival {
    /// For the rank's service.
    Parcel(Vec<u8>),
    /// One about the end of the job.
    Signal(Signal),
}

/// The state of a link.
#[derive(Debug, Default)]
pub struct Link {
    pub(super) opening: Opening,
    mirror: Mirror,
    sent: u32,
    received: u32,
    early: BTreeMap<u32, Vec<u8>>,
    /// They go after the frames and the parcels that were there before them.
    notes: VecDeque<Record<'static>>,
    parcels: VecDeque<Vec<u8>>,
    /// How much of the first has gone.
    parcel_sent: usize,
    arriving_parcel: Vec<u8>,
    pings: u32,
    pongs: u32,
    /// The ping that follows the last cancel.
    cancel_ping: u32,
    /// How many bulk transfers are under way, and those that have ended.
    pub(super) open_bulks: usize,
    pub(super) ended_bulks: VecDeque<u32>,
    /// For how long nothing has come.
    pub(super) silence: Duration,
    /// What the wire has said is wrong.
    pub(super) fault: Option<String>,
    /// The peer has left the job, and its process is gone.
    pub(super) is_closed: bool,
    /// Whether it is in its owner's list of links that have something to send.
    pub(super) is_listed: bool,
}

impl Link {
    /// Queues a signal.
    pub(super) fn signal(&mut self, signal: Signal) {
        self.notes.push_back(Record::Signal(signal));
    }

    /// Asks the peer to say when it has all that is queued now.
    pub(super) fn ping(&mut self) {
        self.pings = self.pings.wrapping_add(1);
        self.signal(Signal::Ping(self.pings));
    }

    /// Whether every ping is answered, or none will be.
    pub(super) fn is_answered(&self) -> bool {
        self.pongs == self.pings || self.is_closed
    }

    pub(super) fn cancel(&mut self, slot: u32, word: u32) {
        self.notes.push_back(Record::Cancel(slot, word));
        self.ping();
        self.cancel_ping = self.pings;
    }

    pub(super) fn has_answered_cancels(&self) -> bool {
        self.pongs.wrapping_sub(self.cancel_ping).cast_signed() >= 0 || self.is_closed
    }

    pub(super) fn queue_parcel(&mut self, bytes: &[u8]) {
        self.parcels.push_back(bytes.into());
    }

    /// Whether there is something that the peer should not have to wait for.
    #[inline]
    pub(super) fn has_news(&self, pair: Pair<'_>) -> bool {
        self.mirror.has_news(pair)
            || self.opening.owes_welcome
            || !self.notes.is_empty()
            || !self.parcels.is_empty()
    }

    #[inline]
    pub(super) fn owes_credit(&self, pair: Pair<'_>) -> bool {
        self.mirror.owes_credit(pair)
    }

    /// Writes the next packet, and gives its length.
    pub fn pack(&mut self, pair: Pair<'_>, key: u64, packet: &mut [u8]) -> usize {
        let (credit, mut packer) = (self.mirror.take_credit(pair), Packer::new(packet));
        if self.mirror.pack(pair, &mut packer) && self.pack_parcels(&mut packer) {
            while self.notes.pop_front_if(|note| packer.push(*note)).is_some() {}
        }
        let sequence = self.sent;
        self.sent = sequence.wrapping_add(1);
        packer.finish(&Header {
            key,
            source: pair.home.rank as u32,
            sequence,
            credit,
        })
    }

    /// Writes a packet that has just a hello or a welcome, and gives its length.
    pub(super) fn pack_greeting(
        source: usize,
        key: u64,
        greeting: Signal,
        packet: &mut [u8],
    ) -> usize {
        let mut packer = Packer::new(packet);
        packer.push(Record::Signal(greeting));
        packer.finish(&Header {
            key,
            source: source as u32,
            ..Header::new_zeroed()
        })
    }

    /// Whether all fit.
    fn pack_parcels(&mut self, packer: &mut Packer<'_>) -> bool {
        while let Some(parcel) = self.parcels.front() {
            let left = &parcel[self.parcel_sent..];
            let part = &left[..left.len().min(packer.room())];
            if !packer.push(Record::Parcel(part.len() == left.len(), part)) {
                return false;
            }
            self.parcel_sent += part.len();
            if part.len() < left.len() {
                return false;
            }
            (_, self.parcel_sent) = (self.parcels.pop_front(), 0);
        }
        true
    }

    /// Takes in a packet of the peer's, and those that have waited for it.
    pub fn receive(
        &mut self,
        pair: Pair<'_>,
        packet: &[u8],
        each: &mut dyn FnMut(Arrival),
    ) -> Result<(), Invalid> {
        let (Header { sequence, .. }, records) =
            Header::read_from_prefix(packet).or(Err(Invalid))?;
        match Records(records).next() {
            Some(Ok(Record::Signal(Signal::Hello))) => {
                self.opening.owes_welcome = true;
                return Ok(());
            }
            Some(Ok(Record::Signal(Signal::Welcome))) => {
                self.opening.is_done = true;
                return Ok(());
            }
            _ => self.opening.is_done = true,
        }
        match sequence.wrapping_sub(self.received) {
            0 => self.accept(pair, packet, each)?,
            1..MOST_EARLY => _ = self.early.insert(sequence, packet.into()),
            _ => return Err(Invalid),
        }
        while let Some(next) = self.early.remove(&self.received) {
            self.accept(pair, &next, each)?;
        }
        Ok(())
    }

    fn accept(
        &mut self,
        pair: Pair<'_>,
        packet: &[u8],
        each: &mut dyn FnMut(Arrival),
    ) -> Result<(), Invalid> {
        let (header, records) = Header::read_from_prefix(packet).or(Err(Invalid))?;
        (self.received, self.silence) = (self.received.wrapping_add(1), Duration::ZERO);
        self.mirror.accept_credit(pair, header.credit)?;
        for record in Records(records) {
            match record? {
                Record::Parcel(_, part)
                    if self.arriving_parcel.len() + part.len() > LONGEST_PARCEL =>
                {
                    return Err(Invalid);
                }
                Record::Parcel(is_last, part) => {
                    self.arriving_parcel.extend_from_slice(part);
                    if is_last {
                        each(Arrival::Parcel(std::mem::take(&mut self.arriving_parcel)));
                    }
                }
                Record::Signal(Signal::Ping(number)) => self.signal(Signal::Pong(number)),
                Record::Signal(Signal::Pong(number)) => self.pongs = number,
                Record::Signal(Signal::Hello | Signal::Welcome) => return Err(Invalid),
                Record::Signal(signal) => each(Arrival::Signal(signal)),
                record => self.mirror.accept(pair, record)?,
            }
        }
        Ok(())
    }
}
