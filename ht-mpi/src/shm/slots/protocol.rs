//! Who may write or read which slot, and when. It touches only the slots' atomic words.
//!
//! ```text
//! a rank's words:  done | blocked, left, stage | slot 0 | ... | slot 15
//! a slot:          step | signature | position | the data, or else which chunk of the stage has it
//! ```
//! All ranks count the same steps, and a rank posts at most once in each. Before it writes over a
//! post, it makes sure that the readers have finished that step. Usually their later posts have
//! shown that already. Only its owner writes a word or a stage.

use core::sync::atomic::compiler_fence;

use ht_core::atomic::{AtomicU64, Ordering, fence};
use ht_core::internal::{List, Store};

use crate::Result;

// Indices of words. Processors fetch cache lines in pairs, so words with different readers lie
// 128 bytes apart.
/// The last step of which this rank will read no more.
const DONE: usize = 0;
/// Not zero while this rank waits for another's `DONE`.
const BLOCKED: usize = 16;
/// Not zero once this rank will never touch the slots again.
const LEFT: usize = 17;
/// The offset of this rank's stage, once it has one.
const STAGE: usize = 18;
const FIRST_SLOT: usize = 32;

/// The model has fewer, and fewer chunks, so that it comes round in a few steps.
pub(super) const SLOTS: usize = if cfg!(loom) { 2 } else { 16 };
/// A rank that has to wait for room lingers for so many more steps. If it followed its reader step
/// by step, the two would take each other's cache lines at every one. It must not wait for them: a
/// reader reports only the steps that it has a part in.
const SLACK: u64 = SLOTS as u64 / 2 - 1;
const SLOT: usize = 32;
const SIGNATURE: usize = 1;
const POSITION: usize = 2;
const DATA: usize = 3;

/// In the signature's word: the data lies in the stage.
const STAGED: u64 = 1 << 63;

/// The words of one rank.
pub(super) const RANK_WORDS: usize = FIRST_SLOT + SLOTS * SLOT;
pub(super) type RankWords = [AtomicU64; RANK_WORDS];
/// The most bytes that fit in a slot.
pub const INLINE: usize = (SLOT - DATA) * size_of::<u64>();
/// How many chunks a stage has, for longer posts.
pub(super) const CHUNKS: usize = if cfg!(loom) { 1 } else { 4 };

/// Consecutive ranks, which go on at 0 after the last.
#[derive(Clone, Copy, Default)]
pub struct Ranks {
    pub first: usize,
    pub count: usize,
}

impl Ranks {
    pub fn one(first: usize) -> Self {
        Self { first, count: 1 }
    }

    #[inline]
    pub fn iter(self, size: usize) -> impl Iterator<Item = usize> {
        let wrap = move |rank| if rank < size { rank } else { rank - size };
        (self.first..self.first + self.count).map(wrap)
    }
}

/// How a rank reaches the other members.
pub(super) trait Members {
    /// The words of all ranks.
    fn words(&self) -> &[RankWords];

    /// Whether a rank that goes to sleep makes all others fence, so that they need not.
    fn sleeper_fences(&self) -> bool;

    /// Wakes `rank` if it sleeps.
    fn notify(&self, rank: usize);

    /// Waits until `look` finds what `peer` is to write. It may sleep until it is notified.
    fn wait(&self, peer: usize, look: impl Fn() -> Option<u64>) -> Result<u64>;

    /// Waits for `is_done`, but only for a moment.
    fn linger(&self, is_done: impl Fn() -> bool);
}

/// What a post says of its call. Every member's must be the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub signature: u64,
    /// The call's number, and the state of the slots when it began.
    pub position: u64,
}

/// Where the data of a post lies.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// From this one of the words on.
    Slot(usize),
    /// In this chunk of its writer's stage. A peer's number is not checked yet.
    Chunk(usize),
}

/// A post that its readers may not have finished with.
#[derive(Clone, Copy, Default)]
struct Post {
    step: u64,
    readers: Ranks,
}

/// One rank's side of the protocol.
pub(super) struct Protocol {
    pub rank: usize,
    pub step: u64,
    /// For each rank, a step that it is known to have finished.
    done: List<u64>,
    /// One that all others have finished.
    all_done: u64,
    slots: [Post; SLOTS],
    chunks: [Post; CHUNKS],
    /// The chunk that the next long post takes.
    next_chunk: usize,
    /// Whether the post that is being written lies in that chunk.
    is_staged: bool,
    /// What this rank's `BLOCKED` word says.
    is_blocked: bool,
}

#[inline(always)]
fn load(words: &[RankWords], rank: usize, index: usize) -> u64 {
    // Acquire pairs with the release in `store`.
    u64::from_le(words[rank][index].load(Ordering::Acquire))
}

#[inline(always)]
fn slot_of(step: u64) -> usize {
    FIRST_SLOT + step as usize % SLOTS * SLOT
}

impl Protocol {
    pub fn new(store: Store, rank: usize, size: usize) -> Result<Self> {
        Ok(Self {
            rank,
            step: 0,
            done: List::filled(store, size, 0)?,
            all_done: 0,
            slots: Default::default(),
            chunks: Default::default(),
            next_chunk: 0,
            is_staged: false,
            is_blocked: false,
        })
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.done.len()
    }

    #[inline(always)]
    fn store(&self, words: &[RankWords], index: usize, value: u64) {
        words[self.rank][index].store(value.to_le(), Ordering::Release);
    }

    /// Waits until there is room for this rank's post of `len` bytes in `step`.
    #[inline(always)]
    pub fn open(&mut self, members: &impl Members, step: u64, len: usize) -> Result<Place> {
        if !self.has_room(step, len) {
            self.await_room(members, step, len)?;
        }
        let data = slot_of(step) + DATA;
        self.is_staged = len > INLINE;
        if len <= INLINE {
            return Ok(Place::Slot(self.rank * RANK_WORDS + data));
        }
        self.store(members.words(), data, self.next_chunk as u64);
        Ok(Place::Chunk(self.next_chunk))
    }

    /// Whether [`open`](Self::open) is known not to wait.
    #[inline(always)]
    pub fn has_room(&self, step: u64, len: usize) -> bool {
        let is_free = |post: &Post| post.step <= self.all_done;
        is_free(&self.slots[step as usize % SLOTS])
            && (len <= INLINE || is_free(&self.chunks[self.next_chunk % CHUNKS]))
            && !self.is_blocked
    }

    #[inline(never)]
    fn await_room(&mut self, members: &impl Members, step: u64, len: usize) -> Result<()> {
        while let Some((reader, earlier)) = self.late_reader(members, step, len) {
            // There are too few chunks to get so far ahead.
            if len <= INLINE {
                members.linger(|| load(members.words(), reader, DONE) >= earlier + SLACK);
            }
            await_step(members, reader, DONE, earlier)?;
        }
        Ok(())
    }

    /// Shows `readers` what was written since [`open`](Self::open).
    #[inline(always)]
    pub fn post(&mut self, members: &impl Members, step: u64, header: Header, readers: Ranks) {
        let (words, slot) = (members.words(), slot_of(step));
        let staged = if self.is_staged { STAGED } else { 0 };
        let own = &words[self.rank];
        own[slot + SIGNATURE].store((header.signature | staged).to_le(), Ordering::Relaxed);
        own[slot + POSITION].store(header.position.to_le(), Ordering::Relaxed);
        own[slot].store(step.to_le(), Ordering::Release);
        for reader in readers.iter(self.size()) {
            members.notify(reader);
        }
        self.slots[step as usize % SLOTS] = Post { step, readers };
        if self.is_staged {
            self.chunks[self.next_chunk] = Post { step, readers };
            self.next_chunk = (self.next_chunk + 1) % CHUNKS;
        }
    }

    /// Whether [`read`](Self::read) would not wait.
    #[inline(always)]
    pub fn has_post(words: &[RankWords], step: u64, peer: usize) -> bool {
        load(words, peer, slot_of(step)) >= step
    }

    /// Waits for what `peer` posts in `step`. It stays until this rank finishes the step. If the slot
    /// holds any other post, the inner error is that post's header.
    #[inline(always)]
    pub fn read(
        &mut self,
        members: &impl Members,
        (step, header): (u64, Header),
        peer: usize,
    ) -> Result<Result<Place, Header>> {
        let (words, slot) = (members.words(), slot_of(step));
        let seen = match load(words, peer, slot) {
            seen if seen == step => seen,
            _ => await_step(members, peer, slot, step)?,
        };
        let signature = load(words, peer, slot + SIGNATURE);
        let theirs = Header {
            signature: signature & !STAGED,
            position: load(words, peer, slot + POSITION),
        };
        if (seen, theirs) != (step, header) {
            return Ok(Err(theirs));
        }
        // No rank posts in a step before it has finished the one before.
        self.done[peer] = self.done[peer].max(step - 1);
        Ok(Ok(match signature & STAGED {
            0 => Place::Slot(peer * RANK_WORDS + slot + DATA),
            _ => Place::Chunk(load(words, peer, slot + DATA) as usize),
        }))
    }

    /// Lets the `writers` that this rank has read in `step` use that room again.
    #[inline(always)]
    pub fn finish(&self, members: &impl Members, step: u64, writers: impl Iterator<Item = usize>) {
        self.store(members.words(), DONE, step);
        // Either a writer sees that before it sleeps, or this rank sees that it is blocked.
        match members.sleeper_fences() {
            true => compiler_fence(Ordering::SeqCst),
            false => fence(Ordering::SeqCst),
        }
        for writer in writers {
            if load(members.words(), writer, BLOCKED) != 0 {
                members.notify(writer);
            }
        }
    }

    /// A rank that has yet to finish a step whose room [`open`](Self::open) needs, and that step.
    /// The rank notifies this one when it has.
    pub fn late_reader(
        &mut self,
        members: &impl Members,
        step: u64,
        len: usize,
    ) -> Option<(usize, u64)> {
        let chunk = (len > INLINE).then(|| self.chunks[self.next_chunk]);
        let late = (self.late_for(members, self.slots[step as usize % SLOTS]))
            .or_else(|| self.late_for(members, chunk?));
        if late.is_none() && self.is_blocked {
            self.is_blocked = false;
            self.store(members.words(), BLOCKED, 0);
        }
        late
    }

    fn late_for(&mut self, members: &impl Members, post: Post) -> Option<(usize, u64)> {
        let (size, mut least) = (self.size(), u64::MAX);
        for reader in post.readers.iter(size) {
            if self.done[reader] < post.step && self.is_late(members, reader, post.step) {
                return Some((reader, post.step));
            }
            least = least.min(self.done[reader]);
        }
        if post.readers.count + 1 == size && post.readers.iter(size).all(|it| it != self.rank) {
            self.all_done = self.all_done.max(least);
        }
        None
    }

    fn is_late(&mut self, members: &impl Members, reader: usize, step: u64) -> bool {
        let words = members.words();
        self.done[reader] = load(words, reader, DONE);
        if self.done[reader] < step && !self.is_blocked {
            self.is_blocked = true;
            self.store(words, BLOCKED, 1);
            // Pairs with the fence in `finish`.
            fence(Ordering::SeqCst);
            self.done[reader] = load(words, reader, DONE);
        }
        self.done[reader] < step
    }

    /// Reads how far `peer` has come. True if that is news, which had to come from its cache.
    #[inline]
    pub fn hear_from(&mut self, words: &[RankWords], peer: usize) -> bool {
        let (known, done) = (self.done[peer], load(words, peer, DONE));
        self.done[peer] = known.max(done);
        done > known
    }

    /// The first word of this rank's slot for `step`, if its first reader has finished with it.
    #[inline(always)]
    pub fn free_slot(&self, step: u64) -> Option<usize> {
        let post = &self.slots[step as usize % SLOTS];
        let reader = post.readers.iter(self.size()).next();
        let is_free = reader.is_none_or(|reader| self.done.get(reader) >= Some(&post.step));
        is_free.then(|| self.rank * RANK_WORDS + slot_of(step))
    }

    /// Tells the others where this rank's stage is.
    pub fn announce_stage(&self, words: &[RankWords], offset: usize) {
        self.store(words, STAGE, offset as u64);
    }

    /// Where `peer` says that its stage is.
    pub fn stage_of(words: &[RankWords], peer: usize) -> u64 {
        load(words, peer, STAGE)
    }

    /// Says that this rank has gone for good, after which it may free its memory. It cannot while
    /// its stage is being read. Rank 0, whose memory has the slots, goes last. No one waits for a
    /// rank that `has_ended`.
    pub fn try_leave(&self, words: &[RankWords], has_ended: impl Fn(usize) -> bool) -> bool {
        let size = self.size();
        let is_read = |post: &Post| {
            (post.readers.iter(size))
                .all(|rank| load(words, rank, DONE) >= post.step || has_ended(rank))
        };
        let may_leave = self.chunks.iter().all(is_read)
            && (self.rank != 0
                || (1..size).all(|rank| load(words, rank, LEFT) != 0 || has_ended(rank)));
        if may_leave {
            self.store(words, LEFT, 1);
        }
        may_leave
    }
}

/// Waits until the word of `peer` at `index` reaches `step`.
#[inline(never)]
fn await_step(members: &impl Members, peer: usize, index: usize, step: u64) -> Result<u64> {
    let words = members.words();
    members.wait(peer, || {
        Some(load(words, peer, index)).filter(|&seen| seen >= step)
    })
}
