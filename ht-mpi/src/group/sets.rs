//! Comparing groups, and making groups from groups (MPI 5.0, section 7.3).

use ht_core::internal::List;

use super::{Group, Peer};
use crate::{Error, ErrorClass, Result};

/// How two groups or two communicators relate, from the closest to the furthest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Comparison {
    /// One communicator, or groups with the same members in the same order.
    Identical,
    /// Two communicators with identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Different members.
    Unequal,
}

impl Group {
    /// How the two groups relate.
    pub fn compare(&self, other: &Self) -> Comparison {
        if self == other {
            Comparison::Identical
        } else if self.len() == other.len() && self.is_subset(other) {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    /// Whether every member is also in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.peers().all(|member| other.has(member))
    }

    /// Whether no member is also in `other`.
    pub fn is_disjoint(&self, other: &Self) -> bool {
        !self.peers().any(|member| other.has(member))
    }

    /// The place in `other` of this group's member `rank`, if it is there.
    pub fn translate(&self, rank: usize, other: &Self) -> Result<Option<usize>> {
        Ok(other.rank_of_peer(self.member(rank, "rank")?))
    }

    /// These members, and then those of `other` that are not among them.
    pub fn union(&self, other: &Self) -> Result<Self> {
        if self.is_empty() {
            return Ok(other.clone());
        }
        let added = other.peers().filter(|&member| !self.has(member));
        Ok(Self::from_peers(self.store(), self.peers().chain(added))?.tied_like([self, other]))
    }

    /// The members that are also in `other`, in this group's order.
    pub fn intersection(&self, other: &Self) -> Result<Self> {
        let kept = self.peers().filter(|&member| other.has(member));
        self.subgroup(kept)
    }

    /// The members that are not in `other`, in this group's order.
    pub fn difference(&self, other: &Self) -> Result<Self> {
        let kept = self.peers().filter(|&member| !other.has(member));
        self.subgroup(kept)
    }

    /// The members with these ranks, in the order given: `group.include((0..8).step_by(2))`.
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut members = List::new(self.store());
        // One rank too many is a repeated one, so an endless list need not be read to its end.
        for rank in ranks.into_iter().take(self.len() + 1) {
            let member = self.member(rank, "rank")?;
            members.push(member.index() as u16)?;
        }
        let peers = members.iter().map(|&member| Peer::at(member.into()));
        self.subgroup(peers)
    }

    /// All but the members with these ranks.
    pub fn exclude(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.difference(&self.include(ranks)?)
    }

    #[inline(always)]
    fn subgroup(&self, members: impl Iterator<Item = Peer>) -> Result<Self> {
        Self::from_peers(self.store(), members).map(|group| group.tied_like([self; 2]))
    }

    pub(super) fn has(&self, peer: Peer) -> bool {
        self.rank_of_peer(peer).is_some()
    }

    /// The member `rank`, which is the argument called `name`.
    #[doc(hidden)]
    pub fn member(&self, rank: usize, name: &'static str) -> Result<Peer> {
        match rank < self.len() {
            true => Ok(self.peer(rank)),
            false => Err(Error::argument(ErrorClass::Rank, name, rank)),
        }
    }
}
