//! Takes in jobs and links to their ranks, and lets go of them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};

use ht_core::internal::{MAX_PEERS, Pairing};
use ht_core::{Layout, Region};

use super::watcher::Watcher;
use super::{Bridge, GuestJob, JobCard, Roster, Tie};
use crate::error::{Context, Error, Result};

/// The engine's ends of the links. Each method is one of `ht_core`'s `Messenger`.
pub trait Links {
    /// False if there is no memory for so many places.
    fn reserve_places(&self, places: usize) -> bool;
    /// # Safety
    /// All the memory stays mapped until the guest is removed or added again, or the engine has gone.
    unsafe fn add_guest(
        &self,
        place: usize,
        pairing: Pairing<'_>,
        home: (Region<'_>, &Layout, usize),
    );
    /// Whether the guest needs nothing more from this rank.
    fn is_done_with(&self, place: usize) -> bool;
    /// Ends all use of the guest's memory.
    fn remove_guest(&self, place: usize);
}

/// The mailboxes of this rank and one guest: in the bridge that this rank writes, and in the other.
pub(crate) struct Link {
    pub bridges: Arc<[Bridge; 2]>,
    pub pairs: [usize; 2],
}

impl Link {
    fn is_closed(&self) -> bool {
        self.bridges[1].is_closed(self.pairs[1])
    }
}

struct Entry {
    job: Arc<GuestJob>,
    tie: Weak<Tie>,
    /// By the guest's rank in its job.
    links: BTreeMap<usize, Link>,
}

#[derive(Default)]
pub(crate) struct Book {
    /// By the jobs' unique numbers.
    entries: BTreeMap<u64, Entry>,
    /// The places that a connection under way may give a link.
    pub linking: BTreeSet<usize>,
    watcher: Option<Watcher>,
}

impl Book {
    /// Takes in the job of `card`, unless this rank has it already.
    pub fn admit(
        &mut self,
        (roster, links): (&Arc<Roster>, &dyn Links),
        (card, files): (JobCard, Vec<OwnedFd>),
    ) -> Result<Arc<Tie>> {
        let unique = card.id.unique;
        if !self.entries.contains_key(&unique) {
            let job = GuestJob::open(&roster.own.card, card, files, roster.own.single_copy)?;
            let entry = Entry {
                job: self.place(roster, links, job)?,
                tie: Weak::new(),
                links: BTreeMap::new(),
            };
            self.entries.insert(unique, entry);
        }
        let entry = self.entries.get_mut(&unique).expect("it has been added");
        let tie = (entry.tie.upgrade()).unwrap_or_else(|| Arc::new(Tie(Arc::clone(&entry.job))));
        entry.tie = Arc::downgrade(&tie);
        Ok(tie)
    }

    /// Gives the job the first run of places that is free, and has its end watched.
    fn place(
        &mut self,
        roster: &Arc<Roster>,
        links: &dyn Links,
        mut job: GuestJob,
    ) -> Result<Arc<GuestJob>> {
        let (jobs, mut index) = (roster.jobs(), 0);
        job.first = roster.memory.layout().ranks();
        while let Some(next) = jobs.get(index).filter(|it| it.first < job.places().end) {
            (job.first, index) = (next.places().end, index + 1);
        }
        if job.places().end > MAX_PEERS || !links.reserve_places(job.places().end) {
            return Err(Error::Connect(format!(
                "a rank has room for {MAX_PEERS} ranks, of its own job and of those that it is \
                 connected to; disconnect and free what is no longer used"
            )));
        }
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            none => none.insert(Watcher::start(roster).context("start a thread")?),
        };
        let job = Arc::new(job);
        roster.change(|jobs| jobs.insert(index, Arc::clone(&job)));
        let unlist = |_: &_| roster.change(|jobs| _ = jobs.remove(index));
        (watcher.watch(&job).inspect_err(unlist)).context("watch another job")?;
        Ok(job)
    }

    /// Whether this rank and the `rank` of `job` have a link that neither has closed.
    pub fn has_link(&self, job: &GuestJob, rank: usize) -> bool {
        let entry = self.entries.get(&job.card.id.unique);
        entry.is_some_and(|entry| entry.links.get(&rank).is_some_and(|it| !it.is_closed()))
    }

    /// Links this rank to the `rank` of a job that it is tied to.
    pub fn link(&mut self, links: &dyn Links, (job, rank): (&Tie, usize), link: Link) {
        let [written, read] = &*link.bridges;
        let [to, from] = link.pairs;
        let pairing = Pairing {
            mailboxes: [written.mailbox(to), read.mailbox(from)],
            announcements: [written.word(to), read.word(from)].map(|it| (it, Bridge::ANNOUNCED)),
            ring_slots: written.ring_slots(),
            is_lower: job.order() > 0,
        };
        let home = (job.memory.region(), job.memory.layout(), rank);
        let entry = (self.entries.get_mut(&job.card.id.unique)).expect("a tie keeps its entry");
        // SAFETY: the entry keeps the job and the link until `sweep` has removed the guest, or another
        // link has taken this one's place. The engine keeps the book.
        unsafe { links.add_guest(job.first + rank, pairing, home) };
        entry.links.insert(rank, link);
    }

    pub(super) fn sweep(&mut self, roster: &Roster, links: &dyn Links) {
        self.entries.retain(|_, entry| {
            let job = &entry.job;
            let is_idle = |(rank, link): (&usize, &Link)| {
                job.has_ended() || link.is_closed() || links.is_done_with(job.first + rank)
            };
            if entry.tie.strong_count() != 0 || !entry.links.iter().all(is_idle) {
                return true;
            }
            for (rank, link) in &entry.links {
                links.remove_guest(job.first + rank);
                link.bridges[0].close(link.pairs[0]);
            }
            self.watcher.iter().for_each(|watcher| watcher.forget(job));
            roster.change(|jobs| jobs.retain(|other| !Arc::ptr_eq(other, job)));
            false
        });
    }
}
