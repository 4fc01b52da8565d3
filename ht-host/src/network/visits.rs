//! Remote peers that are of other jobs.
//!
//! Two jobs that both have a network use it between all their ranks. A rank keeps the parts of such a
//! job that its links mirror in a region of its own, where it has the number after the job's last.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError};

use ht_core::internal::{Pair, Pairing, Seat};
use serde::{Deserialize, Serialize};

use super::Network;
use super::home::Visitors;
use crate::guests::{GuestJob, NetworkLink};

/// Where a rank is, and how to send to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub machine: u64,
    pub(super) host_name: String,
    pub(super) address: Vec<u8>,
    pub(super) key: u64,
    pub terms: String,
}

pub(super) struct Visitor {
    pub job: Arc<GuestJob>,
    pub rank: usize,
    pub reach: Reach,
}

impl Visitor {
    /// That of the rank that it visits.
    #[inline]
    pub fn seat(&self) -> Seat<'_> {
        let (region, layout) = (self.job.memory.region(), self.job.memory.layout());
        Seat {
            region,
            layout,
            rank: layout.ranks() - 1,
        }
    }
}

/// The network takes a visitor's packets for as long as this lasts.
pub(crate) struct Visit {
    network: Arc<Network>,
    visitor: Arc<Visitor>,
}

impl Network {
    pub(crate) fn own_reach(&self) -> Reach {
        let (directory, rank) = (&self.home.directory, self.home.rank);
        Reach {
            machine: directory.machine_name(rank),
            host_name: directory.host_names[directory.machine_of(rank)].clone(),
            address: directory.address_of(rank).into(),
            key: directory.key,
            terms: directory.terms.clone(),
        }
    }

    /// Expects the `rank` of a `job` that has its places.
    pub(crate) fn admit(self: &Arc<Self>, job: Arc<GuestJob>, rank: usize, reach: Reach) -> Visit {
        Pair::mark_remote(job.memory.region(), job.memory.layout(), rank);
        let visit = Visit {
            network: Arc::clone(self),
            visitor: Arc::new(Visitor { job, rank, reach }),
        };
        let _links = self.links();
        self.change_visitors(|all| {
            all.by_place
                .insert(visit.place(), Arc::clone(&visit.visitor));
            all.places.insert(visit.name(), visit.place());
        });
        visit
    }

    fn change_visitors(&self, change: impl FnOnce(&mut Visitors)) {
        change(&mut (self.home.visitors.write()).unwrap_or_else(PoisonError::into_inner));
    }
}

impl Visit {
    pub fn place(&self) -> usize {
        self.visitor.job.places().start + self.visitor.rank
    }

    fn name(&self) -> (u64, usize) {
        (self.visitor.job.card.id.unique, self.visitor.rank)
    }

    fn pair(&self) -> Pair<'_> {
        Pair {
            home: self.network.home.seat(),
            beside: self.visitor.seat(),
            peer: self.visitor.rank,
        }
    }

    /// Opens the link, so that each end hears when the other finalizes or fails.
    pub fn begin(&self) {
        self.network.change(|links, home| {
            links.open(home, self.place()).ping();
            links.flush(home, self.place());
        });
    }
}

impl NetworkLink for Visit {
    fn pairing(&self) -> Pairing<'_> {
        self.pair().pairing(self.visitor.job.order() > 0)
    }

    fn is_closed(&self) -> bool {
        let (pair, links) = (self.pair(), self.network.links());
        links.by_peer.get(&self.place()).is_some_and(|link| {
            let has_left = pair.has_peer_finalized() && !link.has_news(pair);
            (link.is_closed || has_left) && link.open_bulks == 0
        })
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let (network, place) = (&self.network, self.place());
        let mut links = network.links();
        let untaken = links
            .by_peer
            .remove(&place)
            .map_or(0, |it| it.ended_bulks.len());
        network.ended_bulks.fetch_sub(untaken as u32, SeqCst);
        links.parcels.retain(|(sender, _)| *sender != place);
        links.wire.forget(place);
        network.change_visitors(|all| {
            all.by_place.remove(&place);
            all.places.remove(&self.name());
        });
    }
}
