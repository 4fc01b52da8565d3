//! A large copy that two ranks share, by claiming its chunks from one word of the region.
//!
//! The *leader* starts the copy, and finishes alone if the *helper* is busy. The lower rank claims
//! from the front and the higher from the back, so that each core keeps to the same half of a
//! buffer that is used again. The caller moves the bytes, and tells the helper of the copy.

use core::ops::Range;

use crate::{Platform, Region, format::PAGE};

/// Large enough to hide a system call, and small enough that neither side waits long at the end.
const LARGEST_CHUNK: usize = 512 << 10;
const MOST_CHUNKS: usize = 1023;

/// The claims word: the unclaimed chunks, whether the helper is copying, and which copy this is.
#[derive(Clone, Copy)]
struct Claims(u32);

impl Claims {
    const FRONT: u32 = 1;
    const BACK: u32 = 1 << 10;
    const HELPING: u32 = 1 << 20;
    const GENERATION_SHIFT: u32 = 21;

    fn front(self) -> usize {
        (self.0 % Self::BACK) as usize
    }

    fn back(self) -> usize {
        (self.0 % Self::HELPING / Self::BACK) as usize
    }

    fn generation(self) -> u32 {
        self.0 >> Self::GENERATION_SHIFT
    }

    /// The word of the next copy, with nothing to claim.
    fn next_generation(self) -> u32 {
        (self.generation() + 1) << Self::GENERATION_SHIFT
    }
}

/// This rank's part in a [`CooperativeCopy`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It starts the copy, and sees it end. It leads one copy with each peer at a time.
    Leader,
    /// It copies chunks if it has time.
    Helper,
}

/// What the leader of a [`CooperativeCopy`] is to do next.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Copy these bytes.
    Copy(Range<usize>),
    /// Ask again: the helper is copying the last chunk.
    Wait,
    /// Every chunk is copied, and the helper will not touch either buffer again.
    Done,
    /// The helper has written something invalid in the claims word.
    Corrupt,
}

/// Where two ranks claim chunks: a word in the mailbox from the helper to the leader.
pub struct ClaimsWord<'r> {
    pub(crate) region: Region<'r>,
    pub(crate) offset: usize,
    pub(crate) from_front: bool,
}

impl<'r> ClaimsWord<'r> {
    /// That of another rank of the region, for a caller that does not hold the transport.
    pub fn with_rank(platform: &'r impl Platform, role: Role, peer: usize) -> Self {
        let rank = platform.rank();
        let mailbox = match role {
            Role::Leader => platform.layout().mailbox(peer, rank),
            Role::Helper => platform.layout().mailbox(rank, peer),
        };
        Self {
            region: platform.region(),
            offset: mailbox.chunk_claims(),
            from_front: rank < peer || rank == peer && role == Role::Leader,
        }
    }
}

/// The other use of the claims word: it counts the pieces that the helper has claimed to send. Each
/// side keeps the value that it expects.
pub(crate) struct Stream<'r> {
    region: Region<'r>,
    word: usize,
}

impl<'r> Stream<'r> {
    pub fn new(word: ClaimsWord<'r>) -> Self {
        Self {
            region: word.region,
            word: word.offset,
        }
    }

    /// For the leader: lets the helper claim pieces, and returns the word.
    pub fn start(&self) -> u32 {
        let claims = Claims(self.region.load(self.word)).next_generation();
        self.region.store(self.word, claims);
        claims
    }

    pub fn after_piece(claims: u32) -> u32 {
        (claims & !(Claims::HELPING - 1)) | (claims.wrapping_add(1) % Claims::HELPING)
    }

    /// For the helper: the new word, unless the leader has stopped the stream.
    pub fn claim(&self, claims: u32) -> Option<u32> {
        let claimed = Self::after_piece(claims);
        (self
            .region
            .compare_and_swap(self.word, claims, claimed)
            .ok())
        .map(|()| claimed)
    }

    /// For the leader: false if the helper has claimed a piece that has not come.
    pub fn stop(&self, claims: u32) -> bool {
        let stopped = Claims(claims).next_generation();
        (self.region.compare_and_swap(self.word, claims, stopped)).is_ok()
    }
}

/// One rank's view of a shared copy. Both ranks must have shared atomics.
pub struct CooperativeCopy<'r> {
    region: Region<'r>,
    word: usize,
    from_front: bool,
    length: usize,
    chunk: usize,
}

impl<'r> CooperativeCopy<'r> {
    /// A copy of `length` bytes.
    pub fn new(word: ClaimsWord<'r>, length: usize) -> Self {
        let pairs = length.div_ceil(2 * LARGEST_CHUNK).clamp(1, MOST_CHUNKS / 2);
        Self {
            region: word.region,
            word: word.offset,
            from_front: word.from_front,
            length,
            chunk: length.div_ceil(2 * pairs).next_multiple_of(PAGE).max(PAGE),
        }
    }

    /// How many chunks there are.
    pub fn chunks(&self) -> usize {
        self.length.div_ceil(self.chunk)
    }

    /// Asks for the claims word's line to write to it. A load and then a swap would take two
    /// transfers of the line.
    pub fn prefetch(&self) {
        self.region.prefetch_to_write(self.word);
    }

    /// For the leader: opens the chunks to claims, and returns the copy's generation.
    pub fn start(&self) -> u32 {
        let next = Claims(self.region.load(self.word)).next_generation();
        (self.region).store(self.word, next | (self.chunks() as u32 * Claims::BACK));
        Claims(next).generation()
    }

    /// For the leader: claims a chunk, or tells why there is none.
    pub fn lead(&self, generation: u32) -> Step {
        match self.claim(generation, 0) {
            Ok(bytes) => Step::Copy(bytes),
            Err(claims) if claims.generation() != generation => Step::Corrupt,
            Err(claims) if claims.front() != claims.back() => Step::Corrupt,
            Err(claims) if claims.0 & Claims::HELPING != 0 => Step::Wait,
            Err(_) => Step::Done,
        }
    }

    /// For the helper: claims a chunk and returns what `copy` makes of it, or `None` if there is
    /// none. If `copy` returns false, the chunk is left to the leader.
    pub fn help(&self, generation: u32, copy: impl FnOnce(Range<usize>) -> bool) -> Option<bool> {
        self.prefetch();
        let copied = copy(self.claim(generation, Claims::HELPING).ok()?);
        let undo = if copied { 0 } else { self.step() };
        self.prefetch();
        let mut old = self.region.load(self.word);
        let new = |old: u32| old.wrapping_sub(undo) & !Claims::HELPING;
        // The swap's release pairs with the acquire of the leader's load in `claim`.
        while let Err(found) = self.region.compare_and_swap(self.word, old, new(old)) {
            old = found;
        }
        Some(copied)
    }

    /// What a claim by this rank adds to the word.
    fn step(&self) -> u32 {
        match self.from_front {
            true => Claims::FRONT,
            false => Claims::BACK.wrapping_neg(),
        }
    }

    /// Claims the next chunk and sets `flags`, or returns the word if there is none.
    fn claim(&self, generation: u32, flags: u32) -> Result<Range<usize>, Claims> {
        let mut claims = Claims(self.region.load(self.word));
        loop {
            let (front, back) = (claims.front(), claims.back());
            if claims.generation() != generation || front >= back || back > self.chunks() {
                return Err(claims);
            }
            let claimed = claims.0.wrapping_add(self.step()) | flags;
            match self.region.compare_and_swap(self.word, claims.0, claimed) {
                Ok(()) => {
                    let start = self.chunk * if self.from_front { front } else { back - 1 };
                    return Ok(start..self.length.min(start + self.chunk));
                }
                Err(found) => claims = Claims(found),
            }
        }
    }
}
