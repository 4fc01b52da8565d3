//! The memory that one of two connected groups writes for the other.
//!
//! ```text
//! members | a word for each pair | a mailbox for each pair
//! ```
//! It is a memfd, in which a pair's mailbox costs nothing until the pair talks.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;

use ht_core::{LINE, Region};

use crate::error::{Context, Error, Result};
use crate::os::{files, mapping::Mapping};

const MEMBER_BYTES: usize = 12;

/// A process: the unique number of its job, and its rank there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Member {
    pub job: u64,
    pub rank: usize,
}

pub(crate) struct Bridge {
    mapping: Mapping,
    shape: Shape,
}

#[derive(Clone, Copy)]
struct Shape {
    writers: usize,
    readers: usize,
    ring_slots: u32,
}

impl Shape {
    fn word(self, pair: usize) -> usize {
        self.writers * MEMBER_BYTES + 4 * pair
    }

    fn mailbox(self, pair: usize) -> Option<usize> {
        let first = (self.word(self.writers * self.readers)).next_multiple_of(LINE);
        pair.checked_mul(self.mailbox_size())?.checked_add(first)
    }

    fn mailbox_size(self) -> usize {
        (self.ring_slots as usize + 2) * LINE
    }

    fn size(self) -> Result<usize> {
        let too_many = || Error::Connect("the groups are too large for this machine".into());
        (self.mailbox(self.writers * self.readers)).ok_or_else(too_many)
    }
}

impl Bridge {
    /// In a pair's word: the writer has sent, or is about to send, its first frame.
    pub const ANNOUNCED: u32 = 1;
    /// In a pair's word: the writer will neither read nor write again.
    const CLOSED: u32 = 2;

    /// The file of a bridge that `members` write.
    pub fn create(members: &[Member], readers: usize, ring_slots: u32) -> Result<OwnedFd> {
        let shape = Shape {
            writers: members.len(),
            readers,
            ring_slots,
        };
        let size = shape.size()?;
        let action = format!("make {size} bytes of mailboxes");
        let file = files::sealed_memory("ht-bridge", size).context(action)?;
        let words = |it: &Member| [it.job as u32, (it.job >> 32) as u32, it.rank as u32];
        let words: Vec<_> = members.iter().flat_map(words).collect();
        let bridge = Self::open(&file, members.len(), readers, ring_slots)?;
        bridge.mapping.region().store_words(0, &words);
        Ok(file)
    }

    pub fn open(file: impl AsFd, writers: usize, readers: usize, ring_slots: u32) -> Result<Self> {
        let shape = Shape {
            writers,
            readers,
            ring_slots,
        };
        let size = shape.size()?;
        if files::sealed_size(&file) != Some(size) {
            return Err(Error::Connect("the mailboxes have the wrong size".into()));
        }
        let action = format!("map {size} bytes of mailboxes (raise `ulimit -v`)");
        let mapping = Mapping::guarded(file, size).context(action)?;
        Ok(Self { mapping, shape })
    }

    /// Its writers, as their leader has listed them.
    pub fn members(&self) -> impl Iterator<Item = Member> {
        (0..self.shape.writers).map(|index| {
            let word = |at: usize| self.mapping.region().load(index * MEMBER_BYTES + 4 * at);
            Member {
                job: u64::from(word(1)) << 32 | u64::from(word(0)),
                rank: word(2) as usize,
            }
        })
    }

    pub fn ring_slots(&self) -> u32 {
        self.shape.ring_slots
    }

    /// The number of a pair. Those of one reader lie together.
    pub fn pair(&self, writer: usize, reader: usize) -> usize {
        reader * self.shape.writers + writer
    }

    pub fn mailbox(&self, pair: usize) -> Region<'_> {
        let start = self.shape.mailbox(pair).unwrap_or(usize::MAX);
        (self.mapping.region()).part(start..start.saturating_add(self.shape.mailbox_size()))
    }

    pub fn word(&self, pair: usize) -> Region<'_> {
        let start = self.shape.word(pair);
        self.mapping.region().part(start..start + 4)
    }

    pub fn close(&self, pair: usize) {
        self.word(pair).word(0).fetch_or(Self::CLOSED, SeqCst);
    }

    pub fn is_closed(&self, pair: usize) -> bool {
        self.word(pair).word(0).load(SeqCst) & Self::CLOSED != 0
    }
}
