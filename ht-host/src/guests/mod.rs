//! The ranks of other jobs that a rank is connected to.
//!
//! A rank maps the region of each such job, and gives the job's ranks a run of places after those of
//! its own. So a guest's fragments, doorbell and window memory are where its own job has them. Only
//! the mailboxes of a pair are elsewhere, in a [bridge](Bridge).

#[allow(unsafe_code)]
mod book;
mod bridge;
mod job;
mod watcher;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use book::Book;
pub use book::Links;
pub(crate) use book::{Link, NetworkLink};
pub(crate) use bridge::{Bridge, Member};
pub use job::{GuestJob, JobId, JobName, Tie};
pub(crate) use job::{JobCard, JobEnd, Membership};

use crate::region::{ControlBlock, Memory};

/// One rank's guests.
pub struct Guests {
    pub(crate) roster: Arc<Roster>,
    /// It is taken before the engine's entry lock.
    book: Mutex<Book>,
}

/// Who is where. Its lock is taken last, so any thread may look at any time.
pub(crate) struct Roster {
    pub memory: Arc<Memory>,
    pub rank: usize,
    pub own: Arc<Membership>,
    /// In the order of their places.
    jobs: RwLock<Vec<Arc<GuestJob>>>,
}

impl Roster {
    /// The job of the guest at `place`, and the guest's rank there.
    #[inline]
    pub fn with_guest<T>(
        &self,
        place: usize,
        action: impl FnOnce(&GuestJob, usize) -> T,
    ) -> Option<T> {
        let jobs = self.jobs.read().unwrap_or_else(PoisonError::into_inner);
        let job = jobs[..jobs.partition_point(|job| job.first <= place)].last()?;
        (job.places().contains(&place)).then(|| action(job, place - job.first))
    }

    /// Whether `place` is not of this rank's own job.
    #[inline(always)]
    pub fn is_guest(&self, place: usize) -> bool {
        place >= self.memory.layout().ranks()
    }

    fn jobs(&self) -> Vec<Arc<GuestJob>> {
        let jobs = self.jobs.read().unwrap_or_else(PoisonError::into_inner);
        jobs.clone()
    }

    /// Changes the list, and tells the launcher whether a job that it cannot see may wake this rank.
    fn change(&self, change: impl FnOnce(&mut Vec<Arc<GuestJob>>)) {
        let jobs = &mut *self.jobs.write().unwrap_or_else(PoisonError::into_inner);
        change(jobs);
        let launcher = self.own.card.id.launcher;
        let is_unseen = |job: &Arc<GuestJob>| {
            (job.card.id.launcher != launcher || job.end.is_none()) && !job.has_ended()
        };
        let word = ControlBlock::of(&self.memory, self.rank).has_outside_guests();
        word.store(jobs.iter().any(is_unseen).into(), SeqCst);
    }
}

impl Guests {
    pub(crate) fn new(memory: &Arc<Memory>, rank: usize, own: Arc<Membership>) -> Self {
        let roster = Roster {
            memory: Arc::clone(memory),
            rank,
            own,
            jobs: RwLock::default(),
        };
        Self {
            roster: Arc::new(roster),
            book: Mutex::default(),
        }
    }

    /// A number that no other job has.
    pub fn job_id(&self) -> u64 {
        self.roster.own.card.id.unique
    }

    /// The rank in its own job of the process at `place`, and what to call that job, unless it is
    /// the first and this rank's own.
    pub fn name_of(&self, place: usize) -> (usize, Option<JobName>) {
        let own = self.roster.own.card.id;
        let guest = |job: &GuestJob, rank| (rank, Some(job.card.id.name_for(own)));
        let mine = (place, (own.number != 0).then(|| own.name_for(own)));
        self.roster.with_guest(place, guest).unwrap_or(mine)
    }

    pub(crate) fn book(&self) -> std::sync::MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets go of each job that no group refers to, once it needs nothing more from this rank.
    pub fn sweep(&self, links: &dyn Links) {
        self.book().sweep(&self.roster, links);
    }
}
