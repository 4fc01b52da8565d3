//! Where ranks record what they do, for `htrun --trace` and `--stats`.
//!
//! It is a memfd that the launcher makes, and reads once the job is over. A rank writes into a
//! mapping, so what it has recorded survives its crash. The first chunk says what is wanted; after
//! that the chunks belong to the ranks in turn, and those that are not needed stay holes.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use serde::{Deserialize, Serialize};

use crate::os::{files, mapping::Mapping};

const CHUNK: usize = 64 << 10;
/// The bytes of timeline that the ranks share equally.
const TIMELINE_LIMIT: usize = 64 << 20;
/// Comes before each event, and is written after it.
const COMPLETE: u8 = 1;

/// What the ranks are to record.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Wanted {
    /// Every call and message.
    pub timeline: bool,
    /// Sums, as a rank finalizes.
    pub totals: bool,
}

/// Something that a rank records. Times are nanoseconds, and ranks are world ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum Event<'a> {
    /// A call begins.
    Enter { at: Moment, call: &'a str },
    /// The thread's innermost call returns.
    Leave { at: Moment },
    /// A send starts.
    Sent(Message),
    /// A receive has ended.
    Received(Message),
    /// The send with this serial number was cancelled or given up.
    Withdrawn { serial: u32 },
    /// A communicator has a name from now on.
    Named { context: u64, name: &'a str },
    /// The rank has used up its share of the timeline.
    Full,
    /// The time between initializing and finalizing.
    Lifetime { time: u64 },
    /// All the calls of one function, without those made from callbacks.
    Calls {
        call: &'a str,
        count: u64,
        time: u64,
    },
    /// All that this rank moved with a peer.
    Traffic { peer: u32, traffic: Traffic },
}

/// When something happened, and on which thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// On a clock that all ranks share.
    pub time: u64,
    /// Counted from 0 in each process.
    pub thread: u32,
}

/// One end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub struct Message {
    pub at: Moment,
    /// It grows in the order in which the rank started its sends and receives.
    pub serial: u32,
    pub peer: u32,
    pub context: u64,
    pub tag: u32,
    pub bytes: u64,
}

/// What one rank moved with another, in bytes but for `messages`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// Point-to-point messages sent.
    pub messages: u64,
    /// Their data.
    pub sent: u64,
    /// Its contribution to the peer's results of collectives.
    pub collective: u64,
    /// Written to the peer's windows.
    pub put: u64,
    /// Read from them.
    pub got: u64,
}

/// The journal of one job.
#[derive(Debug)]
pub struct Journal {
    file: File,
    ranks: usize,
}

impl Journal {
    /// An empty one.
    pub fn create(ranks: usize, wanted: Wanted) -> io::Result<Self> {
        files::check_size(((1 + ranks) * CHUNK) as u64)?;
        let file = File::from(memfd_create("ht-journal", MemfdFlags::CLOEXEC)?);
        let mut room = [0; size_of::<Wanted>()];
        let header = postcard::to_slice(&wanted, &mut room).map_err(io::Error::other)?;
        file.write_all_at(header, 0)?;
        Ok(Self { file, ranks })
    }

    /// The size of the job.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    fn offset(&self, rank: usize, chunk: usize) -> u64 {
        (1 + chunk * self.ranks + rank) as u64 * CHUNK as u64
    }

    fn map(&self, rank: usize, chunk: usize) -> io::Result<Mapping> {
        let offset = self.offset(rank, chunk);
        files::check_size(offset + CHUNK as u64)?;
        fallocate(self, FallocateFlags::empty(), offset, CHUNK as u64)?;
        Mapping::new(self, offset, 0, CHUNK)
    }

    /// Calls `each` with the events of `rank`, in order. A damaged event ends its chunk.
    pub fn read(
        &self,
        rank: usize,
        mut each: impl FnMut(Event<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut bytes, size) = (vec![0; CHUNK], self.file.metadata()?.len());
        let offsets = (0..).map(|chunk| self.offset(rank, chunk));
        for offset in offsets.take_while(|offset| offset + CHUNK as u64 <= size) {
            self.file.read_exact_at(&mut bytes, offset)?;
            if bytes[0] != COMPLETE {
                break;
            }
            let mut rest = &bytes[..];
            while let [COMPLETE, encoded @ ..] = rest
                && let Ok((event, after)) = postcard::take_from_bytes(encoded)
            {
                each(event)?;
                rest = after;
            }
        }
        Ok(())
    }
}

impl AsFd for Journal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// Writes one rank's events to the journal.
#[derive(Debug)]
pub struct Writer {
    journal: Journal,
    rank: usize,
    wanted: Wanted,
    /// The bytes of timeline that all ranks may have.
    room: usize,
    /// How many chunks it has begun.
    chunks: usize,
    chunk: Mapping,
    used: usize,
    /// The last event, kept for its capacity.
    encoded: Vec<u8>,
}

impl Writer {
    pub(crate) fn open(file: OwnedFd, rank: usize, ranks: usize) -> io::Result<Self> {
        let (file, mut header) = (File::from(file), [0; size_of::<Wanted>()]);
        file.read_exact_at(&mut header, 0)?;
        let journal = Journal { file, ranks };
        Ok(Self {
            wanted: postcard::from_bytes(&header).map_err(io::Error::other)?,
            // The rest of `ulimit -f` is for the chunks that pass this, and for the totals.
            room: (files::size_limit() / 4).min(TIMELINE_LIMIT as u64) as usize,
            chunk: journal.map(rank, 0)?,
            journal,
            rank,
            chunks: 1,
            used: 0,
            encoded: Vec::new(),
        })
    }

    /// What the launcher wants.
    pub fn wanted(&self) -> Wanted {
        self.wanted
    }

    /// Adds an event to the timeline, unless this rank's share is used up.
    pub fn trace(&mut self, event: Event<'_>) -> io::Result<()> {
        if !self.wanted.timeline {
            return Ok(());
        }
        let has_room = (self.chunks - 1) * CHUNK * self.journal.ranks < self.room;
        self.wanted.timeline = has_room;
        self.write(if has_room { event } else { Event::Full })
    }

    /// Adds an event, whatever the limit.
    pub fn write(&mut self, event: Event<'_>) -> io::Result<()> {
        self.encoded.clear();
        let encoded = postcard::to_extend(&event, std::mem::take(&mut self.encoded));
        self.encoded = encoded.map_err(io::Error::other)?;
        let length = 1 + self.encoded.len();
        if length > CHUNK {
            return Err(io::ErrorKind::InvalidInput.into());
        } else if self.used + length > CHUNK {
            self.chunk = self.journal.map(self.rank, self.chunks)?;
            (self.chunks, self.used) = (self.chunks + 1, 0);
        }
        let places = &self.chunk.bytes::<CHUNK>(0)[self.used..];
        for (place, &byte) in places[1..].iter().zip(&self.encoded) {
            place.store(byte, Ordering::Relaxed);
        }
        // Last, since the rank may be killed at any instruction.
        places[0].store(COMPLETE, Ordering::Release);
        self.used += length;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Wanted = Wanted {
        timeline: true,
        totals: true,
    };

    fn writer(journal: &Journal, rank: usize) -> Writer {
        let file = journal.as_fd().try_clone_to_owned().unwrap();
        Writer::open(file, rank, journal.ranks()).unwrap()
    }

    #[test]
    fn a_full_timeline_says_so_and_leaves_room_for_totals() {
        let journal = Journal::create(TIMELINE_LIMIT / CHUNK / 2, ALL).unwrap();
        let (mut busy, mut other) = (writer(&journal, 1), writer(&journal, 2));
        other.trace(Event::Withdrawn { serial: 7 }).unwrap();
        for serial in 0..CHUNK as u32 {
            busy.trace(Event::Withdrawn { serial }).unwrap();
        }
        busy.write(Event::Lifetime { time: 5 }).unwrap();

        let events_of = |rank| {
            let mut events = Vec::new();
            let read = journal.read(rank, |event| {
                events.push(format!("{event:?}"));
                Ok(())
            });
            read.map(|()| events).unwrap()
        };
        let events = events_of(1);
        let (kept, end) = events.split_at(events.len() - 2);
        assert!(kept.len() > 2 * CHUNK / 5);
        for (serial, event) in kept.iter().enumerate() {
            assert_eq!(*event, format!("Withdrawn {{ serial: {serial} }}"));
        }
        assert_eq!(end, ["Full", "Lifetime { time: 5 }"]);
        assert_eq!(events_of(2), ["Withdrawn { serial: 7 }"]);
        assert!(events_of(0).is_empty());
    }
}
