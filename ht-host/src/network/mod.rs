//! The way to ranks on other machines.
//!
//! A rank that waits polls its links itself. While it computes or sleeps, a thread does so for it, as
//! a network adapter would.

mod directory;
mod home;
#[allow(unsafe_code)]
mod libfabric;
mod link;
mod links;
mod opening;
#[allow(unsafe_code)]
mod stand_in;
mod supervision;
mod visits;
#[allow(unsafe_code)]
mod wire;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::Duration;

use ht_core::internal::{Bulk, Pair};

pub use directory::Directory;
pub(crate) use libfabric::Endpoint;
pub use link::{Arrival, Link};
pub(crate) use visits::{Reach, Visit};
pub use wire::{Event, Readiness, Wire};

use crate::diagnostics::roll::Roll;
use crate::error::{Context, Error, Result};
use crate::options::{LINK_TIMEOUT, Options};
use crate::os::{machine::own_name, random};
use crate::region::{ControlBlock, Memory, Stage};
use directory::Neighbours;
use home::Home;
use links::{INVALID, Links};
use stand_in::StandIn;

/// One rank's links.
pub struct Network {
    home: Home,
    links: Mutex<Links>,
    stand_in: StandIn,
    /// So that a look for either takes no lock.
    has_parcels: AtomicBool,
    ended_bulks: AtomicU32,
    neighbours: Neighbours,
    is_head: bool,
    /// How long a peer may be silent, if there is a limit.
    timeout: Option<Duration>,
    has_spread_failure: AtomicBool,
}

impl Network {
    /// Readies the new region of the machine of `rank`. `crowd` ranks share that machine's CPUs.
    pub fn prepare_region(memory: &Memory, directory: &Directory, rank: usize, crowd: usize) {
        let (layout, here) = (memory.layout(), directory.machine_of(rank));
        for peer in (0..layout.ranks()).filter(|&peer| directory.machine_of(peer) != here) {
            Pair::mark_remote(memory.region(), layout, peer);
            // No one on this machine is to watch it.
            ControlBlock::of(memory, peer).set_stage(Stage::Finalized);
        }
        (memory.idle_ranks()).store((layout.ranks() - crowd) as u32, SeqCst);
    }

    /// Starts one over `endpoint`, with the timeout of the `options`. The `roll` is that of a job on
    /// several machines.
    pub(crate) fn over(
        endpoint: Endpoint,
        (home, directory): ((&Arc<Memory>, usize), Directory),
        options: &Options,
        roll: Option<&'static Roll>,
    ) -> Result<Arc<Self>> {
        let timeout = Some(Duration::from_secs(options.get(&LINK_TIMEOUT)));
        let timeout = timeout.filter(|it| !it.is_zero());
        let network = Arc::new(Self::new(home, directory, Box::new(endpoint), timeout));
        network.start().context("start a thread")?;
        network.watch_exit(roll);
        Ok(network)
    }

    /// For a rank of a `job` on one machine, whose remote peers can only be of other jobs.
    pub(crate) fn for_visitors(
        home: (&Arc<Memory>, usize),
        job: u64,
        options: &Options,
    ) -> Result<Arc<Self>> {
        let (ranks, key) = (home.0.layout().ranks(), random().context("draw a key")?);
        let mut endpoint = Endpoint::open(ht_core::MAX_RANKS, key).map_err(Error::JobFailed)?;
        let directory = Directory {
            job,
            key,
            terms: endpoint.terms(),
            machine_of: vec![0; ranks],
            host_names: vec![own_name()],
            // Only the rank's own is ever read.
            addresses: endpoint.address().map_err(Error::JobFailed)?.repeat(ranks),
        };
        Self::over(endpoint, (home, directory), options, None)
    }

    /// It has no thread until it is [started](Self::start).
    pub fn new(
        (memory, rank): (&Arc<Memory>, usize),
        directory: Directory,
        wire: Box<dyn Wire>,
        timeout: Option<Duration>,
    ) -> Self {
        let machine = directory.machine_of(rank);
        Self {
            neighbours: Neighbours::of(&directory, machine),
            is_head: directory.head_of(machine) == Some(rank),
            home: Home {
                memory: Arc::clone(memory),
                rank,
                directory,
                visitors: RwLock::default(),
            },
            links: Mutex::new(Links::new(wire)),
            stand_in: StandIn::default(),
            has_parcels: false.into(),
            ended_bulks: 0.into(),
            timeout,
            has_spread_failure: false.into(),
        }
    }

    fn links(&self) -> MutexGuard<'_, Links> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the links for the rank, which may then leave them to the thread.
    fn change<T>(&self, change: impl FnOnce(&mut Links, &Home) -> T) -> T {
        let value = change(&mut self.links(), &self.home);
        self.stand_in.recall();
        value
    }

    #[inline(never)]
    pub(crate) fn is_remote(&self, peer: usize) -> bool {
        self.home.remote(peer).is_some()
    }

    /// Whether the rank's own job does.
    pub(crate) fn spans_machines(&self) -> bool {
        self.home.directory.spans_machines()
    }

    /// Sends what the rank has written for `peer`.
    #[inline(never)]
    pub(crate) fn flush(&self, peer: usize) {
        self.change(|links, home| links.flush(home, peer));
    }

    /// For a rank that waits. True if anything has come.
    #[inline(never)]
    pub(crate) fn poll_for_rank(&self) -> bool {
        self.stand_in.note_poll();
        (self.links.try_lock()).is_ok_and(|mut links| self.poll_links(&mut links, false))
    }

    /// Takes in what has come, and wakes the rank for it.
    fn poll_links(&self, links: &mut Links, thorough: bool) -> bool {
        let news = links.poll(&self.home, thorough);
        if news.any {
            self.ended_bulks.fetch_add(news.ended_bulks, SeqCst);
            self.has_parcels.store(!links.parcels.is_empty(), SeqCst);
            self.control().doorbell().ring();
        }
        news.any
    }

    fn control(&self) -> ControlBlock<'_> {
        ControlBlock::of(&self.home.memory, self.home.rank)
    }

    /// How many peers it has a link to.
    pub fn link_count(&self) -> usize {
        self.links().by_peer.len()
    }
}

// SAFETY: the wire makes the same promise, and each end is reported once.
#[allow(unsafe_code)]
unsafe impl ht_core::internal::Network for Network {
    fn machine_of(&self, peer: usize) -> u64 {
        self.home.machine_name(peer)
    }

    fn poll(&self) {
        self.poll_for_rank();
    }

    unsafe fn start_bulk(&self, bulk: Bulk) {
        self.change(|links, home| {
            links.open(home, bulk.peer).open_bulks += 1;
            // SAFETY: that is the caller's promise too.
            unsafe { links.wire.start_bulk(bulk) }
        });
    }

    fn take_ended_bulk(&self, peer: usize) -> Option<u32> {
        (self.ended_bulks.load(SeqCst) != 0).then_some(())?;
        let id = self
            .links()
            .by_peer
            .get_mut(&peer)?
            .ended_bulks
            .pop_front()?;
        self.ended_bulks.fetch_sub(1, Relaxed);
        Some(id)
    }

    fn send_cancel(&self, peer: usize, slot: u32, word: u32) {
        self.change(|links, home| {
            links.open(home, peer).cancel(slot, word);
            links.flush(home, peer);
        });
    }

    fn has_answered_cancels(&self, peer: usize) -> bool {
        (self.links().by_peer.get(&peer)).is_none_or(Link::has_answered_cancels)
    }

    fn refuse(&self, peer: usize) -> ! {
        self.home.remote(peer).map(|it| it.blame(INVALID));
        self.spread_failure();
        crate::os::process::exit_beside_other_threads(1)
    }

    fn send_parcel(&self, peer: usize, bytes: &[u8]) {
        self.change(|links, home| links.open(home, peer).queue_parcel(bytes));
    }

    fn take_parcels(&self, each: &mut dyn FnMut(usize, &[u8])) -> bool {
        if !self.has_parcels.load(SeqCst) {
            return false;
        }
        let parcels = {
            let mut links = self.links();
            self.has_parcels.store(false, SeqCst);
            std::mem::take(&mut links.parcels)
        };
        (parcels.iter()).for_each(|(peer, bytes)| each(*peer, bytes));
        !parcels.is_empty()
    }
}
