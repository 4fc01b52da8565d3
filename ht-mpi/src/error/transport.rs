//! The transport's errors, as MPI's.

use ht_core::internal::{Failure, Full};
use ht_core::{Capacity, Error as Transport};

use super::{Cause, Error, ErrorClass};

impl From<Full> for Error {
    #[inline(always)]
    fn from(_: Full) -> Self {
        Self::of(ErrorClass::NoMem, Cause::StorageIsFull)
    }
}

// Out of line, it becomes a table.
#[inline(never)]
fn class_and_cause(failure: Failure) -> (ErrorClass, Cause) {
    use ErrorClass::*;
    match failure {
        Failure::NoStorage => (NoMem, Cause::StorageIsFull),
        Failure::NoSuchPeer => (Rank, Cause::Rank),
        Failure::NotConnected => (ProcAborted, Cause::LinkDown),
        Failure::Absent => (ProcAborted, Cause::Absent),
        Failure::PeerReset => (ProcAborted, Cause::Reset),
        Failure::NoCommonVersion => (Other, Cause::NoCommonVersion),
        Failure::LayoutMismatch => (NotSame, Cause::LayoutMismatch),
        Failure::Corrupt => (ProcAborted, Cause::Corrupt),
        Failure::Aborted => (ProcAborted, Cause::Aborted),
    }
}

impl Error {
    /// The error of an operation with the rank at `place`.
    #[cold]
    pub(crate) fn of_failure(failure: Failure, place: usize) -> Self {
        let (class, cause) = class_and_cause(failure);
        let error = Self::of(class, cause);
        match failure {
            Failure::NoStorage => error,
            Failure::NoSuchPeer => error.with_value(place),
            _ => error.with_peer(place),
        }
    }
}

impl From<Transport> for Error {
    #[inline]
    fn from(error: Transport) -> Self {
        Self::of_transport(error)
    }
}

impl Error {
    /// A caller that can meet only some of the transport's errors links only those.
    #[inline(always)]
    pub(crate) fn of_transport(error: Transport) -> Self {
        use ErrorClass::*;
        let of_peer = Self::of_failure;
        match error {
            Transport::BadSetting(reason) => Self::new(Arg, reason),
            Transport::BadHeader(reason) => Self::new(Other, reason),
            Transport::Full(Capacity::Storage) => Full.into(),
            Transport::Full(Capacity::Window) => Self::of(NoMem, Cause::WindowIsFull),
            Transport::Full(Capacity::Endpoints) => Self::of(NoMem, Cause::FewEndpoints),
            Transport::Full(Capacity::Fragments) => Self::of(NoMem, Cause::FewFragments),
            Transport::TimedOut => Self::of(Pending, Cause::Deadline),
            Transport::BadRankCount { ranks } => Self::of(Arg, Cause::Ranks).with_value(ranks),
            Transport::RegionTooSmall { needed, .. } => {
                Self::of(NoMem, Cause::RegionTooSmall).with_value(needed)
            }
            Transport::TooLong { length, .. } => {
                Self::of(Truncate, Cause::Bytes).with_value(length)
            }
            Transport::OutOfRange { offset, .. } => {
                Self::of(RmaRange, Cause::Offset).with_value(offset)
            }
            Transport::NoSuchPeer { peer } => of_peer(Failure::NoSuchPeer, peer),
            Transport::NotConnected { peer } => of_peer(Failure::NotConnected, peer),
            Transport::Absent { peer } => of_peer(Failure::Absent, peer),
            Transport::PeerReset { peer } => of_peer(Failure::PeerReset, peer),
            Transport::Aborted { peer } => of_peer(Failure::Aborted, peer),
            Transport::Corrupt { peer } => of_peer(Failure::Corrupt, peer),
            Transport::NoCommonVersion { peer, .. } => of_peer(Failure::NoCommonVersion, peer),
            Transport::LayoutMismatch { peer } => of_peer(Failure::LayoutMismatch, peer),
            _ => Self::of(Intern, Cause::Transport),
        }
    }
}
