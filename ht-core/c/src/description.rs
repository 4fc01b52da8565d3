//! `HT_Platform`, and its checks.

use core::ffi::c_char;
use core::mem::MaybeUninit;
use core::time::Duration;

use ht_core::LINE;

use crate::clock;
use crate::code::{Code, require};

pub(crate) const VERSION: u32 = 1;

pub(crate) const NON_COHERENT: u32 = 1;
pub(crate) const ALIGNED_ONLY: u32 = 2;
pub(crate) const ALL_RING: u32 = 4;
/// The flags that this build can honour.
const FLAGS: u32 = match cfg!(feature = "special-memory") {
    true => ALL_RING | NON_COHERENT | ALIGNED_ONLY,
    false => ALL_RING,
};

pub(crate) type Abort = extern "C" fn(i32, *const c_char);

/// `HT_Platform`. Its callbacks take plain values, so calling them is safe.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Description {
    pub(crate) version: u32,
    pub(crate) flags: u32,
    pub(crate) rank: u32,
    pub(crate) ranks: u32,
    pub(crate) region: *mut u8,
    pub(crate) region_size: usize,
    pub(crate) storage: *mut MaybeUninit<u8>,
    pub(crate) storage_size: usize,
    pub(crate) now: Option<extern "C" fn() -> u64>,
    pub(crate) abort: Option<Abort>,
    pub(crate) sleep: Option<extern "C" fn(u32)>,
    pub(crate) ring: Option<extern "C" fn(u32)>,
    pub(crate) clean: Option<extern "C" fn(*const u8, usize)>,
    pub(crate) invalidate: Option<extern "C" fn(*const u8, usize)>,
}

impl Description {
    /// Takes the firmware's pointer.
    ///
    /// # Safety
    /// It is null, or points to some version of the struct for `'a`. What that says is true.
    #[inline]
    pub unsafe fn at<'a>(pointer: *const Self) -> Result<&'a Self, Code> {
        // SAFETY: every version of the struct starts with its number.
        let version = unsafe { pointer.cast::<u32>().as_ref() }.ok_or(Code::Null)?;
        require(*version == VERSION, Code::Version)?;
        // SAFETY: it is this version.
        Ok(unsafe { &*pointer })
    }

    /// Checks the flags, the callbacks and the region's address.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Code> {
        require(self.flags & !FLAGS == 0, Code::Flags)?;
        let has_callbacks = self.now.is_some()
            && self.abort.is_some()
            && (!self.has(NON_COHERENT) || self.clean.is_some() && self.invalidate.is_some())
            && (!self.has(ALL_RING) || self.ring.is_some());
        require(has_callbacks, Code::Callback)?;
        let is_aligned = self.region.addr().is_multiple_of(LINE);
        require(is_aligned && !self.region.is_null(), Code::Region)
    }

    /// The test folds away for a flag that this build refuses.
    #[inline(always)]
    pub(crate) fn has(&self, flag: u32) -> bool {
        self.flags & FLAGS & flag != 0
    }

    /// The rank's own memory.
    ///
    /// # Safety
    /// This is called once.
    #[inline]
    pub unsafe fn storage(&self) -> Result<&'static mut [MaybeUninit<u8>], Code> {
        require(!self.storage.is_null(), Code::Storage)?;
        // SAFETY: the firmware gives this memory to the library alone.
        Ok(unsafe { core::slice::from_raw_parts_mut(self.storage, self.storage_size) })
    }

    pub(crate) fn micros(&self) -> u64 {
        self.now.map_or(0, |now| now())
    }

    /// The firmware's clock.
    pub fn now(&self) -> Duration {
        clock::from_micros(self.micros())
    }

    /// Whether there is an `abort` to call.
    pub fn can_abort(&self) -> bool {
        self.abort.is_some()
    }
}
