//! A rank's place in its job, and who its remote peers are.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use ht_core::internal::{Header, Pair, Seat};

use super::visits::Visitor;
use super::{Directory, Wire};
use crate::diagnostics::declare_failure;
use crate::os::process::exit_beside_other_threads;
use crate::region::{ControlBlock, Memory, Stage};

pub(super) struct Home {
    pub memory: Arc<Memory>,
    pub rank: usize,
    pub directory: Directory,
    /// It changes only under the lock of the links.
    pub visitors: RwLock<Visitors>,
}

/// The remote peers that are of other jobs.
#[derive(Default)]
pub(super) struct Visitors {
    pub by_place: BTreeMap<usize, Arc<Visitor>>,
    /// By their jobs' numbers and their ranks there.
    pub places: BTreeMap<(u64, usize), usize>,
}

/// A peer that is reached through the network.
pub(super) struct Remote<'h> {
    home: &'h Home,
    pub place: usize,
    /// `None` for a rank of the own job.
    pub visitor: Option<Arc<Visitor>>,
}

impl Home {
    #[inline]
    pub fn seat(&self) -> Seat<'_> {
        Seat {
            region: self.memory.region(),
            layout: self.memory.layout(),
            rank: self.rank,
        }
    }

    fn visitors(&self) -> RwLockReadGuard<'_, Visitors> {
        self.visitors.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The peer at `place`, if it is remote.
    #[inline]
    pub fn remote(&self, place: usize) -> Option<Remote<'_>> {
        let machine_of = &self.directory.machine_of;
        let visitor = match machine_of.get(place) {
            Some(machine) if *machine == machine_of[self.rank] => return None,
            Some(_) => None,
            None => Some(Arc::clone(self.visitors().by_place.get(&place)?)),
        };
        Some(Remote {
            home: self,
            place,
            visitor,
        })
    }

    /// `None` for a stranger's packet.
    #[inline]
    pub fn sender(&self, header: &Header) -> Option<Remote<'_>> {
        let source = header.source as usize;
        if header.key == self.directory.key {
            return self.remote(source).filter(|it| it.visitor.is_none());
        }
        let place = *self.visitors().places.get(&(header.key, source))?;
        self.remote(place)
    }

    pub fn machine_name(&self, place: usize) -> u64 {
        match self.remote(place) {
            Some(Remote {
                visitor: Some(visitor),
                ..
            }) => visitor.reach.machine,
            Some(_) => self.directory.machine_name(place),
            None => self.directory.machine_name(self.rank),
        }
    }
}

impl Remote<'_> {
    #[inline]
    pub fn pair(&self) -> Pair<'_> {
        let home = self.home.seat();
        let own = || (home, self.place);
        let (beside, peer) = (self.visitor.as_ref()).map_or_else(own, |it| (it.seat(), it.rank));
        Pair { home, beside, peer }
    }

    /// What this rank's packets to it show.
    #[inline]
    pub fn key(&self) -> u64 {
        let directory = &self.home.directory;
        self.visitor
            .as_ref()
            .map_or(directory.key, |_| directory.job)
    }

    pub fn connect(&self, wire: &mut dyn Wire) {
        let directory = &self.home.directory;
        match &self.visitor {
            Some(visitor) => wire.connect(self.place, &visitor.reach.address, visitor.reach.key),
            None => wire.connect(self.place, directory.address_of(self.place), directory.key),
        }
    }

    /// Ends the job, because of what the peer has done. False if it has failed already.
    pub fn blame(&self, what: &str) -> bool {
        let Home {
            memory,
            rank,
            directory,
            ..
        } = self.home;
        let peer = match &self.visitor {
            Some(it) => format!(
                "rank {} of another job (on {})",
                it.rank, it.reach.host_name
            ),
            None => directory.describe(self.place),
        };
        let report = format!("{} has lost {peer}: {what}", directory.describe(*rank));
        let is_first = declare_failure(memory, 1, &report);
        if !directory.spans_machines() {
            // Such a job's supervisor looks for ranks that have ended, and not for the status.
            ControlBlock::of(memory, *rank).set_stage(Stage::CutOff(1));
            exit_beside_other_threads(1);
        }
        is_first
    }
}
