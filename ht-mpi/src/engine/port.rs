//! Any platform behind one type, so that the engine is compiled once and has no type parameter.

#[cfg_attr(
    all(feature = "fixed-platform", not(feature = "std")),
    path = "port/fixed.rs"
)]
mod handle;

use core::{task::Waker, time::Duration};

use ht_core::Store;
use ht_core::{Contents, CopyError, Features, Layout, Pause, Platform, Reach, Region};

use crate::group::Peer;
use crate::{Error, ErrorClass, Result};
use handle::{Handle, Kept};

/// What a board's platform is, once its type is forgotten.
pub type AnyPlatform = dyn Platform + Send + Sync;

/// Keeps a platform in one place.
pub(super) struct Owner(Kept);

impl Owner {
    pub fn new(store: Store, platform: impl Platform + Send + Sync + 'static) -> Result<Self> {
        // `Port` answers for what this build leaves out.
        let refuse = |reason| Err(Error::new(ErrorClass::UnsupportedOperation, reason));
        if !Port::HAS_UPKEEP && platform.features().has(Port::SPECIAL_MEMORY) {
            return refuse("this platform needs the feature `special-memory`");
        }
        if !Port::has_capabilities() && platform.layout().contents() == Contents::Zeroed {
            return refuse("a zeroed region needs the feature `shm`");
        }
        Kept::new(store, platform).map(Self)
    }

    /// # Safety
    /// Neither the port nor a copy of it is used after the owner is dropped.
    pub unsafe fn port(&self) -> Port {
        // SAFETY: that is the caller's promise too.
        Port(unsafe { self.0.handle() })
    }
}

/// An engine's platform. A copy must not outlive the engine.
#[derive(Clone, Copy)]
pub struct Port(Handle);

impl Port {
    /// With either of these, ordinary loads and stores do not reach a peer's memory.
    pub(crate) const SPECIAL_MEMORY: Features = Features::NON_COHERENT.with(Features::ALIGNED_ONLY);
    /// Whether this build has the upkeep that they call for.
    pub(crate) const HAS_UPKEEP: bool = cfg!(feature = "special-memory");

    /// The route to `peer`: its index in the job's region, where ranks lie in their world order.
    #[inline(always)]
    pub fn place_of(&self, peer: Peer) -> usize {
        peer.world_rank()
    }

    /// Who has that index in the job's region.
    #[inline(always)]
    pub fn peer_at(&self, place: usize) -> Peer {
        Peer::of_world_rank(place)
    }

    /// Gives the pause between the tries at a lock whose holder never waits, so that there is no
    /// need to sleep or make progress.
    pub(crate) fn backoff(&self) -> impl FnMut() {
        let mut polls = 0;
        move || {
            polls = match self.pause(polls) {
                Pause::Sleep => 0,
                _ => polls.wrapping_add(1),
            }
        }
    }

    /// The region, for what the engine outlives.
    #[inline(always)]
    pub(crate) fn lasting_region(&self) -> Region<'static> {
        self.0.region()
    }
}

/// Methods that the platform itself answers.
macro_rules! forward {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$attribute])*
        fn $name(&self, $($argument: $type),*) $(-> $result)? {
            self.0.platform().$name($($argument),*)
        }
    )*};
}

// SAFETY: it passes on a platform's answers.
unsafe impl Platform for Port {
    #[inline(always)]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    #[inline(always)]
    fn layout(&self) -> &Layout {
        self.0.layout()
    }

    #[inline(always)]
    fn region(&self) -> Region<'_> {
        self.0.region()
    }

    #[inline(always)]
    fn features(&self) -> Features {
        // Bits that are cleared here are constants, so the tests for them fold away.
        let features = match Self::has_capabilities() {
            true => self.0.features().without(Features::NOBODY_SLEEPS),
            false => self.0.features(),
        };
        match Self::HAS_UPKEEP {
            true => features,
            false => features.without(Self::SPECIAL_MEMORY),
        }
    }

    #[inline(always)]
    fn has_capabilities() -> bool {
        cfg!(feature = "shm")
    }

    forward! {
        fn now() -> Duration;
        fn ring(peer: usize);
        fn arm() -> u32;
        fn sleep(ticket: u32, deadline: Option<Duration>);
        #[inline]
        fn pause(polls: u32) -> Pause;
        fn wake_on_ring(ticket: u32, waker: &Waker, deadline: Option<Duration>);
        fn abort(code: i32) -> !;
        fn finalized();
        #[cold]
        fn clean(start: *const u8, length: usize);
        #[cold]
        fn invalidate(start: *const u8, length: usize);
        fn start_service(serve: &'static (dyn Fn() -> bool + Sync)) -> bool;
        fn stop_service();
        fn ring_service(peer: usize);
        fn fence_all_ranks();
        fn reach(peer: usize) -> Reach;
        #[cfg(feature = "shm")]
        fn pager() -> Option<&dyn ht_core::internal::Pager>;
        #[cfg(feature = "shm")]
        fn network() -> Option<&dyn ht_core::internal::Network>;
        fn commit(offset: usize, length: usize) -> bool;
        fn release(offset: usize, length: usize);
    }

    unsafe fn read_peer(
        &self,
        peer: usize,
        from: u64,
        to: *mut u8,
        length: usize,
    ) -> Result<(), CopyError> {
        // SAFETY: it is the same method of the same platform, with the same arguments.
        unsafe { self.0.platform().read_peer(peer, from, to, length) }
    }

    unsafe fn write_peer(
        &self,
        peer: usize,
        from: *const u8,
        to: u64,
        length: usize,
    ) -> Result<(), CopyError> {
        // SAFETY: it is the same method of the same platform, with the same arguments.
        unsafe { self.0.platform().write_peer(peer, from, to, length) }
    }
}
