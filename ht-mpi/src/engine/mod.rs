//! One rank's engine: matching, progress and waiting, over `ht-core`'s protocols.

#[allow(unsafe_code)]
mod borrowed;
mod capability;
mod fast_path;
mod finalize;
#[allow(unsafe_code)]
#[cfg_attr(not(feature = "dynamic-processes"), path = "guests/absent.rs")]
mod guests;
mod join;
mod listener;
#[allow(unsafe_code)]
mod lock;
mod matching;
mod notices;
#[cfg_attr(not(feature = "observers"), expect(dead_code))]
mod observer;
#[cfg_attr(not(feature = "std"), path = "polling/absent.rs")]
mod polling;
#[allow(unsafe_code)]
mod port;
mod received;
mod request;
mod service;
mod status;
#[cfg_attr(not(feature = "observers"), path = "tap/absent.rs")]
mod tap;
#[allow(unsafe_code)]
mod tasks;
mod transfer;
mod wait;
#[allow(unsafe_code)]
mod wakers;

use core::time::Duration;

pub use capability::Capability;
pub(crate) use listener::Listener;
pub(crate) use notices::given_up_by;
pub(crate) use observer::Observer;
pub use port::{AnyPlatform, Port};
pub use received::Received;
pub(crate) use request::RequestCell;
pub use request::{RequestId, Transfer};
pub(crate) use service::Service;
pub use status::Awaited;
pub(crate) use status::Serial;
#[cfg(feature = "observers")]
pub use tap::Tapped;
pub use transfer::{Claimed, Filter, Label, Mode};
pub(crate) use wait::Sweep;

use ht_core::internal::{Boxed, Full, Messenger, Store};
use ht_core::{Fabric, Features, Platform, Settings, WindowHeap};

use crate::Result;
use crate::buffer::RawBuffer;
use crate::group::{Context, Peer};
use lock::EntryLock;
use matching::Matching;
use port::Owner;
use service::ServiceSlot;
use tasks::Tasks;

/// Whether this build has the code that only makes common cases faster.
const HAS_FAST_PATHS: bool = cfg!(feature = "shm");

/// Whether it has at least the fast paths of sends and blocking receives of a few bytes.
const HAS_BASIC_FAST_PATHS: bool = cfg!(feature = "fast-paths");

/// Everything of one rank. It stays at one address, since tasks borrow it.
// Small cores reach the first fields with shorter code.
#[repr(C)]
pub struct Engine {
    fabric: Fabric<Port>,
    store: Store,
    service: ServiceSlot,
    state: EntryLock<State>,
    idle_polls: polling::IdlePolls,
    status: status::Status,
    /// What `shm` keeps for the whole rank.
    pub(crate) shm_state: crate::os::LateBox,
    tap: tap::Tap,
    other_jobs: guests::OtherJobs,
    /// Last, because all of the above use it.
    _platform: Owner,
}

/// What the entry lock guards. No code of the program runs while it is held.
#[repr(C)]
struct State {
    /// Something happened outside a poll that a waiter may be waiting for.
    wake_pending: bool,
    finalized: bool,
    /// Finalizing has ended. Only threads keep it.
    has_left: bool,
    has_read_notice: bool,
    messenger: Messenger<Port, Matching, RawBuffer>,
    /// Set once there is a service, so that other programs link none of it.
    poll_service: Option<fn(&Engine, Sweep) -> bool>,
    tasks: Tasks,
    heap: WindowHeap,
    contexts_made: u64,
    timeout: Option<wait::Timeout>,
    report: status::Report,
    wakers: wakers::WakerSlot,
}

impl Engine {
    /// Joins the job that `platform` is a rank of.
    pub fn new(
        platform: impl Platform + Send + Sync + 'static,
        settings: &Settings,
        store: Store,
    ) -> Result<Boxed<Self>> {
        let engine = Self::unconnected(platform, settings, store)?;
        engine.connect()?;
        Ok(engine)
    }

    /// One that has yet to [`connect`](Self::connect).
    #[inline(always)]
    pub(crate) fn unconnected(
        platform: impl Platform + Send + Sync + 'static,
        settings: &Settings,
        store: Store,
    ) -> Result<Boxed<Self>> {
        let engine = Self::unstarted(platform, settings, store)?;
        engine.start(settings)?;
        Ok(engine)
    }

    /// One that has yet to [`start`](Self::start), and then to connect.
    #[inline(always)]
    pub fn unstarted(
        platform: impl Platform + Send + Sync + 'static,
        settings: &Settings,
        store: Store,
    ) -> Result<Boxed<Self>> {
        Ok(Self::assemble(
            Owner::new(store, platform)?,
            settings,
            store,
        )?)
    }

    /// Checks the settings that it was made with, and greets the peers.
    #[inline(always)]
    pub fn start(&self, settings: &Settings) -> Result<()> {
        match self.with(|state| state.messenger.start(settings)) {
            Ok(()) => Ok(()),
            Err(error) => Err(crate::Error::of_transport(error)),
        }
    }

    #[inline(never)]
    #[allow(unsafe_code)]
    fn assemble(owner: Owner, settings: &Settings, store: Store) -> Result<Boxed<Self>, Full> {
        // SAFETY: the engine keeps the owner, and drops it after all that has a port.
        let port = unsafe { owner.port() };
        Boxed::made_by(
            store,
            #[inline(always)]
            || Self {
                service: ServiceSlot::new(),
                state: EntryLock::new(State {
                    messenger: Messenger::new(port, settings, store, Matching::new(store)),
                    poll_service: None,
                    tasks: Tasks::new(store),
                    heap: WindowHeap::new(store),
                    contexts_made: 0,
                    timeout: None,
                    wake_pending: false,
                    finalized: false,
                    has_left: false,
                    wakers: Default::default(),
                    report: Default::default(),
                    has_read_notice: false,
                }),
                fabric: Fabric::new(port),
                store,
                idle_polls: Default::default(),
                status: Default::default(),
                shm_state: Default::default(),
                tap: Default::default(),
                other_jobs: Default::default(),
                _platform: owner,
            },
        )
    }

    /// This rank's private storage.
    #[inline]
    pub fn store(&self) -> Store {
        self.store
    }

    /// The region, which needs no lock.
    #[inline]
    pub fn fabric(&self) -> &Fabric<Port> {
        &self.fabric
    }

    /// The windows that this rank serves, which need no lock either.
    #[inline]
    pub(crate) fn service(&self) -> &ServiceSlot {
        &self.service
    }

    /// This rank's number in the world.
    #[inline]
    pub fn rank(&self) -> usize {
        self.fabric.rank()
    }

    /// The size of the world.
    #[inline]
    pub fn ranks(&self) -> usize {
        self.fabric.layout().ranks()
    }

    /// This rank, as groups hold it.
    #[inline]
    pub fn me(&self) -> Peer {
        self.peer_at(self.fabric.rank())
    }

    /// The route to `peer`: its index in the job's region.
    #[inline(always)]
    pub fn place_of(&self, peer: Peer) -> usize {
        self.fabric.platform().place_of(peer)
    }

    /// Who has that index in the job's region.
    #[inline(always)]
    pub fn peer_at(&self, place: usize) -> Peer {
        self.fabric.platform().peer_at(place)
    }

    /// A number for the machine that `peer` is on. It is 0 on a rank that has no network.
    #[inline]
    pub fn machine_of(&self, peer: Peer) -> u64 {
        (self.fabric.network()).map_or(0, |network| network.machine_of(self.place_of(peer)))
    }

    /// Wakes `peer` if it sleeps, after a change in the region that it may be waiting for.
    #[inline(always)]
    pub fn notify(&self, peer: Peer) {
        self.fabric.notify(self.place_of(peer));
    }

    /// A context that no other call on any rank returns.
    pub fn new_context(&self) -> Context {
        let made = self.with(|state| {
            state.contexts_made += 1;
            state.contexts_made
        });
        Context::unique(self.rank(), made - 1)
    }

    /// What the hardware of a peer offers.
    pub fn features_of(&self, peer: Peer) -> Features {
        self.with(|state| state.messenger.transport().features_of(self.place_of(peer)))
    }

    /// A number that changes when a peer is found to have been reset.
    pub(crate) fn incarnation_of(&self, peer: Peer) -> u32 {
        self.with(|state| {
            let endpoint = state.messenger.transport().endpoint(self.place_of(peer));
            endpoint.map_or(0, ht_core::Endpoint::incarnation)
        })
    }

    /// Allocates window memory, and returns its offset in the region.
    pub fn allocate_window(&self, bytes: usize) -> ht_core::Result<usize> {
        self.with(|state| state.heap.allocate(&self.fabric, bytes))
    }

    /// Frees what [`allocate_window`](Self::allocate_window) returned.
    pub fn free_window(&self, offset: usize) -> Result<()> {
        Ok(self.with(|state| state.heap.free(&self.fabric, offset))?)
    }

    /// Makes the entry lock real, for good. Only then may several threads use the engine.
    pub fn allow_threads(&self) {
        self.state.allow_threads();
    }

    /// Whether [`allow_threads`](Self::allow_threads) was called.
    #[inline]
    pub fn is_threaded(&self) -> bool {
        self.state.is_threaded()
    }

    /// Sets how long any one wait may last, and returns the earlier limit.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> Option<Duration> {
        self.with(|state| {
            state.messenger.link_cancelling();
            core::mem::replace(&mut state.timeout, timeout.map(wait::Timeout::new))
                .map(|it| it.limit)
        })
    }

    /// Ends the job.
    pub fn abort(&self, code: i32) -> ! {
        self.yield_to_first_failure();
        self.fabric.platform().abort(code)
    }

    /// Like [`with`](Self::with), for an action that may complete what others wait for.
    #[inline(always)]
    fn change<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let result = self.with(|state| {
            state.wake_pending = true;
            action(state)
        });
        self.wake_threads();
        result
    }

    /// Makes every waiter of this rank look again, after a change that the engine cannot see.
    pub fn wake(&self) {
        self.change(|_| ());
    }

    #[inline(always)]
    fn wake_threads(&self) {
        if self.is_threaded() {
            self.wake_sleeping_threads();
        }
    }

    #[inline(never)]
    fn wake_sleeping_threads(&self) {
        self.fabric.notify(self.rank());
    }
}
