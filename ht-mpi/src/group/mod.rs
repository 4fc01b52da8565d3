//! Ordered sets of ranks.

mod context;
mod peer;
mod sets;
#[cfg_attr(not(feature = "dynamic-processes"), path = "ties/absent.rs")]
mod ties;

pub use context::{Context, MAX_TAG};
pub use peer::Peer;
pub use sets::Comparison;
pub(crate) use ties::Connected;

use core::fmt;

use ht_core::MAX_RANKS;
use ht_core::internal::{List, MAX_PEERS, NO_STORAGE, Shared, Store};

use crate::{Error, ErrorClass, Result};

/// An ordered set of ranks. Clones are cheap, and equal groups have the same members in
/// the same order.
///
/// ```
/// # ht_mpi::run_threads(4, |mpi| {
/// let world = mpi.world();
/// let odd = world.group().include([3, 1])?;
/// let even = world.group().difference(&odd)?;
/// assert!(odd.is_subset(world.group()) && odd.is_disjoint(&even));
/// assert_eq!(odd.translate(0, world.group())?, Some(3));
///
/// let comm = world.create(&odd)?;
/// assert_eq!(comm.map(|comm| comm.rank()), odd.rank_of(world.rank()));
/// # Ok(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Group {
    /// The lowest index of a member, in the table of peers.
    lowest: u16,
    len: u16,
    /// `None` if the members count up from `lowest`. Otherwise their indices, and then the
    /// inverse of that list, from `lowest` to the highest member.
    table: Option<Shared<List<u16>>>,
    /// Where groups made from this one go.
    store: Store,
    ties: ties::Ties,
}

const ABSENT: u16 = u16::MAX;

impl Group {
    /// The group with no members.
    pub const EMPTY: Self = Self::consecutive(NO_STORAGE, 0, 0);

    /// The `len` world ranks from `first` on.
    #[doc(hidden)]
    #[inline]
    pub const fn consecutive(store: Store, first: usize, len: usize) -> Self {
        Self {
            lowest: first as u16,
            len: len as u16,
            table: None,
            store,
            ties: ties::Ties::NONE,
        }
    }

    /// The group of these peers, which must differ.
    #[doc(hidden)]
    pub fn from_peers(store: Store, peers: impl IntoIterator<Item = Peer>) -> Result<Self> {
        let repeated = Error::new(ErrorClass::Rank, "a rank is listed twice");
        let mut table = List::new(store);
        for rank in peers.into_iter().map(Peer::index) {
            if rank >= MAX_PEERS {
                return Err(Error::argument(ErrorClass::Rank, "rank", rank));
            }
            if table.len() == MAX_RANKS {
                let cause = "a rank is listed twice, or the group has more than 4096";
                return Err(Error::new(ErrorClass::Rank, cause));
            }
            table.push(rank as u16)?;
        }
        let len = table.len();
        let (Some(&lowest), Some(&highest)) = (table.iter().min(), table.iter().max()) else {
            return Ok(Self::EMPTY);
        };
        if table.iter().copied().eq(lowest..=highest) {
            return Ok(Self::consecutive(store, lowest.into(), len));
        }
        table.extend((lowest..=highest).map(|_| ABSENT))?;
        let (members, inverse) = table.split_at_mut(len);
        for (rank, &member) in (0..).zip(&*members) {
            if core::mem::replace(&mut inverse[usize::from(member - lowest)], rank) != ABSENT {
                return Err(repeated);
            }
        }
        Ok(Self {
            lowest,
            len: len as u16,
            table: Some(Shared::new(store, table)?),
            store,
            ties: ties::Ties::NONE,
        })
    }

    pub(crate) fn store(&self) -> Store {
        self.store
    }

    /// The number of members.
    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    /// Whether there are no members.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The member `rank`, which the caller has checked to be below `len`.
    #[doc(hidden)]
    #[inline]
    pub fn peer(&self, rank: usize) -> Peer {
        debug_assert!(rank < self.len());
        Peer::at(match &self.table {
            None => usize::from(self.lowest) + rank,
            Some(table) => table.get(rank).map_or(usize::MAX, |&member| member.into()),
        })
    }

    /// The members, in order.
    #[doc(hidden)]
    pub fn peers(&self) -> impl ExactSizeIterator<Item = Peer> + Clone {
        (0..self.len()).map(|rank| self.peer(rank))
    }

    /// The members' ranks in the world communicator, in the group's order. Ranks of other jobs
    /// have numbers from the world's size up, which only this rank knows them by.
    pub fn world_ranks(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.peers().map(Peer::world_rank)
    }

    /// The place in this group of a rank of the world communicator, if it is a member.
    #[inline]
    pub fn rank_of(&self, world_rank: usize) -> Option<usize> {
        self.rank_of_peer(Peer::of_world_rank(world_rank))
    }

    /// The rank of `peer` in this group, if it is a member.
    #[doc(hidden)]
    #[inline]
    pub fn rank_of_peer(&self, peer: Peer) -> Option<usize> {
        let offset = peer.index().checked_sub(self.lowest.into())?;
        let rank = match &self.table {
            None => offset,
            Some(table) => (*table.get(self.len()..)?.get(offset)?).into(),
        };
        (rank < self.len()).then_some(rank)
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.peers().eq(other.peers())
    }
}

impl Eq for Group {}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.world_ranks()).finish()
    }
}
