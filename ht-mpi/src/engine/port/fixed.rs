//! `handle` for a program with one type of platform, which [`fix_platform!`](crate::fix_platform) names.
//!
//! Link-time optimisation sees through the two functions that the macro defines. So the platform's
//! constants fold into the engine, and its methods that nothing calls are not linked.

use core::{any::TypeId, ptr::NonNull};

use ht_core::internal::{Boxed, Store};
use ht_core::{Features, Layout, Platform, Region};

use super::AnyPlatform;
use crate::{Error, ErrorClass, Result};

unsafe extern "Rust" {
    safe fn ht_mpi_fix_platform_type() -> TypeId;
    safe fn ht_mpi_fix_platform_cast(platform: NonNull<()>) -> NonNull<AnyPlatform>;
}

/// A box that holds a platform of that type.
pub(super) struct Kept(NonNull<()>, Store);

// SAFETY: it owns a platform that is `Send` and `Sync`.
unsafe impl Send for Kept {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kept {}

impl Kept {
    #[inline(always)]
    pub fn new<P: Platform + Send + Sync + 'static>(store: Store, platform: P) -> Result<Self> {
        if TypeId::of::<P>() != ht_mpi_fix_platform_type() {
            let cause = "the platform's type is not the one that fix_platform! names";
            return Err(Error::new(ErrorClass::Arg, cause));
        }
        let platform = Boxed::into_raw(Boxed::new(store, platform)?);
        Ok(Self(platform.cast(), store))
    }

    /// # Safety
    /// Neither the handle nor a copy of it is used after this is dropped.
    #[inline(always)]
    pub unsafe fn handle(&self) -> Handle {
        // SAFETY: the platform stays in its box for as long as the caller uses it.
        let rank = unsafe { ht_mpi_fix_platform_cast(self.0).as_ref() }.rank();
        Handle {
            platform: self.0,
            rank,
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // SAFETY: `new` boxed a platform of the type that the cast is for.
        drop(unsafe { Boxed::from_raw(self.1, ht_mpi_fix_platform_cast(self.0)) });
    }
}

#[derive(Clone, Copy)]
pub(super) struct Handle {
    platform: NonNull<()>,
    rank: usize,
}

// SAFETY: it stands for a shared reference to a platform that is `Sync`.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    #[inline(always)]
    pub fn platform(&self) -> &'static AnyPlatform {
        // SAFETY: it has the type that the cast is for, and lives for as long as its handles are used.
        unsafe { ht_mpi_fix_platform_cast(self.platform).as_ref() }
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    pub fn layout(&self) -> &'static Layout {
        self.platform().layout()
    }

    #[inline(always)]
    pub fn region(&self) -> Region<'static> {
        self.platform().region()
    }

    #[inline(always)]
    pub fn features(&self) -> Features {
        self.platform().features()
    }
}
