//! The [`Platform`] of a Linux rank.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::Waker;
use std::time::Duration;

use ht_core::internal::Pager;
use ht_core::{CopyError, Features, Layout, Pause, Platform, Reach, Region, Settings};
use rustix::process::{PTracer, Pid};
use rustix::thread::{MembarrierCommand, membarrier};

use super::oversubscription::CpuLoad;
use super::service::ServiceThread;
use super::sleep::{POLL_INTERVAL, Sleeper};
use super::wait_policy::WaitPolicy;
use super::wakers::Wakers;
use crate::diagnostics::checking::{Checking, ONLY_PROCESSES};
use crate::diagnostics::{declare_failure, monitor::Monitor};
use crate::diagnostics::{journal::Writer, peer_watch::PeerWatch, status::StatusLine};
use crate::error::{Error, Result};
use crate::guests::{GuestJob, Guests, Membership};
use crate::named::{Assignment, Named};
use crate::network::Network;
use crate::options::{CHECK, DETECT_DEADLOCK, Options, SINGLE_COPY, USE_NETWORK};
use crate::os::{cpus::usable_cpus, now};
use crate::region::{ControlBlock, Memory, Stage};
use crate::single_copy::{Copier, Direction, STRING_COPY_IS_SLOW};
use crate::windows::Windows;

/// A wait looks at the network only after so many polls, by when a local peer has mostly answered.
const LOCAL_POLLS: u32 = 8;

/// One rank of a job on Linux.
pub struct Host {
    service: Mutex<Option<ServiceThread>>,
    sleeper: Sleeper,
    settings: Settings,
    program: usize,
    features: Features,
    wait_policy: WaitPolicy,
    /// If ranks outnumber CPUs: their count, and the policy for when those that are awake do not.
    load: Option<(CpuLoad, WaitPolicy)>,
    copier: Copier,
    windows: Windows,
    wakers: OnceLock<Wakers>,
    checking: Option<Checking>,
    pub(crate) journal: Option<Writer>,
    /// The mutex keeps a `Host` safe to unwind over.
    pub(crate) peer_watch: Option<Mutex<PeerWatch>>,
    pub(crate) guests: Arc<Guests>,
    pub(crate) options: Options,
    /// The name of the launcher's socket, and how many CPUs it may use.
    pub(crate) launcher: Option<String>,
    pub(crate) cpus: Option<usize>,
    pub(crate) parent_port: Option<String>,
}

/// What all the ranks of a job have been told about each other.
#[derive(Clone, Copy, Default)]
pub(crate) struct JobInfo {
    /// They are threads of one process.
    pub threads: bool,
    /// They outnumber the CPUs.
    pub oversubscribed: bool,
    /// Senders do not fence; sleepers do it for them, with `membarrier`.
    pub sleepers_fence: bool,
    /// Which of the job's programs this rank runs.
    pub program: usize,
    /// The process from which they all descend.
    pub launcher: Option<Pid>,
}

impl Host {
    /// The ranks of a new job, each for a thread of this process. The environment is not read.
    #[doc(hidden)]
    pub fn threads(ranks: usize, options: &Options) -> Result<Vec<Self>> {
        let settings = options.settings(ranks)?;
        let memory = Arc::new(Memory::create(ranks, &settings)?);
        let shared = (memory, Membership::unsupervised(options, &settings)?);
        let job = JobInfo {
            threads: true,
            oversubscribed: ranks > 1 && ranks > usable_cpus(),
            ..JobInfo::default()
        };
        let host = |rank| Self::new(shared.clone(), rank, options, job);
        (0..ranks).map(host).collect()
    }

    /// One rank of a job whose region was passed around by other means than `htrun`'s.
    /// The environment is not read.
    ///
    /// `oversubscribed` says that the ranks outnumber the CPUs. The process `launcher` and its
    /// descendants are allowed to copy from this one, where Yama would deny it.
    #[doc(hidden)]
    pub fn attach(
        memory: impl Into<Arc<Memory>>,
        rank: usize,
        options: &Options,
        oversubscribed: bool,
        launcher: Option<u32>,
    ) -> Result<Self> {
        let job = JobInfo {
            oversubscribed,
            launcher: launcher.and_then(|pid| Pid::from_raw(pid.try_into().ok()?)),
            ..JobInfo::default()
        };
        let memory = memory.into();
        let settings = options.settings(memory.layout().ranks())?;
        let membership = Membership::unsupervised(options, &settings)?;
        Self::new((memory, membership), rank, options, job)
    }

    /// One rank of a job over a named region.
    pub(crate) fn assigned(assignment: &Assignment, options: &Options) -> Result<Self> {
        if options.get(&CHECK) != 0 {
            return Err(Error::JobFailed(ONLY_PROCESSES.into()));
        }
        let control = Arc::new(Memory::create(1, &Settings::SMALL)?);
        let job = JobInfo {
            oversubscribed: assignment.ranks > usable_cpus(),
            ..JobInfo::default()
        };
        let membership = Membership::unsupervised(options, &Settings::SMALL)?;
        let mut host = Self::new((Arc::clone(&control), membership), 0, options, job)?;
        let wake = move || _ = ControlBlock::of(&control, 0).doorbell().ring();
        let named = Named::open(assignment, options, wake)?;
        host.settings = named.settings;
        host.features = named.features;
        host.load = None;
        host.sleeper.named = Some(Arc::new(named));
        Ok(host)
    }

    pub(crate) fn new(
        (memory, membership): (Arc<Memory>, Arc<Membership>),
        rank: usize,
        options: &Options,
        job: JobInfo,
    ) -> Result<Self> {
        let ranks = memory.layout().ranks();
        if rank >= ranks {
            return Err(ht_core::Error::NoSuchPeer { peer: rank }.into());
        }
        let settings = options.settings(ranks)?;
        let single_copy = options.get(&SINGLE_COPY) != 0;
        if let Some(launcher) = job.launcher.filter(|_| single_copy) {
            // It fails where there is no Yama, and is not needed there.
            rustix::process::set_ptracer(PTracer::ProcessID(launcher)).ok();
        }
        let fences =
            job.sleepers_fence && membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok();
        let copier = Copier::new(Some(rank), ranks, single_copy, job.threads);
        if !ControlBlock::of(&memory, rank).occupy(copier.identity(&memory)?) {
            let reason = format!("rank {rank} of this region is taken");
            return Err(Error::JobFailed(reason));
        }
        let streams = *STRING_COPY_IS_SLOW && !job.oversubscribed && !job.threads;
        let feature_if = |present, feature| if present { feature } else { Features::BASE };
        let guests = Arc::new(Guests::new(&memory, rank, membership));
        Ok(Self {
            checking: Checking::agree(&memory, rank, options)?,
            journal: None,
            peer_watch: None,
            windows: Windows::new(&guests.roster),
            guests,
            options: options.clone(),
            launcher: None,
            cpus: None,
            parent_port: None,
            service: Mutex::default(),
            sleeper: Sleeper {
                memory,
                rank,
                may_miss_rings: job.sleepers_fence && !fences,
                watched: options.get(&DETECT_DEADLOCK) != 0,
                named: None,
                network: None,
            },
            settings,
            program: job.program,
            features: Features::SHARED_ATOMICS
                .with(feature_if(fences, Features::SLEEPER_FENCES))
                .with(feature_if(*STRING_COPY_IS_SLOW, Features::VECTOR_COPIES))
                .with(feature_if(job.threads, Features::ONE_PROCESS))
                .with(feature_if(streams, Features::STREAMS)),
            load: job.oversubscribed.then(|| {
                let cpus = usable_cpus();
                (CpuLoad { cpus }, WaitPolicy::new(options, false))
            }),
            wait_policy: WaitPolicy::new(options, job.oversubscribed),
            copier,
            wakers: OnceLock::new(),
        })
    }

    /// Gives a rank that has not started its links to other machines.
    #[doc(hidden)]
    #[must_use]
    pub fn with_network(mut self, network: Arc<Network>) -> Self {
        self.features = self.features.with(Features::NETWORK);
        self.sleeper.network = Some(network);
        self
    }

    /// Gives a rank of a job on one machine a network, if its settings ask for one.
    pub(crate) fn with_network_if_asked(self) -> Result<Self> {
        if self.own_network().is_some() || self.options.get(&USE_NETWORK) == 0 {
            return Ok(self);
        }
        if self.checking.is_some() {
            let reason = "the settings check and use_network exclude each other";
            return Err(Error::JobFailed(reason.into()));
        }
        let home = (self.memory(), self.rank());
        let network = Network::for_visitors(home, self.guests.job_id(), &self.options)?;
        Ok(self.with_network(network))
    }

    pub(crate) fn own_network(&self) -> Option<&Arc<Network>> {
        self.sleeper.network.as_ref()
    }

    /// Records a failure. No peer on another machine could see that, so it tells them.
    fn fail(&self, stage: Stage) {
        self.sleeper.control().set_stage(stage);
        if let Some(network) = self.own_network().filter(|it| it.spans_machines()) {
            if let Some((status, report)) = Monitor::of(self.memory()).failure(self.rank(), true) {
                declare_failure(self.memory(), status, &report);
            }
            network.spread_failure();
        }
    }

    /// The settings that the job runs with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Which of the job's programs this rank runs, counted from 0 (`MPI_APPNUM`).
    pub fn program(&self) -> usize {
        self.program
    }

    /// Where this rank tells its launcher what it is doing.
    #[doc(hidden)]
    pub fn status_line(&self) -> StatusLine {
        let is_read = self.guests.roster.own.is_supervised;
        StatusLine::new(self.memory(), self.sleeper.rank, is_read)
    }

    /// Its part in the checks, if the job is checked.
    #[doc(hidden)]
    pub fn checking(&self) -> Option<Checking> {
        self.checking.clone()
    }

    /// Its writer for the launcher's journal, if there is one.
    #[doc(hidden)]
    pub fn take_journal(&mut self) -> Option<Writer> {
        self.journal.take()
    }

    /// The ranks of other jobs that it is connected to. A job with boards can have none.
    #[doc(hidden)]
    pub fn guests(&self) -> Option<&Arc<Guests>> {
        self.sleeper.named.is_none().then_some(&self.guests)
    }

    /// Where the ranks of this job find their parent, if they were spawned.
    #[doc(hidden)]
    pub fn parent_port(&self) -> Option<&str> {
        self.parent_port.as_deref()
    }

    /// Every setting, as the rank runs with it.
    #[doc(hidden)]
    pub fn options(&self) -> Result<Options> {
        let transport = Options::from(self.settings).variables().collect::<Vec<_>>();
        self.options.clone().with_variables(transport)
    }

    /// How many ranks it is useful to have, with those that are spawned (`MPI_UNIVERSE_SIZE`).
    #[doc(hidden)]
    pub fn universe_size(&self) -> usize {
        let cpus = self.guests().map(|_| self.cpus.unwrap_or_else(usable_cpus));
        self.layout().ranks().max(cpus.unwrap_or(0))
    }

    /// Runs `action` with the copier, the region and the rank there of `peer`.
    #[inline]
    fn with_home<T>(
        &self,
        peer: usize,
        action: impl FnOnce(&Copier, &Memory, usize) -> T,
    ) -> Option<T> {
        let roster = &self.guests.roster;
        if !roster.is_guest(peer) {
            return Some(action(&self.copier, self.memory(), peer));
        }
        roster.with_guest(peer, |job: &GuestJob, rank| {
            action(&job.copier, &job.memory, rank)
        })
    }

    pub(crate) fn memory(&self) -> &Arc<Memory> {
        &self.sleeper.memory
    }
}

impl std::fmt::Debug for Host {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Host")
            .field("rank", &self.rank())
            .field("ranks", &self.layout().ranks())
            .finish_non_exhaustive()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if std::thread::panicking() && self.sleeper.control().stage() == Stage::Running {
            self.fail(Stage::Panicked);
        }
    }
}

// SAFETY: the answers come from fields that never change, and the mapping is behind an `Arc`.
// `ControlBlock::occupy`, or the claim on a named region, admits one platform for each rank.
// Processes of one kernel share atomics.
unsafe impl Platform for Host {
    #[inline]
    fn rank(&self) -> usize {
        let named = self.sleeper.named.as_ref();
        named.map_or(self.sleeper.rank, |named| named.rank)
    }

    #[inline]
    fn layout(&self) -> &Layout {
        let named = self.sleeper.named.as_ref();
        named.map_or(self.sleeper.memory.layout(), |named| &named.layout)
    }

    #[inline]
    fn region(&self) -> Region<'_> {
        let named = self.sleeper.named.as_deref();
        named.map_or(self.sleeper.memory.region(), Named::region)
    }

    #[inline]
    fn features(&self) -> Features {
        self.features
    }

    fn now(&self) -> Duration {
        now()
    }

    fn ring(&self, peer: usize) {
        match &self.sleeper.named {
            None if let Some(network) = self
                .sleeper
                .network
                .as_ref()
                .filter(|it| it.is_remote(peer)) =>
            {
                network.flush(peer);
            }
            None => {
                self.with_home(peer, |_, memory, rank| {
                    if let Some((load, _)) = self.load {
                        load.note_awake(memory, rank);
                    }
                    ControlBlock::of(memory, rank).doorbell().ring()
                });
            }
            Some(named) if peer == named.rank => _ = self.sleeper.control().doorbell().ring(),
            Some(named) => named.ring(peer),
        }
    }

    fn arm(&self) -> u32 {
        self.sleeper.control().doorbell().arm()
    }

    fn sleep(&self, ticket: u32, deadline: Option<Duration>) {
        let Some((load, _)) = self.load else {
            return self.sleeper.sleep(ticket, deadline);
        };
        load.note_asleep(self.memory(), self.sleeper.rank);
        self.sleeper.sleep(ticket, deadline);
        load.note_awake(self.memory(), self.sleeper.rank);
    }

    #[inline]
    fn pause(&self, polls: u32) -> Pause {
        if let (0, Some(named)) = (polls, &self.sleeper.named) {
            named.backoff.reset();
        }
        if let Some(network) = &self.sleeper.network
            && (polls >= LOCAL_POLLS || self.load.is_some())
            && network.poll_for_rank()
        {
            return Pause::Poll;
        }
        match &self.load {
            Some((load, relaxed)) if !load.is_overloaded(self.memory()) => relaxed.pause(polls),
            _ => self.wait_policy.pause(polls),
        }
    }

    fn wake_on_ring(&self, ticket: u32, waker: &Waker, deadline: Option<Duration>) {
        let start = || Wakers::start(self.sleeper.clone());
        self.wakers.get_or_init(start).add(ticket, waker, deadline);
    }

    fn abort(&self, code: i32) -> ! {
        self.fail(Stage::Aborted(code));
        crate::os::process::exit_at_once(code)
    }

    fn finalized(&self) {
        if std::thread::panicking() {
            return self.fail(Stage::Panicked);
        }
        self.sleeper.network.iter().for_each(|it| it.deliver_all());
        self.sleeper.control().set_stage(Stage::Finalized);
        self.sleeper
            .network
            .iter()
            .for_each(|it| it.linger_if_exiting());
    }

    fn start_service(&self, serve: &'static (dyn Fn() -> bool + Sync)) -> bool {
        let mut service = self.service.lock().unwrap_or_else(PoisonError::into_inner);
        *service = ServiceThread::start(self.sleeper.clone(), serve);
        service.is_some()
    }

    fn stop_service(&self) {
        *self.service.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    fn ring_service(&self, peer: usize) {
        let peer = match &self.sleeper.named {
            None => peer,
            Some(named) if peer == named.rank => self.sleeper.rank,
            Some(_) => return,
        };
        self.with_home(peer, |_, memory, rank| {
            ControlBlock::of(memory, rank).service_doorbell().ring()
        });
    }

    fn fence_all_ranks(&self) {
        if membarrier(MembarrierCommand::GlobalExpedited).is_err() {
            // Out of kernel memory, or a filter installed since. Do not sleep on this ticket.
            std::thread::sleep(POLL_INTERVAL);
            self.ring(self.rank());
        }
    }

    #[inline]
    fn reach(&self, peer: usize) -> Reach {
        match self.sleeper.named {
            None => (self.with_home(peer, Copier::reach)).unwrap_or(Reach::None),
            Some(_) => Reach::None,
        }
    }

    unsafe fn read_peer(
        &self,
        peer: usize,
        from: u64,
        to: *mut u8,
        length: usize,
    ) -> std::result::Result<(), CopyError> {
        // SAFETY: `to` is writable for `length`, and the peer has lent `from`.
        let read = |copier: &Copier, memory: &Memory, rank| unsafe {
            copier.copy(memory, Direction::Read, rank, to, from, length)
        };
        (self.with_home(peer, read)).unwrap_or(Err(CopyError::Denied))
    }

    unsafe fn write_peer(
        &self,
        peer: usize,
        from: *const u8,
        to: u64,
        length: usize,
    ) -> std::result::Result<(), CopyError> {
        let from = from.cast_mut();
        // SAFETY: the peer has lent `to`, and this direction only reads `from`.
        let write = |copier: &Copier, memory: &Memory, rank| unsafe {
            copier.copy(memory, Direction::Write, rank, from, to, length)
        };
        (self.with_home(peer, write)).unwrap_or(Err(CopyError::Denied))
    }

    #[inline]
    fn network(&self) -> Option<&dyn ht_core::internal::Network> {
        Some(self.sleeper.network.as_deref()?)
    }

    #[inline]
    fn pager(&self) -> Option<&dyn Pager> {
        self.sleeper.named.is_none().then_some(&self.windows)
    }
}
