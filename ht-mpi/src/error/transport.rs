//! The transport's errors, as MPI's.

use ht_core::internal::Full;
use ht_core::{Capacity, Error as Transport};

use super::{Error, ErrorClass};

const FULL: Error = Error::new(
    ErrorClass::NoMem,
    "storage is full (on a board, raise its Arena)",
);

impl From<Full> for Error {
    fn from(_: Full) -> Self {
        FULL
    }
}

impl From<Transport> for Error {
    fn from(error: Transport) -> Self {
        use ErrorClass::*;
        // Each arm is a constant in flash, which is smaller than code that builds it.
        macro_rules! model {
            ($class:ident, $cause:literal) => {
                const { &Error::new($class, $cause) }
            };
        }
        let model = match error {
            Transport::BadSetting(reason) | Transport::BadHeader(reason) => {
                let is_setting = matches!(error, Transport::BadSetting(_));
                return Self::new(if is_setting { Arg } else { Other }, reason);
            }
            Transport::Full(Capacity::Storage) => &FULL,
            Transport::Full(Capacity::Window) => model!(NoMem, "raise the setting window_size"),
            Transport::TimedOut => model!(Pending, "the deadline passed"),
            Transport::BadRankCount { .. } => model!(Arg, "ranks"),
            Transport::RegionTooSmall { .. } => model!(NoMem, "region too small: bytes needed"),
            Transport::TooLong { .. } => model!(Truncate, "bytes"),
            Transport::OutOfRange { .. } => model!(RmaRange, "offset"),
            Transport::NoSuchPeer { .. } => model!(Rank, "rank"),
            Transport::NotConnected { .. } => model!(ProcAborted, "its link is down"),
            Transport::Absent { .. } => model!(ProcAborted, "it did not start in time"),
            Transport::PeerReset { .. } => model!(ProcAborted, "it was reset"),
            Transport::Aborted { .. } => model!(ProcAborted, "it gave up a message"),
            Transport::Corrupt { .. } => model!(ProcAborted, "it wrote invalid data"),
            Transport::NoCommonVersion { .. } => model!(Other, "no format version in common"),
            Transport::LayoutMismatch { .. } => model!(NotSame, "rank count or settings"),
            Transport::Full(Capacity::Endpoints) => model!(NoMem, "raise RANKS in Fixed"),
            Transport::Full(Capacity::Fragments) => model!(NoMem, "raise FRAGMENTS in Fixed"),
            _ => model!(Intern, "the transport failed"),
        };
        match error {
            Transport::BadRankCount { ranks: value }
            | Transport::RegionTooSmall { needed: value, .. }
            | Transport::TooLong { length: value, .. }
            | Transport::OutOfRange { offset: value, .. }
            | Transport::NoSuchPeer { peer: value } => model.with_value(value),
            Transport::NotConnected { peer }
            | Transport::Absent { peer }
            | Transport::PeerReset { peer }
            | Transport::Aborted { peer }
            | Transport::Corrupt { peer }
            | Transport::NoCommonVersion { peer, .. }
            | Transport::LayoutMismatch { peer } => model.with_peer(peer),
            _ => *model,
        }
    }
}
