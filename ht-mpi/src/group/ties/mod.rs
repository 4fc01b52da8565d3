//! What keeps a group's members from other jobs known and reachable. `absent.rs` is for boards.

use std::sync::Arc;
use std::vec::Vec;

use ht_host::internal::dynamic::Tie;

use super::{Group, Peer};

/// One tie for each other job in which a group has members.
#[derive(Clone)]
pub(super) struct Ties(Option<Arc<Vec<Arc<Tie>>>>);

impl Ties {
    pub const NONE: Self = Self(None);

    fn iter(&self) -> impl Iterator<Item = &Arc<Tie>> {
        self.0.iter().flat_map(|ties| ties.iter())
    }
}

impl Group {
    /// Ties a new group to those of `jobs` in which it has members.
    pub(crate) fn tied_to<'t>(mut self, jobs: impl IntoIterator<Item = &'t Arc<Tie>>) -> Self {
        let mut ties: Vec<Arc<Tie>> = Vec::new();
        for job in jobs {
            let has_members = job.places().any(|place| self.has(Peer::at(place)));
            if has_members && !ties.iter().any(|tie| Arc::ptr_eq(tie, job)) {
                ties.push(Arc::clone(job));
            }
        }
        self.ties = Ties((!ties.is_empty()).then(|| Arc::new(ties)));
        self
    }

    /// Ties a new group as the groups are tied that its members come from.
    #[inline]
    pub(super) fn tied_like(self, sources: [&Self; 2]) -> Self {
        self.tied_to(sources.into_iter().flat_map(|group| group.ties.iter()))
    }

    /// Whether it has members from other jobs.
    #[doc(hidden)]
    #[inline]
    pub fn has_guests(&self) -> bool {
        self.ties.0.is_some()
    }

    fn job_of(&self, rank: usize) -> Option<&Tie> {
        let place = self.peer(rank).index();
        (self.ties.iter().map(|tie| &**tie)).find(|tie| tie.places().contains(&place))
    }

    /// Whether its first member comes before that of `other`, in an order that all ranks share.
    pub(crate) fn precedes(&self, other: &Self) -> bool {
        let key = |group: &Self| (group.job_of(0).map_or(0, |job| job.order()), group.peer(0));
        key(self) < key(other)
    }

    /// Whether the member `rank` is of another job, which has ended.
    pub(crate) fn has_ended(&self, rank: usize) -> bool {
        self.job_of(rank).is_some_and(|job| job.has_ended())
    }
}

/// While it lasts, the failure of any other job that its groups have members in ends this rank.
pub(crate) struct Connected([Ties; 2]);

impl Connected {
    #[inline]
    pub fn new(groups: [&Group; 2]) -> Self {
        let ties = groups.map(|group| group.ties.clone());
        (ties.iter().flat_map(Ties::iter)).for_each(|job| job.add_communicator());
        Self(ties)
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        (self.0.iter().flat_map(Ties::iter)).for_each(|job| job.remove_communicator());
    }
}
