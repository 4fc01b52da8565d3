//! What messages and receives are matched by.

use ht_core::internal::Envelope;

use crate::group::Context;

const ANY: u32 = u32::MAX;

/// A message's context, tag and source, or a receive's, in which the last two may be wildcards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) struct Key {
    // Two halves, which stay in registers where an array would not.
    low: u32,
    high: u32,
    tag: u32,
    peer: u32,
}

impl Key {
    #[inline]
    pub fn new(peer: Option<usize>, context: Context, tag: Option<u32>) -> Self {
        let envelope = envelope(context, tag.unwrap_or(ANY));
        Self::of_message(peer.unwrap_or(ANY as usize), &envelope)
    }

    #[inline]
    pub fn of_message(peer: usize, &Envelope([low, high, tag]): &Envelope) -> Self {
        Self {
            low,
            high,
            tag,
            peer: peer as u32,
        }
    }

    pub(super) fn context(self) -> Context {
        Context::from_halves([self.low, self.high])
    }

    pub(super) fn tag(self) -> Option<u32> {
        (self.tag != ANY).then_some(self.tag)
    }

    /// Whether a receive with this key matches `message`.
    #[inline(always)]
    pub fn accepts(self, message: Self) -> bool {
        (self.low ^ message.low) | (self.high ^ message.high) == 0
            && (self.tag == message.tag || self.tag == ANY)
            && (self.peer == message.peer || self.peer == ANY)
    }
}

// For the index.
#[cfg_attr(not(feature = "shm"), expect(dead_code))]
impl Key {
    /// The ways in which a receive can have wildcards.
    pub(super) const PATTERNS: usize = 4;

    #[inline]
    pub(super) fn pattern(self) -> usize {
        usize::from(self.peer == ANY) | usize::from(self.tag == ANY) << 1
    }

    /// The key of a receive with `pattern` that matches this message.
    #[inline]
    pub(super) fn widen(self, pattern: usize) -> Self {
        let any_if = |bit: usize, value| if pattern & bit == 0 { value } else { ANY };
        Self {
            peer: any_if(1, self.peer),
            tag: any_if(2, self.tag),
            ..self
        }
    }

    /// Runs of tags get neighbouring values, so that their buckets share cache lines.
    #[inline]
    pub(super) fn hash(self) -> usize {
        const RUN: u32 = 16;
        // The products do not wait for each other.
        let hash = self.low.wrapping_mul(0x85eb_ca6b)
            ^ self.high.wrapping_mul(0xc2b2_ae35)
            ^ self.peer.wrapping_mul(0x27d4_eb2f)
            ^ (self.tag / RUN).wrapping_mul(0x9e37_79b1);
        (hash ^ hash >> 15).wrapping_add(self.tag % RUN) as usize
    }
}

#[inline]
pub(in crate::engine) fn envelope(context: Context, tag: u32) -> Envelope {
    let [low, high] = context.halves();
    Envelope([low, high, tag])
}

#[inline]
pub(in crate::engine) fn context_of(Envelope([low, high, _]): Envelope) -> Context {
    Context::from_halves([low, high])
}

#[inline]
pub(in crate::engine) fn tag_of(envelope: Envelope) -> u32 {
    envelope.0[2]
}
