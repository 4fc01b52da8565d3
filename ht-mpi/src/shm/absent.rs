//! `shm` for builds without it: nothing here can be made, so callers take the portable way.

use core::convert::Infallible;
use core::marker::PhantomData;

use ht_core::Region;

use crate::engine::Engine;
use crate::group::Peer;
use crate::{Error, Result};

/// A board looks at all of its windows in every poll.
pub(crate) const RECENT_WINDOWS: usize = 0;

/// On a board it keeps nothing, and takes no room.
#[derive(Clone, Copy)]
pub(crate) struct IfShm<T>(PhantomData<T>);

impl<T: Copy> IfShm<T> {
    #[inline(always)]
    pub fn new(_: impl FnOnce() -> T) -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn get(self) -> Option<T> {
        None
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Atomics<'a>(Infallible, PhantomData<&'a ()>);

pub(crate) type Stripe<'a> = Atomics<'a>;

impl Atomics<'_> {
    pub const fn size(_: usize) -> usize {
        0
    }
    pub fn new(_: Region<'_>) -> Option<Self> {
        None
    }
    pub fn arrive(self) -> u32 {
        match self.0 {}
    }
    pub fn arrivals(self) -> u32 {
        match self.0 {}
    }
    pub fn try_lock_stripe(self, _: usize) -> Option<Self> {
        None
    }
    pub fn lock_stripe(self, _: usize, _: impl FnMut()) -> Option<Self> {
        None
    }
    pub fn add_requester(self, _: usize, _: usize) {}
    pub fn take_requesters(self, _: usize, _: impl FnMut(usize)) {}
    pub fn try_lock(self, _: impl Sized, _: bool) -> Option<()> {
        None
    }
    pub fn lock(self, _: impl Sized, _: usize, _: bool) -> Result<()> {
        match self.0 {}
    }
    pub fn advance(
        self,
        _: impl Sized,
        _: (usize, bool),
        _: &mut Option<u32>,
    ) -> Option<Result<()>> {
        match self.0 {}
    }
    pub fn leave_queue(self, _: impl Sized, _: Option<u32>, _: bool, _: bool) {}
    pub fn unlock(self, _: impl Sized, _: bool) {}
}

/// All window memory is in the region, so nothing asks for a mapping.
#[derive(Default)]
pub(crate) struct Mappings {}

impl Mappings {
    pub fn map_whole(
        &mut self,
        _: &Engine,
        _: (Peer, usize),
        _: usize,
        _: *mut u8,
    ) -> Result<*mut u8> {
        Err(Error::OUTSIDE_REGION)
    }
    pub fn offset_in_whole(&self, _: *mut u8) -> Option<usize> {
        None
    }
    pub fn owner_for(&self, member: Peer) -> Peer {
        member
    }
    pub fn memory(&mut self, _: &Engine, _: (Peer, usize), _: usize) -> Result<*mut u8> {
        Err(Error::OUTSIDE_REGION)
    }
    pub fn block(&mut self, _: &Engine, _: (Peer, usize), _: usize) -> Result<Region<'static>> {
        Err(Error::OUTSIDE_REGION)
    }
    #[allow(unsafe_code, reason = "it has its twin's signature")]
    pub unsafe fn unmap(&self, _: &Engine) {}
}

/// Why this rank cannot have `bytes` of window memory.
#[inline(always)]
pub fn refusal(_: ht_core::Error, bytes: usize) -> Error {
    Error::no_window_memory(bytes)
}
