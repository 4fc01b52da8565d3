//! The transport's errors, as MPI's.

use ht_core::{Capacity, Error as Transport};

use super::{Error, ErrorClass};

impl From<Transport> for Error {
    fn from(error: Transport) -> Self {
        use ErrorClass::*;
        let plain = |class, reason| (class, reason, None, None);
        let of_peer = |class, reason, peer| (class, reason, None, Some(peer));
        let of_value = |class, name, value| (class, name, Some(value), None);
        let (class, cause, value, peer) = match error {
            Transport::Full(Capacity::Storage) => {
                plain(NoMem, "storage is full (on a board, raise its Arena)")
            }
            Transport::Full(Capacity::Window) => plain(NoMem, "raise the setting window_size"),
            Transport::Full(Capacity::Endpoints) => plain(NoMem, "raise RANKS in Fixed"),
            Transport::Full(Capacity::Fragments) => plain(NoMem, "raise FRAGMENTS in Fixed"),
            Transport::TimedOut => plain(Pending, "the deadline passed"),
            Transport::BadSetting(reason) => plain(Arg, reason),
            Transport::BadHeader(reason) => plain(Other, reason),
            Transport::BadRankCount { ranks } => of_value(Arg, "ranks", ranks),
            Transport::RegionTooSmall { needed, .. } => {
                of_value(NoMem, "region too small: bytes needed", needed)
            }
            Transport::TooLong { length, .. } => of_value(Truncate, "bytes", length),
            Transport::OutOfRange { offset, .. } => of_value(RmaRange, "offset", offset),
            Transport::NoSuchPeer { peer } => of_value(Rank, "rank", peer),
            Transport::NotConnected { peer } => of_peer(ProcAborted, "its link is down", peer),
            Transport::Absent { peer } => of_peer(ProcAborted, "it did not start in time", peer),
            Transport::PeerReset { peer } => of_peer(ProcAborted, "it was reset", peer),
            Transport::Aborted { peer } => of_peer(ProcAborted, "it gave up a message", peer),
            Transport::Corrupt { peer } => of_peer(ProcAborted, "it wrote invalid data", peer),
            Transport::NoCommonVersion { peer, .. } => {
                of_peer(Other, "no format version in common", peer)
            }
            Transport::LayoutMismatch { peer } => of_peer(NotSame, "rank count or settings", peer),
            _ => plain(Intern, "the transport failed"),
        };
        let error = value.map_or(Self::new(class, cause), |value: usize| {
            Self::argument(class, cause, value)
        });
        peer.map_or(error, |peer: usize| error.with_peer(peer))
    }
}
