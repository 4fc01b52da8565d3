//! The HT shared-memory transport, without `std` or an allocator.
//!
//! Ranks share a [`Region`], whose [`Layout`] follows from their number and the [`Settings`]. Each
//! implements [`Platform`] for its machine, or takes `ht-host`'s on Linux. Over that, a
//! [`Transport`] sends [`Frame`]s to its peers, and a [`WindowHeap`] hands out memory that they can
//! [put](Fabric::put) to and [get](Fabric::get) from. For MPI, give the platform to `ht-mpi`.
//!
//! A rank that talks to itself, with no doorbell and no clock:
//!
//! ```
//! use core::{ptr::NonNull, time::Duration};
//! use ht_core::{Features, Fixed, Layout, Platform, Region, Settings, Transport};
//!
//! const LAYOUT: Layout = Layout::fixed(1, &Settings::SMALL);
//! #[repr(align(64))]
//! struct Memory([u8; LAYOUT.size()]);
//! struct Alone(Region<'static>);
//!
//! // SAFETY: its answers never change, and it is the only rank.
//! unsafe impl Platform for Alone {
//!     fn rank(&self) -> usize { 0 }
//!     fn layout(&self) -> &Layout { &LAYOUT }
//!     fn region(&self) -> Region<'_> { self.0 }
//!     fn features(&self) -> Features { Features::BASE }
//!     fn now(&self) -> Duration { Duration::ZERO }
//!     fn ring(&self, _peer: usize) {}
//!     fn arm(&self) -> u32 { 0 }
//!     fn sleep(&self, _ticket: u32, _deadline: Option<Duration>) {}
//! }
//!
//! let memory = NonNull::from_mut(Box::leak(Box::new(Memory([0xa5; LAYOUT.size()]))));
//! // SAFETY: the memory is never freed, and no reference to it is left.
//! let platform = Alone(unsafe { Region::new(memory.cast(), LAYOUT.size()) });
//! let mut transport = Transport::new(platform, &Settings::SMALL, Fixed::<1, 2>::default())?;
//! transport.connect(Duration::from_secs(1))?;
//!
//! transport.send_immediate(0, 7, b"hello")?;
//! let mut buffer = [0; 5];
//! let frame = transport.receive(&mut buffer)?;
//! assert_eq!((frame.head().kind(), &buffer), (7, b"hello"));
//! # Ok::<(), ht_core::Error>(())
//! ```

#![no_std]
#![deny(unsafe_code, missing_docs)]

#[cfg(any(test, loom))]
extern crate std;

#[doc(hidden)]
pub mod atomic;
mod backoff;
mod cooperative;
mod debug;
mod error;
mod fabric;
mod format;
mod layout;
#[cfg(not(target_os = "none"))]
mod link;
#[cfg(all(test, loom))]
#[allow(unsafe_code)]
mod loom_tests;
mod message;
#[allow(unsafe_code)]
mod platform;
#[allow(unsafe_code)]
mod region;
mod rma;
mod settings;
#[allow(unsafe_code)]
mod storage;
mod transport;
mod tuning;
mod window;

pub use backoff::Backoff;
pub use error::{Capacity, Error, Result};
pub use fabric::Fabric;
pub use format::{FORMAT_VERSION, LINE, MAX_RANKS};
pub use layout::{Contents, Layout};
pub use platform::{CopyError, Features, Pause, Platform, Reach};
pub use region::Region;
pub use settings::Settings;
pub use storage::{Arena, Storage, Store};
pub use transport::{Endpoint, Fixed, Fragment, Frame, Head, Receipt, Stored, Tables, Transport};
pub use window::WindowHeap;

/// What HT's other crates need. It is no part of the API: it may change in any release, and it
/// trusts its callers.
#[doc(hidden)]
pub mod internal {
    pub use crate::cooperative::{ClaimsWord, CooperativeCopy, Role, Step};
    pub use crate::error::Failure;
    pub use crate::format::MAX_PEERS;
    #[cfg(not(target_os = "none"))]
    pub use crate::link::{Header, Invalid, Mirror, Packer, Pair, Record, Records, Seat, Signal};
    pub use crate::message::{
        Buffer, Ending, Envelope, Id, Matcher, Message, Messenger, Mode, Scopes, TINY, Transfer,
    };
    pub use crate::platform::{Bulk, CHUNK, Network, Pager};
    pub use crate::region::Line;
    pub use crate::rma::{AtomicKind, Operation, Refusal, Request, Run};
    pub use crate::settings::Setting;
    pub use crate::storage::{
        Arena, Boxed, Full, LentArena, List, Map, NO_STORAGE, Shared, Storage, Store,
    };
    #[cfg(not(target_os = "none"))]
    pub use crate::transport::Pairing;
    pub use crate::transport::{InPlaceFrame, RingReader};
    pub use crate::tuning::{Proximity, aliases, copy, copy_short, string_copy_is_slow};
    pub use crate::unsize;
}

const _: () = assert!(
    cfg!(target_endian = "little"),
    "HT needs a little-endian processor"
);

/// Stops on a broken invariant, without the formatting code that an index out of range links.
#[cold]
#[inline(never)]
const fn broken() -> ! {
    panic!("an index in ht-core is out of range")
}

/// What a look-up has found, where only a broken invariant could make it fail.
#[inline(always)]
fn present<T>(found: Option<T>) -> T {
    let Some(value) = found else { broken() };
    value
}

/// Hides an accessor's `self` on a board. The compiler would otherwise load the table's address and
/// length at each of its many callers.
#[inline(always)]
fn unsplit<T>(reference: T) -> T {
    match cfg!(target_os = "none") {
        true => core::hint::black_box(reference),
        false => reference,
    }
}
