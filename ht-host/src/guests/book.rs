//! Takes in jobs and links to their ranks, and lets go of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use ht_core::internal::{MAX_PEERS, Pairing};
use ht_core::{Layout, Region};

use super::watcher::Watcher;
use super::{Bridge, GuestJob, Roster, Tie};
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

/// The network's end of the link to a guest. Dropping it ends the link.
pub(crate) trait NetworkLink: Send {
    fn pairing(&self) -> Pairing<'_>;
    /// Whether the guest has finalized or is lost, and nothing is under way.
    fn is_closed(&self) -> bool;
}

/// What joins this rank and one guest.
pub(crate) enum Link {
    /// Their mailboxes: in the bridge that this rank writes, and in the other.
    Bridged {
        bridges: Arc<[Bridge; 2]>,
        pairs: [usize; 2],
    },
    Network(Box<dyn NetworkLink>),
}

impl Link {
    fn is_closed(&self) -> bool {
        match self {
            Self::Bridged { bridges, pairs } => bridges[1].is_closed(pairs[1]),
            Self::Network(link) => link.is_closed(),
        }
    }

    fn pairing(&self, job: &GuestJob) -> Pairing<'_> {
        match self {
            Self::Bridged { bridges, pairs } => {
                let ([written, read], [to, from]) = (&**bridges, *pairs);
                let words = [written.word(to), read.word(from)];
                Pairing {
                    mailboxes: [written.mailbox(to), read.mailbox(from)],
                    announcements: words.map(|it| (it, Bridge::ANNOUNCED)),
                    ring_slots: written.ring_slots(),
                    is_lower: job.order() > 0,
                    is_remote: false,
                }
            }
            Self::Network(link) => link.pairing(),
        }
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
    /// Takes in the job with that `unique` number, unless this rank has it already.
    pub fn admit(
        &mut self,
        (roster, links): (&Arc<Roster>, &dyn Links),
        (unique, is_remote): (u64, bool),
        open: impl FnOnce() -> Result<GuestJob>,
    ) -> Result<Arc<Tie>> {
        if !self.entries.contains_key(&unique) {
            let entry = Entry {
                job: self.place(roster, links, open()?)?,
                tie: Weak::new(),
                links: BTreeMap::new(),
            };
            self.entries.insert(unique, entry);
        }
        let entry = self.entries.get_mut(&unique).expect("it has been added");
        if entry.job.end.is_none() != is_remote {
            let reason = "use_network differs between the ranks of the other job";
            return Err(Error::Connect(reason.into()));
        }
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

    /// Whether they have had one, whose mailboxes are still there.
    pub fn has_closed_link(&self, job: &GuestJob, rank: usize) -> bool {
        let entry = self.entries.get(&job.card.id.unique);
        entry.is_some_and(|entry| entry.links.get(&rank).is_some_and(Link::is_closed))
    }

    /// Links this rank to the `rank` of a job that it is tied to.
    pub fn link(&mut self, links: &dyn Links, (job, rank): (&Tie, usize), link: Link) {
        let home = (job.memory.region(), job.memory.layout(), rank);
        let entry = (self.entries.get_mut(&job.card.id.unique)).expect("a tie keeps its entry");
        // SAFETY: the entry keeps the job and the link until `sweep` has removed the guest, or another
        // link has taken this one's place. The engine keeps the book.
        unsafe { links.add_guest(job.first + rank, link.pairing(job), home) };
        entry.links.insert(rank, link);
    }

    pub(super) fn sweep(&mut self, roster: &Roster, links: &dyn Links) {
        self.entries.retain(|_, entry| {
            let job = &entry.job;
            let is_idle = |(rank, link): (&usize, &Link)| {
                // Both ends of a link in the network keep it, or they could not agree that it is there.
                let may_close = matches!(link, Link::Bridged { .. });
                job.has_ended()
                    || link.is_closed()
                    || may_close && links.is_done_with(job.first + rank)
            };
            if entry.tie.strong_count() != 0 || !entry.links.iter().all(is_idle) {
                return true;
            }
            for (rank, link) in &entry.links {
                links.remove_guest(job.first + rank);
                if let Link::Bridged { bridges, pairs } = link {
                    bridges[0].close(pairs[0]);
                }
            }
            self.watcher.iter().for_each(|watcher| watcher.forget(job));
            roster.change(|jobs| jobs.retain(|other| !Arc::ptr_eq(other, job)));
            false
        });
    }
}
