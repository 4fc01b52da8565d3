//! One-sided communication (MPI 5.0, chapter 12), below the entries in `ops::window`.
//!
//! On one machine every operation is complete, at the origin and at the target, when its call returns.
//! So synchronisation only has to order calls, and a flush is a memory fence. `remote` has the rest.
//!
//! | The target's memory is | Put and get | Accumulate |
//! |---|---|---|
//! | in a coherent region | a copy by the origin | by the origin, under a stripe's lock (`shm`) or a claim on the range (`bakery`) |
//! | anywhere else | served by its owner (`outbox`, `service`), or single copy | served by its owner, or a get and a put under a claim |
//!
//! The first choice in the last column, and ticket locks, are for windows *with atomics*: those
//! among the Linux ranks of one region. All others use the base protocol of 32-bit loads and stores.

mod accumulate;
mod active;
mod answer;
#[allow(unsafe_code)]
mod backing;
mod bakery;
mod change;
mod control;
#[allow(unsafe_code)]
mod create;
mod event;
mod failure;
mod fast_path;
mod fence;
#[allow(unsafe_code)]
mod location;
mod lock_request;
#[cfg(all(test, loom))]
mod loom_tests;
mod outbox;
mod passive;
#[allow(unsafe_code)]
mod ranges;
#[cfg_attr(not(feature = "shm"), path = "remote/absent.rs")]
mod remote;
#[allow(unsafe_code)]
mod segment;
#[cfg_attr(not(feature = "std"), path = "serialize/absent.rs")]
mod serialize;
#[allow(unsafe_code)]
mod service;
#[cfg_attr(not(feature = "std"), path = "sorted/list.rs")]
mod sorted;
mod transfer;
mod update;

use core::num::NonZero;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, Ordering::Relaxed};

use ht_core::internal::{Boxed, Failure, List};

pub use active::{complete, post, start, test, wait};
pub(crate) use active::{try_see_posts, try_wait};
pub use backing::{Backing, Flavor, release, room_for, try_allocate};
pub(crate) use create::patiently;
pub(crate) use event::Event;
pub use event::with_request;
pub use fence::{Assertions, fence};
pub(crate) use fence::{begin_fence, try_end_fence};
pub(crate) use lock_request::LockRequest;
pub use passive::{LockKind, lock_all, sync, unlock_all};
pub use sorted::Sorted;
pub(crate) use transfer::Origin;
pub use transfer::Place;

use crate::collective::Tag;
use crate::comm::Communicator;
use crate::engine::{Awaited, Engine, Port};
use crate::group::{Group, Peer};
use crate::op::WideFloats;
use crate::shm::{Atomics, IfShm, Mappings};
use crate::{Error, ErrorClass, Result};
use control::Control;
use location::Location;
use ranges::Ranges;
use segment::Segment;
use service::Serving;

type Fabric = ht_core::Fabric<Port>;

/// One rank's share of a window. Its methods take the engine that made it.
///
/// Only [`free`](Self::free) ends it: peers may use it until then, so dropping it leaks.
pub struct Window(core::mem::ManuallyDrop<Boxed<State>>);

// Small cores reach the first bytes with shorter code.
#[repr(C)]
struct State {
    /// A [`Fence`].
    fence: AtomicU8,
    /// Calls that a program may make in a loop while it waits for a peer.
    ticks: AtomicU8,
    has_atomics: IfShm<bool>,
    /// Whether locks and flushes have a fast path: there is no observer to tell, or peer to serve.
    has_fast_sync: IfShm<bool>,
    /// Since the last flush there was an operation, other than one of the fast path under a stripe's lock.
    unfenced: AtomicBool,
    /// Whether peers send this rank requests.
    serves: bool,
    /// Whether peers may copy to and from private memory where their platform can. Only its owner
    /// knows what is attached to a dynamic window, or what is in a cache that is not coherent.
    allows_single_copy: bool,
    flavor: Flavor,
    all_locked: AtomicBool,
    started: AtomicBool,
    posted: AtomicBool,
    /// Whether this rank has left an epoch half way.
    has_failed: AtomicBool,
    /// Whether a thread is using the outbox or the claim.
    busy: portable_atomic::AtomicBool,
    members: List<Member>,
    fence_steps: AtomicU32,
    rank: usize,
    base: *mut u8,
    blocks: create::Blocks,
    /// `None` if loads and stores reach all of the window.
    serving: Option<&'static Serving>,
    /// Where requests may lead.
    ranges: spin::mutex::SpinMutex<Ranges>,
    links: service::Links,
    kernels: Option<&'static WideFloats>,
    comm: Communicator,
    /// Set aside for the barrier that ends the window.
    last_tag: Tag,
    mappings: Mappings,
    remotes: remote::Remotes,
}

/// What this rank knows of one rank of the window.
struct Member {
    segment: Segment,
    /// An [`Access`].
    access: AtomicU8,
    /// Whether it is in the group of this rank's exposure epoch.
    invited: AtomicBool,
    /// Counts its late answers in a row, and then the single copies that follow; see `outbox`.
    lateness: AtomicU16,
    route: Route,
    peer: Peer,
    /// What changes if it is reset.
    incarnation: u32,
    control: Control,
    atomics: Option<Atomics<'static>>,
    /// Its outbox, if any member is served.
    outbox: Location,
}

impl Member {
    /// Whether this rank has a passive epoch there.
    #[inline(always)]
    fn is_locked(&self) -> bool {
        self.access.load(Relaxed) >= Access::ASSUMED
    }
}

/// How every rank gets at a member's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// It is in the region, at this offset.
    Region(NonZero<usize>),
    /// Through its owner.
    Served,
}

/// Values of [`Member::access`]. Those from `GRANTED` up allow operations, and those from
/// `ASSUMED` up are passive epochs.
struct Access;

impl Access {
    const NONE: u8 = 0;
    /// In the group of a start, and not yet seen to have posted.
    const REQUESTED: u8 = 1;
    const GRANTED: u8 = 2;
    /// Locked with `MPI_MODE_NOCHECK`.
    const ASSUMED: u8 = 3;
    const SHARED: u8 = 4;
    const EXCLUSIVE: u8 = 5;

    #[inline(always)]
    const fn of(kind: LockKind) -> u8 {
        match kind {
            LockKind::Shared => Self::SHARED,
            LockKind::Exclusive => Self::EXCLUSIVE,
        }
    }
}

/// Values of [`State::fence`].
struct Fence;

impl Fence {
    const CLOSED: u8 = 0;
    /// The last fence starts an epoch if an operation follows.
    const OPEN: u8 = 1;
    const USED: u8 = 2;
}

/// Why a call is out of turn. It is small enough for the checks to return in registers.
struct OutOfTurn(&'static str);

impl From<OutOfTurn> for Error {
    fn from(OutOfTurn(reason): OutOfTurn) -> Self {
        out_of_turn(reason)
    }
}

#[cold]
fn out_of_turn(reason: &'static str) -> Error {
    Error::new(ErrorClass::RmaSync, reason)
}

impl Window {
    /// The ranks of the window.
    #[inline]
    pub fn group(&self) -> &Group {
        self.0.comm.group()
    }

    /// This rank's place among them.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// How it was made.
    pub fn flavor(&self) -> Flavor {
        self.0.flavor
    }

    /// The start of this rank's memory.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.0.base
    }

    /// The memory of `rank`: where loads and stores reach it (or null), its size in bytes and its
    /// displacement unit.
    pub fn memory_of(&self, rank: usize) -> Result<(*mut u8, usize, usize)> {
        let (start, size, unit) = self.0.member(rank)?.segment.parts();
        let is_dynamic = self.0.flavor == Flavor::Dynamic;
        Ok((start, if is_dynamic { 0 } else { size }, unit))
    }

    /// Whether peers write this rank's memory without its help.
    pub fn is_reachable(&self) -> bool {
        self.0.allows_single_copy || self.0.me().route != Route::Served
    }
}

impl State {
    /// Boards know at compile time that it has none, and link none of that protocol.
    #[inline(always)]
    fn has_atomics(&self) -> bool {
        self.has_atomics.get() == Some(true)
    }

    /// To be held around a copy to or from a member's memory. The cores of a chip may run one
    /// program, in which copies that overlap would be a data race.
    #[inline(always)]
    fn lock_for_copy(&self, fabric: &Fabric) -> Option<impl Sized + use<>> {
        (!self.has_atomics()).then(|| fabric.lock_window_memory())
    }

    #[inline]
    fn me(&self) -> &Member {
        &self.members[self.rank]
    }

    #[inline(always)]
    fn member(&self, rank: usize) -> Result<&Member> {
        (self.members.get(rank)).ok_or_else(|| Error::argument(ErrorClass::Rank, "rank", rank))
    }

    /// The member that an operation is aimed at, once an epoch allows it.
    #[inline(always)]
    fn admit(&self, engine: &Engine, rank: usize) -> Result<&Member> {
        self.unfenced.store(true, Relaxed);
        let member = self.member(rank)?;
        if !self.try_admit(member) {
            self.await_post(engine, rank)?;
        }
        Ok(member)
    }

    /// Whether an epoch allows an operation at `member` now. A fence's epoch then counts as used.
    #[inline(always)]
    fn try_admit(&self, member: &Member) -> bool {
        if member.access.load(Relaxed) < Access::GRANTED {
            if self.fence.load(Relaxed) == Fence::CLOSED {
                return false;
            }
            self.fence.store(Fence::USED, Relaxed);
        }
        true
    }

    /// Makes progress until `done` gives a value, or a member that it may depend on is gone.
    #[inline(always)]
    fn wait<T>(&self, engine: &Engine, mut done: impl FnMut() -> Option<T>) -> Result<T> {
        let outcome = engine.wait_until(|| self.unless_lost(engine, done()));
        outcome
            .flatten()
            .inspect_err(|_| self.fail_open_epoch(engine))
    }

    /// [`wait`](Self::wait) for a synchronisation, linked once for all of them.
    #[inline(never)]
    fn wait_for(&self, engine: &Engine, is_done: &mut dyn FnMut() -> bool) -> Result<()> {
        self.wait(engine, || is_done().then_some(()))
    }

    /// What a look has `found`, or else an error if a member that it may depend on is gone.
    #[inline(always)]
    fn unless_lost<T>(&self, engine: &Engine, found: Option<T>) -> Option<Result<T>> {
        let check = || match self.has_atomics() {
            true => self.check_notices(engine),
            false => self.check_members(engine),
        };
        found.map(Ok).or_else(|| check().err().map(Err))
    }

    /// Fails if a member has been reset since the window was made.
    #[inline(never)]
    fn check_members(&self, engine: &Engine) -> Result<()> {
        let is_gone = |member: &&Member| engine.incarnation_of(member.peer) != member.incarnation;
        match self.members.iter().find(is_gone) {
            None => Ok(()),
            Some(&Member { peer, .. }) => Err(Error::of_failure(Failure::PeerReset, peer.into())),
        }
    }

    /// This rank's number among the words of `member` that it reads.
    #[inline(always)]
    fn number_at(&self, member: &Member) -> usize {
        self.remote(member).map_or(self.rank, |_| 0)
    }

    /// After a change in a `word` of this rank's, for which `reader` may be waiting.
    #[inline(always)]
    fn signal(&self, engine: &Engine, reader: &Member, word: remote::Word, value: u32) {
        match self.remote(reader) {
            Some(remote) => remote.tell(engine, word, value),
            None => engine.notify(reader.peer),
        }
    }

    /// Ends the condition of a wait that has found `member` missing, for the deadlock report.
    #[inline(always)]
    fn lacks<T>(&self, engine: &Engine, member: &Member) -> Option<T> {
        engine.lacks(|| Awaited::Member(Some(member.peer), self.comm.context()))
    }

    /// Runs `body` while no other thread uses the outbox or the claim.
    fn in_turn(&self, engine: &Engine, body: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        use portable_atomic::Ordering::{Acquire, Release};
        // Acquire pairs with the release below.
        let mut take = || (!self.busy.swap(true, Acquire)).then_some(());
        if take().is_none() {
            engine.wait_until(&mut take)?;
        }
        let outcome = body();
        self.busy.store(false, Release);
        if engine.is_threaded() {
            engine.notify(engine.me());
        }
        outcome
    }
}

/// Waits for a lock whose holder never waits, so that there is no need to sleep or make progress.
#[cold]
fn spin_until<T>(fabric: &Fabric, mut attempt: impl FnMut() -> Option<T>) -> T {
    let mut pause = fabric.platform().backoff();
    loop {
        match attempt() {
            Some(value) => return value,
            None => pause(),
        }
    }
}
