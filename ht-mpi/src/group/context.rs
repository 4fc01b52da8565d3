//! What keeps one communicator's messages from another's.

/// The largest tag.
pub const MAX_TAG: u32 = i32::MAX as u32;

/// A label that a message and a receive must share to match.
///
/// From the lowest bit: 2 bits of channel, 16 for the world rank that made the context, and 46
/// for that rank's count of contexts, from 1. So one member names a new communicator without
/// asking the others, and no name is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Context(u64);

const CHANNEL_BITS: u32 = 2;
const RANK_BITS: u32 = 16;
const _: () = assert!(ht_core::MAX_RANKS < 1 << (RANK_BITS - 2));

impl Context {
    /// The context of the world communicator.
    pub const WORLD: Self = Self(0);
    /// The context of every rank's communicator with itself.
    pub const SELF: Self = Self(1 << CHANNEL_BITS);
    /// Stands in for the parent of a communicator that is made from groups.
    pub const PARENTLESS: Self = Self(2 << CHANNEL_BITS);
    /// The context of a duplicate that is not complete.
    pub(crate) const PENDING: Self = Self(3 << CHANNEL_BITS);

    /// The channel of the program's own messages.
    pub const USER: u8 = 0;
    /// The channel of collectives.
    pub const COLLECTIVE: u8 = 1;
    /// The channel of partitioned communication.
    pub const PARTITIONED: u8 = 2;
    /// The channel of the single messages that making a communicator needs.
    pub const CREATION: u8 = 3;

    /// The context that `world_rank` makes after `counter` earlier ones.
    #[inline]
    pub const fn unique(world_rank: usize, counter: u64) -> Self {
        Self(((counter + 1) << RANK_BITS | world_rank as u64) << CHANNEL_BITS)
    }

    /// Channel `channel`, from 0 to 3, of the same communicator.
    #[inline]
    #[must_use]
    pub const fn channel(self, channel: u8) -> Self {
        const MASK: u64 = (1 << CHANNEL_BITS) - 1;
        Self(self.0 & !MASK | channel as u64 & MASK)
    }

    /// Where ranks that have only this context and `label` in common can meet. It is a hash, under
    /// a rank that no job has: two meetings at the same time are confused once in 2^46.
    pub(crate) fn labelled(self, label: &[u8]) -> Self {
        // FNV-1a.
        let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        let hash = (self.0.to_le_bytes().iter().chain(label)).fold(0xcbf2_9ce4_8422_2325, mix);
        Self((hash << RANK_BITS | u64::from(u16::MAX)) << CHANNEL_BITS)
    }

    /// Where ranks say that they have given up an operation of this context. No rank's number has
    /// that bit.
    #[inline]
    pub(crate) const fn of_notices(self) -> Self {
        Self(self.0 ^ 1 << (CHANNEL_BITS + RANK_BITS - 1))
    }

    /// The number that goes into a message.
    #[inline]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// The context with this number.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline]
    pub(crate) const fn halves(self) -> [u32; 2] {
        [self.0 as u32, (self.0 >> 32) as u32]
    }

    #[inline]
    pub(crate) const fn from_halves([low, high]: [u32; 2]) -> Self {
        Self((high as u64) << 32 | low as u64)
    }
}
