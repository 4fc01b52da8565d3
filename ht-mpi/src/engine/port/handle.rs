//! A platform of any type, with the answers that never change at hand.

use ht_core::internal::{Boxed, Store, unsize};
use ht_core::{Features, Layout, Platform, Region};

use super::AnyPlatform;
use crate::Result;

pub(super) struct Kept(Boxed<AnyPlatform>);

impl Kept {
    #[inline(always)]
    pub fn new(store: Store, platform: impl Platform + Send + Sync + 'static) -> Result<Self> {
        Ok(Self(unsize!(Boxed::new(store, platform)?, AnyPlatform)))
    }

    /// # Safety
    /// Neither the handle nor a copy of it is used after this is dropped.
    #[inline(always)]
    pub unsafe fn handle(&self) -> Handle {
        // SAFETY: the platform stays in its box for as long as the caller uses it.
        let platform: &'static AnyPlatform = unsafe { Boxed::as_ptr(&self.0).as_ref() };
        Handle {
            platform,
            layout: platform.layout(),
            region: platform.region(),
            rank: platform.rank(),
            features: platform.features(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Handle {
    platform: &'static AnyPlatform,
    layout: &'static Layout,
    region: Region<'static>,
    rank: usize,
    features: Features,
}

impl Handle {
    #[inline(always)]
    pub fn platform(&self) -> &'static AnyPlatform {
        self.platform
    }

    #[inline(always)]
    pub fn layout(&self) -> &'static Layout {
        self.layout
    }

    #[inline(always)]
    pub fn region(&self) -> Region<'static> {
        self.region
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    pub fn features(&self) -> Features {
        self.features
    }
}
