//! The platform under the transport.

use std::time::Duration;

use ht_core::internal::Pager;
use ht_core::{Features, Layout, Platform, Region};
use ht_host::Host;

/// The host of a rank that never sleeps: Open MPI does its own waiting.
pub struct Polling {
    host: &'static Host,
    rank: usize,
    layout: Layout,
    region: Region<'static>,
    vector_copies: bool,
}

impl Polling {
    pub fn new(host: &'static Host) -> Self {
        Self {
            host,
            rank: host.rank(),
            layout: *host.layout(),
            region: host.region(),
            vector_copies: host.features().has(Features::VECTOR_COPIES),
        }
    }
}

// SAFETY: the answers are the host's. No rank of the region sleeps.
unsafe impl Platform for Polling {
    #[inline]
    fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    fn region(&self) -> Region<'_> {
        self.region
    }

    #[inline]
    fn features(&self) -> Features {
        // Constants, so that the tests for all other features fold away.
        let always = Features::SHARED_ATOMICS.with(Features::NOBODY_SLEEPS);
        match self.vector_copies {
            true => always.with(Features::VECTOR_COPIES),
            false => always,
        }
    }

    fn now(&self) -> Duration {
        self.host.now()
    }

    fn ring(&self, _: usize) {}

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _: u32, _: Option<Duration>) {}

    fn pager(&self) -> Option<&dyn Pager> {
        self.host.pager()
    }
}
