//! The format of a packet: a header, and then records.
//!
//! A record is a word with its kind in the top byte and its data's length below, a word whose
//! meaning depends on the kind, and the data.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What starts every packet.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
pub struct Header {
    /// The job's secret.
    pub key: u64,
    /// The rank that has sent it.
    pub source: u32,
    /// How many packets that rank has sent this one before.
    pub sequence: u32,
    /// The words of that rank's credit line.
    pub credit: [u32; 3],
}

/// A peer has sent something that no rank of HT's would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invalid;

/// One item of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// The next bytes of the fragment with this number, whose frame follows them.
    Fragment(u32, &'a [u8]),
    /// The next frame: its stamp, and the words after that.
    Frame(u32, &'a [u8]),
    /// One of the sender's cancel words, and its new value.
    Cancel(u32, u32),
    /// The sender's words `finalized` and `scopes`.
    Presence(u32, u32),
    /// The next bytes of a parcel, and whether they are its last.
    Parcel(bool, &'a [u8]),
    /// What one end of the link tells the other.
    Signal(Signal),
}

/// What links and machines tell each other, without the program's help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Asks for a welcome. Both have a packet to themselves, which has no number and may be lost.
    Hello,
    /// A hello has arrived.
    Welcome,
    /// Asks for a pong with the same number.
    Ping(u32),
    /// All that came before that ping has been taken in.
    Pong(u32),
    /// The job has failed, and ends with this status.
    Failed(u8),
    /// All ranks of the sender's machine are exiting, as are those of the machines below it.
    Done,
    /// All ranks of the job are.
    Release,
}

const HEAD: usize = 8;
const LENGTH_BITS: u32 = 24;
const LONGEST: usize = (1 << LENGTH_BITS) - 1;

const FRAGMENT: u32 = 1;
const FRAME: u32 = 2;
const CANCEL: u32 = 3;
const PRESENCE: u32 = 4;
const PARCEL: u32 = 5;
const PING: u32 = 6;
const PONG: u32 = 7;
const FAILED: u32 = 8;
const DONE: u32 = 9;
const RELEASE: u32 = 10;
const HELLO: u32 = 11;
const WELCOME: u32 = 12;

/// The records in what follows a header. It ends after the first that is invalid.
pub struct Records<'a>(pub &'a [u8]);

impl<'a> Iterator for Records<'a> {
    type Item = Result<Record<'a>, Invalid>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let bytes = Some(core::mem::take(&mut self.0)).filter(|it| !it.is_empty())?;
        Some(parse(bytes).ok_or(Invalid).map(|(record, rest)| {
            self.0 = rest;
            record
        }))
    }
}

#[inline]
fn parse(bytes: &[u8]) -> Option<(Record<'_>, &[u8])> {
    let ([first, value], rest) = <[u32; 2]>::read_from_prefix(bytes).ok()?;
    let (data, rest) = rest.split_at_checked(first as usize & LONGEST)?;
    let word = || u32::read_from_bytes(data).ok();
    let record = match (first >> LENGTH_BITS, data) {
        (FRAGMENT, _) => Record::Fragment(value, data),
        (FRAME, _) => Record::Frame(value, data),
        (CANCEL, _) => Record::Cancel(value, word()?),
        (PRESENCE, _) => Record::Presence(value, word()?),
        (PARCEL, _) => Record::Parcel(value != 0, data),
        (PING, []) => Record::Signal(Signal::Ping(value)),
        (PONG, []) => Record::Signal(Signal::Pong(value)),
        (FAILED, []) => Record::Signal(Signal::Failed(value.try_into().ok()?)),
        (DONE, []) => Record::Signal(Signal::Done),
        (RELEASE, []) => Record::Signal(Signal::Release),
        (HELLO, []) => Record::Signal(Signal::Hello),
        (WELCOME, []) => Record::Signal(Signal::Welcome),
        _ => return None,
    };
    Some((record, rest))
}

/// Writes records after the place of a header.
pub struct Packer<'a> {
    packet: &'a mut [u8],
    length: usize,
}

impl<'a> Packer<'a> {
    /// A packet of this size holds any record that cannot be split.
    pub const SMALLEST: usize = size_of::<Header>() + HEAD + crate::Head::MAX;

    /// `packet` has at least [`SMALLEST`](Self::SMALLEST) bytes.
    #[inline]
    pub fn new(packet: &'a mut [u8]) -> Self {
        let length = size_of::<Header>();
        Self { packet, length }
    }

    /// The most data that the next record can have.
    #[inline]
    pub fn room(&self) -> usize {
        (self.packet.len().saturating_sub(self.length + HEAD)).min(LONGEST)
    }

    /// Adds a record, if it fits.
    #[inline]
    pub fn push(&mut self, record: Record<'_>) -> bool {
        let (kind, value, data): (_, _, &[u8]) = match &record {
            Record::Fragment(index, data) => (FRAGMENT, *index, data),
            Record::Frame(stamp, data) => (FRAME, *stamp, data),
            Record::Cancel(slot, word) => (CANCEL, *slot, word.as_bytes()),
            Record::Presence(finalized, scopes) => (PRESENCE, *finalized, scopes.as_bytes()),
            Record::Parcel(is_last, data) => (PARCEL, (*is_last).into(), data),
            Record::Signal(Signal::Ping(number)) => (PING, *number, &[]),
            Record::Signal(Signal::Pong(number)) => (PONG, *number, &[]),
            Record::Signal(Signal::Failed(status)) => (FAILED, (*status).into(), &[]),
            Record::Signal(Signal::Done) => (DONE, 0, &[]),
            Record::Signal(Signal::Release) => (RELEASE, 0, &[]),
            Record::Signal(Signal::Hello) => (HELLO, 0, &[]),
            Record::Signal(Signal::Welcome) => (WELCOME, 0, &[]),
        };
        (self.reserve(kind, value, data.len()))
            .map(|room| room.copy_from_slice(data))
            .is_some()
    }

    /// Adds a [`Record::Fragment`], if it fits, and gives the room for its data.
    #[inline]
    pub(super) fn push_fragment(&mut self, index: u32, length: usize) -> Option<&mut [u8]> {
        self.reserve(FRAGMENT, index, length)
    }

    #[inline]
    fn reserve(&mut self, kind: u32, value: u32, length: usize) -> Option<&mut [u8]> {
        let room = (self.packet.get_mut(self.length..)?).get_mut(..HEAD + length)?;
        let (head, data) = room.split_at_mut(HEAD);
        head.copy_from_slice([kind << LENGTH_BITS | length as u32, value].as_bytes());
        self.length += HEAD + length;
        Some(data)
    }

    /// Writes the header, and gives the packet's length.
    #[inline]
    pub fn finish(self, header: &Header) -> usize {
        self.packet[..size_of::<Header>()].copy_from_slice(header.as_bytes());
        self.length
    }
}
