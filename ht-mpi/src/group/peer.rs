//! Another process, as this rank knows it.

/// An index into this rank's table of peers. Groups hold these, and the engine finds each one's
/// [place in the region](crate::engine::Engine::place_of).
///
/// The table starts with the ranks of the rank's own job, in order, and so needs no memory for them.
/// Those of the jobs that it is connected to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Peer(usize);

impl Peer {
    #[inline(always)]
    pub(super) const fn at(index: usize) -> Self {
        Self(index)
    }

    #[inline(always)]
    pub(super) const fn index(self) -> usize {
        self.0
    }

    /// A rank of this rank's own job.
    #[inline(always)]
    pub const fn of_world_rank(rank: usize) -> Self {
        Self(rank)
    }

    /// For a rank of this job, the number by which people and other processes know it.
    #[inline(always)]
    pub const fn world_rank(self) -> usize {
        self.0
    }
}

/// An error names a peer by its world rank.
impl From<Peer> for usize {
    #[inline(always)]
    fn from(peer: Peer) -> Self {
        peer.world_rank()
    }
}

impl core::fmt::Display for Peer {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.world_rank().fmt(f)
    }
}
