//! A communicator's members, context and counts.

use core::any::Any;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use ht_core::internal::{Boxed, Shared, Store, unsize};
use spin::Once;

use super::extras::Extras;
use super::linux::Linux;
use crate::Result;
use crate::group::{Comparison, Connected, Context, Group, Peer};

/// One rank's share of a communicator. Clones are the same communicator.
#[derive(Clone)]
pub struct Communicator(Shared<State>);

struct State {
    /// In halves, low first: a non-blocking duplicate learns its context after it is made.
    context: [AtomicU32; 2],
    rank: u16,
    group: Group,
    /// Whom ranks in point-to-point calls refer to: the remote group, or else `group` again.
    peers: Group,
    is_inter: bool,
    is_out_of_step: AtomicBool,
    collectives_started: AtomicU32,
    linux: Linux,
    _connected: Connected,
    /// An [`Extras`] once there are any, behind a trait so that only their users link them.
    extras: Once<Boxed<dyn Any + Send + Sync>>,
}

impl Communicator {
    /// The communicator of all `ranks` ranks, as `rank` sees it.
    pub fn world(store: Store, rank: usize, ranks: usize) -> Result<Self> {
        let group = Group::consecutive(store, 0, ranks);
        Self::new(store, Context::WORLD, rank, group, None)
    }

    /// The communicator of the world rank `rank` alone.
    pub fn self_only(store: Store, rank: usize) -> Result<Self> {
        let group = Group::consecutive(store, rank, 1);
        Self::new(store, Context::SELF, 0, group, None)
    }

    /// A communicator on whose context the members have agreed. `rank` is a place in `group`.
    pub fn new(
        store: Store,
        context: Context,
        rank: usize,
        group: Group,
        remote: Option<Group>,
    ) -> Result<Self> {
        let [low, high] = context.halves();
        let state = State {
            context: [low.into(), high.into()],
            rank: rank as u16,
            is_inter: remote.is_some(),
            _connected: Connected::new([&group, remote.as_ref().unwrap_or(&group)]),
            peers: remote.unwrap_or_else(|| group.clone()),
            group,
            is_out_of_step: AtomicBool::new(false),
            collectives_started: AtomicU32::new(0),
            linux: Linux::default(),
            extras: Once::new(),
        };
        Ok(Self(Shared::new(store, state)?))
    }

    /// The context of the program's own messages.
    #[inline]
    pub fn context(&self) -> Context {
        let [low, high] = &self.0.context;
        Context::from_halves([low.load(Ordering::Relaxed), high.load(Ordering::Relaxed)])
    }

    /// Completing the request that calls this orders it before any use of the communicator.
    pub(crate) fn set_context(&self, context: Context) {
        for (place, half) in self.0.context.iter().zip(context.halves()) {
            place.store(half, Ordering::Relaxed);
        }
    }

    /// Makes the messages of a new duplicate HT's own, which the checks leave as they are.
    pub(crate) fn make_private(&self) {
        // Nothing else will use that channel.
        self.set_context(self.context().channel(Context::PARTITIONED));
    }

    /// Whether both are the same communicator.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        Shared::ptr_eq(&self.0, &other.0)
    }

    /// How the two communicators relate.
    pub fn compare(&self, other: &Self) -> Comparison {
        if self.is(other) {
            return Comparison::Identical;
        }
        // An intercommunicator's groups differ, so it is never like an intracommunicator.
        let local = self.group().compare(other.group());
        let remote = self.peers().compare(other.peers());
        local.max(remote).max(Comparison::Congruent)
    }

    pub(crate) fn store(&self) -> Store {
        self.0.group.store()
    }

    pub(crate) fn extras(&self) -> Option<&Extras> {
        self.0.extras.get()?.downcast_ref()
    }

    pub(crate) fn make_extras(&self) -> Result<&Extras> {
        self.0.extras.try_call_once(|| -> Result<_> {
            let extras = Boxed::new(self.store(), Extras::new(self.store()))?;
            Ok(unsize!(extras, dyn Any + Send + Sync))
        })?;
        Ok(self.extras().expect("the extras were made"))
    }

    /// This rank's place in the local group.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.rank.into()
    }

    /// The size of the local group.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.group.len()
    }

    /// The local group.
    #[inline]
    pub fn group(&self) -> &Group {
        &self.0.group
    }

    /// Whether this is an intercommunicator.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.0.is_inter
    }

    /// The other group of an intercommunicator.
    #[inline]
    pub fn remote_group(&self) -> Option<&Group> {
        self.0.is_inter.then_some(&self.0.peers)
    }

    /// The group that sources and destinations are ranks of: the remote one, if there is one.
    #[inline]
    pub fn peers(&self) -> &Group {
        &self.0.peers
    }

    /// The source or destination `rank`, which is below `peers().len()`.
    #[inline]
    pub fn peer(&self, rank: usize) -> Peer {
        self.0.peers.peer(rank)
    }

    /// What it holds for collectives between Linux ranks.
    #[inline]
    pub fn linux(&self) -> &Linux {
        &self.0.linux
    }

    /// The tag, of 30 bits, for the collective that starts now.
    ///
    /// Members start collectives in the same order, so they all get the same tag.
    #[inline]
    pub fn next_collective_tag(&self) -> u32 {
        count(&self.0.collectives_started)
    }

    /// Whether a call has failed in such a way that later collectives could take its data.
    #[inline]
    pub(crate) fn is_out_of_step(&self) -> bool {
        self.0.is_out_of_step.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn set_out_of_step(&self) {
        self.0.is_out_of_step.store(true, Ordering::Relaxed);
    }
}

/// The length of a series of collectives' tags.
const TAGS: u32 = 1 << 30;

#[inline]
pub(super) fn count(started: &AtomicU32) -> u32 {
    // The standard has the program order the collectives of one communicator.
    let tag = started.load(Ordering::Relaxed);
    started.store((tag + 1) % TAGS, Ordering::Relaxed);
    tag
}
