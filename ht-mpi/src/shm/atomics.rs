//! The words of a member's control block that every rank of a window changes atomically.
//!
//! ```text
//! lock | arrivals | stripes | waiters | abandoned tickets | requesters | tickets
//! ```

use ht_core::atomic::Ordering::SeqCst;
use ht_core::{LINE, Region};

/// Processors fetch lines in pairs, so words that different ranks write are this far apart.
const LINE_PAIR: usize = 2 * LINE;
const STRIPES: usize = 32;

/// The count of requests for the owner's lock.
pub(super) const REQUESTS: usize = 0;
pub(super) const RELEASES: usize = 4;
/// In the first member's block: how many times members have come to a fence.
const ARRIVALS: usize = LINE_PAIR;
const FIRST_STRIPE: usize = 2 * LINE_PAIR;
/// The size of the part that does not depend on the number of members.
const FIXED: usize = FIRST_STRIPE + STRIPES * LINE;

/// The start of one member's control block. It proves that the fixed part is there.
#[derive(Clone, Copy)]
pub(crate) struct Atomics<'a>(Region<'a>);

/// A locked stripe. Its holder must not wait, not even for another stripe.
pub(crate) struct Stripe<'a>(Region<'a>, usize);

impl<'a> Atomics<'a> {
    /// The bytes that it takes in a window of so many `members`.
    pub const fn size(members: usize) -> usize {
        Self::ticket(members, 0) + (4 * members).next_multiple_of(LINE_PAIR)
    }

    pub fn new(block: Region<'a>) -> Option<Self> {
        (block.size() >= FIXED).then_some(Self(block))
    }

    #[inline(always)]
    pub(super) fn words(self) -> Region<'a> {
        // SAFETY: `new` checked it. Saying so removes the bounds checks of the fixed part.
        unsafe { core::hint::assert_unchecked(self.0.size() >= FIXED) };
        self.0
    }

    /// Counts an arrival at a fence, as a full memory fence, and returns the new count.
    #[inline]
    pub fn arrive(self) -> u32 {
        // One instruction fetches the line once, where a load before it would fetch it twice.
        (self.words().atomic(ARRIVALS).fetch_add(1, SeqCst)).wrapping_add(1)
    }

    #[inline]
    pub fn arrivals(self) -> u32 {
        self.words().load(ARRIVALS)
    }

    /// Locks stripe `index` of the member's memory, if it is free.
    #[inline(always)]
    pub fn try_lock_stripe(self, index: usize) -> Option<Stripe<'a>> {
        let (words, word) = (self.words(), stripe_word(index));
        (words.compare_and_swap(word, 0, 1).ok()).map(|()| Stripe(words, word))
    }

    /// Waits for the stripe. `None` if its word is neither free nor locked.
    #[inline]
    pub fn lock_stripe(self, index: usize, mut pause: impl FnMut()) -> Option<Stripe<'a>> {
        loop {
            if let Some(stripe) = self.try_lock_stripe(index) {
                return Some(stripe);
            }
            loop {
                match self.words().load(stripe_word(index)) {
                    0 => break,
                    1 => pause(),
                    _ => return None,
                }
            }
        }
    }

    /// Tells the owner that `member` has a request for it.
    pub fn add_requester(self, members: usize, member: usize) {
        self.requesters(members).mark(member, true);
    }

    /// Calls `each` with the members that have posted a request since the last call.
    pub fn take_requesters(self, members: usize, mut each: impl FnMut(usize)) {
        self.requesters(members).for_each(|member| {
            self.requesters(members).mark(member, false);
            each(member);
        });
    }

    /// Those who wait for the owner's lock.
    pub(super) fn waiters(self, members: usize) -> Set<'a> {
        Set(self.0, FIXED, members)
    }

    /// The tickets for the owner's lock that nobody waits for any more: two bits for each member,
    /// for a shared and an exclusive one.
    pub(super) fn abandoned(self, members: usize) -> Set<'a> {
        Set(self.0, FIXED + Set::size(members), 2 * members)
    }

    fn requesters(self, members: usize) -> Set<'a> {
        let start = FIXED + Set::size(members) + Set::size(2 * members);
        Set(self.0, start, members)
    }

    /// Where `member` notes the ticket with which it waits for the owner's lock.
    pub(super) const fn ticket(members: usize, member: usize) -> usize {
        FIXED + 2 * Set::size(members) + Set::size(2 * members) + 4 * member
    }
}

/// The lock of a stripe, by Fibonacci hashing, which spreads any regular stride.
#[inline(always)]
fn stripe_word(index: usize) -> usize {
    let hash = (index as u32).wrapping_mul(0x9e37_79b9) >> (32 - STRIPES.ilog2());
    FIRST_STRIPE + hash as usize * LINE
}

impl Drop for Stripe<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(self.1, 0);
    }
}

/// So many bits, from an offset in a block.
#[derive(Clone, Copy)]
pub(super) struct Set<'a>(Region<'a>, usize, usize);

impl Set<'_> {
    const fn size(bits: usize) -> usize {
        (4 * bits.div_ceil(32)).next_multiple_of(LINE_PAIR)
    }

    pub fn mark(self, bit: usize, present: bool) {
        let mask = 1 << (bit % 32);
        update(self.0, self.1 + 4 * (bit / 32), |word| match present {
            true => word | mask,
            false => word & !mask,
        });
    }

    pub fn contains(self, bit: usize) -> bool {
        self.0.load(self.1 + 4 * (bit / 32)) & 1 << (bit % 32) != 0
    }

    pub fn is_empty(self) -> bool {
        (0..self.2.div_ceil(32)).all(|word| self.0.load(self.1 + 4 * word) == 0)
    }

    pub fn for_each(self, mut each: impl FnMut(usize)) {
        for first in (0..self.2).step_by(32) {
            let mut word = self.0.load(self.1 + first / 8);
            while word != 0 {
                let bit = first + word.trailing_zeros() as usize;
                word &= word - 1;
                if bit < self.2 {
                    each(bit);
                }
            }
        }
    }
}

/// Changes a word atomically, and returns what it held.
#[inline]
pub(super) fn update(words: Region<'_>, offset: usize, change: impl Fn(u32) -> u32) -> u32 {
    let mut old = words.load(offset);
    while let Err(found) = words.compare_and_swap(offset, old, change(old)) {
        old = found;
    }
    old
}
