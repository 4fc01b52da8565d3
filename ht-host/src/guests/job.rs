//! A job, as the ranks of other jobs know it.

use std::fmt;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use ht_core::Settings;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::options::{CHECK, Options, SINGLE_COPY};
use crate::os::server::Parcel;
use crate::os::socket;
use crate::region::{ControlBlock, Memory, Stage};
use crate::single_copy::Copier;

/// Tells a job from all others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobId {
    /// A random number.
    pub unique: u64,
    /// That number of the first job of its launcher.
    pub launcher: u64,
    /// How many jobs the launcher has had before it.
    pub number: u32,
}

/// What to call a job in a message.
#[derive(Clone, Copy, Debug)]
pub struct JobName(Option<u32>);

impl JobId {
    pub(crate) fn first() -> io::Result<Self> {
        let unique = crate::os::random()?;
        Ok(Self {
            unique,
            launcher: unique,
            number: 0,
        })
    }

    /// Numbers mean something only among the jobs of one launcher.
    pub(super) fn name_for(self, reader: Self) -> JobName {
        JobName((self.launcher == reader.launcher).then_some(self.number))
    }
}

impl fmt::Display for JobName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(number) => write!(f, "job {number}"),
            None => f.write_str("another job"),
        }
    }
}

/// What a job tells those that connect to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobCard {
    pub id: JobId,
    /// The values of [`TERMS`].
    terms: [u64; TERMS.len()],
}

/// The settings that connected jobs must share.
const TERMS: [&str; 6] = [
    "max_send_size",
    "free_list_max",
    "cancel_slots",
    "eager_budget",
    "window_size",
    "check",
];
/// Above this, a rank's window memory decides nothing that its peers must know.
const AMPLE_WINDOW: u64 = 1 << 20;

impl JobCard {
    fn new(id: JobId, settings: &Settings, checks: bool) -> Self {
        let terms = [
            settings.max_send_size.into(),
            settings.free_list_max.into(),
            settings.cancel_slots.into(),
            settings.eager_budget.into(),
            settings.window_size.min(AMPLE_WINDOW),
            checks.into(),
        ];
        Self { id, terms }
    }

    fn check_against(&self, other: &Self) -> Result<()> {
        let mut terms = TERMS.iter().zip(self.terms).zip(other.terms);
        match terms.find(|((_, here), there)| here != there) {
            Some(((&"window_size", _), _)) => Err(Error::Connect(
                "window_size differs between the jobs, and is below 1 MiB in one".into(),
            )),
            Some(((name, here), there)) => Err(Error::Connect(format!(
                "{name} is {here} in this job but {there} in the other; give both one value"
            ))),
            None => Ok(()),
        }
    }

    /// What another process needs to make a [`GuestJob`].
    pub fn parcel(&self, memory: &Memory, end: BorrowedFd<'_>) -> io::Result<Parcel> {
        let packet = postcard::to_extend(self, Vec::new()).map_err(io::Error::other)?;
        let files = [memory.as_fd(), end].map(|file| file.try_clone_to_owned());
        Ok((packet, files.into_iter().collect::<io::Result<_>>()?))
    }
}

/// Tells all who have its other socket when it is dropped, or its process has ended.
#[derive(Debug)]
pub(crate) struct JobEnd(OwnedFd);

impl JobEnd {
    /// With the socket that becomes readable then.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        socket::pair().map(|[own, watched]| (Self(own), watched))
    }
}

impl Drop for JobEnd {
    fn drop(&mut self) {
        socket::shut_down_if_own(&self.0);
    }
}

/// A rank's own job. Ranks that are threads share it.
#[derive(Debug)]
pub(crate) struct Membership {
    pub card: JobCard,
    pub is_supervised: bool,
    /// Its ranks are processes that supervise each other.
    pub is_among_peers: bool,
    pub single_copy: bool,
    /// A job with no launcher makes its own, when it is first asked.
    end: Mutex<Option<(Option<JobEnd>, OwnedFd)>>,
}

impl Membership {
    /// `end` comes from the launcher, if there is one.
    pub fn new(id: JobId, options: &Options, settings: &Settings, end: Option<OwnedFd>) -> Self {
        Self {
            card: JobCard::new(id, settings, options.get(&CHECK) != 0),
            single_copy: options.get(&SINGLE_COPY) != 0,
            is_supervised: end.is_some(),
            is_among_peers: false,
            end: Mutex::new(end.map(|watched| (None, watched))),
        }
    }

    /// For a job that has ended when every rank has closed the end of a pipe that it has `kept`.
    pub fn among_peers(
        id: JobId,
        options: &Options,
        settings: &Settings,
        [kept, watched]: [OwnedFd; 2],
    ) -> Arc<Self> {
        Arc::new(Self {
            is_among_peers: true,
            end: Mutex::new(Some((Some(JobEnd(kept)), watched))),
            ..Self::new(id, options, settings, None)
        })
    }

    /// For a job that has no supervision.
    pub fn unsupervised(options: &Options, settings: &Settings) -> Result<Arc<Self>> {
        let id = JobId::first().context("draw a name for the job")?;
        Ok(Arc::new(Self::new(id, options, settings, None)))
    }

    /// A socket that is readable once the job has ended.
    pub fn watched_end(&self) -> io::Result<OwnedFd> {
        match &mut *self.end.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((_, watched)) => watched.try_clone(),
            unmade => {
                let (end, watched) = JobEnd::new()?;
                unmade.insert((Some(end), watched)).1.try_clone()
            }
        }
    }

    /// Ends a job that has no launcher, ahead of its process.
    pub fn end(&self) {
        let mut end = self.end.lock().unwrap_or_else(PoisonError::into_inner);
        end.iter_mut().for_each(|(end, _)| *end = None);
    }
}

/// Another job, with its region mapped. If it is reached through the network, the region is this
/// rank's own mirror.
pub struct GuestJob {
    pub(crate) card: JobCard,
    pub(crate) memory: Memory,
    pub(crate) copier: Copier,
    /// The place of its rank 0.
    pub(super) first: usize,
    /// The difference of the two jobs' numbers, by which all ranks put them in one order.
    order: i128,
    /// `None` if it is reached through the network.
    pub(crate) end: Option<OwnedFd>,
    pub(super) has_ended: AtomicBool,
    /// How many of this rank's communicators have members in it.
    communicators: AtomicUsize,
}

impl GuestJob {
    /// Opens what [`JobCard::parcel`] gave. It has no places yet.
    pub(crate) fn open(
        own: &JobCard,
        card: JobCard,
        files: Vec<OwnedFd>,
        single_copy: bool,
    ) -> Result<Self> {
        let missing = "a region did not arrive; is this process out of file descriptors?";
        let [region, end] = files.try_into().or(Err(Error::Connect(missing.into())))?;
        Self::new(own, card, (Memory::open(region)?, Some(end)), single_copy)
    }

    /// A job of so many `ranks` that is reached through the network. It has no places yet.
    pub(crate) fn remote(
        own: &JobCard,
        card: JobCard,
        ranks: usize,
        settings: &Settings,
    ) -> Result<Self> {
        Self::new(
            own,
            card,
            (Memory::create(ranks + 1, settings)?, None),
            false,
        )
    }

    fn new(
        own: &JobCard,
        card: JobCard,
        (memory, end): (Memory, Option<OwnedFd>),
        single_copy: bool,
    ) -> Result<Self> {
        own.check_against(&card)?;
        Ok(Self {
            order: i128::from(card.id.unique) - i128::from(own.id.unique),
            card,
            copier: Copier::new(None, memory.layout().ranks(), single_copy, false),
            memory,
            first: 0,
            end,
            has_ended: false.into(),
            communicators: 0.into(),
        })
    }

    /// The places of its ranks.
    #[inline]
    pub fn places(&self) -> Range<usize> {
        self.first..self.first + self.memory.layout().ranks()
    }

    /// Below 0 if it comes before the rank's own job, in an order that all ranks share.
    pub fn order(&self) -> i128 {
        self.order
    }

    /// Whether none of its ranks runs any more.
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(SeqCst)
    }

    /// For a job that has ended: whether a rank did not finalize.
    pub(super) fn has_failed(&self) -> bool {
        let stage = |rank| ControlBlock::of(&self.memory, rank).stage();
        (0..self.memory.layout().ranks()).any(|rank| stage(rank) != Stage::Finalized)
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.communicators.load(SeqCst) != 0
    }

    /// Counts a communicator that is made with some of its ranks. While there is one, the job's
    /// failure ends this rank too.
    pub fn add_communicator(&self) {
        self.communicators.fetch_add(1, SeqCst);
    }

    /// Counts the end of such a communicator.
    pub fn remove_communicator(&self) {
        self.communicators.fetch_sub(1, SeqCst);
    }
}

/// Keeps a job's places, and the links to its ranks.
pub struct Tie(pub(crate) Arc<GuestJob>);

impl std::ops::Deref for Tie {
    type Target = GuestJob;

    fn deref(&self) -> &GuestJob {
        &self.0
    }
}
