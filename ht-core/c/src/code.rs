//! The codes of `ht_platform.h`.

use ht_core::Error;

/// Why a call failed. The header says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum Code {
    /// Inside the library it also means that an attempt has to be repeated.
    Timeout = 1,
    TooLong,
    Null,
    Rank,
    Kind,
    Reset,
    Corrupt,
    Layout,
    Format,
    Closed,
    Version,
    Flags,
    Callback,
    Region,
    Storage,
    Build,
    Internal,
}

/// The rank at fault, if it is the error of a link.
#[inline(always)]
pub(crate) fn peer_at_fault(error: Error) -> Option<u32> {
    match error {
        Error::PeerReset { peer }
        | Error::Corrupt { peer }
        | Error::LayoutMismatch { peer }
        | Error::NoCommonVersion { peer, .. } => Some(peer as u32),
        _ => None,
    }
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        // SAFETY: it is the number of a code.
        unsafe { core::mem::transmute(u32::from(number_of(error))) }
    }
}

/// As a byte, since the compiler makes a table of these.
#[inline(never)]
fn number_of(error: Error) -> u8 {
    match error {
        Error::Busy => Code::Timeout as u8,
        Error::TooLong { .. } => Code::TooLong as u8,
        Error::NoSuchPeer { .. } => Code::Rank as u8,
        Error::PeerReset { .. } => Code::Reset as u8,
        Error::Corrupt { .. } => Code::Corrupt as u8,
        Error::LayoutMismatch { .. } => Code::Layout as u8,
        Error::NoCommonVersion { .. } => Code::Format as u8,
        Error::NotConnected { .. } => Code::Closed as u8,
        _ => Code::Internal as u8,
    }
}

/// Fails with `code` unless `condition` holds.
#[inline(always)]
pub(crate) fn require(condition: bool, code: Code) -> Result<(), Code> {
    condition.then_some(()).ok_or(code)
}
